"""Joins what several edges brought. The result depends on edge order alone, never on timing."""

from collections.abc import Mapping, Sequence

from studio.engine.state.appends import Appended, since_parting
from studio.engine.state.fields import DELETED, NO_FIELDS, Field, Fields, Write, superseded
from studio.engine.state.overlay import changed_from, layers, overlaid
from studio.engine.state.reducers import Reducer, reduce_rivals


def join(messages: Sequence[Fields], reducers: Mapping[str, Reducer]) -> Fields:
    if len(messages) <= 1:
        return messages[0] if messages else NO_FIELDS
    bases, tops = zip(*map(layers, messages), strict=True)
    base, parts = (bases[0], tops) if all(each is bases[0] for each in bases) else (NO_FIELDS, messages)
    copies = _copies(base, parts)
    return overlaid(base, {key: _join_field(key, list(fields), reducers) for key, fields in copies.items()})


def update(base: Fields, returned: Fields) -> Fields:
    """`base` with the fields that came back, except those that it has already replaced."""
    changes = {}
    for key, field in changed_from(base, returned).items():
        old = base.get(key)
        if old is None or len(superseded(field.writes, old.writes)) < len(field.writes):
            changes[key] = field
    return overlaid(base, changes)


def _copies(base: Fields, parts: Sequence[Fields]) -> dict[str, dict[Field, None]]:
    """For each key of a part, its different fields in edge order. A part that lacks the key brings the base's."""
    copies: dict[str, dict[Field, None]] = {}
    brought: dict[str, int] = {}
    for index, part in enumerate(parts):
        for key, field in part.items():
            found = copies.setdefault(key, {})
            if key in base:
                if brought.get(key, 0) < index:
                    found[base[key]] = None
                brought[key] = index + 1
            found[field] = None
    for key, count in brought.items():
        if count < len(parts):
            copies[key][base[key]] = None
    return copies


def _join_field(key: str, fields: list[Field], reducers: Mapping[str, Reducer]) -> Field:
    if len(fields) == 1:
        return fields[0]
    by_write = {single.writes[0]: single for field in fields for single in field.rivals or (field,)}
    replaced = superseded(by_write, by_write)
    rivals = tuple(single for write, single in by_write.items() if write not in replaced)
    if len(rivals) == 1:
        return rivals[0]
    writes = tuple(rival.writes[0] for rival in rivals)
    for field in fields:
        if len(field.writes) == len(writes) and set(field.writes) == set(writes):
            return field  # Already reduced, perhaps by an inner container's own reducer.
    values = _with_appends_merged([rival for rival in rivals if rival.held is not DELETED])
    if len(values) > 1:
        return Field(reduce_rivals(key, [each.value for each in values], reducers.get(key, "collect")), writes, rivals)
    joined = Field(values[0].held if values else DELETED, writes, rivals)
    if values:
        joined.base = values[0].base
    return joined


def _with_appends_merged(rivals: list[Field]) -> list[Field]:
    """One field for each group of appends to the same list, at the place of the group's first."""
    # A branch that never received the list still adds to it.
    shared_base = next((rival.base for rival in rivals if rival.base), None)
    groups: dict[Field | frozenset[Write], list[Field]] = {}
    for rival in rivals:
        base = rival.base or shared_base
        groups.setdefault(frozenset(base.writes if base else ()) if rival.appends else rival, []).append(rival)
    return [group[0] if len(group) == 1 else _merge_appends(group) for group in groups.values()]


def _merge_appends(group: list[Field]) -> Field:
    based = next((field for field in group if field.base), group[0])
    start = group[0]
    if start is not based:
        start = based.base if based.base and based.base.held is not DELETED else start
    added = {}
    for field in group:
        own, latest = since_parting(start.appends, field.appends)
        seen = {each.write for each in own}
        added.update({each.write: each.item for each in latest if each.write not in seen})
    merged = Field(start.held, ())
    merged.base = based.base
    for write, item in added.items():
        merged.held = Appended(merged.held, item, write)
    return merged

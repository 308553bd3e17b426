"""Fields remember the write that made them. That is what lets a join tell a stale copy from a rival."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, TypeAlias

from studio.document.problems import StudioError
from studio.document.values import FrozenList, Json, extended, freeze, kind_of
from studio.engine.output import Delta
from studio.engine.overlay import overlaid

DELETED: Final = object()
"""The value of a field that was deleted. It travels on, so that a join drops older copies too."""

_FEW_RIVALS = 16
"""Only a join of so few leaves shortcuts in the history, as adding one copies those before it."""
_clock = itertools.count()


class Write:
    """One put, delete or append. It holds no value, so a long history keeps no old values alive."""

    __slots__ = ("replaces", "time")

    def __init__(self, replaces: tuple[Write, ...]) -> None:
        self.replaces = replaces
        self.time = next(_clock)  # Only ever used to cut a search short: a write is later than all that it replaces.


class Appends:
    """The latest of a series of appends. Branches share the earlier ones, so none is ever copied."""

    __slots__ = ("count", "earlier", "write")

    def __init__(self, write: Write, earlier: Appends | None) -> None:
        self.write = write
        self.earlier = earlier
        self.count: int = earlier.count + 1 if earlier else 1


class Field:
    __slots__ = ("appends", "base", "rivals", "value", "writes")

    def __init__(self, value: Json, writes: tuple[Write, ...], rivals: tuple[Field, ...] = ()) -> None:
        self.value = value
        self.writes = writes
        self.rivals = rivals
        """For a joined value, the single writes that it stands for."""
        self.appends: Appends | None = None
        """The appends that made the last items of the list."""
        self.base: Field | None = None
        """The field that those appends began from."""


Fields: TypeAlias = Mapping[str, Field]
NO_FIELDS: Final[Fields] = {}


def written(value: Json, replaced: Field | None = None) -> Field:
    return Field(value, (Write(replaced.writes if replaced else ()),))


def fresh_fields(values: Mapping[str, Json]) -> Fields:
    return {key: written(freeze(value)) for key, value in values.items()}


def apply_deltas(fields: Fields, deltas: Sequence[Delta], around: Callable[[str], Field | None]) -> Fields:
    """`fields` after frozen `deltas`. `around` gives what the containers around the node received for a key."""
    result: dict[str, Field] = {}
    for op, key, value in deltas:
        old = result.get(key) or fields.get(key)
        if op == "append":
            result[key] = _appended(key, old, value, old or around(key))
        else:
            result[key] = written(value if op == "put" else DELETED, old or around(key))
    return overlaid(fields, result)


def _appended(key: str, old: Field | None, item: Json, replaced: Field | None) -> Field:
    items = freeze([]) if old is None or old.value is DELETED else old.value
    if not isinstance(items, FrozenList):
        raise StudioError(f"cannot append to '{key}': it holds {kind_of(items)}, not a list")
    field = written(extended(items, [item]), replaced)
    field.base = old.base if old and old.appends else old
    field.appends = Appends(field.writes[0], old.appends if old else None)
    return field


def superseded(writes: Iterable[Write], by: Iterable[Write]) -> set[Write]:
    """Those of `writes` that one of `by` replaced, directly or not."""
    wanted = set(writes)
    earliest = min(write.time for write in wanted)
    latest_first = sorted(by, key=lambda write: -write.time)
    possible = sum(write.time < latest_first[0].time for write in wanted)
    seen: set[Write] = set()
    found: set[Write] = set()
    for origin in latest_first:
        pending, direct = list(origin.replaces), set(origin.replaces)
        while pending and len(found) < possible:
            write = pending.pop()
            if write.time < earliest or write in seen:
                continue
            seen.add(write)
            pending.extend(write.replaces)
            if write in wanted:
                found.add(write)
                if write not in direct and len(wanted) <= _FEW_RIVALS:
                    # The same stale copy may reach many later joins, and each would walk the whole history again.
                    origin.replaces += (write,)
    return found

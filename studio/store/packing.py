"""Stores each value once, and a changed value as its difference from an earlier one.

A packed value is a short scalar as itself, or `[n]` for definition n. A definition is one of
`["s", base, text]`, `["l", base, kept, items]` and `["d", base, entries, removed]`, where `base` is the number
of the definition that it extends, or null.
"""

import operator
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import NamedTuple

from studio.base.values import FrozenDict, FrozenList, Json, common_start
from studio.engine.state.appends import Appended, built
from studio.engine.state.fields import DELETED, Fields
from studio.engine.state.overlay import layers
from studio.engine.state.views import FieldValues

_COMPOSITE = (dict, list, tuple, Appended)
_UNCHANGING = (FrozenDict, FrozenList, Appended)
_SHORT_TEXT = 60
_REMEMBERED_WEIGHT = 2_000_000
"""Roughly the items that are kept alive for recognition. Forgetting a value costs only space in the store."""


class _Earlier(NamedTuple):
    value: Json
    number: int


class Packer:
    def __init__(self, first_number: int = 0) -> None:
        self.next_number = first_number
        self._definitions: list[Json] = []
        self._known: dict[object, _Earlier] = {}
        self._older: dict[object, _Earlier] = {}
        self._weight = 0
        self._latest: dict[str, _Earlier] = {}
        self._latest_states: dict[str, _Earlier] = {}

    def take_definitions(self) -> list[Json]:
        definitions, self._definitions = self._definitions, []
        return definitions

    def pack(self, value: Json, slot: str) -> Json:
        """`slot` names what the value is, such as a field. The last value packed there is the likely base."""
        if not isinstance(value, _COMPOSITE) and not (isinstance(value, str) and len(value) > _SHORT_TEXT):
            return value
        # Only what cannot change may be recognised by its identity.
        key = value if isinstance(value, str) else id(value) if isinstance(value, _UNCHANGING) else None
        earlier = self._known.get(key) or self._older.get(key)
        if earlier is None:
            definition = self._define(value, slot, self._latest.get(slot))
            if isinstance(definition, int):
                return [definition]
            earlier = _Earlier(value, self._add(definition))
        if key is not None and key not in self._known:
            self._remember(key, earlier)
        self._latest[slot] = earlier
        return [earlier.number]

    def pack_state(self, state: FieldValues, slot: str) -> Json:
        """As `pack`, but it does not look at the fields that a wide state shares with the one before."""
        fields, earlier = state.unwrapped(), self._latest_states.get(slot)
        difference = _state_difference(earlier.value, fields) if earlier else None
        if earlier is None or difference is None:
            [number] = self.pack({key: field.held for key, field in fields.items() if field.held is not DELETED}, slot)
        elif any(difference):
            changed, removed = difference
            number = self._add(
                ["d", earlier.number, {key: self.pack(fields[key].held, key) for key in changed}, removed]
            )
        else:
            number = earlier.number
        self._latest_states[slot] = _Earlier(fields, number)
        return [number]

    def _add(self, definition: Json) -> int:
        self._definitions.append(definition)
        self.next_number += 1
        return self.next_number - 1

    def _define(self, value: Json, slot: str, base: _Earlier | None) -> Json:
        """A definition, or the base's number if nothing differs."""
        if isinstance(value, str):
            if base and isinstance(base.value, str) and value.startswith(base.value):
                return ["s", base.number, value[len(base.value) :]]
            return ["s", None, value]
        if isinstance(value, dict):
            return self._define_dict(value, base if base and isinstance(base.value, dict) else None)
        kept, added = _list_difference(base.value if base else None, value)
        item_slot = f"{slot}[]"
        return ["l", base.number if base and kept else None, kept, [self.pack(item, item_slot) for item in added]]

    def _define_dict(self, value: dict[str, Json], base: _Earlier | None) -> Json:
        if base and (difference := _difference(base.value, value)):
            changed, removed = difference
            if not changed and not removed:
                return base.number
            if len(changed) + len(removed) < len(value):
                return ["d", base.number, {key: self.pack(value[key], key) for key in changed}, removed]
        return ["d", None, {key: self.pack(item, key) for key, item in value.items()}, []]

    def _remember(self, key: object, earlier: _Earlier) -> None:
        self._weight += 20 + len(earlier.value) // (8 if isinstance(earlier.value, str) else 1)
        if self._weight > _REMEMBERED_WEIGHT:
            self._older, self._known, self._weight = self._known, {}, 0
        self._known[key] = earlier


def _list_difference(old: Json, new: Json) -> tuple[int, Sequence[Json]]:
    """How many items of `old` to keep, and those to add."""
    if isinstance(new, Appended) and (difference := new.difference_from(old)):
        return difference
    old, new = built(old), built(new)
    kept = common_start(new, old) if isinstance(old, list | tuple) else 0
    return kept, new[kept:]


def _difference(old: Mapping[str, Json], new: Mapping[str, Json]) -> tuple[list[str], list[str]] | None:
    """The keys to write and to remove. None if that would give another key order, which shows in prompts."""
    keys, removed = list(new), []
    if keys[: len(old)] != list(old):
        removed = [key for key in old if key not in new]
        old = {key: item for key, item in old.items() if key in new}
        if keys[: len(old)] != list(old):
            return None
    return [*compress(keys, map(operator.is_not, old.values(), new.values())), *keys[len(old) :]], removed


def _state_difference(old: Fields, new: Fields) -> tuple[list[str], list[str]] | None:
    """The `_difference` of two states, if their tops alone tell it."""
    (old_base, old_top), (base, top) = layers(old), layers(new)
    touched = _difference(old_top, top) if base is old_base else None
    if touched is None:
        return None
    changed, removed = [], []
    for key in chain(*touched):
        before, after = old.get(key), new.get(key)
        if after and after.held is not DELETED:
            if before and before.held is DELETED:
                return None  # It returns to its old place among the keys.
            changed.append(key)
        elif before and before.held is not DELETED:
            removed.append(key)
    return changed, removed

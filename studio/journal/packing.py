"""Stores each value once, and a changed value as its difference from an earlier one.

A packed value is a short scalar as itself, or `[n]` for definition n. A definition is one of
`["s", base, text]`, `["l", base, kept, items]` and `["d", base, entries, removed]`, where `base` is the number
of the definition that it extends, or null.
"""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import NamedTuple

from studio.document.values import FrozenDict, FrozenList, Json, common_start, freeze

_SHORT_TEXT = 60
_REMEMBERED_WEIGHT = 2_000_000
"""Roughly the items that are kept alive for recognition. Forgetting a value costs only space in the store."""
_DECODED = 512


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

    def take_definitions(self) -> list[Json]:
        definitions, self._definitions = self._definitions, []
        return definitions

    def pack(self, value: Json, slot: str) -> Json:
        """`slot` names what the value is, such as a field. The last value packed there is the likely base."""
        if not isinstance(value, (dict, list, tuple)) and not (isinstance(value, str) and len(value) > _SHORT_TEXT):
            return value
        # Only what cannot change may be recognised by its identity.
        key = value if isinstance(value, str) else id(value) if isinstance(value, (FrozenDict, FrozenList)) else None
        earlier = self._known.get(key) or self._older.get(key)
        if earlier is None:
            definition = self._define(value, slot, self._latest.get(slot))
            if isinstance(definition, int):
                return [definition]
            self._definitions.append(definition)
            earlier = _Earlier(value, self.next_number)
            self.next_number += 1
        if key is not None and key not in self._known:
            self._remember(key, earlier)
        self._latest[slot] = earlier
        return [earlier.number]

    def _define(self, value: Json, slot: str, base: _Earlier | None) -> Json:
        """A definition, or the base's number if nothing differs."""
        if isinstance(value, str):
            if base and isinstance(base.value, str) and value.startswith(base.value):
                return ["s", base.number, value[len(base.value) :]]
            return ["s", None, value]
        if isinstance(value, dict):
            return self._define_dict(value, base if base and isinstance(base.value, dict) else None)
        kept = common_start(value, base.value) if base and isinstance(base.value, list | tuple) else 0
        item_slot = f"{slot}[]"
        return ["l", base.number if base and kept else None, kept, [self.pack(i, item_slot) for i in value[kept:]]]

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


def _difference(old: dict[str, Json], new: dict[str, Json]) -> tuple[list[str], list[str]] | None:
    """The keys to write and to remove. None if that would give another key order, which shows in prompts."""
    keys, removed = list(new), []
    if keys[: len(old)] != list(old):
        removed = [key for key in old if key not in new]
        old = {key: item for key, item in old.items() if key in new}
        if keys[: len(old)] != list(old):
            return None
    return [*compress(keys, map(operator.is_not, old.values(), new.values())), *keys[len(old) :]], removed


class Unpacker:
    def __init__(self) -> None:
        self.definitions: list[Json] = []
        self._decoded: OrderedDict[int, Json] = OrderedDict()

    def unpack(self, packed: Json) -> Json:
        if not isinstance(packed, list):
            return packed
        number = packed[0]
        value = self._decoded.pop(number, None)
        if value is None:
            value = self._decode(number)
        self._decoded[number] = value
        if len(self._decoded) > _DECODED:
            self._decoded.popitem(last=False)
        return value

    def entries(self, number: int) -> dict[str, Json]:
        """The still packed entries of a dict."""
        entries: dict[str, Json] = {}
        for _, _, changed, removed in self._chain(number):
            for key in removed:
                del entries[key]
            entries.update(changed)
        return entries

    def _decode(self, number: int) -> Json:
        kind = self.definitions[number][0]
        if kind == "s":
            return "".join(definition[2] for definition in self._chain(number))
        if kind == "d":
            return freeze({key: self.unpack(item) for key, item in self.entries(number).items()})
        items: list[Json] = []
        for _, _, kept, added in self._chain(number):
            items[kept:] = added
        return freeze([self.unpack(item) for item in items])

    def _chain(self, number: int | None) -> list[Json]:
        chain = []
        while number is not None:
            chain.append(self.definitions[number])
            number = chain[-1][1]
        return chain[::-1]


class PackedFields(Mapping[str, Json]):
    """A stored state. It is decoded when read, since decoding every node's would take the square of a run."""

    __slots__ = ("_entries", "_number", "_unpacker")

    def __init__(self, unpacker: Unpacker, packed: list[int]) -> None:
        self._unpacker = unpacker
        self._number = packed[0]
        self._entries: dict[str, Json] | None = None

    def _load(self) -> dict[str, Json]:
        if self._entries is None:
            self._entries = self._unpacker.entries(self._number)
        return self._entries

    def __getitem__(self, key: str) -> Json:
        return self._unpacker.unpack(self._load()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._load())

    def __len__(self) -> int:
        return len(self._load())

"""Reads what `packing` stored. States and deltas are decoded on use, as all of them take the square of a run."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping

from studio.base.values import Json, extended, freeze
from studio.sdk.output import Delta

_DECODED = 512


class Unpacker:
    def __init__(self) -> None:
        self.definitions: list[Json] = []
        self._decoded: OrderedDict[int, Json] = OrderedDict()
        self._entries: OrderedDict[int, dict[str, Json]] = OrderedDict()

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

    def entries(self, number: int | None) -> dict[str, Json]:
        """The still packed entries of a dict."""
        links, known = [], None
        while number is not None and (known := self._entries.get(number)) is None:
            links.append(self.definitions[number])
            number = links[-1][1]
        entries = dict(known or {})
        for _, _, changed, removed in reversed(links):
            for key in removed:
                del entries[key]
            entries.update(changed)
        return entries

    def _decode(self, number: int) -> Json:
        kind, base_number, *rest = self.definitions[number]
        if kind == "d":
            entries = self._entries[number] = self.entries(number)
            if len(self._entries) > _DECODED:
                self._entries.popitem(last=False)
            return freeze({key: self.unpack(item) for key, item in entries.items()})
        base = self._decoded.get(base_number)  # At hand when a run is read in order, which spares the whole chain.
        if kind == "s":
            return "".join(each[2] for each in self._chain(number)) if base is None else base + rest[0]
        kept, added = rest
        if base is not None and kept == len(base):
            return extended(base, map(self.unpack, added))
        items: list[Json] = []
        for _, _, kept, added in self._chain(number):
            items[kept:] = added
        return freeze([self.unpack(item) for item in items])

    def _chain(self, number: int | None) -> list[Json]:
        links = []
        while number is not None:
            links.append(self.definitions[number])
            number = links[-1][1]
        return links[::-1]


class PackedFields(Mapping[str, Json]):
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


class PackedDeltas:
    __slots__ = ("_packed", "_unpacker")

    def __init__(self, unpacker: Unpacker, packed: list[Json]) -> None:
        self._unpacker = unpacker
        self._packed = packed

    def __iter__(self) -> Iterator[Delta]:
        return (Delta(op, key, self._unpacker.unpack(item)) for op, key, item in self._packed)

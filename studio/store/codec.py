"""Turns events into the records of the store, `[event, span, time, details]`, and back."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from studio.base.values import Json, freeze
from studio.engine.log.events import Event
from studio.engine.state.fields import Changes
from studio.engine.state.views import FieldValues
from studio.sdk.output import Answer, Question, Usage
from studio.store.packing import Packer
from studio.store.unpacking import PackedDeltas, PackedFields, Unpacker

_MARKERS = re.compile(r"[@~#\[][^>]*")
_STATES = frozenset(("input", "attributes", "output"))
_VALUES = frozenset(("memo", "value", "values", "before", "details"))
_EMPTY = freeze({})
"""Most nodes have no attributes. The packer knows this again without comparing."""


def encode(event: Event, packer: Packer) -> Json:
    details = {key: _encode_detail(key, value, packer) for key, value in event.data.items()}
    return [event.event, event.span, round(event.time * 1e6), details]


def _encode_detail(key: str, value: Any, packer: Packer) -> Json:
    if key in _STATES:
        return _pack_state(value, key, packer)
    if key in _VALUES:
        return packer.pack(value, f">{key}")
    if key == "deltas":
        deltas = value.held() if isinstance(value, Changes) else value
        return [[op, name, packer.pack(item, name if op == "put" else f"{name}[]")] for op, name, item in deltas]
    if key == "arrivals":
        return [[each["source"], _pack_state(each.get("fields"), "input", packer)] for each in value]
    if key == "usage":
        return [*value.to_json().values()]
    if key == "question":
        default = value.default and [value.default.value]
        editable = packer.pack(dict(value.editable), ">editable")
        return [value.prompt, list(value.choices), editable, value.timeout, default, value.purpose, value.for_caller]
    return value


def _pack_state(state: Mapping[str, Json] | None, slot: str, packer: Packer) -> Json:
    if state is None:
        return None
    if isinstance(state, FieldValues):
        return packer.pack_state(state, f">{slot}")
    return packer.pack(dict(state) or _EMPTY, f">{slot}")


def decode(record: Json, unpacker: Unpacker) -> Event:
    name, span, microseconds, details = record
    data: Mapping[str, Any]
    if name == "note":
        data = _PackedDetails(details, unpacker)
    else:
        data = {key: _decode_detail(key, value, unpacker) for key, value in details.items()}
    return Event(name, _MARKERS.sub("", span), span, microseconds / 1e6, data)


class _PackedDetails(Mapping[str, Any]):
    """A note is decoded on use. Each request holds the whole conversation so far, and a resume reads none of them."""

    __slots__ = ("_packed", "_unpacker")

    def __init__(self, packed: dict[str, Json], unpacker: Unpacker) -> None:
        self._packed = packed
        self._unpacker = unpacker

    def __getitem__(self, key: str) -> Any:
        return _decode_detail(key, self._packed[key], self._unpacker)

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def _decode_detail(key: str, value: Json, unpacker: Unpacker) -> Any:
    unpack: Callable[[Json], Json] = unpacker.unpack
    if key in _STATES:
        return PackedFields(unpacker, value)
    if key in _VALUES:
        return unpack(value)
    if key == "deltas":
        return PackedDeltas(unpacker, value)
    if key == "arrivals":
        return [
            {"source": source} if fields is None else {"source": source, "fields": PackedFields(unpacker, fields)}
            for source, fields in value
        ]
    if key == "usage":
        return Usage(*value)
    if key == "question":
        prompt, choices, editable, timeout, default, *rest = value
        return Question(prompt, tuple(choices), unpack(editable), timeout, default and Answer(default[0]), *rest)
    return value

"""JSON values that cannot be changed, so that nodes can share them without copying."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count
from typing import Any, NoReturn, Protocol, TypeAlias

from studio.base.limits import MAX_INTEGER_BITS, MAX_VALUE_DEPTH, MAX_VALUE_SIZE

Json: TypeAlias = Any
"""None, a boolean, number, string, list or dict of those. A recursive alias would force a cast at every use."""

_SCALAR_SIZE = 8


class InvalidValueError(ValueError):
    """A value is not JSON, or is past a limit."""


class Measured(Protocol):
    size: int
    depth: int


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError("the state is read-only: copy the value, change the copy and return it")


class FrozenList(list[Json]):
    """A real list, so that `json`, `isinstance` and `+` work, but one that refuses changes."""

    __slots__ = ("depth", "size")
    depth: int
    size: int

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[list[Json]]]:
        return list, (list(self),)  # A copy is made to be changed.


class FrozenDict(dict[str, Json]):
    """A real dict that refuses changes."""

    __slots__ = ("depth", "size")
    depth: int
    size: int

    update = pop = popitem = clear = setdefault = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[dict[str, Json]]]:
        return dict, (dict(self),)


class YamlTable(dict[str, Json]):
    """A mapping of a YAML file, which knows the lines on which it and its keys stand."""

    line: int
    lines: dict[str, int]


def freeze(value: object, _level: int = 0) -> Json:
    """Check that `value` is JSON within the limits, and return it read-only. Frozen parts are reused."""
    if value is None or isinstance(value, (FrozenList, FrozenDict, bool)):
        return value
    if isinstance(value, str):
        _check_size(len(value))
        return value if type(value) is str else str.__str__(value)
    if isinstance(value, int):
        if value.bit_length() > MAX_INTEGER_BITS:
            raise InvalidValueError("a number is past the limit of about 4,000 digits")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidValueError(f"{value} is not a JSON number")
        return float(value)
    _check_depth(_level)
    if isinstance(value, list | tuple):
        return extended(_EMPTY, value, _level)
    if isinstance(value, Mapping):
        return _freeze_mapping(value, _level)
    raise InvalidValueError(f"a value of type {type(value).__name__} is not JSON")


def extended(base: FrozenList, items: Iterable[object], _level: int = 0) -> FrozenList:
    """A new list of `base` and then `items`, measuring only the items."""
    result = FrozenList(base)
    result.size, result.depth = base.size, base.depth
    for item in items:
        list.append(result, adopt(result, item, _level))
    return result


def adopt(owner: Measured, item: object, level: int = 0) -> Json:
    """`item` frozen, and counted into the size and depth of `owner`."""
    # Sizes add up as the value is built, so `[x, x]` repeated is refused before it is ever written out.
    frozen = freeze(item, level + 1)
    if isinstance(frozen, FrozenList | FrozenDict):
        owner.size += frozen.size
        owner.depth = max(owner.depth, frozen.depth + 1)
        _check_depth(owner.depth)
    else:
        owner.size += len(frozen) + 2 if isinstance(frozen, str) else _SCALAR_SIZE
    _check_size(owner.size)
    return frozen


def refreeze(items: list[Json], before: Json) -> Json:
    """`freeze(items)`, which is quicker if `items` is the frozen list `before` plus some more."""
    if isinstance(before, FrozenList) and len(items) >= len(before) == common_start(items, before):
        return extended(before, items[len(before) :])
    return freeze(items)


def common_start(first: Sequence[object], second: Sequence[object]) -> int:
    """How many leading items are the very same objects. It runs at C speed, as lists may be long."""
    return next(compress(count(), map(operator.is_not, first, second)), min(len(first), len(second)))


def thaw(value: Json) -> Json:
    """A deep copy made of plain lists and dicts."""
    if isinstance(value, Mapping):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [thaw(item) for item in value]
    return value


def map_strings(value: Json, change: Callable[[str], Json]) -> Json:
    """A copy of `value` with `change` applied to each string in it. Keys stay as they are."""
    if isinstance(value, Mapping):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def strings_in(value: Json) -> Iterator[str]:
    """Each string in `value`, in order, but for keys."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list | tuple):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))


def kind_of(value: Json) -> str:
    """What `value` is, in words for a message."""
    kinds = ((bool, "true or false"), (int | float, "a number"), (str, "text"), (Mapping, "an object"))
    return "null" if value is None else next((words for kind, words in kinds if isinstance(value, kind)), "a list")


def _freeze_mapping(value: Mapping[object, object], level: int) -> FrozenDict:
    result = FrozenDict()
    result.size, result.depth = 2, 1
    for key, item in value.items():
        if not isinstance(key, str):
            raise InvalidValueError(f"the key {key!r} is not text, as JSON requires")
        result.size += len(key)
        if type(item) is str:  # The commonest by far.
            result.size += len(item) + 2
        else:
            item = adopt(result, item, level)
        dict.__setitem__(result, key, item)
    _check_size(result.size)
    return result


def _check_size(size: int) -> None:
    if size > MAX_VALUE_SIZE:
        raise InvalidValueError(f"a value is past the size limit of {MAX_VALUE_SIZE:,} characters")


def _check_depth(depth: int) -> None:
    if depth > MAX_VALUE_DEPTH:
        raise InvalidValueError(f"a value is nested past the limit of {MAX_VALUE_DEPTH} levels")


_EMPTY = FrozenList()
_EMPTY.size, _EMPTY.depth = 2, 1

"""What an expression may call. Whatever could make a huge value measures it first."""

import json
import math
import operator
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any

from studio.base import patterns
from studio.base.expressions.budget import check_bits, check_items, check_size
from studio.base.files import parse_json
from studio.base.limits import MAX_EXPRESSION_STEPS
from studio.base.problems import StudioError
from studio.base.values import Json, kind_of

_LONGEST_SEPARATOR = 1000  # Searching from the right, and stripping, take the product of the two lengths.
_WHITESPACE = string.whitespace + "\x1c\x1d\x1e\x1f\x85\xa0\u2028\u2029\u3000"


class SortedSet(frozenset[Json]):
    """A set whose order is the same in every process, so that a resumed run sees what the first one saw."""

    def __iter__(self) -> Iterator[Json]:
        items = list(super().__iter__())
        try:
            return iter(sorted(items))
        except TypeError:
            return iter(sorted(items, key=repr))

    def __repr__(self) -> str:
        return repr(list(self))


def _listing(function: Callable[..., Iterable[Json]], result: Callable[[Any], Json] = list) -> Callable[..., Json]:
    def call(*args: Json, **options: Json) -> Json:
        check_items(max((len(arg) for arg in args if isinstance(arg, Sized)), default=0))
        return result(function(*args, **options))

    return call


def _range(*args: int) -> list[int]:
    numbers = range(*args)
    check_items(len(numbers[: 2**62]))
    check_size(len(numbers) * max(numbers.start.bit_length(), numbers.stop.bit_length()) // 3)
    return list(numbers)


def _sum(items: Iterable[float], start: float = 0) -> float:
    if not isinstance(start, int | float):
        raise TypeError("sum() adds only numbers")
    return sum(items, start)


def _round(number: float, ndigits: int | None = None) -> float:
    check_bits(abs(ndigits or 0))
    return round(number, ndigits)


def _from_json(text: str, *default: Json) -> Json:
    try:
        return parse_json(str.strip(text), "the text")
    except StudioError:
        if not default:
            raise
        return default[0]


def _next(items: Iterable[Json], *default: Json) -> Json:
    for item in items:
        return item
    if not default:
        raise ValueError("next() found nothing; give it a default")
    return default[0]


def _get(mapping: Mapping[str, Json], key: str, default: Json = None) -> Json:
    return mapping.get(key, default)


def _found(match: Any) -> Json:
    return match[1] if match.re.groups else match[0]


def _extract(pattern: str, text: str, default: Json = None) -> Json:
    match = patterns.search(pattern, text)
    return _found(match) if match else default


def _extract_all(pattern: str, text: str) -> list[Json]:
    found: list[Json] = []
    size = 0
    for match in patterns.search_all(pattern, text):
        found.append(_found(match))
        size += len(found[-1] or "")
        check_size(size)
        check_items(len(found))
    return found


PATTERN_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "matches": lambda pattern, text: patterns.search(pattern, text) is not None,
    "extract": _extract,
    "extract_all": _extract_all,
}
FIELD_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "has": lambda fields, name: name in fields,
    "get": _get,
}
"""These are handed the fields as their first argument."""
FUNCTIONS: dict[str, Callable[..., Json]] = {
    **{function.__name__: function for function in (abs, all, any, bool, dict, divmod, float, int, len, max, min, str)},
    **{function.__name__: function for function in (math.ceil, math.floor, math.log, math.sqrt)},
    **{function.__name__: _listing(function) for function in (enumerate, list, reversed, sorted, zip)},
    "tuple": _listing(list),
    "set": _listing(list, SortedSet),
    "range": _range,
    "sum": _sum,
    "round": _round,
    "next": _next,
    "to_json": lambda value: json.dumps(value, ensure_ascii=False),
    "from_json": _from_json,
    **PATTERN_FUNCTIONS,
    **FIELD_FUNCTIONS,
}

TYPES: dict[str, type | tuple[type, ...]] = {
    "str": str, "int": int, "float": float, "bool": bool, "list": (list, tuple), "dict": Mapping,
}  # fmt: skip
"""What `isinstance` can test for."""


def _join(separator: str, items: Iterable[str]) -> str:
    check_size(len(separator) * len(items) if isinstance(items, Sized) else 0)
    return separator.join(items)


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    found = text.count(old)
    check_size(len(text) + (found if count < 0 else min(found, count)) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _padding(name: str) -> Callable[..., Json]:
    def call(text: str, width: int, *fill: str) -> Json:
        check_size(width)
        return getattr(text, name)(width, *fill)

    return call


def _separating(name: str) -> Callable[..., Json]:
    def call(text: str, *args: Json, **options: Json) -> Json:
        separator = args[0] if args else options.get("sep")
        if isinstance(separator, str) and len(separator) > _LONGEST_SEPARATOR:
            raise ValueError(f"the argument of {name}() is past the limit of {_LONGEST_SEPARATOR:,} characters")
        if "split" in name and len(text) > MAX_EXPRESSION_STEPS:
            check_items(sum(map(text.count, [separator] if isinstance(separator, str) else _WHITESPACE)) // 2)
        return getattr(text, name)(*args, **options)

    return call


_PLAIN_TEXT_METHODS = (
    "capitalize", "casefold", "count", "endswith", "find", "index", "isalnum", "isalpha", "isascii", "isdecimal",
    "isdigit", "islower", "isnumeric", "isspace", "istitle", "isupper", "lower", "partition", "removeprefix",
    "removesuffix", "startswith", "swapcase", "title", "upper",
)  # fmt: skip
_SEPARATING_METHODS = ("split", "rsplit", "splitlines", "strip", "lstrip", "rstrip", "rfind", "rpartition")
_LIST_METHODS: dict[str, Callable[..., Json]] = {"count": operator.countOf, "index": operator.indexOf}
_METHODS_BY_TYPE: dict[type | tuple[type, ...], dict[str, Callable[..., Json]]] = {
    str: {
        **{name: getattr(str, name) for name in _PLAIN_TEXT_METHODS},
        **{name: _separating(name) for name in _SEPARATING_METHODS},
        **{name: _padding(name) for name in ("center", "ljust", "rjust", "zfill")},
        "join": _join,
        "replace": _replace,
    },
    (list, tuple): _LIST_METHODS,
    Mapping: {
        "get": _get,
        "keys": list,
        "values": lambda mapping: list(mapping.values()),
        "items": lambda mapping: list(mapping.items()),
    },
}
METHODS = frozenset(name for methods in _METHODS_BY_TYPE.values() for name in methods)


def method_of(value: Json, name: str) -> Callable[..., Json]:
    for kind, methods in _METHODS_BY_TYPE.items():
        if name in methods and isinstance(value, kind):
            return methods[name]
    raise TypeError(f"{kind_of(value)} has no method {name}()")

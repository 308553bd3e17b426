"""`${NAME}` and `${NAME:-fallback}`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from studio.base.limits import MAX_VALUE_DEPTH, MAX_VALUE_SIZE
from studio.base.problems import StudioError, suggestion
from studio.base.values import strings_in

# A fallback may hold braces, and so another var, two levels deep.
_FALLBACK = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+"
_VARIABLE = re.compile(rf"\$\$\{{|\$\{{ *+(?P<name>\w[\w-]*+) *+(?::-(?P<fallback>{_FALLBACK}))?\}}")


class UnknownVariableError(StudioError):
    def __init__(self, name: str, hint: str = "") -> None:
        super().__init__(name, hint)
        self.name = name

    def __str__(self) -> str:
        return f"the var '{self.name}' is not defined{self.args[1]}"


class Substituted(str):
    """Text whose vars were replaced. It remembers what they brought, which is not scanned again."""

    literal_ranges: tuple[tuple[int, int], ...] = ()


class Variable(NamedTuple):
    name: str
    fallback: str | None
    start: int
    end: int


def as_text(value: Any) -> str:
    """How a value reads inside text: text as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def variables_in(value: Any) -> Iterator[Variable]:
    """Every var written in the strings of `value`, those inside fallbacks included."""
    for text in strings_in(value):
        if "${" in text and not isinstance(text, Substituted):
            for match in _VARIABLE.finditer(text):
                if match["name"]:
                    yield Variable(match["name"], match["fallback"], *match.span())
                    yield from variables_in(match["fallback"])


def variable_names(value: Any) -> list[str]:
    return list(dict.fromkeys(variable.name for variable in variables_in(value)))


def written_ranges(text: str) -> list[tuple[int, int]]:
    """The parts of `text` that did not come from a var, and are not one."""
    if isinstance(text, Substituted):
        literal = text.literal_ranges
    else:
        literal = tuple(match.span() for match in _VARIABLE.finditer(text)) if "${" in text else ()
    bounds = [0, *(bound for span in literal for bound in span), len(text)]
    return list(zip(bounds[::2], bounds[1::2], strict=True))


def substitute(value: Any, lookup: Mapping[str, Any]) -> Any:
    """`value` with the vars in its strings replaced. Parts that hold none are returned as they are."""
    return _Substitution(lookup).replaced(value, 0)


class _Substitution:
    def __init__(self, lookup: Mapping[str, Any]) -> None:
        self.lookup = lookup
        self.size = 0
        self.marked: dict[int, tuple[Any, Any, int]] = {}

    def replaced(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return self._text(value) if "${" in value and not isinstance(value, Substituted) else value
        if not isinstance(value, dict | list):
            return value
        _check_depth(depth)
        old = value.values() if isinstance(value, dict) else value
        new = [self.replaced(item, depth + 1) for item in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return value
        return dict(zip(value, new, strict=True)) if isinstance(value, dict) else new

    def _text(self, text: str) -> Any:
        parts: list[str] = []
        ranges: list[tuple[int, int]] = []
        done = length = 0
        for match in _VARIABLE.finditer(text):
            value = self._literal(self._value(match), 0)
            if match.span() == (0, len(text)):
                return value
            parts += text[done : match.start()], as_text(value)
            start = length + len(parts[-2])
            done, length = match.end(), start + len(parts[-1])
            ranges.append((start, length))
        return _substituted("".join(parts) + text[done:], ranges)

    def _value(self, match: re.Match[str]) -> Any:
        name, fallback = match["name"], match["fallback"]
        if name is None:
            return "${"
        if name in self.lookup and (fallback is None or self.lookup[name] != ""):
            return self.lookup[name]
        if fallback is None:
            raise UnknownVariableError(name, suggestion(name, self.lookup))
        return self.replaced(fallback, 0)

    def _literal(self, value: Any, depth: int) -> Any:
        """A var's value with its strings marked. Vars built from vars can double at each level, so it is measured."""
        if id(value) in self.marked:
            _, result, size = self.marked[id(value)]
            self._grow(size)
            return result
        _check_depth(depth)
        before = self.size
        self._grow(len(value) + 2 if isinstance(value, str) else 8)
        if isinstance(value, dict):
            result = {key: self._literal(item, depth + 1) for key, item in value.items()}
        elif isinstance(value, list):
            result = [self._literal(item, depth + 1) for item in value]
        else:
            result = _substituted(value, [(0, len(value))]) if isinstance(value, str) and "{" in value else value
        self.marked[id(value)] = value, result, self.size - before
        return result

    def _grow(self, size: int) -> None:
        self.size += size
        if self.size > MAX_VALUE_SIZE:
            raise StudioError(f"with its vars replaced, the value is past the limit of {MAX_VALUE_SIZE:,} characters")


def _substituted(text: str, ranges: list[tuple[int, int]]) -> str:
    if "{" not in text:
        return text
    result = Substituted(text)
    result.literal_ranges = tuple(ranges)
    return result


def _check_depth(depth: int) -> None:
    if depth > MAX_VALUE_DEPTH:
        raise StudioError(f"a value is nested past the limit of {MAX_VALUE_DEPTH} levels")

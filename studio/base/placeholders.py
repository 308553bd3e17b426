"""`{field}`, `{field.sub}` and `{field?}` in prompts."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from studio.base.limits import MAX_VALUE_SIZE
from studio.base.names import is_name
from studio.base.problems import StudioError, missing_name
from studio.base.values import Json, map_strings, strings_in
from studio.base.variables import as_text, written_ranges

_BRACES = re.compile(r"\{\{(?P<escaped>[^\s{}]++)\}\}|\{(?P<inner>[^\s{}]++)\}")


class PlaceholderError(StudioError):
    """A placeholder cannot be filled."""


class Placeholder(NamedTuple):
    field: str
    path: tuple[str, ...]
    """The keys and indexes after the field."""
    optional: bool
    start: int
    end: int

    def __str__(self) -> str:
        return f"{{{'.'.join((self.field, *self.path))}{'?' if self.optional else ''}}}"


def placeholders(text: str) -> list[Placeholder]:
    return [placeholder for placeholder, escaped in _scan(text) if not escaped]


def required_fields(value: Json) -> list[str]:
    """The fields without which the strings in `value` cannot be rendered."""
    return [found.field for text in strings_in(value) for found in placeholders(text) if not found.optional]


def render(text: str, fields: Mapping[str, Json], show: Callable[[Json], str] = as_text) -> str:
    """Replace each placeholder once. Other braces stay as typed."""
    parts: list[str] = []
    done = size = 0
    for placeholder, escaped in _scan(text):
        parts += text[done : placeholder.start], str(placeholder) if escaped else show(_value(placeholder, fields))
        done, size = placeholder.end, size + len(parts[-1])
        if size > MAX_VALUE_SIZE:
            raise PlaceholderError(
                f"with {placeholder} filled in, the text is past the limit of {MAX_VALUE_SIZE:,} characters"
            )
    return "".join(parts) + text[done:]


def render_value(value: Any, fields: Mapping[str, Json]) -> Json:
    """Render every string in `value`. One that is a single placeholder becomes that field, whatever its type."""

    def rendered(text: str) -> Json:
        found = placeholders(text) if text.startswith("{") else []
        is_lone = found and (found[0].start, found[0].end) == (0, len(text))
        return _value(found[0], fields) if is_lone else render(text, fields)

    return map_strings(value, rendered)


def escape(text: str) -> str:
    """What to write in a config so that, with vars and placeholders replaced, it reads `text`."""

    def doubled(match: re.Match[str]) -> str:
        return "$${" if match[0] == "${" else f"{{{match[0]}}}" if placeholders(match[0]) else match[0]

    return re.sub(r"\$\{|\{[^\s{}$]++\}", doubled, text)


def _scan(text: str) -> Iterator[tuple[Placeholder, bool]]:
    for start, end in written_ranges(text) if "{" in text else ():
        for match in _BRACES.finditer(text, start, end):
            inner = match["inner"] or match["escaped"]
            field, *path = parts = inner.removesuffix("?").split(".")
            # A field holds a letter, so that `\d{3}` and `{0}` stay as typed.
            if all(map(is_name, parts)) and field.strip("0123456789-"):
                yield Placeholder(field, tuple(path), inner.endswith("?"), *match.span()), match["inner"] is None


def _value(placeholder: Placeholder, fields: Mapping[str, Json]) -> Json:
    value: Any = fields
    parts = (placeholder.field, *placeholder.path)
    for depth, part in enumerate(parts):
        if isinstance(value, Mapping) and part in value:
            value = value[part]
        elif (
            isinstance(value, list | tuple)
            and re.fullmatch(r"-?[0-9]{1,9}", part)
            and -len(value) <= int(part) < len(value)
        ):
            value = value[int(part)]
        elif placeholder.optional:
            return ""
        else:
            why = _why_missing(part, value, ".".join(parts[:depth]))
            remedy = "" if why.endswith("?") else f"; if it may be missing, write {{{'.'.join(parts)}?}}"
            raise PlaceholderError(f"cannot fill {placeholder}: {why}{remedy}")
    return value


def _why_missing(part: str, owner: Json, owner_name: str) -> str:
    if not owner_name:
        return missing_name("field", part, owner)
    if isinstance(owner, Mapping):
        return missing_name("key", part, owner, f" in {owner_name}")
    if isinstance(owner, list | tuple):
        return f"{owner_name} is a list of {len(owner)}, and has no item '{part}'"
    return f"{owner_name} is not an object, so it has no key '{part}'"

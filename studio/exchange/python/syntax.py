"""Writes Python expressions, broken over lines as a formatter would. Text only ever becomes a string literal."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from studio.base.names import unique_name

WIDTH = 110
INDENT = "    "
_PIECE = re.compile(r".{1,88}\Z|.{1,88} |.{1,88}", re.DOTALL)


@dataclass(frozen=True)
class Group:
    """Brackets and what is in them. `adjacent` items are the pieces of one string."""

    opening: str
    items: Sequence[Code]
    closing: str
    style: Literal["fitting", "broken", "adjacent"] = "fitting"


Code: TypeAlias = str | Group


def prefixed(prefix: str, code: Code) -> Code:
    return (
        prefix + code if isinstance(code, str) else Group(prefix + code.opening, code.items, code.closing, code.style)
    )


def suffixed(code: Code, suffix: str) -> Code:
    return (
        code + suffix if isinstance(code, str) else Group(code.opening, code.items, code.closing + suffix, code.style)
    )


def call(function: str, positional: Iterable[Code] = (), keywords: Mapping[str, Code] | None = None) -> Group:
    items, odd = list(positional), {}
    for key, value in (keywords or {}).items():
        if key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and key != "__debug__":
            items.append(prefixed(f"{key}=", value))
        else:
            odd[key] = value
    return Group(f"{function}(", [*items, prefixed("**", mapping(odd))] if odd else items, ")")


def listing(items: Iterable[Code], *, one_a_line: bool = False) -> Group:
    return Group("[", list(items), "]", "broken" if one_a_line else "fitting")


def mapping(entries: Mapping[str, Code]) -> Group:
    return Group("{", [prefixed(f"{quoted(key)}: ", value) for key, value in entries.items()], "}")


def quoted(text: str) -> str:
    written = str.__repr__(text)
    return f'"{written[1:-1]}"' if '"' not in text else written


def string(text: str) -> Code:
    """A text of several lines is written one line to a line, and a long line is broken between words."""
    lines = [piece for line in text.splitlines(keepends=True) for piece in _PIECE.findall(line)]
    return Group("(", [quoted(line) for line in lines], ")", "adjacent") if len(lines) > 1 else quoted(text)


def identifier(wanted: str, taken: set[str]) -> str:
    """A new variable name like `wanted`, which is then taken too."""
    normal = unicodedata.normalize("NFKC", wanted)  # As Python reads names.
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in normal).strip("_") or "unnamed"
    name = name if name.isidentifier() else f"_{name}"
    name = unique_name(f"{name}_" if keyword.iskeyword(name) else name, taken)
    taken.add(name)
    return name


def render(code: Code, indent: str = "", suffix: str = "") -> list[str]:
    flat = _flat(code, WIDTH - len(indent) - len(suffix))
    if flat is not None or isinstance(code, str):
        return [f"{indent}{flat or code}{suffix}"]
    comma = "" if code.style == "adjacent" else ","
    inner = [line for item in code.items for line in render(item, indent + INDENT, comma)]
    return [indent + code.opening, *inner, indent + code.closing + suffix]


def _flat(code: Code, room: int) -> str | None:
    if isinstance(code, str):
        return code if len(code) <= room else None
    if code.style != "fitting" and len(code.items) > 1:
        return None
    room -= len(code.opening) + len(code.closing) - 2
    parts = []
    for item in code.items:
        if (part := _flat(item, room - 2)) is None:
            return None
        parts.append(part)
        room -= len(part) + 2
    return code.opening + ", ".join(parts) + code.closing

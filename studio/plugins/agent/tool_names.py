"""Names for tools that every server takes."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

from studio.sdk import StudioError, Tool

_LONGEST_NAME = 64
_KEPT_START, _KEPT_END = 30, 25


def by_wire_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    """Names that would be cut or spelled alike each end in a checksum of the whole name."""
    named: dict[str, Tool] = {}
    for tool in tools:
        if named.setdefault(tool.name, tool) is not tool:
            raise StudioError(f"two tools are called '{tool.name}': rename one, or give its resource a prefix")
    uses = Counter(_short_name(tool) for tool in named.values())

    def distinct(tool: Tool) -> str:
        if uses[_short_name(tool)] == 1 or _short_name(tool) == tool.name:
            return _short_name(tool)
        spelled = _spelled_name(tool.name)
        start, end = spelled[:_KEPT_START], spelled[_KEPT_START:][-_KEPT_END:]
        return f"{start}{end}_{zlib.crc32(tool.name.encode()):08x}"

    return {distinct(tool): tool for tool in named.values()}


def _spelled_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: _spelled(odd[0]), name)


def _spelled(character: str) -> str:
    return "_" if character.isascii() else f"u{ord(character):x}"


def _short_name(tool: Tool) -> str:
    return _spelled_name(tool.name)[:_LONGEST_NAME]

"""Wording that several panels share. Uses no Qt."""

from collections.abc import Sequence

from studio.base.names import without_root
from studio.sdk.node import Node
from studio.sdk.resource import Resource


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def spaced(path: str) -> str:
    """Such as `coding › critic`."""
    return path.replace(">", " › ")


def below_root(path: str) -> str:
    return spaced(without_root(path))


def listing(items: Sequence[str], separator: str = ", ", most: int = 4) -> str:
    more = len(items) - most
    return separator.join(items[:most]) + (f"{separator}and {more:,} more" if more > 0 else "")


def in_words(key: str) -> str:
    """Such as `Most tool rounds` for `max_tool_rounds`."""
    words = key.lstrip("@").replace("_", " ").split()
    return capitalized(
        " ".join("most" if word == "max" else word.upper() if word in _INITIALS else word for word in words)
    )


_INITIALS = ("api", "url", "id", "mcp", "json")


def kind_title(kind: type[Node | Resource]) -> str:
    return capitalized(vars(kind).get("label") or in_words(kind.type_name))

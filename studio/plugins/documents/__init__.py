"""The one reader of documents, for nodes, prompts and knowledge."""

from collections.abc import Iterable
from typing import NamedTuple

from studio.sdk.helpers import decode


class Part(NamedTuple):
    text: str
    """Markdown."""
    page: int | None = None
    sheet: str = ""
    picture: bytes | None = None
    """A scanned page as PNG or JPEG, if pictures were asked for in place of its text."""


def read_document(data: bytes, name: str, *, media_type: str = "", pictures: bool = False) -> list[Part]:
    """Blocks. Raises a `StudioError` that names the file, if it cannot be read."""
    return [Part(decode(data, name))]


def as_markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.text)

"""Settings that take their text from a file: `{"$file": "prompts/critic.md"}`."""

from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from studio.base.files import read_bytes, read_text, write_atomically
from studio.base.names import FILE
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.document import Document

_TEXT = "x-file-text"


def named_file(value: Json) -> str | None:
    return str(value[FILE]) if isinstance(value, dict) and value.keys() == {FILE} else None


def with_files_replaced(value: Json, replacement: Callable[[str], Json]) -> Json:
    """Parts that name no file are returned as they are."""
    if (name := named_file(value)) is not None:
        return replacement(name)
    if not isinstance(value, dict | list):
        return value
    old = list(value.values()) if isinstance(value, dict) else value
    new = [with_files_replaced(item, replacement) for item in old]
    if all(before is after for before, after in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if isinstance(value, dict) else new


def text_file(name: str, folder: Path) -> Path:
    """A graph from elsewhere must not be able to put `.env`, or any other file of the user's, into a prompt."""
    written = PureWindowsPath(name.strip())
    try:
        file = folder.joinpath(*written.parts)
        parts = file.resolve().relative_to(folder.resolve()).parts
    except (ValueError, OSError, RuntimeError):
        parts = ()
    if written.anchor or not parts:
        raise StudioError(f"{FILE} must name a file below the graph's folder, and '{name}' is none")
    if any(part.startswith(".") for part in (*parts, *written.parts)):
        raise StudioError(f"{FILE} cannot name the hidden file '{name}'")
    return file


def as_setting(text: str) -> str:
    """Editors end a file with a line break, and git may make each one two characters."""
    return text.replace("\r\n", "\n").removesuffix("\n")


def text_document(text: str, file: Path) -> Document:
    """A text file as an empty graph that holds its text, so that it is undone, saved and recovered as a module is."""
    return Document({**Document.new().data, _TEXT: text}, file)


def text_in(document: Document) -> str | None:
    """None unless it is a `text_document`."""
    return document.data.get(_TEXT)


def load_text(file: Path) -> Document:
    return text_document(as_setting(read_text(file)), file)


def save_text(text: str, file: Path) -> None:
    """The file keeps its kind of line break, so that git shows only the lines that changed."""
    ending = "\r\n" if file.is_file() and b"\r\n" in read_bytes(file) else "\n"
    write_atomically(file, f"{text}\n".replace("\n", ending).encode(errors="replace"))

"""Turns the bytes of a text file into text, however it was saved, or says why that would be a guess."""

import codecs
import re
from pathlib import Path

from studio.document.problems import GraphError, Place, Problem

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"), (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"),
)  # fmt: skip
_BINARY_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook", b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"\x1f\x8b": "compressed with gzip", b"%PDF-": "a PDF", b"\x89PNG": "an image", b"{\\rtf": "rich text",
}  # fmt: skip
# What other encodings look like when read as Windows-1252: runs of accents (Cyrillic, Chinese), symbols inside
# words (DOS, Mac, Central European), undefined bytes, and UTF-8 itself.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}|[\xc0-\xff]{3}|[a-z][\x82-\x84\x86-\x8b\x8e]|[a-z][\xb3\xb9\xbf\x9f][a-z]"
    rb"|[\xc2\xc3][\x80-\xbf]|[\xe2-\xe9][\x80-\xbf]{2}|[\xa1-\xa9\xac\xaf-\xb3\xb5-\xba\xbc-\xbe][\xc0-\xff]{2}"
)


def file_error(name: str | Path, message: str, line: int | None = None) -> GraphError:
    return GraphError(Problem(message, Place(Path(name), line=line)))


def declared_encoding(start: bytes, name: str | Path) -> str | None:
    """The encoding that a file's first bytes prove, if any."""
    for signature, what in _BINARY_FORMATS.items():
        if start.startswith(signature):
            raise file_error(name, f"it is {what}, not plain text; save it as UTF-8 text")
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[:4096:2].count(0), start[1:4096:2].count(0)
    if max(even, odd) > len(start[:4096]) // 8 and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def check_western(data: bytes, name: str | Path, first_line: int = 1) -> None:
    """Refuse bytes that are not UTF-8 unless they read well as Windows-1252."""
    if match := _NOT_WESTERN.search(data):
        line = first_line + data.count(b"\n", 0, match.start())
        raise file_error(
            name, "the text encoding is neither UTF-8 nor Windows-1252, or is mixed; save it as UTF-8", line
        )


def decode(data: bytes, name: str | Path) -> str:
    """The text, with `\\n` for every kind of line end."""
    encoding = declared_encoding(data, name)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            line = data.count(b"\n", 0, error.start) + 1
            raise file_error(
                name, f"it starts as {encoding.removesuffix('-sig').upper()}, but is damaged or cut off", line
            ) from None
        check_western(data, name)
        text = data.decode("cp1252")
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise file_error(name, "it holds NUL bytes, so it is not plain text", text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text

"""Turns the bytes of a text file into text, however it was saved, or says why that would be a guess."""

import codecs
import io
import re
from pathlib import Path
from typing import BinaryIO

from studio.document.problems import GraphError, Place, Problem

NOT_TEXT = "it holds NUL bytes, so it is not plain text"
_CHUNK = 1 << 20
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
    rb"[\x81\x8d\x8f\x90\x9d]|[\xa1-\xff]{4}|[\x80-\xff]{6}|[\xc0-\xff]{3}|[a-z][\x82-\x84\x86-\x8b\x8e]|[a-z][\xb3\xb9\xbf\x9f][a-z]"
    rb"|[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x9e][\x80-\xbf]|[\xa1-\xa9\xac\xaf-\xb3\xb5-\xba\xbc-\xbe][\xc0-\xff]{2}"
)


def file_error(name: str | Path, message: str, line: int | None = None) -> GraphError:
    return GraphError(Problem(message, Place(Path(name), line=line)))


def _declared_encoding(start: bytes, name: str | Path) -> str | None:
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


def stream_encoding(file: BinaryIO, name: str | Path) -> str:
    """The encoding that the whole of `file` can be read in. Leaves it at its start."""
    declared = _declared_encoding(file.read(4096), name)
    file.seek(0)
    decoder = codecs.getincrementaldecoder(declared or "utf-8")()
    line = 1
    try:
        while chunk := file.read(_CHUNK):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        if declared:
            message = f"it starts as {declared.removesuffix('-sig').upper()}, but is damaged or cut off"
            raise file_error(name, message, line + error.object.count(b"\n", 0, error.start)) from None
        _check_western(file, name)
        declared = "cp1252"
    file.seek(0)
    return declared or "utf-8"


def _check_western(file: BinaryIO, name: str | Path) -> None:
    file.seek(0)
    line = 1
    while chunk := file.read(_CHUNK):
        if match := _NOT_WESTERN.search(chunk):
            message = "the text encoding is neither UTF-8 nor Windows-1252, or is mixed; save it as UTF-8"
            raise file_error(name, message, line + chunk.count(b"\n", 0, match.start()))
        line += chunk.count(b"\n")


def decode(data: bytes, name: str | Path) -> str:
    """The text, with `\\n` for every kind of line end."""
    text = data.decode(stream_encoding(io.BytesIO(data), name)).lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise file_error(name, NOT_TEXT, text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r{1,2}\n|\r", "\n", text) if "\r" in text else text

"""Turns the bytes of a text file into text, however it was saved."""

import io
import locale
import re
from pathlib import Path
from typing import BinaryIO

import webencodings
from chardetng_py import EncodingDetector

from studio.base.problems import GraphError, Place, Problem

NOT_TEXT = "it holds NUL bytes, so it is not plain text; save it as UTF-8 text"
_POUNDS = re.compile(rb"\xa3(?<![A-Za-z\x80-\xff]\xa3)(?![A-Za-z\x80-\xff]{2})")
"""That byte outside a word."""


def file_error(name: str | Path, message: str, line: int | None = None) -> GraphError:
    return GraphError(Problem(message, Place(Path(name), line=line)))


def encoding_of(file: BinaryIO, declared: str | None = None) -> str:
    """As a browser finds it. The codec reads a byte order mark as a character. Leaves `file` at its start."""
    # A country settles a close call, such as £30 or Ł30. People everywhere use en_US, so that tells nothing.
    detector, country = EncodingDetector(), re.findall(r"_(?!US)([A-Z]{2})$", locale.getlocale()[0] or "")
    while chunk := file.read(1 << 20):
        detector.feed(chunk, last=False)
        country = ["UK"] if _POUNDS.search(chunk) else country
    detector.feed(b"", last=True)
    domain = country[0].lower().encode() if country else None
    guess = detector.guess(tld=domain, allow_utf8=True).replace("cp874", "windows-874")
    file.seek(0)
    _, encoding = webencodings.decode(file.read(3), webencodings.lookup(declared or "") or guess)
    file.seek(0)
    return str(encoding.codec_info.name)


def damaged(name: str | Path, error: UnicodeDecodeError, line: int | None) -> GraphError:
    cause = f"it is not plain text, or its {error.encoding.upper()} is damaged or mixed with another encoding"
    return file_error(name, f"{cause}; save it as UTF-8", line)


def decode(data: bytes, name: str | Path) -> str:
    """The text, with `\\n` for every kind of line end."""
    try:
        text = data.decode(encoding_of(io.BytesIO(data))).lstrip("\ufeff").rstrip("\x1a\0")
    except UnicodeDecodeError as error:
        raise damaged(name, error, data.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise file_error(name, NOT_TEXT, text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r{1,2}\n|\r", "\n", text) if "\r" in text else text


def well_formed(text: str) -> str:
    """Joins the halves of a character that came in two pieces, and replaces a half that is alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

"""Turns the bytes of a text file into text, however it was saved."""

import codecs
import io
import re
from pathlib import Path
from typing import BinaryIO

from studio.base.problems import GraphError, Place, Problem, StudioError

NOT_TEXT = "it holds NUL bytes, so it is not plain text"

_CHUNK = 1 << 20
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
    "cp932", "euc-jp", "gb18030", "big5", "cp949", "koi8-r",
)  # fmt: skip
"""What programs save today. Each rarer one would make short texts more ambiguous."""
_WESTERN_LEAD = 0.04
"""A word or two fit several encodings about equally well. Windows-1252, the commonest, gets this much of a start."""


def file_error(name: str | Path, message: str, line: int | None = None) -> GraphError:
    return GraphError(Problem(message, Place(Path(name), line=line)))


def stream_encoding(file: BinaryIO, name: str | Path) -> str:
    """The encoding that the whole of `file` can be read in. Leaves it at its start."""
    start = file.read(4096)
    if b"\0" not in start and _first_bad_line(file, "utf-8") is None:
        return "utf-8"  # Loading the detector would double the time that a short command takes.

    import chardet

    # Lines of ASCII say nothing of the encoding, and the first accent may come after a million of them.
    sample = start if b"\0" in start else _lines_beyond_ascii(file)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _WESTERN_LEAD * (guess["encoding"] == "cp1252"))
    if (encoding := best["encoding"]) is None:
        raise file_error(name, f"it is not plain text ({best['mime_type'] or 'binary'}); save it as UTF-8 text")
    if not encoding.startswith("utf") and _is_mostly_utf8(sample):
        encoding = "utf-8"
    if line := _first_bad_line(file, encoding):
        message = f"its encoding is {encoding.removesuffix('-sig').upper()}, but it is damaged or mixed with another"
        raise file_error(name, f"{message}; save it as UTF-8", line)
    return encoding


def _lines_beyond_ascii(file: BinaryIO) -> bytes:
    sample = bytearray()
    while len(sample) < _CHUNK and (line := file.readline(_CHUNK)):
        sample += b"" if line.isascii() else line
    return bytes(sample)


def _is_mostly_utf8(sample: bytes) -> bool:
    """One stray byte must not turn every other accent of a file into two wrong letters."""
    text = sample.decode(errors="replace")
    return len(re.findall("[^\0-\x7f\ufffd]", text)) >= text.count("\ufffd")


def _first_bad_line(file: BinaryIO, encoding: str) -> int | None:
    file.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        while chunk := file.read(_CHUNK):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    finally:
        file.seek(0)
    return None


def text_of(data: bytes, declared: str | None = None) -> str:
    """Exactly the text, in the encoding that is `declared` if there is one by that name."""
    try:
        return data.decode(declared or stream_encoding(io.BytesIO(data), "it")).removeprefix("\ufeff")
    except LookupError:
        return text_of(data)
    except UnicodeError:
        raise StudioError(f"it is not the {declared} that it claims to be") from None


def decode(data: bytes, name: str | Path) -> str:
    """The text, with `\\n` for every kind of line end."""
    text = data.decode(stream_encoding(io.BytesIO(data), name)).lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise file_error(name, NOT_TEXT, text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r{1,2}\n|\r", "\n", text) if "\r" in text else text


def well_formed(text: str) -> str:
    """Joins the halves of a character that came in two pieces, and replaces a half that is alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

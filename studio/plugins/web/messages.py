"""A request and its response, apart from any HTTP library."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from studio.sdk import Json, StudioError
from studio.sdk.helpers import as_text, by_name, encoding_of, freeze, is_file, placeholders, render, render_value

SAFE_METHODS = ("GET", "HEAD")
_DECLARED = re.compile(rb"""^\s*(?=<).*?<?(?:\?xml[^>]*encoding|meta[^>]*charset)\s*=\s*["']?([\w.:-]+)""", re.I | re.S)
_AS_WRITTEN = "/?&=%:@!$'()*+,;"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Percent-encoded, and perhaps with a query."""
    query: Sequence[tuple[str, str]]
    headers: Mapping[str, str]
    body: bytes | None
    form: Sequence[tuple[str, Json]] = ()
    """Texts and files."""
    is_text: bool = False


@dataclass(frozen=True)
class Response:
    status: int
    content_type: str
    text: str
    retry_after: float | None = None
    file: tuple[bytes, str] | None = None
    """The content and name of a reply that is not text."""
    headers: Mapping[str, str] = field(default_factory=dict)

    def value(self) -> Json:
        """Parsed JSON, else text. A text such as `007` is parsed only if the server calls it JSON."""
        is_json = "json" in self.content_type.partition(";")[0]
        try:
            return freeze(json.loads(self.text)) if is_json or self.text.lstrip().startswith(("{", "[")) else self.text
        except (ValueError, RecursionError):
            return self.text


def text_encoding(body: bytes | bytearray, charset: str | None) -> str:
    """`charset` is that of the header. Without it, an XML declaration or a `meta` tag counts."""
    declared = _DECLARED.search(body[:1024])
    return encoding_of(io.BytesIO(body), charset or (declared[1].decode() if declared else None))


def filled_path(path: str, fields: Mapping[str, Json]) -> str:
    """Each placeholder is percent-encoded, so a field can choose neither the host nor another route."""
    parts: list[str] = []
    done = 0
    for found in placeholders(path):
        text = render(path[found.start : found.end], fields)
        is_segment = "?" not in path[: found.start].replace("?}", "")
        if is_segment and not text.strip(".") and (text or not found.optional):
            raise StudioError(f"{found} is {text!r}, which in a path would lead to another route")
        parts += quote(path[done : found.start], _AS_WRITTEN), quote(text, "")
        done = found.end
    return "".join(parts) + quote(path[done:], _AS_WRITTEN)


def filled_query(
    query: Mapping[str, Json], fields: Mapping[str, Json], keeps_files: bool = False
) -> list[tuple[str, Json]]:
    """A list repeats its name. Null, and an optional field that is missing, leave it out."""
    pairs = []
    for name, written in query.items():
        value = render_value(written, fields)
        if value == "" and isinstance(written, str) and written.endswith("?}"):
            continue
        items = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
        pairs += [(name, each if keeps_files and is_file(each) else as_text(by_name(each))) for each in items]
    return pairs


def checked_headers(headers: Mapping[str, str]) -> Mapping[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.A):
            raise StudioError(f"{name!r} cannot be the name of a header")
        if not (value.isascii() and value.replace("\t", " ").isprintable()):
            raise StudioError(f"the header {name} holds a line break or a character beyond ASCII")
    return {name: value.strip() for name, value in headers.items()}

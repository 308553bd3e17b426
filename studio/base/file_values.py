"""A file as a value: `{"$blob": SHA256, "name", "media_type", "size"}`. Its bytes are in the run store."""

import base64
import binascii
import functools
import mimetypes
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote, unquote_to_bytes

from studio.base.problems import StudioError
from studio.base.values import Json

BLOB = "$blob"
MAX_FILE_BYTES = 100_000_000
FILE_SCHEMA = {"x-file": True}
"""What the input type `file` stands for. It names no JSON type, as a file is given in several ways."""
_SHA = re.compile(r"[0-9a-f]{64}")
MENTION = re.compile(r"\[([^\[\]\n]*)\]\(file:([0-9a-f]{64})\)")
"""A file within a text, such as a chat's message: its name and its digest."""
_types = functools.cache(mimetypes.MimeTypes)
"""Python's own table, which unlike the system's is the same on every machine."""
_MORE_TYPES = {
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".rtf": "application/rtf",
    ".epub": "application/epub+zip",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odp": "application/vnd.oasis.opendocument.presentation",
}
_UNKNOWN = "application/octet-stream"


class Upload(NamedTuple):
    """A file on its way into a run."""

    content: bytes | Path | BinaryIO
    name: str
    media_type: str = ""

    def value(self, sha: str, size: int) -> dict[str, Json]:
        """Its name may be anybody's, so it loses all that could make it a path."""
        name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", re.split(r"[/\\]", self.name)[-1]).strip()[-200:]
        name, kind = name if name.strip(".") else "file", self.media_type.partition(";")[0].strip().lower()
        suffix = Path(name).suffix.lower()
        if kind == _UNKNOWN or not re.fullmatch(r"[\w.+-]+/[\w.+-]+", kind, re.A):
            kind = _MORE_TYPES.get(suffix) or _types().types_map[1].get(suffix, _UNKNOWN)
        elif not suffix:
            name += next((s for s, each in _MORE_TYPES.items() if each == kind), _types().guess_extension(kind) or "")
        return {BLOB: sha, "name": name, "media_type": kind, "size": size}


def from_data_url(url: str, name: str) -> Upload:
    """`data:TYPE;name=NAME;base64,…`, where the name is optional."""
    head, comma, data = url[len("data:") :].partition(",")
    kind, *options = (each.strip() for each in head.split(";"))
    names = (unquote(each.partition("=")[2]) for each in options if each.lower().startswith(("name=", "filename=")))
    try:
        content = base64.b64decode("".join(data.split()), validate=True) if "base64" in options else None
    except (binascii.Error, ValueError):
        comma = ""
    if not comma:
        raise StudioError("its data: URL is damaged; write data:TYPE;base64,DATA")
    return Upload(unquote_to_bytes(data) if content is None else content, next(names, name), kind)


def is_data_url(value: object) -> bool:
    return isinstance(value, str) and value[:5].lower() == "data:"


def is_file(value: Json) -> bool:
    if not (isinstance(value, Mapping) and isinstance(sha := value.get(BLOB), str) and _SHA.fullmatch(sha)):
        return False
    return all(isinstance(value.get(key), kind) for key, kind in (("name", str), ("media_type", str), ("size", int)))


def files_in(value: Json) -> Iterator[Mapping[str, Json]]:
    if is_file(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from files_in(item)


def map_files(value: Json, change: Callable[[Mapping[str, Json]], Json]) -> Json:
    if is_file(value):
        return change(value)
    if isinstance(value, Mapping):
        return {key: map_files(item, change) for key, item in value.items()}
    return [map_files(item, change) for item in value] if isinstance(value, list | tuple) else value


def by_name(value: Json) -> Json:
    """With each file as its name, also within a text."""
    if isinstance(value, str):
        return MENTION.sub(r"\1", value) if "](file:" in value else value
    return map_files(value, lambda file: file["name"])


def mentioned(text: str) -> list[str]:
    return [sha for _, sha in MENTION.findall(text)]


def without_mentions(text: str) -> str:
    return MENTION.sub("", text).strip()


def files_shown(value: Json) -> list[Mapping[str, Json]]:
    """Each once, with those that a text or a field's text mentions. Of these, only name and digest are known."""
    texts = (each for each in (value.values() if isinstance(value, Mapping) else [value]) if isinstance(each, str))
    mentions = (found for text in texts if "](file:" in text for found in MENTION.findall(text))
    named = ({BLOB: sha, "name": name, "media_type": "", "size": 0} for name, sha in mentions)
    return list({(file[BLOB], file["name"]): file for file in (*named, *files_in(value))}.values())


def with_attached(text: str, files: Iterable[Mapping[str, Json]]) -> str:
    """It stays text, so that whatever reads a message still can."""
    links = (f"[{file['name'].translate(str.maketrans('[]', '()'))}](file:{file[BLOB]})" for file in files)
    return "\n\n".join(filter(None, [text, *links]))


def files_of(folder: Path, pattern: str = "*") -> list[Path]:
    """In the order of their names, without hidden ones, Office's lock files and links that lead out of the folder."""
    inside = folder.resolve()
    try:
        found = [path for path in folder.glob(_in_any_case(pattern)) if path.is_file()]
    except (ValueError, NotImplementedError):
        raise StudioError(f"'{pattern}' is no pattern; write one such as *.pdf or **/*.pdf") from None
    shown = (path for path in found if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts))
    usual = (path for path in shown if path.name.lower() not in ("thumbs.db", "desktop.ini"))
    return sorted(
        (path for path in usual if path.resolve().is_relative_to(inside)), key=lambda path: str(path).casefold()
    )


def _in_any_case(pattern: str) -> str:
    """Scanners and cameras write .PDF and .JPG."""
    return re.sub(
        r"\[[^\]]+\]|[a-zA-Z]", lambda it: it[0] if it[0][0] == "[" else f"[{it[0]}{it[0].swapcase()}]", pattern
    )

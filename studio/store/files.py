"""The bytes of files, each stored once. A *use* says that a run or a thread holds one, and goes with its holder."""

import contextlib
import hashlib
import io
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from studio.base.file_values import BLOB, MAX_FILE_BYTES, Upload
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.sdk.store import Entry, Query, StoreError
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import TakenError, Update
from studio.store.store import FILE, USE, Store
from studio.store.summary import position_at

FILE_FORMAT = 1
_PIECE = 2_000_000


def put(store: Store, upload: Upload) -> dict[str, Json]:
    """Gives its value. The entry's log is the content, a piece in each batch."""
    with opened(upload.content) as content:
        sha, size = hashlib.sha256(), 0
        while piece := content.read(_PIECE):
            sha.update(piece)
            _require_small(size := size + len(piece), upload.name)
        while not _is_whole(store.entry(f"{FILE}-{sha.hexdigest()}")):
            try:
                _write(store, sha.hexdigest(), content, upload.name)
            except TakenError:  # Another run is storing the same content.
                time.sleep(0.02)
    return upload.value(sha.hexdigest(), size)


def content_of(store: Store, file: Mapping[str, Json]) -> bytes:
    content = b"".join(piece for _, piece in store.pieces(f"{FILE}-{file[BLOB]}"))
    if hashlib.sha256(content).hexdigest() != file[BLOB]:
        raise StoreError(f"the file {file['name']} is {'damaged' if content else 'no longer'} in the run store")
    return content


def is_stored(store: Store, file: Mapping[str, Json]) -> bool:
    return _is_whole(store.entry(f"{FILE}-{file[BLOB]}"))


def hold(store: Store, holder: str, *files: Mapping[str, Json]) -> None:
    position = position_at(time.time())
    uses = (
        Entry(_use_id(holder, file[BLOB]), position, to_bytes(json.dumps(dict(file))), USE, "", holder, file[BLOB])
        for file in files
    )
    store.add(*(Update(use._replace(position=position + (n << 10))) for n, use in enumerate(uses)))


def held(store: Store, holder: str, sha: str) -> Json:
    """Its value, or None."""
    use = store.entry(_use_id(holder, sha))
    return use and from_bytes(use.about, use.id)


def all_held(store: Store, holder: str) -> list[Json]:
    return [from_bytes(use.about, use.id) for use in store.entries(Query({"kind": USE, "parent": holder}))]


def _require_small(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise StudioError(f"{name} is past the size limit of {MAX_FILE_BYTES // 10**6} MB for a file")


def _use_id(holder: str, sha: str) -> str:
    return f"{USE}-{digest(holder)}-{sha}"


def _is_whole(entry: Entry | None) -> bool:
    return entry is not None and entry.status != "partial"


def _write(store: Store, sha: str, content: BinaryIO, name: str) -> None:
    """It goes on where a process that was killed left off."""
    entry = Entry(f"{FILE}-{sha}", position_at(time.time()), to_bytes(json.dumps({"format": FILE_FORMAT})), FILE)
    again = hashlib.sha256()
    with store.own(entry._replace(status="partial")) as owned:
        content.seek(0)
        for number, piece in enumerate(iter(lambda: content.read(_PIECE), b"")):
            again.update(piece)
            if number >= (owned.batches or 0):
                owned.write(Update(batch=piece))
        if again.hexdigest() == sha:
            owned.release(Update(entry))
    if again.hexdigest() != sha:
        store.delete(entry.id)
        raise StudioError(f"{name} changed while it was read")


@contextlib.contextmanager
def opened(content: bytes | Path | BinaryIO) -> Iterator[BinaryIO]:
    if not isinstance(content, Path):
        yield io.BytesIO(content) if isinstance(content, bytes) else content
        return
    try:
        if not content.is_file():
            raise StudioError(
                f"{content} is a folder, and not a file" if content.is_dir() else f"there is no file {content}"
            )
        _require_small(content.stat().st_size, content.name)
        with content.open("rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise StudioError(f"cannot read {content}: {getattr(error, 'strerror', None) or error}") from None

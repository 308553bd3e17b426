"""Brings the index on disk up to date with the files.

`manifest.json` lists the files that the index holds, and a checksum of each of the index's own parts. It is written
last. So an index that was damaged, or cut off while it was being saved, does not match it, and is made anew.
"""

import contextlib
import json
import shutil
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout
from tantivy import Index, IndexWriter

from studio.plugins.documents import NO_OCR, UnreadableError, can_read_scans
from studio.plugins.knowledge.reading import read_sections
from studio.plugins.knowledge.scanning import Scan
from studio.plugins.knowledge.splitting import passages_of
from studio.plugins.knowledge.words import Entry, Stored, Words, as_document, key_of, open_index
from studio.sdk import StudioError
from studio.sdk.helpers import write_atomically

INDEX_VERSION = 2
"""Raise it with any change to how files are read, split or analyzed."""
WAITING = "Waiting for another run that is indexing"
_SAVE_SECONDS = 20
_WRITER_BYTES = 64_000_000


class Indexer:
    """Blocks. Setting `stop` ends it at the next file, and keeps what was read."""

    def __init__(self, home: Path, scan: Scan, progress: Callable[[str, int, int], None]) -> None:
        self.stop = threading.Event()
        self._home, self._scan, self._progress = home, scan, progress
        self._parts, self._manifest = home / "words", home / "manifest.json"

    def update(self) -> Words:
        try:
            self._home.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self._turn():
                index, files = self._open()
                stamps = self._scan.stamps
                pending = [source for source in files if source not in stamps]
                pending += sorted(name for name in stamps if not _is_current(files.get(name), stamps[name]))
                done = 0
                while done < len(pending):
                    done = self._take_in(index, files, pending, done)
                    self._end_if_stopped()
                index.reload()
                return Words(index, files)
        except (OSError, ValueError) as error:  # tantivy raises the latter for a full disk.
            raise StudioError(f"cannot write the search index in {self._home}: {error}") from error

    def _turn(self) -> contextlib.AbstractContextManager[object]:
        lock = FileLock(self._home / "words.lock")
        while True:
            with contextlib.suppress(Timeout):
                return lock.acquire(timeout=0.5, poll_interval=0.02)
            self._progress(WAITING, 0, 0)
            self._end_if_stopped()

    def _end_if_stopped(self) -> None:
        if self.stop.is_set():
            raise StudioError("indexing was stopped")

    def _open(self) -> tuple[Index, dict[str, Entry]]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            manifest = json.loads(self._manifest.read_bytes())
            is_whole = all(_checksum(self._parts / name) == known for name, known in manifest["parts"].items())
            if manifest["version"] == INDEX_VERSION and "meta.json" in manifest["parts"] and is_whole:
                return open_index(self._parts), {name: Entry(*entry) for name, entry in manifest["files"].items()}
        self._manifest.unlink(missing_ok=True)
        shutil.rmtree(self._parts, ignore_errors=True)
        self._parts.mkdir()
        return open_index(self._parts), {}

    def _take_in(self, index: Index, files: dict[str, Entry], pending: list[str], done: int) -> int:
        """Go on from `done` for a while, save, and say how far it got."""
        writer, deadline = index.writer(_WRITER_BYTES, num_threads=1), time.monotonic() + _SAVE_SECONDS
        for source in pending[done:]:
            self._progress("Reading files", done, len(pending))
            if files.pop(source, None):
                writer.delete_documents_by_term("source", source)
            if source in self._scan.stamps:
                files[source] = self._add(writer, source)
            done += 1
            if self.stop.is_set() or time.monotonic() > deadline:
                break
        writer.commit()
        writer.wait_merging_threads()
        parts = {part.name: _checksum(part) for part in self._parts.iterdir() if not part.name.startswith(".")}
        manifest = {"version": INDEX_VERSION, "folder": str(self._scan.folder), "parts": parts, "files": files}
        write_atomically(self._manifest, json.dumps(manifest).encode())
        self._progress("Reading files", done, len(pending))
        return done

    def _add(self, writer: IndexWriter, source: str) -> Entry:
        stamp = self._scan.stamps[source]
        try:
            sections, problem = read_sections(self._scan.folder / source)
        except UnreadableError as error:
            return Entry(stamp, problem=error.cause)
        except OSError as error:  # Without a stamp it is tried again, since another program may only be holding it.
            return Entry("", problem=f"it cannot be read ({error.strerror})")
        keys = []
        for position, (text, section) in enumerate(passages_of(sections)):
            keys.append(key_of(text))
            writer.add_document(as_document(Stored(source, position, section.page, section.sheet, text), keys[-1]))
        return Entry(stamp, "".join(keys), problem if keys else "it has no text")


def _is_current(entry: Entry | None, stamp: str) -> bool:
    return entry is not None and entry.stamp == stamp and not (NO_OCR in entry.problem and can_read_scans())


def _checksum(file: Path) -> int:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            value = zlib.crc32(block, value)
    return value

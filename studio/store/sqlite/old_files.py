"""Copies in the files of store version 1, one for each run or record. A file goes only once its copy is checked."""

import contextlib
import sqlite3
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from studio.base.files import file_uri
from studio.sdk.store import Change, Entry, Owner, Query, RunStore

_AT_ONCE = 50
_ABOUT, _BODY = ("summary", "thread", "key", "open"), ("setup", "state")
_OUT_OF_REACH = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


class _File(NamedTuple):
    path: Path
    entry: Entry
    body: bytes | None
    batches: list[tuple[int, bytes]]


def take_in_files(folder: Path, store: RunStore) -> None:
    with FileLock(folder / "upgrading.lock"):
        paths = sorted([*folder.glob("*.sqlite"), *folder.glob("*/*.sqlite")])
        for start in range(0, len(paths), _AT_ONCE):
            with contextlib.ExitStack() as locks:
                files = [file for path in paths[start : start + _AT_ONCE] for file in _read(path, folder, locks)]
                _copy([file for file in files if not _is_copied(file, store)], store)
                copied = [file.path for file in files if _is_copied(file, store)]
            for path in copied:
                for suffix in (".sqlite", ".sqlite-wal", ".sqlite-shm", ".lock"):
                    with contextlib.suppress(OSError):
                        path.with_suffix(suffix).unlink()
        for group in {path.parent for path in paths} - {folder}:
            with contextlib.suppress(OSError):  # It still holds something.
                group.rmdir()


def _read(path: Path, folder: Path, locks: contextlib.ExitStack) -> Iterator[_File]:
    """Gives nothing while an earlier release is running it, or if it cannot be read."""
    entry_id = ".".join(path.relative_to(folder).with_suffix("").parts)
    try:
        if (lock := path.with_suffix(".lock")).exists() and not lock.stat().st_size:
            holder = locks.enter_context(contextlib.closing(sqlite3.connect(lock, 0, isolation_level=None)))
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        written = path.stat().st_mtime
        with contextlib.closing(sqlite3.connect(f"{file_uri(path)}?mode=rw", uri=True)) as connection:
            facts = dict(connection.execute("SELECT name, value FROM facts"))
            batches = connection.execute("SELECT sequence, batch FROM log ORDER BY sequence").fetchall()
    except sqlite3.Error as error:
        if not error.sqlite_errorname.startswith(_OUT_OF_REACH):
            kept = path.rename(path.with_suffix(".damaged"))
            warnings.warn(f"the stored run {entry_id} is damaged ({error}); its file is now {kept}", stacklevel=1)
    except OSError:
        pass
    else:
        about, body = (next((facts[name] for name in names if name in facts), None) for names in (_ABOUT, _BODY))
        position, parent = round(written * 1e6) << 10, entry_id.rpartition(".")[0]
        yield _File(path, Entry(entry_id, position, about or b"", "old", "", parent, written=written), body, batches)


def _is_copied(file: _File, store: RunStore) -> bool:
    """The copy may have gone on since, if the file could not be removed."""
    entry_id = file.entry.id
    same_log = store.batches(entry_id, 0)[: len(file.batches)] == file.batches
    return same_log and store.body(entry_id) == file.body and bool(store.find(Query(id=entry_id)))


def _copy(files: list[_File], store: RunStore) -> None:
    """A copy that a kill cut short is made anew."""
    owner = Owner(uuid.uuid4().hex)
    store.delete([each.id for file in files for each in store.find(Query({"kind": "old"}, file.entry.id))])
    made = [Change(file.entry.id, owner, True, file.entry, body=file.body) for file in files]
    refused = store.write(made) if made else ()
    files = [file for file in files if file.entry.id not in refused]
    for index in range(max((len(file.batches) for file in files), default=-1) + 1):
        store.write([_step(file, index, owner) for file in files if index <= len(file.batches)])


def _step(file: _File, index: int, owner: Owner) -> Change:
    if index < len(file.batches):
        return Change(file.entry.id, owner, batch=file.batches[index][1], number=file.batches[index][0])
    return Change(file.entry.id, owner, entry=file.entry, number=index, durable=True, releases=True)

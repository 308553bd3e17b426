"""The default run store: a folder with one SQLite file for each run, and a folder for each group."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from studio.base.values import Json
from studio.sdk.store import OwnedRun, RunStore, StoreError
from studio.store.database import Database, unwritable
from studio.store.lock import RunLock

_SUFFIX = ".sqlite"


@dataclass(frozen=True)
class _OwnedFile:
    database: Database
    lock: RunLock

    def write(self, facts: Mapping[str, str], batch: str | None = None, *, durable: bool = False) -> None:
        self.database.write(facts, batch, durable=durable)

    def release(self, *, finished: bool = False) -> None:
        self.database.close()
        self.lock.release()
        if finished:
            with contextlib.suppress(OSError):
                self.database.path.with_suffix(".lock").unlink()


class SqliteStore(RunStore):
    type_name = "sqlite"

    def __init__(self, url: str) -> None:
        self.folder = Path(url.partition(":")[2]).expanduser().absolute()

    def path(self, run_id: str, suffix: str = _SUFFIX) -> Path:
        return self.folder / (run_id.replace(".", "/") + suffix)

    def create(self, run_id: str, facts: Mapping[str, str]) -> OwnedRun:
        path = self.path(run_id)
        try:
            if not path.parent.is_dir():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise unwritable(path.parent, error) from error
        with contextlib.ExitStack() as undo:
            undo.callback((lock := self._lock(run_id)).release)
            if path.exists():
                raise StoreError(f"there is already a stored run '{run_id}'")
            undo.callback(self._remove, run_id)
            undo.callback(lock.release)  # Windows cannot remove a file that is open.
            database = Database(path, create=facts)
            undo.pop_all()
        return _OwnedFile(database, lock)

    def take(self, run_id: str) -> OwnedRun:
        lock = self._lock(run_id)
        try:
            return _OwnedFile(Database(self.path(run_id)), lock)
        except BaseException:
            lock.release()
            raise

    def is_owned(self, run_id: str) -> bool:
        return RunLock.is_held(self.path(run_id, ".lock"))

    def last_written(self, run_id: str) -> float | None:
        with contextlib.suppress(OSError):
            return self.path(run_id).stat().st_mtime
        return None

    def fact(self, run_id: str, name: str) -> Json:
        with contextlib.closing(Database(self.path(run_id))) as database:
            return database.fact(name)

    def batches(self, run_id: str, after: int) -> list[Json]:
        with contextlib.closing(Database(self.path(run_id))) as database:
            return database.batches_after(after)

    def ids(self, group: str = "") -> Iterator[str]:
        with contextlib.suppress(OSError):
            names = os.listdir(self.folder / group)  # noqa: PTH208 - paths are slow to make
            start = f"{group}." if group else ""
            yield from sorted((start + n.removesuffix(_SUFFIX) for n in names if n.endswith(_SUFFIX)), reverse=True)

    def groups(self, prefix: str = "") -> list[str]:
        return sorted(path.name for path in self.folder.glob(f"{prefix}*") if path.is_dir())

    def delete(self, run_id: str) -> None:
        self._lock(run_id).release()
        self._remove(run_id)
        if "." in run_id:
            with contextlib.suppress(OSError):  # It has other members.
                self.path(run_id).parent.rmdir()

    def _lock(self, run_id: str) -> RunLock:
        # A moment's patience, since listing runs holds the lock briefly.
        lock = RunLock.take(self.path(run_id, ".lock"), 0.3)
        if lock is None:
            raise StoreError(f"the run {run_id} is already running in another process or window")
        return lock

    def _remove(self, run_id: str) -> None:
        for suffix in (_SUFFIX, f"{_SUFFIX}-wal", f"{_SUFFIX}-shm", ".lock"):
            self.path(run_id, suffix).unlink(missing_ok=True)

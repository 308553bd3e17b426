"""The folder of stored runs."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.trace import Trace
from studio.journal.database import Database, StoreError, unwritable
from studio.journal.lock import RunLock
from studio.journal.reader import RunReader
from studio.journal.summary import RunSummary
from studio.journal.writer import RunWriter

_SUFFIX = ".sqlite"
_ID = re.compile(r"[\w-]+(\.[\w-]+)?")


def new_run_id() -> str:
    """Sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(2).hex()}"


class RunStore:
    """A run whose id is `GROUP.NAME`, such as a batch's row, lies in a folder of its group and is not listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def create(self, summary: RunSummary, setup: Json, secrets: Secrets) -> RunWriter:
        path = self._path(summary.id)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise unwritable(path.parent, error) from error
        with contextlib.ExitStack() as undo:
            lock = self._lock(summary.id)
            undo.callback(self._remove, path)
            undo.callback(lock.release)
            database = Database(path, create=True)
            undo.callback(database.close)
            database.write({"summary": secrets.dumps(summary.to_json()), "setup": secrets.dumps(setup)})
            undo.pop_all()
        return RunWriter(database, lock, summary, secrets)

    def reopen(self, run_id: str, secrets: Secrets) -> tuple[RunWriter, Trace]:
        """Take over a run to go on with it. Only one process can."""
        with contextlib.ExitStack() as undo:
            lock = self._lock(run_id)
            undo.callback(lock.release)
            reader = self.reader(run_id)
            summary, trace = RunSummary.from_json(reader.fact("summary")), reader.trace()
            writer = RunWriter(Database(reader.path), lock, summary, secrets, len(reader.unpacker.definitions))
            undo.pop_all()
        return writer, trace

    def reader(self, run_id: str) -> RunReader:
        if not self.has(run_id):
            raise StoreError(f"there is no stored run '{run_id}'; studio runs lists them")
        return RunReader(self._path(run_id))

    def has(self, run_id: str) -> bool:
        return _ID.fullmatch(run_id) is not None and self._path(run_id).is_file()

    def find(self, text: str) -> str:
        """The id that is `text`, or the only one that starts or ends with it."""
        text = text.strip()
        found = [text] if self.has(text) else [i for i in self.ids() if i.startswith(text) or i.endswith(text)]
        if len(found) > 1:
            raise StoreError(f"'{text}' fits {len(found)} runs, among them {found[0]} and {found[1]}")
        if not found:
            raise StoreError(f"there is no stored run '{text}'; studio runs lists them")
        return found[0]

    def ids(self) -> list[str]:
        """Newest first."""
        return sorted((path.stem for path in self.folder.glob(f"*{_SUFFIX}")), reverse=True)

    def groups(self, prefix: str = "") -> list[str]:
        return sorted(path.name for path in self.folder.glob(f"{prefix}*") if path.is_dir())

    def members(self, group: str) -> list[str]:
        return [f"{group}.{path.stem}" for path in (self.folder / group).glob(f"*{_SUFFIX}")]

    def summary(self, run_id: str) -> RunSummary:
        reader = self.reader(run_id)
        # Asked first: a run that ends between the two looks would otherwise seem interrupted.
        in_use = RunLock.is_held(reader.path.with_suffix(".lock"))
        try:
            summary = RunSummary.from_json(reader.fact("summary"))
        except StoreError as error:
            return RunSummary(run_id, status="running" if in_use else "damaged", error=str(error))
        return replace(summary, status="interrupted") if summary.status == "running" and not in_use else summary

    def summaries(self) -> Iterator[RunSummary]:
        """Newest first, read one at a time."""
        for run_id in self.ids():
            with contextlib.suppress(StoreError):  # Another process deleted it meanwhile.
                yield self.summary(run_id)

    def delete(self, run_id: str) -> None:
        path = self.reader(run_id).path
        self._lock(run_id).release()
        self._remove(path)

    def prune(self, *, older_than_days: float = 0, keep: int = 0) -> int:
        """Delete the runs last written before then, but for the newest `keep` and those in use. Gives the count.

        A group stays or goes as a whole, and the newest `keep` groups stay too.
        """
        cutoff = time.time() - older_than_days * 86_400
        groups = sorted(filter(None, map(self.members, self.groups())), key=self._last_written, reverse=True)
        deleted = 0
        for ids in [[run_id] for run_id in self.ids()[keep:]] + groups[keep:]:
            with contextlib.suppress(StoreError, OSError):
                locks = (self._path(run_id).with_suffix(".lock") for run_id in ids)
                if self._last_written(ids) <= cutoff and not any(map(RunLock.is_held, locks)):
                    for run_id in ids:
                        self.delete(run_id)
                        deleted += 1
        for group in self.groups():
            with contextlib.suppress(OSError):
                (self.folder / group).rmdir()
        return deleted

    def _last_written(self, ids: list[str]) -> float:
        try:
            return max(self._path(run_id).stat().st_mtime for run_id in ids)
        except OSError:  # Another process is deleting them.
            return 0

    def _path(self, run_id: str) -> Path:
        return self.folder / (run_id.replace(".", "/") + _SUFFIX)

    def _lock(self, run_id: str) -> RunLock:
        # A moment's patience, since listing runs holds the lock briefly.
        lock = RunLock.take(self._path(run_id).with_suffix(".lock"), 0.3)
        if lock is None:
            raise StoreError(f"the run {run_id} is already running in another process or window")
        return lock

    @staticmethod
    def _remove(path: Path) -> None:
        for suffix in (_SUFFIX, f"{_SUFFIX}-wal", f"{_SUFFIX}-shm", ".lock"):
            path.with_suffix(suffix).unlink(missing_ok=True)

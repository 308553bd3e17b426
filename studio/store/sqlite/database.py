"""One process's connections to the store's file, and the lock that shows the process to be alive."""

import contextlib
import os
import sqlite3
import threading
import uuid
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from studio.base.causes import is_out_of_files
from studio.engine.execution.failures import OUT_OF_FILES
from studio.sdk.store import StoreError
from studio.store.sqlite.schema import CHANGES, TABLES, VERSION

FILE = "runs.db"
_PATIENCE_SECONDS = 60
_NETWORK_SYSTEMS = ("nfs", "cifs", "smb", "9p", "afs", "lustre", "ceph", "fuse.sshfs", "fuse.glusterfs")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Database:
    """Reading has a connection of its own, so that it never waits for a write."""

    def __init__(self, folder: Path) -> None:
        self.path, self.process = folder / FILE, uuid.uuid4().hex
        self._processes = _Processes(folder / "processes", self.process)
        self._reading_lock, self._writing_lock = threading.Lock(), threading.Lock()
        self._is_durable = False
        with self._explained(), contextlib.ExitStack() as closing:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            closing.enter_context(self._processes.present())
            # A connection made while another process makes the tables would go on seeing none.
            with FileLock(folder / "making.lock", _PATIENCE_SECONDS):
                self._writer = self._connect(closing)
                self._make_tables()
            self._writer.executescript(CHANGES)
            self._reader = self._connect(closing)
            weakref.finalize(self, _close, closing.pop_all(), os.getpid())

    def read(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._reading_lock, self._explained():
            return self._reader.execute(statement, values).fetchall()

    def write(self, statement: str, values: Sequence[object] = (), *, durable: bool = False) -> list[Any]:
        """One statement is one commit. A broken constraint is raised as it is."""
        with self._writing_lock, self._explained():
            if durable != self._is_durable:
                self._writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._is_durable = durable
            return self._writer.execute(statement, values).fetchall()

    def script(self, statements: str) -> None:
        with self._writing_lock, self._explained():
            self._writer.executescript(statements)

    def _connect(self, closing: contextlib.ExitStack) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        closing.callback(connection.close)
        connection.create_function("is_alive", 1, self._processes.is_alive)
        # Without fullfsync, macOS only pretends to sync.
        connection.executescript("PRAGMA fullfsync = ON; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY")
        return connection

    def _version(self) -> int:
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise StoreError(f"{self.path} was written by a newer Agent Graph Studio (store version {version})")
        return int(version)

    def _make_tables(self) -> None:
        if self._version() != VERSION:
            mode = journal_mode(self.path.resolve())
            settings = f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = {mode}"
            self._writer.executescript(f"{settings}; BEGIN IMMEDIATE; {'; '.join(TABLES)}; COMMIT")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError:
            raise
        except (sqlite3.Error, OSError, OverflowError) as error:
            if (getattr(error, "sqlite_errorname", None) or "").startswith(_DAMAGE):
                remedy = "put a backup in its place, or move it away to start an empty one"
                raise StoreError(f"the run store {self.path} is damaged ({error}); {remedy}") from error
            if is_out_of_files(error):
                raise StoreError(f"cannot use the run store: {OUT_OF_FILES}") from error
            raise StoreError(
                f"cannot use the run store at {self.path}: {getattr(error, 'strerror', None) or error}. If the disk "
                "is full, free some space and resume; STUDIO_HOME moves the store"
            ) from error


class _Processes:
    """Each process locks a file. The system frees the lock when the process dies, however that happens."""

    def __init__(self, folder: Path, own: str) -> None:
        self._folder, self._own = folder, own

    @contextlib.contextmanager
    def present(self) -> Iterator[None]:
        with FileLock(self._folder / self._own, thread_local=False):
            yield
        self._forget(self._own)

    def is_alive(self, process: str | None) -> bool:
        if process is None or process == self._own or not (self._folder / process).exists():
            return process == self._own
        try:
            FileLock(self._folder / process).acquire(blocking=False).lock.release()
        except Timeout:
            return True
        self._forget(process)
        return False

    def _forget(self, process: str) -> None:
        with contextlib.suppress(OSError):
            (self._folder / process).unlink()


def journal_mode(path: PurePath) -> str:
    """WAL needs shared memory, which the machines that use a network folder do not have."""
    is_shared = path.drive.startswith("\\\\") and not path.drive.endswith(":")
    with contextlib.suppress(OSError):  # Only Linux has this file.
        mounts = (line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines())
        systems = {place: system for _, place, system, *_ in mounts if path.is_relative_to(place)}
        is_shared |= bool(systems) and systems[max(systems, key=len)].startswith(_NETWORK_SYSTEMS)
    return "DELETE" if is_shared else "WAL"


def _close(closing: contextlib.ExitStack, process: int) -> None:
    if process == os.getpid():  # A forked process must not let go of what is its parent's.
        closing.close()

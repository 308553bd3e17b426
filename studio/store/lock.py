"""Marks a run as in use. The system frees the lock when its process dies, however that happens."""

import sqlite3
from pathlib import Path
from typing import Self

from studio.store.database import unwritable


class RunLock:
    """An exclusive transaction on an empty database: SQLite's locks work between threads too, and on every system."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    def take(cls, path: Path, patience: float = 0.0) -> Self | None:
        connection = None
        try:
            connection = sqlite3.connect(path, timeout=patience, isolation_level=None, check_same_thread=False)
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if connection:
                connection.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                return None
            if error.sqlite_errorname == "SQLITE_NOTADB":  # It holds nothing, so damage to it is mended by emptying it.
                path.write_bytes(b"")
                return cls.take(path, patience)
            raise unwritable(path, error) from error
        return cls(connection)

    @classmethod
    def is_held(cls, path: Path) -> bool:
        if not path.exists():
            return False
        lock = cls.take(path, 0.01)
        if lock:
            lock.release()
        return lock is None

    def release(self) -> None:
        self._connection.close()

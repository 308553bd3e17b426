"""One run's SQLite file. Each run has its own, so that damage to one harms no other."""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

from studio.base.causes import is_out_of_files
from studio.base.files import file_uri
from studio.base.values import Json
from studio.engine.execution.failures import OUT_OF_FILES
from studio.sdk.store import StoreError

STORE_VERSION = 1
_FILES_OF_A_RUN = 5

_REALLY_SYNC = "PRAGMA fullfsync = ON;"  # Without it, macOS only pretends to.
_SETTINGS = """
PRAGMA page_size = 1024;
PRAGMA synchronous = NORMAL;
PRAGMA journal_mode = MEMORY; -- An empty file needs no journal on disk for the next line.
PRAGMA journal_mode = {mode};
"""
_SCHEMA = f"""
PRAGMA user_version = {STORE_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE log (sequence INTEGER PRIMARY KEY, batch BLOB NOT NULL);
"""


class Database:
    """Values are JSON compressed with zlib, whose checksum also catches damage that SQLite cannot see."""

    def __init__(self, path: Path, *, create: Mapping[str, str] | None = None) -> None:
        """`create` makes the file, with these facts."""
        self.path = path
        self._synchronous = ""
        with self._explained():
            address = f"{file_uri(path)}?mode={'rw' if create is None else 'rwc'}"
            self._connection = sqlite3.connect(
                address, timeout=10, uri=True, isolation_level=None, check_same_thread=False
            )
            try:
                if create is None:
                    self._connection.execute(_REALLY_SYNC)
                    self._check_version()
                else:
                    settings = _SETTINGS.format(mode=journal_mode(path.resolve() if path.drive else path))
                    self._connection.executescript(f"{_REALLY_SYNC}{settings}BEGIN;{_SCHEMA}{_put(create)}COMMIT")
                    self._synchronous = "NORMAL"
            except BaseException:
                self.close()
                raise

    def _check_version(self) -> None:
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > STORE_VERSION:
            raise StoreError(f"{self.path} was written by a newer Agent Graph Studio (store version {version})")

    def write(self, facts: Mapping[str, str], batch: str | None = None, *, durable: bool = False) -> None:
        """Commit JSON texts together. A durable commit survives a power cut; any other, a crash."""
        script = f"INSERT INTO log (batch) VALUES ({_compressed(batch)});" if batch else ""
        if facts:
            script = f"BEGIN IMMEDIATE;{_put(facts)}{script}COMMIT"
        if (synchronous := "FULL" if durable else "NORMAL") != self._synchronous:
            script, self._synchronous = f"PRAGMA synchronous = {synchronous};{script}", synchronous
        # `execute` would give up Python's lock six times for each statement, and switching threads is costly.
        with self._explained(), self._connection:
            self._connection.executescript(script)

    def fact(self, name: str) -> Json:
        with self._explained():
            rows = self._connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchall()
            return _expand(rows[0][0])

    def batches_after(self, sequence: int) -> list[Json]:
        with self._explained():
            rows = self._connection.execute("SELECT * FROM log WHERE sequence > ? ORDER BY sequence", (sequence,))
            batches = {number: _expand(batch) for number, batch in rows}
            if max(batches, default=sequence) != sequence + len(batches):
                raise ValueError("part of its log is missing")
            return list(batches.values())

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._connection.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, LookupError, TypeError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
                raise unwritable(self.path, error) from error
            raise StoreError(
                f"the stored run {self.path} is damaged ({error}). Other runs are not affected; "
                f"remove this one with: studio runs delete {self.path.stem}"
            ) from error


def journal_mode(path: PurePath) -> str:
    """WAL needs shared memory, which a network folder does not give."""
    is_shared = path.drive.startswith("\\\\") and not path.drive.endswith(":")
    return "DELETE" if is_shared else "WAL"


def unwritable(path: Path, error: Exception) -> StoreError:
    if is_out_of_files(error) or _has_no_spare_files():
        return StoreError(f"cannot use the run store: {OUT_OF_FILES}")
    return StoreError(
        f"cannot use the run store at {path}: {getattr(error, 'strerror', None) or error}. If the disk is full, "
        "free some space (studio runs prune) and resume; STUDIO_HOME moves the store"
    )


def _has_no_spare_files() -> bool:
    """SQLite does not say why it cannot open a file, and by then has closed the others that a run needs."""
    try:
        with contextlib.ExitStack() as files:
            for _ in range(_FILES_OF_A_RUN):
                files.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return is_out_of_files(error)
    return False


def _put(facts: Mapping[str, str]) -> str:
    rows = [f"(CAST(x'{name.encode().hex()}' AS TEXT), {_compressed(text)})" for name, text in facts.items()]
    return f"INSERT OR REPLACE INTO facts VALUES {', '.join(rows)};" if rows else ""


def _compressed(text: str) -> str:
    """As a literal of SQL. Being hex digits, it needs no escaping."""
    return f"x'{zlib.compress(text.encode('utf-8', 'surrogatepass'), 1).hex()}'"


def _expand(data: bytes) -> Json:
    return json.loads(zlib.decompress(data).decode("utf-8", "surrogatepass"))

"""Each passage's vector: asked for once, kept on disk, and searched in memory."""

import asyncio
import contextlib
import sqlite3
import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from studio.plugins.knowledge.indexing import WAITING
from studio.plugins.knowledge.reports import Reporter
from studio.plugins.knowledge.words import FEEDBACK, Words
from studio.sdk import EmbeddingModel, ModelError, StudioError
from studio.sdk.helpers import in_thread

Matrix = NDArray[np.floating]
T = TypeVar("T")

_BATCH = 32
_TRIES = 5
_BLOCK = 4096
_MOST_DRIFT = 0.1
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_MOST_FULL_NUMBERS = 80_000_000
"""A larger matrix is held at half precision, which is slower to search."""


async def embedded(model: EmbeddingModel, texts: Sequence[str], reporter: Reporter, *, query: bool = False) -> Matrix:
    """A row of length 1 for each text. Passing faults are waited out."""
    for attempt in range(1, _TRIES + 1):
        try:
            vectors, usage = await model.embed(texts, query=query)
            break
        except ModelError as error:
            wait = 2**attempt / 4 if error.retry_after is None else error.retry_after
            if not error.passing or attempt == _TRIES or wait > error.longest_wait:
                raise StudioError(f"the embedding model failed: {error}") from None
            await asyncio.sleep(wait)
    if usage.calls:
        reporter.spend(usage, getattr(model.config, "model_name", model.type_name))
    with contextlib.suppress(ValueError, TypeError):
        rows = np.asarray(vectors, np.float32)
        if rows.ndim == 2 and len(rows) == len(texts) and rows.size and np.isfinite(rows).all():
            return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), np.float32)
    raise StudioError("the embedding model did not give one vector of numbers for each text, all of one length")


def are_alike(first: Matrix, second: Matrix) -> bool:
    """Whether one model could have given both for one text. Servers round differently from call to call."""
    return first.shape == second.shape and float(np.linalg.norm(first - second)) < _MOST_DRIFT


class Vectors:
    def __init__(self, keys: list[str], matrix: Matrix, oldest: str) -> None:
        self._keys, self._matrix = keys, matrix
        self.oldest = oldest
        """The key that was embedded first. If the model has changed since any was, it has since this one."""
        self.oldest_vector = matrix[keys.index(oldest)]
        self.is_new = False
        """All of them came from the model a moment ago."""
        self.width: int = matrix.shape[1]

    def nearest(self, query: Matrix, limit: int, by_words: Sequence[str] = ()) -> list[str]:
        """The keys of the passages that are most like it. One that is not like it at all is left out."""
        blocks = (self._matrix[start : start + _BLOCK] for start in range(0, len(self._keys), _BLOCK))
        likeness = np.concatenate([block.astype(np.float32, copy=False) @ query for block in blocks])
        least = np.partition(likeness, -limit)[-limit] if limit < len(likeness) else 0
        rows = np.flatnonzero((likeness >= least) & (likeness > 0))
        rows = rows[np.argsort(-likeness[rows], kind="stable")[:limit]]
        if len(rows) > FEEDBACK:  # Rocchio's feedback: the query moves towards the best three of both rankings.
            found, ranks = self._matrix[rows].astype(np.float32), {key: rank for rank, key in enumerate(by_words)}
            both = [rank + ranks.get(self._keys[row], limit) for rank, row in enumerate(rows)]
            moved = query + 0.75 * found[np.argsort(both, kind="stable")[:3]].mean(axis=0)
            rows = rows[np.argsort(-(found @ moved), kind="stable")]
        return [self._keys[row] for row in rows]


class VectorFile:
    """Those of one model for one index, by the key of their text. One that fails its checksum counts as missing."""

    def __init__(self, file: Path) -> None:
        self._file = file

    async def update(self, words: Words, model: EmbeddingModel, reporter: Reporter, width: int | None) -> Vectors:
        """Stored vectors of another width than the model's come from an earlier model of its name, and are replaced."""
        for _ in range(2):
            try:
                return await self._fill(words, model, reporter, width)
            except _OtherWidthError as other:
                width = other.args[0]
        raise StudioError("the embedding model gives vectors of different lengths")

    async def _fill(self, words: Words, model: EmbeddingModel, reporter: Reporter, width: int | None) -> Vectors:
        keys = words.keys()
        matrix, missing = await self._use(lambda database: _load(database, keys, width))
        for start in range(0, len(missing), _BATCH):
            reporter.progress("Embedding passages", start, len(missing))
            rows = missing[start : start + _BATCH]
            batch = [keys[row] for row in rows]
            vectors = await embedded(model, [each.text for each in words.with_keys(batch)], reporter)
            if matrix is None:
                matrix = _room(len(keys), vectors.shape[1])
            if vectors.shape[1] != matrix.shape[1]:
                raise _OtherWidthError(vectors.shape[1])
            matrix[rows] = vectors
            await self._save(batch, vectors)
        if missing:
            reporter.progress("Embedding passages", len(missing), len(missing))
        assert matrix is not None
        first = await self._use(lambda db: db.execute("SELECT key FROM vectors ORDER BY rowid LIMIT 1").fetchone())
        found = Vectors(keys, matrix, first[0] if first else keys[0])
        found.is_new = len(missing) == len(keys)
        return found

    async def forget_unless(self, key: str, vector: Matrix) -> None:
        """Empties it, unless it holds this vector: another process may have filled it anew already."""

        def forget(database: sqlite3.Connection) -> None:
            row = database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
            if not (row and len(row[0]) == vector.nbytes and are_alike(np.frombuffer(row[0], np.float32), vector)):
                database.execute("DELETE FROM vectors")

        await self._use(forget)

    async def _save(self, keys: list[str], vectors: Matrix) -> None:
        rows = [(key, _checksum(key, row.tobytes()), row.tobytes()) for key, row in zip(keys, vectors, strict=True)]
        await self._use(lambda database: database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows).rowcount)

    async def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def attempt() -> T:
            with contextlib.closing(sqlite3.connect(self._file, timeout=30)) as database, database:
                database.text_factory = lambda data: data.decode(errors="replace")
                database.execute("PRAGMA synchronous = OFF")  # What a power cut spoils fails its checksum.
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, checksum, vector BLOB)")
                return work(database)

        def mending() -> T:
            try:
                return attempt()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                    raise
                self._file.unlink()
                return attempt()

        try:
            return await in_thread(mending)
        except (sqlite3.Error, OSError) as error:
            raise StudioError(f"cannot write the vectors in {self._file}: {error}") from error

    @contextlib.asynccontextmanager
    async def turn(self, reporter: Reporter) -> AsyncIterator[Self]:
        """Hold this around `update`, so that no text is paid for twice."""
        lock = FileLock(self._file.with_suffix(".lock"))
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                reporter.progress(WAITING, 0, 0)
                await asyncio.sleep(0.05)
        try:
            yield self
        finally:
            lock.release()


class _OtherWidthError(Exception):
    pass


def _room(count: int, width: int) -> Matrix:
    return np.zeros((count, width), np.float32 if count * width <= _MOST_FULL_NUMBERS else np.float16)


def _checksum(key: str, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(key.encode()))


def _load(database: sqlite3.Connection, keys: list[str], width: int | None) -> tuple[Matrix | None, list[int]]:
    """The matrix, and its rows that are still empty. Whatever else the file holds is deleted."""
    empty = {key: row for row, key in enumerate(keys)}
    matrix, useless = _room(len(keys), width) if width else None, []
    for number, key, checksum, data in database.execute("SELECT rowid, key, checksum, vector FROM vectors"):
        if key in empty and isinstance(data, bytes) and _checksum(key, data) == checksum:
            vector = np.frombuffer(data, np.float32)
            if matrix is None:
                matrix = _room(len(keys), len(vector))
            if len(vector) == matrix.shape[1]:
                matrix[empty.pop(key)] = vector
                continue
        useless.append((number,))
    database.executemany("DELETE FROM vectors WHERE rowid = ?", useless)
    return matrix, list(empty.values())

"""The run store's contract, on one SQLite file."""

import json
import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from studio.sdk.store import Change, Entry, Owner, Query, RunStore
from studio.store.sqlite.database import Database
from studio.store.sqlite.schema import INDEXES, RARE, ROW

_LISTED = ", ".join(Entry._fields[:-1]) + ", process IS NOT NULL AND is_alive(process)"
_AMONG_WORDS = ("graph", "thread", "status")
"""These labels are indexed with the words too, so that a search with filters reads only what fits both."""
_UNCHANGED = (None,) * 8


class SqliteStore(RunStore):
    type_name = "sqlite"

    def __init__(self, url: str) -> None:
        self.folder = Path(url.partition(":")[2]).expanduser().absolute()
        self._database: Database | None = None
        self._opening = threading.Lock()

    @property
    def database(self) -> Database:
        with self._opening:
            self._database = self._database or Database(self.folder)
            return self._database

    def write(self, changes: Sequence[Change]) -> list[str]:
        statement = f"INSERT INTO changes VALUES {', '.join([ROW] * len(changes))}"
        values = [value for change in changes for value in self._row(change)]
        try:
            self.database.write(statement, values, durable=any(change.durable for change in changes))
        except sqlite3.IntegrityError:  # One was refused, and so none was made.
            return [changes[0].id] if len(changes) == 1 else [each for one in changes for each in self.write([one])]
        return []

    def take(self, entry_id: str, owner: Owner) -> int | None:
        statement = """UPDATE entries SET owner = ?1, attempt = ?2, process = ?3
            WHERE id = ?4 AND (attempt < ?2 OR NOT is_alive(process)) RETURNING batches"""
        rows = self.database.write(statement, (*owner, self.database.process, entry_id))
        return rows[0][0] if rows else None

    def find(self, query: Query) -> list[Entry]:
        source, position = _source(query)
        tests: dict[str, object] = {f"{position} >= ?": query.lowest, f"{position} < ?": query.below}
        for name, value in query.labels.items():
            tests[f"{name} = ?" + (f" AND {name} > ''" if value and name in RARE else "")] = value
        if query.id is not None:
            tests["id = ?"] = query.id
        if length := len(query.id_end):
            tests[f"? IN (substr(id, 1, {length}), substr(id, -{length}))"] = query.id_end
        if query.due_by is not None:
            tests["due <= ?"] = query.due_by
        if query.words:
            tests["words MATCH ?"] = " ".join(f'"{word}"' for word in _with_labels(query.words, query.labels))
        statement = f"SELECT {_LISTED} FROM {source} WHERE {' AND '.join(tests)} ORDER BY {position} DESC LIMIT ?"
        return list(map(Entry._make, self.database.read(statement, [*tests.values(), query.limit])))

    def body(self, entry_id: str) -> bytes | None:
        rows = self.database.read("SELECT data FROM log WHERE id = ? AND number = 0", [entry_id])
        return rows[0][0] if rows else None

    def batches(self, entry_id: str, after: int) -> list[tuple[int, bytes]]:
        statement = "SELECT number, data FROM log WHERE id = ? AND number > ? ORDER BY number"
        return self.database.read(statement, [entry_id, after])

    def rate(self, entry_id: str, rating: str, comment: str) -> None:
        statement = "UPDATE entries SET rating = ?, comment = ? WHERE id = ?"
        self.database.write(statement, [rating, comment, entry_id], durable=True)

    def delete(self, ids: Sequence[str]) -> int:
        statement = """WITH free AS (SELECT id FROM entries WHERE id IN (SELECT value FROM json_each(?))
                AND NOT is_alive(process))
            DELETE FROM entries WHERE (id IN free OR parent IN free) AND NOT is_alive(process) RETURNING kind"""
        return self.database.write(statement, [json.dumps(ids)], durable=True).count(("run",))

    def compact(self) -> None:
        merge = "INSERT INTO words (words) VALUES ('optimize')"
        self.database.script(f"{merge}; PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def gather(self) -> None:
        if next(self.folder.glob("*.sqlite"), None) or next(self.folder.glob("*/*.sqlite"), None):
            from studio.store.sqlite.old_files import take_in_files

            take_in_files(self.folder, self)

    def _row(self, change: Change) -> tuple[object, ...]:
        entry, words = change.entry, None
        if entry and change.words is not None:
            words = " ".join(_with_labels(change.words, entry._asdict()))
        process = None if change.releases else self.database.process
        own = (change.is_new, *change.owner, process, (entry and entry.written) or time.time(), words)
        return (change.id, *(entry[1:9] if entry else _UNCHANGED), *own, change.body, change.batch, change.number)


def _source(query: Query) -> tuple[str, str]:
    """What to read, and its column of positions. Without statistics, SQLite's own choice is often a poor one."""
    given = {name for name, value in query.labels.items() if value or name not in RARE}
    if query.words:
        return "words CROSS JOIN entries ON position = words.rowid", "words.rowid"
    if query.due_by is not None:
        return "entries INDEXED BY by_due", "position"
    index = next((names for names in INDEXES if given.issuperset(names)), None)
    return (f"entries INDEXED BY by_{'_'.join(index)}" if index and query.id is None else "entries"), "position"


def _with_labels(words: Sequence[str], labels: Mapping[str, object]) -> list[str]:
    return [*words, *(f"{name}_{labels[name]}" for name in _AMONG_WORDS if labels.get(name))]

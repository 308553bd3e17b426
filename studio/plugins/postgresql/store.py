"""The run store's contract, in three tables."""

import contextlib
import copy
import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Self

from studio.plugins.postgresql.database import Database, Schema
from studio.sdk import Json, OwnedRun, RunStore, StoreError

_SCHEMA = Schema(
    "runs",
    1,
    """
    CREATE TABLE studio_runs (
        id text COLLATE "C" PRIMARY KEY,
        run_group text COLLATE "C" NOT NULL,
        written timestamptz NOT NULL DEFAULT now(),
        batches integer NOT NULL DEFAULT 0,
        owner uuid,
        presence bigint,
        work text,
        turn double precision
    );
    CREATE INDEX ON studio_runs (run_group, id);
    CREATE TABLE studio_facts (
        run text COLLATE "C" REFERENCES studio_runs ON DELETE CASCADE,
        name text,
        value bytea NOT NULL,
        PRIMARY KEY (run, name)
    );
    CREATE TABLE studio_log (
        run text COLLATE "C" REFERENCES studio_runs ON DELETE CASCADE,
        number integer,
        batch bytea NOT NULL,
        PRIMARY KEY (run, number)
    );
    """,
)
_PAGE = 500
_PROCESS_IS_GONE = "pg_try_advisory_xact_lock_shared(presence)"
_IS_FREE = f"(owner IS NULL OR {_PROCESS_IS_GONE})"
_PUT_FACTS = """
    INSERT INTO studio_facts
    SELECT id, name, value FROM run, unnest(%(names)s::text[], %(values)s::bytea[]) f(name, value)
    ON CONFLICT (run, name) DO UPDATE SET value = excluded.value
"""
_CREATE = f"""
    WITH run AS (
        INSERT INTO studio_runs (id, run_group, owner, presence, work, turn)
        VALUES (%(id)s, %(group)s, %(owner)s, %(presence)s, %(work)s, %(turn)s)
        ON CONFLICT (id) DO UPDATE SET written = now() WHERE studio_runs.owner = excluded.owner
        RETURNING id, batches, {_PROCESS_IS_GONE} AS is_absent
    ), facts AS ({_PUT_FACTS})
    SELECT batches, is_absent FROM run
"""
_TAKE = f"""
    UPDATE studio_runs SET owner = %(owner)s, presence = %(presence)s, work = %(work)s, turn = %(turn)s
    WHERE id = %(id)s AND (owner = %(owner)s OR (work = %(work)s AND turn < %(turn)s) OR {_IS_FREE})
    RETURNING batches, {_PROCESS_IS_GONE}
"""
_WRITE = f"""
    WITH run AS (
        UPDATE studio_runs SET written = now(), batches = %(number)s WHERE id = %(id)s AND owner = %(owner)s
        RETURNING id, {_PROCESS_IS_GONE} AS is_absent
    ), facts AS ({_PUT_FACTS}), log AS (
        INSERT INTO studio_log SELECT id, %(number)s, %(batch)s FROM run WHERE %(batch)s::bytea IS NOT NULL
        ON CONFLICT DO NOTHING
    )
    SELECT is_absent FROM run
"""


class _OwnedRow:
    """Every write is durable. A commit that a crash of the server took back would leave a hole in the log."""

    def __init__(self, database: Database, run_id: str, owner: uuid.UUID, batches: int) -> None:
        self._database, self._batches = database, batches
        self._key = {"id": run_id, "owner": owner}

    def write(self, facts: Mapping[str, str], batch: str | None = None, *, durable: bool = False) -> None:
        number = self._batches + bool(batch)
        values = {**self._key, **_columns(facts), "number": number, "batch": _bytes(batch) if batch else None}
        if not (rows := self._database.rows(_SCHEMA, _WRITE, values)):
            raise StoreError(f"another process has taken over the run {self._key['id']}")
        self._batches = number
        if rows[0][0]:
            self._database.renew_presence()

    def release(self, *, finished: bool = False) -> None:
        with contextlib.suppress(StoreError):  # It is free when this process ends, at the latest.
            statement = "UPDATE studio_runs SET owner = NULL WHERE id = %(id)s AND owner = %(owner)s"
            self._database.rows(_SCHEMA, statement, self._key)


class PostgresStore(RunStore):
    type_name = "postgresql"

    def __init__(self, url: str) -> None:
        scheme, colon, rest = url.partition(":")
        self.database = Database.at(scheme.lower() + colon + rest)
        self._claim: dict[str, object] = {"work": None, "turn": None}

    def claiming(self, work: str, turn: float) -> Self:
        """This store for one turn at some work. It may take what an earlier turn owns, whose process may be frozen."""
        other = copy.copy(self)
        other._claim = {"work": work, "turn": turn}
        return other

    def create(self, run_id: str, facts: Mapping[str, str]) -> OwnedRun:
        if owned := self._own(_CREATE, run_id, group=run_id.rpartition(".")[0], **_columns(facts)):
            return owned
        raise StoreError(f"there is already a stored run '{run_id}'")

    def take(self, run_id: str) -> OwnedRun:
        if owned := self._own(_TAKE, run_id):
            return owned
        raise _in_use(run_id) if self.last_written(run_id) else StoreError(f"there is no stored run '{run_id}'")

    def is_owned(self, run_id: str) -> bool:
        return bool(self._rows(f"SELECT 1 FROM studio_runs WHERE id = %(id)s AND NOT {_IS_FREE}", id=run_id))

    def last_written(self, run_id: str) -> float | None:
        rows = self._rows("SELECT written FROM studio_runs WHERE id = %(id)s", id=run_id)
        return float(rows[0][0].timestamp()) if rows else None

    def fact(self, run_id: str, name: str) -> Json:
        rows = self._rows("SELECT value FROM studio_facts WHERE run = %(id)s AND name = %(name)s", id=run_id, name=name)
        if not rows:
            raise StoreError(f"the stored run '{run_id}' has no {name}")
        return _parsed(rows[0][0], run_id)

    def batches(self, run_id: str, after: int) -> list[Json]:
        statement = "SELECT number, batch FROM studio_log WHERE run = %(id)s AND number > %(after)s ORDER BY number"
        rows = self._rows(statement, id=run_id, after=after)
        if rows and rows[-1][0] != after + len(rows):
            raise _damaged(run_id, "part of its log is missing")
        return [_parsed(batch, run_id) for _, batch in rows]

    def ids(self, group: str = "") -> Iterator[str]:
        statement = f"SELECT id FROM studio_runs WHERE run_group = %(group)s {{}} ORDER BY id DESC LIMIT {_PAGE}"
        page = self._rows(statement.format(""), group=group)
        while True:
            yield from (run_id for (run_id,) in page)
            if len(page) < _PAGE:
                return
            page = self._rows(statement.format("AND id < %(last)s"), group=group, last=page[-1][0])

    def groups(self, prefix: str = "") -> list[str]:
        statement = "SELECT DISTINCT run_group FROM studio_runs WHERE run_group > '' AND run_group ^@ %(prefix)s"
        return sorted(group for (group,) in self._rows(statement, prefix=prefix))

    def delete(self, run_id: str) -> None:
        deleted = self._rows(f"DELETE FROM studio_runs WHERE id = %(id)s AND {_IS_FREE} RETURNING 1", id=run_id)
        if not deleted and self.last_written(run_id):
            raise _in_use(run_id)

    def _own(self, statement: str, run_id: str, **values: object) -> OwnedRun | None:
        owner, presence = uuid.uuid4(), self.database.presence
        if not (rows := self._rows(statement, id=run_id, owner=owner, presence=presence, **self._claim, **values)):
            return None
        batches, is_absent = rows[0]
        if is_absent:
            self.database.renew_presence()
        return _OwnedRow(self.database, run_id, owner, batches)

    def _rows(self, statement: str, **values: object) -> list[Any]:
        return self.database.rows(_SCHEMA, statement, values)


def _columns(facts: Mapping[str, str]) -> dict[str, object]:
    return {"names": list(facts), "values": list(map(_bytes, facts.values()))}


def _bytes(text: str) -> bytes:
    """PostgreSQL's own text and JSON types refuse some of what a model may write."""
    return text.encode("utf-8", "surrogatepass")


def _parsed(data: bytes, run_id: str) -> Json:
    try:
        return json.loads(data)
    except ValueError as error:
        raise _damaged(run_id, str(error)) from error


def _damaged(run_id: str, cause: str) -> StoreError:
    return StoreError(f"the stored run {run_id} is damaged ({cause}); remove it with: studio runs delete {run_id}")


def _in_use(run_id: str) -> StoreError:
    return StoreError(f"the run {run_id} is already running in another process or window")

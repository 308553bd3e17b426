"""The run store's contract, in two tables. Every write is durable, or a crash of the server could leave holes."""

from collections.abc import Sequence
from typing import Any

from studio.plugins.postgresql.database import Database, Schema
from studio.sdk import Change, Entry, Owner, Query, RunStore

_FIRST = """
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
    CREATE TABLE studio_facts (run text COLLATE "C", name text, value bytea NOT NULL, PRIMARY KEY (run, name));
    CREATE TABLE studio_log (
        run text COLLATE "C" REFERENCES studio_runs ON DELETE CASCADE,
        number integer,
        batch bytea NOT NULL,
        PRIMARY KEY (run, number)
    );
"""
# The body of an entry is its batch number 0.
_INDEXED = """
    ALTER TABLE studio_runs RENAME run_group TO parent;
    ALTER TABLE studio_runs RENAME turn TO attempt;
    DROP INDEX studio_runs_run_group_id_idx;
    ALTER TABLE studio_runs DROP work, ADD position bigint, ADD about bytea, ADD kind text NOT NULL DEFAULT 'old',
        ADD graph text NOT NULL DEFAULT '', ADD thread text NOT NULL DEFAULT '', ADD status text NOT NULL DEFAULT '',
        ADD due double precision, ADD rating text NOT NULL DEFAULT '', ADD comment text NOT NULL DEFAULT '',
        ADD words text[];
    UPDATE studio_runs SET presence = CASE WHEN owner IS NOT NULL THEN presence END,
        position = (extract(epoch FROM written) * 1e6)::bigint * 1024 + (hashtext(id) & 1023),
        about = coalesce((SELECT value FROM studio_facts WHERE run = id AND name NOT IN ('setup', 'state')), '');
    INSERT INTO studio_log SELECT run, 0, value FROM studio_facts WHERE name IN ('setup', 'state');
    DROP TABLE studio_facts;
    CREATE INDEX ON studio_runs (kind, position);
    CREATE INDEX ON studio_runs (graph, kind, position);
    CREATE INDEX ON studio_runs (parent, kind, position);
    CREATE INDEX ON studio_runs (parent, graph, kind, position);
    CREATE INDEX ON studio_runs (status, kind, position);
    CREATE INDEX ON studio_runs (thread, position) WHERE thread > '';
    CREATE INDEX ON studio_runs (rating, position) WHERE rating > '';
    CREATE INDEX ON studio_runs (graph, due) WHERE due IS NOT NULL;
    CREATE INDEX ON studio_runs USING gin (words);
"""
_SCHEMA = Schema("runs", (_FIRST, _INDEXED))
_IS_FREE = "(presence IS NULL OR pg_try_advisory_xact_lock_shared(presence))"
_WE_SEEM_GONE = "pg_try_advisory_xact_lock_shared(%(presence)s)"
_GIVEN = {
    **{"id": "text", "position": "bigint", "about": "bytea", "kind": "text", "graph": "text", "parent": "text"},
    **{"thread": "text", "status": "text", "due": "float8", "written": "float8", "owner": "uuid", "attempt": "float8"},
    **{"is_new": "bool", "words": "text", "body": "bytea", "batch": "bytea", "number": "int", "releases": "bool"},
}
# The token of an owner stays after it has let go, so that a statement which is sent again is not refused.
_WRITE = f"""
    WITH given AS (
        SELECT *, position + (hashtext(id) & 1023) AS place, string_to_array(words, ' ') AS listed,
            coalesce(to_timestamp(written), now()) AS at, CASE WHEN NOT releases THEN %(presence)s END AS present
        FROM unnest({", ".join(f"%({name})s::{kind}[]" for name, kind in _GIVEN.items())}) AS g({", ".join(_GIVEN)})
    ), made AS (
        INSERT INTO studio_runs AS r (
            id, position, about, kind, graph, parent, thread, status, due, words, written, batches, owner, attempt,
            presence
        )
        SELECT id, place, about, kind, graph, parent, thread, status, due, listed, at, number, owner, attempt, present
        FROM given WHERE is_new
        ON CONFLICT (id) DO UPDATE SET written = excluded.written WHERE r.owner = excluded.owner RETURNING id
    ), changed AS (
        UPDATE studio_runs r SET written = at, batches = number, presence = present, words = coalesce(listed, r.words),
            due = CASE WHEN g.about IS NULL THEN r.due ELSE g.due END, position = coalesce(place, r.position),
            {", ".join(f"{name} = coalesce(g.{name}, r.{name})" for name in Entry._fields[2:8])}
        FROM given g WHERE r.id = g.id AND r.owner = g.owner AND NOT is_new RETURNING r.id
    ), taken AS (
        SELECT * FROM given WHERE id IN (SELECT id FROM made UNION ALL SELECT id FROM changed)
    ), log AS (
        INSERT INTO studio_log SELECT id, 0, body FROM taken WHERE body IS NOT NULL
        UNION ALL SELECT id, number, batch FROM taken WHERE batch IS NOT NULL
        ON CONFLICT (run, number) DO UPDATE SET batch = excluded.batch
    )
    SELECT array(SELECT id FROM given EXCEPT SELECT id FROM taken), {_WE_SEEM_GONE}
"""
_TAKE = f"""
    UPDATE studio_runs SET owner = %(owner)s, presence = %(presence)s, attempt = %(attempt)s
    WHERE id = %(id)s AND (owner = %(owner)s OR attempt < %(attempt)s OR {_IS_FREE}) RETURNING batches, {_WE_SEEM_GONE}
"""
_DELETE = f"""
    WITH free AS (SELECT id FROM studio_runs WHERE id = ANY(%(ids)s) AND {_IS_FREE}),
    doomed AS (SELECT id FROM free UNION ALL SELECT id FROM studio_runs WHERE parent IN (SELECT id FROM free))
    DELETE FROM studio_runs WHERE id IN (SELECT id FROM doomed) AND {_IS_FREE} RETURNING kind
"""
_LISTED = f"{', '.join(Entry._fields[:-2])}, extract(epoch FROM written)::float8, NOT {_IS_FREE}"


class PostgresStore(RunStore):
    type_name = "postgresql"

    def __init__(self, url: str) -> None:
        scheme, colon, rest = url.partition(":")
        self.database = Database.at(scheme.lower() + colon + rest)

    def write(self, changes: Sequence[Change]) -> list[str]:
        columns = dict(zip(_GIVEN, map(list, zip(*map(_row, changes), strict=True)), strict=True))
        return list(self._as_owner(_WRITE, **columns))

    def take(self, entry_id: str, owner: Owner) -> int | None:
        batches: int | None = self._as_owner(_TAKE, id=entry_id, owner=owner.token, attempt=owner.attempt)
        return batches

    def find(self, query: Query) -> list[Entry]:
        tests = ["position >= %(lowest)s AND position < %(below)s"]
        for name, value in query.labels.items():
            tests += [f"{name} = %({name})s", *[f"{name} > ''"] * bool(value and name in ("thread", "rating"))]
        tests += ["id = %(id)s"] * (query.id is not None) + ["due <= %(due_by)s"] * (query.due_by is not None)
        tests += ["%(id_end)s IN (left(id, %(length)s), right(id, %(length)s))"] * bool(query.id_end)
        tests += ["words @> %(words)s::text[]"] * bool(query.words)
        statement = (
            f"SELECT {_LISTED} FROM studio_runs WHERE {' AND '.join(tests)} ORDER BY position DESC LIMIT %(limit)s"
        )
        values = {**query._asdict(), **query.labels, "words": list(query.words), "length": len(query.id_end)}
        return list(map(Entry._make, self._rows(statement, **values)))

    def body(self, entry_id: str) -> bytes | None:
        rows = self._rows("SELECT batch FROM studio_log WHERE run = %(id)s AND number = 0", id=entry_id)
        return rows[0][0] if rows else None

    def batches(self, entry_id: str, after: int) -> list[tuple[int, bytes]]:
        statement = "SELECT number, batch FROM studio_log WHERE run = %(id)s AND number > %(after)s ORDER BY number"
        return self._rows(statement, id=entry_id, after=after)

    def rate(self, entry_id: str, rating: str, comment: str) -> None:
        statement = "UPDATE studio_runs SET rating = %(rating)s, comment = %(comment)s WHERE id = %(id)s"
        self._rows(statement, id=entry_id, rating=rating, comment=comment)

    def delete(self, ids: Sequence[str]) -> int:
        return self._rows(_DELETE, ids=list(ids)).count(("run",))

    def compact(self) -> None:
        self._rows("VACUUM studio_runs, studio_log")

    def _as_owner(self, statement: str, **values: object) -> Any:
        for result, we_seem_gone in self._rows(statement, presence=self.database.presence, **values):
            if we_seem_gone:
                self.database.renew_presence()
            return result
        return None

    def _rows(self, statement: str, **values: object) -> list[Any]:
        return self.database.rows(_SCHEMA, statement, values)


def _row(change: Change) -> tuple[object, ...]:
    """In the order of `_GIVEN`. An array's items must all be of one type."""
    entry, words = change.entry, None if change.words is None else " ".join(change.words)
    due, written = entry and entry.due, (entry and entry.written) or None
    times = [None if each is None else float(each) for each in (due, written, change.owner.attempt)]
    rest = change.is_new, words, change.body, change.batch, change.number, change.releases
    return change.id, *(entry[1:8] if entry else [None] * 7), *times[:2], change.owner.token, times[2], *rest

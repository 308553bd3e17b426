"""What senders leave in the store for workers. A ticket asks for one run to be driven, and goes once that is done."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.plugins.postgresql import PostgresStore, Schema
from studio.sdk.output import Usage
from studio.store.store import Store

_SCHEMA = Schema(
    "cluster",
    (
        """
    CREATE TABLE studio_parcels (digest text PRIMARY KEY, content bytea NOT NULL, used timestamptz DEFAULT now());
    CREATE TABLE studio_tickets (
        run text PRIMARY KEY,
        number bigserial,
        label text NOT NULL,
        queue text NOT NULL,
        workflow text NOT NULL,
        part integer NOT NULL,
        thread text,
        terms text NOT NULL,
        details bytea NOT NULL,
        sent timestamptz NOT NULL DEFAULT now(),
        turn double precision,
        tries integer NOT NULL DEFAULT 0,
        stopping boolean NOT NULL DEFAULT false,
        refusal text,
        tokens bigint DEFAULT 0,
        cost double precision DEFAULT 0
    );
    CREATE INDEX ON studio_tickets (workflow, part);
    CREATE INDEX ON studio_tickets (label);
    CREATE INDEX ON studio_tickets (thread) WHERE thread IS NOT NULL;
    CREATE TABLE studio_spending (label text PRIMARY KEY, tokens bigint, cost double precision);
    """,
    ),
)
OWN_DETAILS = ("input", "thread", "history", "kept", "served", "visitor", "trigger")
"""The parts of a `RunSpec` that a ticket carries."""
_UNUSED = "interval '30 days'"
_ADD = """
    INSERT INTO studio_tickets (run, label, queue, workflow, part, thread, terms, details)
    SELECT run, %(label)s, %(queue)s, %(workflow)s, part, thread, terms, details
    FROM unnest(%(runs)s::text[], %(parts)s::int[], %(threads)s::text[], %(terms)s::text[], %(details)s::bytea[])
        WITH ORDINALITY given(run, part, thread, terms, details, place)
    ORDER BY place
    ON CONFLICT (run) DO UPDATE SET run = excluded.run WHERE studio_tickets.workflow = excluded.workflow
    RETURNING run
"""
# The ticket keeps what its run has reported, so that saying the same twice adds nothing.
_REPORT = """
    WITH ticket AS (
        SELECT label, stopping, tokens, cost FROM studio_tickets WHERE run = %(run)s AND turn = %(turn)s FOR UPDATE
    ), changed AS (
        SELECT * FROM ticket WHERE (tokens, cost) IS DISTINCT FROM (%(tokens)s::bigint, %(cost)s::float8)
    ), own AS (
        UPDATE studio_tickets SET tokens = %(tokens)s, cost = %(cost)s FROM changed WHERE run = %(run)s
    ), total AS (
        UPDATE studio_spending s
        SET tokens = s.tokens + %(tokens)s - changed.tokens, cost = s.cost + %(cost)s - changed.cost
        FROM changed WHERE s.label = changed.label RETURNING s.*
    ), latest AS (
        SELECT * FROM total UNION ALL SELECT s.* FROM studio_spending s JOIN ticket USING (label)
        WHERE NOT EXISTS (SELECT FROM total)
    )
    SELECT stopping, latest.label IS NOT NULL, latest.tokens, latest.cost FROM ticket LEFT JOIN latest USING (label)
"""


class Ticket(NamedTuple):
    run: str
    terms: str
    """The digest of the parcel that holds its `Terms`."""
    details: Mapping[str, Json]
    """What is its own, such as the input."""
    thread: str | None = None


class Progress(NamedTuple):
    is_begun: bool
    refusal: str | None


class Standing(NamedTuple):
    is_stopping: bool
    used: Usage
    """What counts against the run's budget."""


class Tickets:
    """A label names those of one command. A part is those that one activity drives, one after the other."""

    def __init__(self, store: Store) -> None:
        if not isinstance(store.backend, PostgresStore):
            raise StudioError("senders and workers meet in PostgreSQL: set STUDIO_STORE to postgresql://… on each")
        self._database = store.backend.database

    def put_parcel(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not self._rows("UPDATE studio_parcels SET used = now() WHERE digest = %(d)s RETURNING 1", d=digest):
            self._rows("INSERT INTO studio_parcels VALUES (%(d)s, %(c)s) ON CONFLICT DO NOTHING", d=digest, c=content)
        return digest

    def parcel(self, digest: str) -> bytes:
        rows = self._rows("UPDATE studio_parcels SET used = now() WHERE digest = %(d)s RETURNING content", d=digest)
        if not rows:
            raise StudioError("its graph is no longer in the store; send it again")
        return bytes(rows[0][0])

    def sweep(self) -> None:
        """Delete what senders that were killed, and graphs that are out of use, have left."""
        self._rows(f"DELETE FROM studio_tickets WHERE refusal IS NOT NULL AND sent < now() - {_UNUSED}")
        oldest = "coalesce((SELECT min(sent) FROM studio_tickets), now())"
        self._rows(f"DELETE FROM studio_parcels WHERE used < {oldest} - {_UNUSED}")

    def add(self, label: str, queue: str, workflow: str, tickets: Collection[tuple[int, Ticket]]) -> None:
        runs = [ticket.run for _, ticket in tickets]
        self._rows("DELETE FROM studio_tickets WHERE run = ANY(%(runs)s) AND refusal IS NOT NULL", runs=runs)
        columns = {
            "parts": [part for part, _ in tickets],
            "threads": [ticket.thread for _, ticket in tickets],
            "terms": [ticket.terms for _, ticket in tickets],
            "details": [json.dumps(ticket.details).encode() for _, ticket in tickets],
        }
        added = self._rows(_ADD, label=label, queue=queue, workflow=workflow, runs=runs, **columns)
        if taken := set(runs) - {run for (run,) in added}:
            raise StudioError(f"the run {min(taken)} has already been sent to the workers")

    def progress(self, runs: Iterable[str]) -> dict[str, Progress]:
        """Of those that still have a ticket."""
        statement = "SELECT run, turn IS NOT NULL, refusal FROM studio_tickets WHERE run = ANY(%(runs)s)"
        return {run: Progress(*rest) for run, *rest in self._rows(statement, runs=list(runs))}

    def open_runs(self, label: str) -> list[str]:
        statement = "SELECT run FROM studio_tickets WHERE label = %(label)s AND refusal IS NULL ORDER BY number"
        return [run for (run,) in self._rows(statement, label=label)]

    def workflows(self, label: str) -> list[tuple[str, str, list[int]]]:
        """Each one that has work left, with its queue and those parts."""
        statement = """
            SELECT workflow, queue, array_agg(DISTINCT part) FROM studio_tickets
            WHERE label = %(label)s AND refusal IS NULL GROUP BY workflow, queue ORDER BY min(number)
        """
        return self._rows(statement, label=label)

    def withdraw(self, label: str) -> None:
        """Take back those that no worker is at."""
        statement = "DELETE FROM studio_tickets WHERE label = %(label)s AND (turn IS NULL OR refusal IS NOT NULL)"
        self._rows(statement, label=label)

    def stop(self, name: str) -> bool:
        """Takes a label, a run or a workflow."""
        statement = "UPDATE studio_tickets SET stopping = true WHERE %(it)s IN (label, run, workflow) RETURNING 1"
        return bool(self._rows(statement, it=name))

    def count_spending(self, label: str, spent: Usage | None) -> None:
        """From now on the label's runs share one budget, of which this much is `spent`. None ends that."""
        self._rows("DELETE FROM studio_spending WHERE label = %(label)s", label=label)
        if spent is not None:
            statement = "INSERT INTO studio_spending VALUES (%(label)s, %(tokens)s, %(cost)s) ON CONFLICT DO NOTHING"
            self._rows(statement, label=label, tokens=spent.tokens, cost=spent.cost)

    def runs_of(self, workflow: str, part: int) -> list[str]:
        statement = "SELECT run FROM studio_tickets WHERE workflow = %(workflow)s AND part = %(part)s ORDER BY number"
        return [run for (run,) in self._rows(statement, workflow=workflow, part=part)]

    def begin(self, run: str, workflow: str, turn: float) -> tuple[Ticket, int] | None:
        """The ticket and how often it has been begun; None if it is gone, or a later turn has it."""
        statement = """
            UPDATE studio_tickets SET turn = %(turn)s, tries = tries + (turn IS DISTINCT FROM %(turn)s)::int
            WHERE run = %(run)s AND workflow = %(workflow)s AND refusal IS NULL AND coalesce(turn, 0) <= %(turn)s
            RETURNING terms, details, thread, tries
        """
        for terms, details, thread, tries in self._rows(statement, run=run, workflow=workflow, turn=turn):
            return Ticket(run, terms, json.loads(details), thread), tries
        return None

    def before_in_thread(self, run: str) -> list[str]:
        """The workflows of its thread's earlier turns."""
        statement = """
            SELECT other.workflow FROM studio_tickets own JOIN studio_tickets other USING (thread, queue)
            WHERE own.run = %(run)s AND other.number < own.number AND other.refusal IS NULL ORDER BY other.number DESC
        """
        return [workflow for (workflow,) in self._rows(statement, run=run)]

    def report(self, run: str, turn: float, used: Usage) -> Standing | None:
        """None if this turn has been replaced."""
        rows = self._rows(_REPORT, run=run, turn=turn, tokens=used.tokens, cost=used.cost)
        for is_stopping, is_shared, tokens, cost in rows:
            return Standing(is_stopping, Usage(tokens, 0, cost) if is_shared else used)
        return None

    def give_back(self, run: str, turn: float) -> None:
        """This turn ends in order, and so does not count as a try."""
        self._rows("UPDATE studio_tickets SET tries = 0 WHERE run = %(run)s AND turn = %(turn)s", run=run, turn=turn)

    def finish(self, run: str, turn: float) -> None:
        self._rows("DELETE FROM studio_tickets WHERE run = %(run)s AND turn = %(turn)s", run=run, turn=turn)

    def refuse(self, run: str, turn: float, reason: str) -> None:
        statement = "UPDATE studio_tickets SET refusal = %(reason)s WHERE run = %(run)s AND turn = %(turn)s"
        self._rows(statement, run=run, turn=turn, reason=reason.encode(errors="replace").decode().replace("\0", ""))

    def _rows(self, statement: str, **values: object) -> list[Any]:
        return self._database.rows(_SCHEMA, statement, values)

    def is_open(self, run: str) -> bool:
        return any(not each.refusal for each in self.progress([run]).values())


def is_with_workers(store: Store, run_id: str) -> bool:
    return isinstance(store.backend, PostgresStore) and Tickets(store).is_open(run_id)

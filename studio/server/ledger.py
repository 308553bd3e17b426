"""What a server keeps in the run store beside runs: idempotency keys, and which runs it has yet to finish."""

import contextlib
import hashlib
import json
import time
from collections.abc import Collection, Iterable
from itertools import takewhile

from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.sdk.store import StoreError
from studio.server.errors import RequestError
from studio.store.journal import RECORDS, Journal, new_run_id

LEDGER_FORMAT = 1
_KEYS = f"{RECORDS}keys"
_SLACK_SECONDS = 60
"""A run's id is drawn a little before the server lists it, and a clock may be set back."""


def run_for_key(journal: Journal, graph: str, key: str, request: Json) -> str:
    """The id of the key's run, which is drawn on the key's first use. The run itself may not exist yet."""
    record_id = f"{_KEYS}.{hashlib.sha256(json.dumps([graph, key]).encode()).hexdigest()[:40]}"
    if not journal.has(record_id):
        record = {"format": LEDGER_FORMAT, "run": new_run_id(), "request": digest(request)}
        journal.store.create(record_id, {"key": json.dumps(record)}).release(finished=True)
    record = journal.store.fact(record_id, "key")
    if record["request"] != digest(request):
        raise RequestError(422, "this Idempotency-Key was already used with another input or thread")
    return str(record["run"])


def prune(journal: Journal, graphs: Collection[str], days: float) -> int:
    """Delete these graphs' served runs that ended that long ago, and the keys of runs that are gone."""
    cutoff, deleted = time.time() - days * 86_400, 0
    oldest_kept = new_run_id(cutoff)
    for run_id in (each for each in journal.ids() if each < oldest_kept):
        with contextlib.suppress(StoreError):
            summary = journal.summary(run_id)
            has_ended = summary.status != "waiting" and (summary.ended or cutoff) < cutoff
            if summary.served and summary.name in graphs and has_ended:
                journal.delete(run_id)
                deleted += 1
    for key_id in journal.ids(_KEYS):
        with contextlib.suppress(StoreError):
            is_old = (journal.store.last_written(key_id) or cutoff) < cutoff
            if is_old and not journal.has(journal.store.fact(key_id, "key")["run"]):
                journal.delete(key_id)
    return deleted


class Ledger:
    """One server's note of where the next one must look for a graph's unfinished runs, so that it need not read all."""

    def __init__(self, journal: Journal, graph: str) -> None:
        self._journal, self._group = journal, f"{RECORDS}server-{digest(graph)}"
        self._adopted: list[str] = []
        self._owned = journal.store.create(f"{self._group}.{new_run_id()}", self._facts(()))

    def left_behind(self) -> set[str]:
        """The runs that servers which are gone may not have finished. `write` then makes them this one's."""
        found: set[str] = set()
        for other in self._journal.ids(self._group):
            with contextlib.suppress(StoreError):  # Another new server has taken it over.
                if not self._journal.store.is_owned(other):
                    note = self._journal.store.fact(other, "open")
                    found.update(note["runs"], takewhile(note["since"].__le__, self._journal.store.ids()))
                    self._adopted.append(other)
        return found

    def write(self, open_runs: Iterable[str]) -> None:
        self._owned.write(self._facts(open_runs), durable=True)
        while self._adopted:
            with contextlib.suppress(StoreError):
                self._journal.delete(self._adopted.pop())

    def close(self) -> None:
        self._owned.release()

    @staticmethod
    def _facts(open_runs: Iterable[str]) -> dict[str, str]:
        since = new_run_id(time.time() - _SLACK_SECONDS)
        return {"open": json.dumps({"format": LEDGER_FORMAT, "since": since, "runs": sorted(open_runs)})}

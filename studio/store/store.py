"""The stored runs and records, in whichever backend keeps them."""

import contextlib
import copy
import heapq
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice, product
from operator import attrgetter
from typing import Self

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.events import Event
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Trace
from studio.sdk.store import Entry, Query, RunStore, StoreError
from studio.store.blobs import damaged, from_bytes, to_bytes
from studio.store.codec import encode
from studio.store.commits import Commits, Owned, TakenError, Update
from studio.store.packing import Packer
from studio.store.reader import RunReader
from studio.store.summary import GROUP, RUN, RunSummary, position_at
from studio.store.tally import Tally
from studio.store.words import TRIGGERED, words_in
from studio.store.writer import RunWriter

STATUSES = ("running", "waiting", "done", "failed", "stopped", "over_budget", "interrupted", "damaged")
RATINGS = ("up", "down")
_ID = re.compile(r"[\w-]{1,200}(\.[\w-]{1,200})?")
_FIRST_PAGE, _LARGEST_PAGE = 50, 2000
_DELETED_AT_ONCE = 500
FILE, USE = "file", "use"
_USE_DUE_SECONDS, _HOLDER_DUE_SECONDS = 1, 86_400


def new_run_id() -> str:
    """Sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(4).hex()}"


@dataclass(frozen=True)
class Filter:
    """Which runs to list. A batch or an experiment is one line, unless something asks about single runs."""

    graphs: Sequence[str] = ()
    """Keys, of which a run must have one."""
    status: str = ""
    thread: str = ""
    rating: str = ""
    search: str = ""
    """Words that must all be in its input, reply or error."""
    since: float = 0.0
    until: float | None = None
    group: str | None = None
    """The rows of this one."""
    ungrouped: bool = False
    """Rows in place of their groups."""
    triggered: bool = False
    """Only those that a trigger started."""

    def queries(self) -> Iterator[Query]:
        labels = {"thread": self.thread and digest(self.thread), "rating": self.rating}
        labels = {name: value for name, value in labels.items() if value}
        is_grouped = not (
            labels or self.status or self.search.strip() or self.triggered or self.ungrouped or self.group
        )
        if is_grouped or self.group:
            labels["parent"] = self.group or ""
        # Signs alone are no word, and so are found nowhere.
        words = words_in(self.search) or ["_"] * bool(self.search.strip())
        query = Query(words=words + [TRIGGERED] * self.triggered, lowest=position_at(self.since))
        query = query if self.until is None else query._replace(below=position_at(self.until))
        statuses = [self.status, "running"] if self.status == "interrupted" else [self.status]
        for kind, graph, status in product([RUN, GROUP] if is_grouped else [RUN], self.graphs or [""], statuses):
            chosen = {name: value for name, value in (("kind", kind), ("graph", graph), ("status", status)) if value}
            yield query._replace(labels=labels | chosen)


class Store:
    """Every method may block, but for `writer`. Before the first use, `upgrade` takes in what is old."""

    def __init__(self, backend: RunStore, upgrade: Callable[[RunStore], None] | None = None) -> None:
        self.backend = backend
        self._ready = _Ready(backend, upgrade)
        self._commits = Commits(self._ready)
        self._attempt: float | None = None
        self.on_deleted: Callable[[list[str]], object] = bool
        """Is told which ids were to be deleted, to remove what is kept of them elsewhere."""

    def claiming(self, attempt: float) -> Self:
        """This store for a worker's attempt, which may take a run from an earlier one."""
        other = copy.copy(self)
        other._attempt = attempt
        return other

    # Entries of any kind

    def entry(self, entry_id: str) -> Entry | None:
        return next(iter(self._ready().find(Query(id=entry_id))), None) if _ID.fullmatch(entry_id) else None

    def entries(self, *queries: Query) -> Iterator[Entry]:
        """Those that fit any query, newest first, read a page at a time."""
        return iter(heapq.merge(*map(self._pages, queries), key=attrgetter("position"), reverse=True))

    def page(self, query: Query) -> Sequence[Entry]:
        """The newest that fit, up to the query's limit."""
        return self._ready().find(query)

    def body(self, entry_id: str) -> Json:
        return from_bytes(self._ready().body(entry_id), entry_id)

    def batches(self, entry_id: str, after: int = 0) -> list[Json]:
        batches = self.pieces(entry_id, after)
        if batches and batches[-1][0] != after + len(batches):
            raise damaged(entry_id, "part of its log is missing")
        return [from_bytes(data, entry_id) for _, data in batches]

    def pieces(self, entry_id: str, after: int = 0) -> Sequence[tuple[int, bytes]]:
        return self._ready().batches(entry_id, after)

    def new(self, entry_id: str) -> Owned:
        """If the id is in use, its first write raises `TakenError`."""
        if not _ID.fullmatch(entry_id):
            raise StoreError(f"'{entry_id}' cannot be the id of a run: use letters, digits, _ and -")
        return Owned(self._commits, entry_id, self._attempt)

    def add(self, *updates: Update) -> int:
        """Makes each entry that is not there yet, and leaves it without an owner. Gives how many were new."""
        savings = [self.new(update.entry.id).release(update) for update in updates if update.entry]
        errors = [error for saving in savings if (error := saving.result())]
        if fault := next((error for error in errors if not isinstance(error, TakenError)), None):
            raise fault
        return len(savings) - len(errors)

    def take(self, entry_id: str) -> Owned:
        owned = self.new(entry_id)
        owned.batches = self._ready().take(entry_id, owned.owner)
        if owned.batches is None:
            raise _in_use(entry_id) if self.entry(entry_id) else _missing(entry_id)
        return owned

    def own(self, entry: Entry, body: bytes | None = None) -> Owned:
        """Take it, or make it if it is not there. Raises `TakenError` while it has an owner."""
        if self.entry(entry.id):
            return self.take(entry.id)
        (owned := self.new(entry.id)).write(Update(entry, body=body))
        return owned

    def delete(self, entry_id: str) -> None:
        if not self.entry(entry_id):
            raise _missing(entry_id)
        self.delete_all([entry_id], compact=False)
        if self.entry(entry_id):
            raise _in_use(entry_id)

    def _pages(self, query: Query) -> Iterator[Entry]:
        query = query._replace(limit=_FIRST_PAGE)
        while True:
            yield from (page := self.page(query))
            if len(page) < query.limit:
                return
            query = query._replace(below=page[-1].position, limit=min(query.limit * 4, _LARGEST_PAGE))

    # Runs

    def writer(self, summary: RunSummary, setup: Json, secrets: Secrets) -> RunWriter:
        return RunWriter(self.new(summary.id), Tally(summary), secrets, setup)

    def reopen(self, run_id: str, secrets: Secrets) -> tuple[RunWriter, Trace]:
        """Take over a run to go on with it. Only one process can."""
        reader, owned = self.reader(run_id, secrets), self.take(run_id)
        try:
            with secrets.required_by(f"the run {run_id}"):
                summary, trace = self.summary(run_id), reader.trace()
        except BaseException:
            owned.release().result()
            raise
        return RunWriter(owned, Tally(summary, trace.events), secrets, None, len(reader.unpacker.definitions)), trace

    def fail(self, run_id: str, error: str) -> None:
        """Ends a run that cannot go on, so that nobody waits for it. It can still be resumed."""
        reader = self.reader(run_id)
        with self.take(run_id) as owned:
            summary, events = self.summary(run_id), reader.new_events()
            details = {"status": "failed", "usage": Trace(events).usage, "error": error, "failed_span": ""}
            events.append(Event("run_finished", summary.name, summary.name, time.time(), details))
            batch = to_bytes(json.dumps([[], [encode(events[-1], Packer())]]))
            owned.release(Tally(summary, events).update(Secrets())._replace(batch=batch))

    def retry(self, run_id: str) -> None:
        """Leaves a served run that has failed to a server of its graph, which goes on with it."""
        if not self.summary(run_id).can_be_retried:
            raise StoreError(f"{run_id} is no served run that has failed; to go on with it: studio resume {run_id}")
        with self.take(run_id) as owned:
            if (summary := self.summary(run_id)).can_be_retried:
                owned.release(Update(replace(summary, status="interrupted", ended=None).to_entry(due=0)))

    def reader(self, run_id: str, secrets: Secrets | None = None) -> RunReader:
        if not self.has(run_id):
            raise _missing(run_id)
        return RunReader(run_id, self.batches, secrets)

    def trace(self, run_id: str) -> Trace:
        return self.reader(run_id).trace()

    def has(self, run_id: str) -> bool:
        return (entry := self.entry(run_id)) is not None and entry.kind == RUN

    def summary(self, run_id: str) -> RunSummary:
        """Of a run or a group."""
        if (entry := self.entry(run_id)) is None or entry.kind not in (RUN, GROUP):
            raise _missing(run_id)
        return RunSummary.of(entry)

    def status(self, run_id: str) -> str:
        """Empty if there is no such run."""
        return RunSummary.of(entry).status if (entry := self.entry(run_id)) and entry.kind == RUN else ""

    def find(self, wanted: Filter | None = None) -> Iterator[RunSummary]:
        """Newest first."""
        wanted = wanted or Filter()
        found = map(RunSummary.of, self.entries(*wanted.queries()))
        return (summary for summary in found if wanted.status in ("", summary.status))

    def whole_id(self, text: str) -> str:
        """The id that is `text`, or the only one that starts or ends with it."""
        if (entry := self.entry(text := text.strip())) and entry.kind in (RUN, GROUP):
            return text
        queries = [Query({"kind": kind, "parent": ""}, id_end=text) for kind in (RUN, GROUP) if _ID.fullmatch(text)]
        found = [entry.id for entry in islice(self.entries(*queries), 2)]
        if len(found) != 1:
            raise StoreError(f"'{text}' fits several runs, such as {' and '.join(found)}") if found else _missing(text)
        return found[0]

    def rate(self, run_id: str, rating: str, comment: str = "") -> None:
        """An empty rating takes it back."""
        plain = comment.encode(errors="replace").decode().replace("\0", "")
        self._ready().rate(self.reader(run_id).run_id, rating, plain)

    def prune(self, *, older_than_days: float = 0, keep: int = 0, graphs: Sequence[str] = ()) -> int:
        """Delete the runs last written before then, but for the newest `keep` and those under way. Gives the count.

        A served run that waits for an answer is under way. A group stays or goes as a whole,
        and the newest `keep` groups stay too.
        """
        cutoff, queries = time.time() - older_than_days * 86_400, list(Filter(graphs).queries())
        kinds = ([each for each in queries if each.labels["kind"] == kind] for kind in (RUN, GROUP))
        old = (entry for some in kinds for entry in islice(self.entries(*some), keep, None))
        ended = (entry for entry in old if entry.written <= cutoff and entry.due is None)
        return self.delete_all(
            each.id for each in ended if not (each.status == "waiting" and RunSummary.of(each).served)
        )

    def delete_all(self, ids: Iterable[str], *, compact: bool = True) -> int:
        """Those that have no owner, a few at a time, so that other processes can write meanwhile."""
        remaining, deleted = iter(ids), 0
        while some := list(islice(remaining, _DELETED_AT_ONCE)):
            deleted += self._ready().delete(some)
            self.on_deleted(some)
        if compact and (self._delete_unused_files() or deleted):
            self._ready().compact()
        return deleted

    def _delete_unused_files(self) -> bool:
        """Those that no run or thread holds. A file is stored before its holder is, so a new use counts too."""
        cutoff, unused = time.time() - _HOLDER_DUE_SECONDS, []
        for file in self.entries(Query({"kind": FILE})):
            uses = self.entries(Query({"kind": USE, "thread": file.id.removeprefix(f"{FILE}-")}))
            if file.written < time.time() - _USE_DUE_SECONDS and not any(
                u.written > cutoff or self.entry(u.parent) for u in uses
            ):
                unused.append(file.id)
        for file_id in unused:
            self._ready().delete([file_id])
        return bool(unused)

    @contextlib.contextmanager
    def group(self, summary: RunSummary) -> Iterator[None]:
        """Surrounds the runs of a batch or an experiment, and lists them as this one line. It may have earlier runs."""

        def line(status: str, ended: float | None = None) -> Entry:
            return replace(summary, status=status, ended=ended).as_group(self.find(Filter(group=summary.id)))

        summary = replace(summary, started=time.time())
        owned, status, last = self.own(first := line("running")), "stopped", None
        try:
            owned.write(Update(first))
            yield
            status = "done"
        finally:
            with contextlib.suppress(StoreError):  # It then stands as interrupted.
                last = Update(line(status, time.time()))
            owned.release(last).result()


class _Ready:
    """Gives the backend once it holds all that earlier releases stored."""

    def __init__(self, backend: RunStore, upgrade: Callable[[RunStore], None] | None) -> None:
        self._backend, self._upgrade, self._lock = backend, upgrade, threading.Lock()

    def __call__(self) -> RunStore:
        with self._lock:
            if self._upgrade:
                self._upgrade(self._backend)
                self._upgrade = None
        return self._backend


def _missing(run_id: str) -> StoreError:
    return StoreError(f"there is no stored run '{run_id}'; studio runs lists them")


def _in_use(run_id: str) -> TakenError:
    return TakenError(f"the run {run_id} is already running in another process or window")

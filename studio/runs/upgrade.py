"""Labels and indexes the entries of the kind `old`, which releases up to 0.2 stored.

Each step can be repeated, so a kill loses nothing. Their logs stay as they are.
"""

import contextlib
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.execution.scope import Saving
from studio.engine.log.events import Event
from studio.engine.log.trace import mode_of
from studio.runs.identity import Identity, key_of_file, key_of_name
from studio.runs.keys import key_entry
from studio.runs.threads import PastTurn, Thread
from studio.sdk.output import Usage
from studio.sdk.store import Entry, Query, StoreError
from studio.store.blobs import from_bytes
from studio.store.commits import TakenError, Update
from studio.store.reader import RunReader
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary
from studio.store.tally import Tally

_HANDED_ON = ("the server shut down; the run goes on when it is back", "its worker shut down; another goes on with it")
_AT_ONCE = 100
_PATIENCE_SECONDS = 600


def upgrade(store: Store) -> None:
    """Processes that start together take turns. Records come last, since their runs tell whose they are."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            turn = store.own(Entry("upgrade", 0, b"", "lock"))
            break
        except TakenError:
            if time.monotonic() > deadline:
                raise StoreError("another process is still taking in the runs of an earlier release") from None
            time.sleep(0.1)
    with turn:
        old = [entry for entry in store.entries(Query({"kind": "old"})) if not entry.is_owned][::-1]
        _upgrade_runs(store, [entry for entry in old if not entry.parent.startswith("record-")])
        records = [entry for entry in old if entry.parent.startswith("record-")]
        store.delete_all(entry.id for entry in records if _upgrade_record(store, entry))


def _upgrade_runs(store: Store, entries: list[Entry]) -> None:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.parent].append(entry)
    for group, rows in groups.items():
        if group:
            _add_group(store, group, rows)
        remaining = iter(rows)
        while some := list(islice(remaining, _AT_ONCE)):
            for saving in [_upgrade_run(store, entry) for entry in some]:
                if error := saving.result():
                    raise error


def _add_group(store: Store, group: str, entries: list[Entry]) -> None:
    newest, written = _summary(entries[-1]), entries[-1].written
    line = RunSummary(group, newest.name, newest.file, newest.graph, "done", newest.started, written)
    line = replace(line, dry_run=newest.dry_run, input="experiment" if group.startswith("eval") else "batch")
    entry = line.as_group([*map(_summary, entries), *store.find(Filter(group=group))])._replace(written=written)
    with contextlib.suppress(TakenError):  # Its command is at work, and writes the line itself.
        store.own(entry).release(Update(entry)).result()


def _summary(entry: Entry) -> RunSummary:
    try:
        data = from_bytes(entry.about, entry.id)
    except StoreError as error:
        return RunSummary(entry.id, status="damaged", started=entry.written, error=str(error))
    graph = key_of_file(data["file"]) if data["file"] else key_of_name(data["name"])
    return RunSummary(
        **{**data, "id": entry.id, "usage": Usage(**data["usage"]), "graph": graph, "trial": data["dry_run"]}
    )


def _upgrade_run(store: Store, entry: Entry) -> Saving:
    owned, summary = store.take(entry.id), _summary(entry)
    try:
        summary = replace(summary, thread=store.body(entry.id).get("thread") or "")
        update = Tally(summary, _as_now(RunReader(entry.id, store.batches).new_events())).update(Secrets())
    except StoreError as error:
        ending: Event = Event("run_finished", "", "", entry.written, {"status": "damaged", "error": str(error)})
        update = Tally(summary, [ending]).update(Secrets())
    assert update.entry
    return owned.release(update._replace(entry=update.entry._replace(written=entry.written)))


def _as_now(events: list[Event]) -> list[Event]:
    """They told a run that was handed on by its error's text, and a call's model only in its request."""
    requests: dict[str, Event] = {}
    for event in events:
        if event.event == "run_finished" and event.data.get("error") in _HANDED_ON:
            event.data["status"] = "interrupted"
        elif event.event == "note" and event.data["kind"] == "request":
            requests[event.span] = event
        elif event.event == "usage" and (request := requests.pop(event.span, None)):
            event.data["model"] = str(request.data["details"].get("body", {}).get("model", ""))
    return events


def _upgrade_record(store: Store, entry: Entry) -> bool:
    """True if it can go. A server's notes of its open runs can, since those runs now say so themselves."""
    try:
        about = from_bytes(entry.about, entry.id)
        if entry.parent.startswith("record-threads-"):
            _upgrade_thread(store, entry, about)
        elif entry.parent == "record-keys" and store.has(about["run"]):
            graph, name = store.summary(about["run"]).graph, entry.id.rpartition(".")[2]
            store.own(key_entry(graph, name, about["run"], about["request"])).release().result()
    except StoreError as error:
        warnings.warn(f"{entry.id}, which an earlier release stored, is left as it is: {error}", stacklevel=1)
        return False
    return True


def _upgrade_thread(store: Store, entry: Entry, about: Json) -> None:
    """All graphs of one name shared it. Each turn goes to the file that made it, as far as its run still tells."""
    turns = [PastTurn(**turn) for turn in store.batches(entry.id)]
    made_by = {turn.run: store.summary(turn.run) for turn in turns if store.has(turn.run)}
    unknown = RunSummary("", about["graph"], graph=key_of_name(about["graph"]))
    run = next(iter(made_by.values()), None) or unknown
    shares: dict[Identity, list[PastTurn]] = defaultdict(list)
    for turn in turns:
        run = made_by.get(turn.run, run)
        shares[Identity(run.name, run.file, (run.graph,))].append(turn)
    for graph, own in shares.items():
        Thread(store, graph, about["name"], mode_of(about["dry_run"], False)).add(own, Secrets())

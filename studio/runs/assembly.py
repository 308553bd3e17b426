"""Assembles a run, for the window, the command line and Python alike."""

import contextlib
import json
import os
import time
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from studio.base.masking import Secrets, holds_mask
from studio.base.problems import GraphError, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import names_a_secret, without_secrets
from studio.engine.control import RunControl
from studio.engine.execution.carrying import EVERY_MEMORY
from studio.engine.execution.scope import Budget, Responder, RunOptions
from studio.engine.log.reuse import Fork, Pin
from studio.engine.log.trace import SpanRecord, Trace
from studio.engine.run import Run
from studio.materialize.build import materialize
from studio.runs.answers import Answers, make_responder
from studio.runs.calls import ModelCalls
from studio.runs.copies import Copies
from studio.runs.inputs import checked
from studio.runs.prices import require_prices
from studio.runs.trials import ready_trial
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.sdk.registry import run_stores
from studio.sdk.resource import Host
from studio.sdk.store import RunStore, StoreError
from studio.store.journal import Journal, new_run_id
from studio.store.sqlite import SqliteStore
from studio.store.summary import RunSummary
from studio.store.writer import RunWriter
from studio.user.host import DefaultModel, host_problems, make_host
from studio.user.settings import home, library_folders


@dataclass(frozen=True)
class ForkPoint:
    """Reuse what is unchanged since a stored run."""

    run_id: str
    rerun: Collection[str] = ()
    """Spans to run again even if nothing changed."""
    edits: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    """Span → values to change in its input."""

    def load(self, store: Journal, secrets: Secrets) -> Fork:
        return Fork(reusable_trace(store, self.run_id, secrets), frozenset(self.rerun), self.edits)


def reusable_trace(store: Journal, run_id: str, secrets: Secrets) -> Trace:
    """With the values of its secrets, and without the results that hold one which has changed since."""
    trace = store.reader(run_id, secrets).trace()
    if secrets.lost:
        trace.spans = {span: r for span, r in trace.spans.items() if not holds_mask([r.deltas, r.steps, r.edits])}
    return trace


@dataclass(frozen=True)
class Setup:
    """What a stored run was made from."""

    document: Document | None
    """None for a graph that held Python objects."""
    sources: Mapping[str, Json]
    vars: Mapping[str, Json]
    library: list[Path]
    model: str | None
    fork: ForkPoint | None
    thread: str | None = None

    def plan(self, vars: Mapping[str, Json] | None = None) -> Plan:
        if self.document is None:
            raise StudioError("this run's graph held Python objects, so only that program can resume it")
        return materialize(
            self.document,
            vars={**self.vars, **(vars or {})},
            library=self.library,
            stored_sources=self.sources,
            resumed=True,
        )


def run_store() -> Journal:
    """The store that the user has chosen. A command, the window or a call from Python asks once, and passes it on."""
    url = os.environ.get("STUDIO_STORE", "").strip() or f"sqlite:{home() / 'runs'}"
    scheme, _, place = url.partition(":")
    kinds: dict[str, type[RunStore]] = {SqliteStore.type_name: SqliteStore}
    if scheme.lower() not in kinds or not place:  # Listing the others loads every plugin.
        kinds.update(run_stores())
    if scheme.lower() not in kinds or not place:  # The address is not repeated, as it may hold a password.
        raise StoreError(f"STUDIO_STORE must be an address that starts with one of these: {':, '.join(kinds)}:")
    return Journal(kinds[scheme.lower()](url))


def plan_of(
    document: Document,
    *,
    vars: Mapping[str, Json] | None = None,
    open_documents: Mapping[Path, Document] | None = None,
) -> Plan:
    return materialize(document, vars=vars, library=library_folders(), open_documents=open_documents)


def new_run(
    document: Document,
    input: Mapping[str, Json],
    *,
    plan: Plan | None = None,
    vars: Mapping[str, Json] | None = None,
    dry_run: bool = False,
    trial: bool = False,
    again: bool = False,
    model: str | DefaultModel | None = None,
    journal: bool | str = False,
    store: Journal | None = None,
    answers: Answers | None = None,
    person: Responder | None = None,
    debugger: RunControl | None = None,
    budget: Budget | None = None,
    fork: ForkPoint | None = None,
    pins: Mapping[str, Pin] | None = None,
    only: SpanRecord | None = None,
    code: Mapping[str, str] | None = None,
    thread: str | None = None,
    history: Sequence[Message] = (),
    served: bool = False,
    calls: ModelCalls | None = None,
    origin: Mapping[str, Json] | None = None,
) -> Run:
    """A run that is ready to execute. Raises `GraphError` if it could not start.

    A `trial` changes nothing outside its run. A dry run is one, whatever `trial` says.
    `again` agrees beforehand that a fork repeats finished side effects.
    `plan` saves making one from the document and `vars` again. `journal` stores the run; a string is its id.
    `code` is stored with it: a node's path → a digest of the files that it uses.
    A turn of a `thread` is always stored. Outside one, `history` fills the memories that a thread would carry.
    `origin` is the graph's `origin_of`, where that was worked out once for many runs, or on another machine.
    """
    plan = plan or plan_of(document, vars=vars)
    host = ready_host(plan, dry_run, model, calls, trial)
    require_prices(plan, host, budget)
    _mark_secret_vars(vars or {}, host)
    options = RunOptions(make_responder(answers, person), debugger, budget, again=again)
    options.fork = fork.load(store or run_store(), host.secrets) if fork else None
    if options.fork:  # The window gives the input as it shows it.
        first, mask = options.fork.original.input, host.secrets.scrub_value
        input = {
            name: first[name] if name in first and mask(first[name]) == v != first[name] else v
            for name, v in input.items()
        }
    if (host.secrets.lost or only or pins) and holds_mask([input, [pin.deltas for pin in (pins or {}).values()]]):
        raise StudioError("its input or a pinned output held a secret, which is never stored: run the graph anew")
    options.pins, options.only = pins or {}, only
    options.memories = {EVERY_MEMORY: history} if history else {}
    if thread is not None:
        from studio.runs.threads import NextTurn, Thread

        store = store or run_store()
        conversation = Thread(store, plan.root.name, thread, dry_run, trial and not dry_run)
        turn = options.turn = NextTurn(conversation, plan, input, host.secrets)
        input = turn.expected_input()
    elif options.fork and (carried := options.fork.original.carried):  # It replays the turn, and leaves the thread.
        options.memories = carried["memories"]
        kept = {name: value for name, value in input.items() if name in plan.keep}
        input = checked(plan, {name: value for name, value in input.items() if name not in kept}, kept)
    elif not only:
        input = checked(plan, input)
    if not only:
        ready_trial(plan, host, [*input, *plan.keep], skipped=options.pins)
    run = Run(plan, input, host, options)
    _lend_copies(run, outlasts=bool(journal or thread) and code is None)
    if calls:
        run.subscribe(calls.take)
    if journal or thread:
        origin = origin or {**origin_of(document, plan, vars or {}, host, model), "code": code or {}}
        setup = {**origin, "thread": thread}
        summary = RunSummary(
            journal if isinstance(journal, str) else new_run_id(),
            plan.root.name,
            setup["file"],
            started=time.time(),
            dry_run=dry_run,
            trial=host.trial,
            forked_from=fork.run_id if fork else "",
            partial=bool(only or pins),
            served=served,
        )
        setup["fork"] = fork and {"run": fork.run_id, "rerun": list(fork.rerun), "edits": dict(fork.edits)}
        _attach(run, (store or run_store()).create(summary, setup, host.secrets))
    return _traced(run, thread)


def resume_run(
    run_id: str,
    *,
    store: Journal | None = None,
    plan: Plan | None = None,
    vars: Mapping[str, Json] | None = None,
    answers: Answers | None = None,
    person: Responder | None = None,
    debugger: RunControl | None = None,
    budget: Budget | None = None,
    pins: Mapping[str, Pin] | None = None,
    model: DefaultModel | None = None,
    fork: ForkPoint | None = None,
    calls: ModelCalls | None = None,
    again: bool = False,
) -> Run:
    """Go on with a stored run, on the documents that it used. Only what is new is reported as events.

    `vars` gives again the secret ones, which are never stored. `plan` is for a graph that could not be stored.
    Without `pins`, even empty, a run that used pins is refused. `model` and `fork` stand in for the stored ones.
    """
    store = store or run_store()
    setup, summary = resumable(run_id, store, has_pins=pins is not None)
    plan = plan or setup.plan(vars)
    host = ready_host(plan, summary.dry_run, model or setup.model, calls, summary.trial)
    require_prices(plan, host, budget)
    _mark_secret_vars(vars or {}, host)
    options = RunOptions(make_responder(answers, person), debugger, budget, pins=pins or {}, again=again)
    if fork := fork or setup.fork:
        with contextlib.suppress(StoreError):  # If the original is gone, there is only nothing to reuse.
            options.fork = fork.load(store, host.secrets)
    writer, options.past = store.reopen(run_id, host.secrets)
    if not options.past.events or options.past.status == "done":
        writer.close()
        raise StudioError(f"the run {run_id} {'has just finished' if options.past.events else 'never started'}")
    if setup.thread:
        from studio.runs.threads import NextTurn, Thread

        given = options.past.events[0].data["input"]
        conversation = Thread(store, summary.name, setup.thread, summary.dry_run, summary.trial and not summary.dry_run)
        options.turn = NextTurn(conversation, plan, given, host.secrets)
    if summary.dry_run:
        ready_trial(plan, host, options.past.input)
    run = Run(plan, dict(options.past.input), host, options)
    _lend_copies(run, outlasts=True)
    _attach(run, writer)
    return _traced(run, setup.thread)


def resumable(run_id: str, store: Journal, *, has_pins: bool = False) -> tuple[Setup, RunSummary]:
    setup, summary = setup_of(run_id, store), store.summary(run_id)
    if setup.document and holds_mask([setup.document.data, setup.sources]):
        secrets = make_host(setup.document.path).secrets
        with secrets.required_by(f"the graph of the run {run_id}"):
            setup = setup_of(run_id, store, secrets)
    if summary.status == "done":
        raise StudioError(f"the run {run_id} has finished; see its result with: studio runs show {run_id}")
    if summary.partial and not has_pins:
        raise StudioError(f"the run {run_id} used pinned outputs or ran one node alone, so only the editor resumes it")
    return setup, summary


def latest_unfinished(store: Journal) -> str:
    busy = ""
    for summary in store.summaries():
        if summary.status == "damaged":
            raise StoreError(summary.error)
        if summary.resumable and not summary.partial:
            return busy or summary.id
        if summary.status == "running":
            busy = busy or summary.id
    if busy:
        return busy
    raise StudioError("there is no unfinished run to resume")


def setup_of(run_id: str, store: Journal | None = None, secrets: Secrets | None = None) -> Setup:
    stored = (store or run_store()).reader(run_id, secrets).fact("setup")
    file, fork = stored["file"], stored["fork"]
    return Setup(
        stored["document"] and Document(stored["document"], Path(file) if file else None),
        stored["sources"],
        stored["vars"],
        [Path(folder) for folder in stored["library"]],
        stored["model"],
        fork and ForkPoint(fork["run"], fork["rerun"], fork["edits"]),
        stored.get("thread"),
    )


def ready_host(
    plan: Plan, dry_run: bool, model: str | DefaultModel | None, calls: ModelCalls | None = None, trial: bool = False
) -> Host:
    if errors := plan.errors:
        raise GraphError(*errors)
    host = make_host(plan.root.place.file, dry_run=dry_run, model=model)
    host.trial = trial or dry_run
    if calls:
        calls.attach(host, plan, model)
    if errors := [problem for problem in host_problems(plan, host) if problem.severity == "error"]:
        raise GraphError(*errors)
    return host


def origin_of(document: Document, plan: Plan, vars: Mapping[str, Json], host: Host, model: Json) -> dict[str, Json]:
    """What a run stores of its graph, without secrets."""
    secret = _mark_secret_vars(vars, host)
    graph: dict[str, Json] = {
        "document": without_secrets(document)[0].data,
        "sources": {key: without_secrets(Document(data))[0].data for key, data in plan.sources.items()},
        "vars": {name: value for name, value in vars.items() if name not in secret},
    }
    try:
        json.dumps(graph)
    except (TypeError, ValueError):
        graph = {"document": None, "sources": {}, "vars": {}}
    library = [str(folder) for folder in library_folders()]
    return {**graph, "file": str(document.path or ""), "library": library, "model": model}


def _mark_secret_vars(vars: Mapping[str, Json], host: Host) -> set[str]:
    """The names of the vars that hold a secret. `--var KEY=topic` is too short to be one."""
    for name, value in vars.items():
        if isinstance(value, str) and names_a_secret(name) and len(value) >= 12:
            host.secrets.add(value, name)
    return {name for name, value in vars.items() if isinstance(value, str) and host.secrets.scrub(value) != value}


def _lend_copies(run: Run, outlasts: bool) -> None:
    if run.host.trial and not run.host.dry_run:  # A dry run's agents have no tools.
        copies = Copies(run.host, outlasts)
        run.host.working_folder = copies.working_folder
        run.subscribe(copies.take)


def _traced(run: Run, thread: str | None) -> Run:
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        try:
            from studio.runs.telemetry import Telemetry
        except ImportError:  # The variable may be meant for another program, so the run goes on.
            warnings.warn("no spans are exported: pip install 'agent-graph-studio[serve]'", stacklevel=1)
        else:
            run.subscribe(Telemetry(run, thread))
    return run


def _attach(run: Run, writer: RunWriter) -> None:
    run.id = writer.summary.id
    run.subscribe(writer.record, writer.close)

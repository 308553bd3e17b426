"""Makes runs on this machine, for the command line, Python, the window, the server and the workers alike."""

import contextlib
import os
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from studio.base.file_values import files_in
from studio.base.masking import Secrets, holds_mask
from studio.base.names import CALLER
from studio.base.problems import GraphError, StudioError
from studio.base.values import Json
from studio.engine.control import RunControl
from studio.engine.execution.carrying import EVERY_MEMORY
from studio.engine.execution.scope import Budget, Responder, RunOptions
from studio.engine.run import Run
from studio.runs.answers import make_responder
from studio.runs.calls import ModelCalls
from studio.runs.copies import Copies
from studio.runs.facts import StoredFacts, TrialFacts
from studio.runs.files import RunFiles, taken_in
from studio.runs.identity import Identity
from studio.runs.inputs import checked
from studio.runs.origin import origin_of, secret_vars
from studio.runs.prices import require_prices
from studio.runs.spec import RunSpec, Setup
from studio.runs.stores import run_store
from studio.runs.trials import ready_trial
from studio.runs.workplaces import require_same_place
from studio.sdk.plan import PlannedNode, ResourceRef
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.files import all_held
from studio.store.store import Store, new_run_id
from studio.store.summary import RunSummary
from studio.store.writer import RunWriter
from studio.user.guests import guests_folders, is_guest, names_a_guest
from studio.user.host import host_problems, make_host

if TYPE_CHECKING:
    from studio.runs.threads import NextTurn, Thread


@dataclass
class _Checked:
    """What is worked out once for all runs of a setup."""

    secrets: Secrets
    origin: Mapping[str, Json] | None
    model: ResourceRef | None
    """Rows keep the default model that they began with."""
    digests: dict[PlannedNode, str] = field(default_factory=dict)
    is_priced: bool = False


_checked: WeakKeyDictionary[Setup, _Checked] = WeakKeyDictionary()


class Runner:
    """Its methods may block."""

    def __init__(self, store: Store | None = None, place: str = "") -> None:
        """`place` names the copy of the graph's folder that a worker has."""
        self._store, self._place = store, place

    @property
    def store(self) -> Store:
        self._store = self._store or run_store()
        return self._store

    def check(self, setup: Setup, budget: Budget | None = None, calls: ModelCalls | None = None) -> Host:
        """Raises `GraphError` if its runs could not start. Gives a host for one of them."""
        plan = setup.plan
        if errors := plan.errors:
            raise GraphError(*errors)
        known = _checked.get(setup)
        host = make_host(plan.root.place.file, dry_run=setup.dry_run, model=(known and known.model) or setup.model)
        model = host.default_model if setup.code is not None else None
        host.trial |= setup.trial
        if calls:
            calls.attach(host, plan, setup.model)
        if known:
            host.secrets.include(known.secrets)
        else:
            if errors := [problem for problem in host_problems(plan, host) if problem.severity == "error"]:
                raise GraphError(*errors)
            secret_vars(setup.vars, host.secrets)
            known = _checked[setup] = _Checked(Secrets(), setup.origin, model)
            known.secrets.include(host.secrets)
        if budget and budget.cost is not None and not known.is_priced:
            require_prices(plan, host, budget)
            known.is_priced = True
        return host

    def start(
        self,
        spec: RunSpec,
        *,
        person: Responder | None = None,
        debugger: RunControl | None = None,
        calls: ModelCalls | None = None,
    ) -> Run:
        """A run that is ready to execute, or a `StudioError`. One that resumes reports only what is new as events."""
        setup = spec.setup
        host = self.check(setup, spec.budget, calls)
        spec = taken_in(replace(spec, id=spec.id or (new_run_id() if spec.thread else "")), lambda: self.store)
        options = RunOptions(make_responder(spec.answers, person), debugger, pins=spec.pins, only=spec.only)
        options.guards = [spec.budget.guard] if spec.budget else []
        options.again, options.digests, options.place = spec.again, _checked[setup].digests, self._place
        options.kept_code, options.fixes_caller = setup.kept_code, names_a_guest
        # If the original of a fork that resumes is gone, there is only nothing to reuse.
        with contextlib.suppress(*[StoreError] * spec.resumes):
            options.fork = spec.fork.load(self.store, host.secrets) if spec.fork else None
        host.files = self._files(spec)
        run = (self._resumed if spec.resumes else self._new)(spec, host, options)
        if CALLER in run.input:
            from studio.materialize.flow import flow_of  # Most runs do without the analysis.

            options.computes_caller = bool(flow_of(setup.plan).caller_writers)
        host.facts = StoredFacts(lambda: self.store, setup.identity)
        if host.trial and not host.dry_run:  # A dry run's agents have no tools.
            facts = host.facts = TrialFacts(
                lambda: self.store, setup.identity, options.past.events if options.past else ()
            )
            run.subscribe(facts.take)
            copies = Copies(host, outlasts=spec.resumes or (bool(run.id) and setup.code is None))
            host.working_folder = copies.working_folder
            run.subscribe(copies.take)
        if is_guest(spec.visitor):
            host.working_folder = guests_folders(setup.plan, spec.visitor, host.working_folder)
        if calls:
            run.subscribe(calls.take)
        _export_spans(run, spec.thread)
        return run

    async def connect(self) -> None:
        """Raises if the workers' services are out of reach."""

    def is_sent(self, run_id: str) -> bool:
        """Whether it is with workers, who see it to its end."""
        return False

    def unbegun(self, run_id: str) -> RunSummary | None:
        """How a run stands that has been sent to workers, and is not stored yet."""
        return None

    def stop_sent(self, run_id: str) -> bool:
        return False

    async def tend(self, graph: Identity) -> None:
        """A server calls this often, to see to the runs that any server has sent."""

    def _files(self, spec: RunSpec) -> RunFiles:
        """A fork holds all that its sources did, so that it and its own forks outlast them."""
        holders, lenders, entered = [spec.id or new_run_id()], [], list(spec.files)
        if spec.thread:
            holders.append(self._thread(spec.setup, spec.thread).id)
            lenders += [self._thread(replace(spec.setup, trial=False), spec.thread).id] * spec.setup.trial
        for source in spec.fork.sources if spec.fork and not spec.resumes else ():
            entered += all_held(self.store, source)
        if spec.fork and self.store.has(spec.fork.run_id) and (thread := self.store.summary(spec.fork.run_id).thread):
            lenders.append(self._thread(spec.setup, thread).id)
        chosen = [[pin.deltas for pin in spec.pins.values()], spec.input if spec.only else None]  # By the user.
        (files := RunFiles(lambda: self.store, holders, lenders)).admit([*entered, *files_in(chosen)])
        return files

    def _new(self, spec: RunSpec, host: Host, options: RunOptions) -> Run:
        setup, plan, input = spec.setup, spec.setup.plan, spec.input
        if options.fork:  # The window gives the input as it shows it.
            first, mask = options.fork.original.input, host.secrets.scrub_value
            input = {
                name: first[name] if name in first and mask(first[name]) == v != first[name] else v
                for name, v in input.items()
            }
        pinned = [pin.deltas for pin in spec.pins.values()]
        if (host.secrets.lost or spec.only or pinned) and holds_mask([input, pinned]):
            raise StudioError("its input or a pinned output held a secret, which is never stored: run the graph anew")
        options.memories = {EVERY_MEMORY: spec.history} if spec.history else {}
        if spec.thread is not None:
            turn = options.turn = self._turn(spec, input, host)
            input = turn.expected_input()
        elif options.fork and (carried := options.fork.original.carried):  # It replays the turn, and leaves the thread.
            options.memories = carried["memories"]
            kept = {name: value for name, value in input.items() if name in plan.keep}
            input = checked(plan, {name: value for name, value in input.items() if name not in kept}, kept)
        elif not spec.only:
            input = checked(plan, input, {name: value for name, value in spec.kept.items() if name in plan.keep})
        if host.trial and not spec.only:
            ready_trial(plan, host, [*input, *plan.keep], skipped=spec.pins)
        run = Run(plan, input, host, options)
        if spec.id:
            known, fork, summary = _checked[setup], spec.fork, _summary(spec)
            known.origin = known.origin or origin_of(setup, host.secrets)
            point = fork and {"run": fork.run_id, "rerun": list(fork.rerun), "edits": dict(fork.edits)}
            origin = {**known.origin, "thread": spec.thread, "fork": point}
            _attach(run, summary.id, self.store.writer(summary, origin, host.secrets))
        return run

    def _resumed(self, spec: RunSpec, host: Host, options: RunOptions) -> Run:
        plan, (writer, past) = spec.setup.plan, self.store.reopen(spec.id, host.secrets)
        try:
            if not past.events or past.status == "done":
                raise StudioError(f"the run {spec.id} {'has just finished' if past.events else 'never started'}")
            require_same_place(plan, past, self._place)
            options.past = past
            options.turn = self._turn(spec, past.events[0].data["input"], host) if spec.thread else None
            if host.dry_run:
                ready_trial(plan, host, past.input)
            run = Run(plan, dict(past.input), host, options)
        except BaseException:
            writer.close().result()
            raise
        _attach(run, spec.id, writer)
        return run

    def _turn(self, spec: RunSpec, input: Mapping[str, Json], host: Host) -> "NextTurn":
        from studio.runs.threads import NextTurn

        return NextTurn(self._thread(spec.setup, str(spec.thread)), spec.setup.plan, input, host.secrets)

    def _thread(self, setup: Setup, name: str) -> "Thread":
        from studio.runs.threads import Thread

        return Thread.of(self.store, setup, name)


def _summary(spec: RunSpec) -> RunSummary:
    setup, graph = spec.setup, spec.setup.identity
    return RunSummary(
        spec.id,
        graph.name,
        graph.file,
        graph.key,
        started=time.time(),
        dry_run=setup.dry_run,
        trial=setup.trial or setup.dry_run,
        forked_from=spec.fork.run_id if spec.fork else "",
        partial=bool(spec.only or spec.pins),
        served=spec.served,
        visitor=spec.visitor,
        trigger=spec.trigger,
        thread=spec.thread or "",
    )


def _attach(run: Run, run_id: str, writer: RunWriter) -> None:
    run.id = run_id
    run.subscribe(writer.record, writer.close)


def _export_spans(run: Run, thread: str | None) -> None:
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        try:
            from studio.runs.telemetry import Telemetry
        except ImportError:  # The variable may be meant for another program, so the run goes on.
            warnings.warn("no spans are exported: pip install 'agent-graph-studio[serve]'", stacklevel=1)
        else:
            run.subscribe(Telemetry(run, thread))

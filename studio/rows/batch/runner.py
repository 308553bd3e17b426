"""Runs one try of one row. Batches and experiments start every run through here."""

import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted
from studio.base.values import Json
from studio.engine.execution.failures import Suspended
from studio.engine.execution.scope import Budget
from studio.engine.execution.sharing import sharing
from studio.engine.log.events import RunEvent
from studio.engine.run import Outcome, Run
from studio.rows.batch.answerers import Answerers
from studio.rows.batch.earlier import Earlier, logged_calls
from studio.rows.batch.recipe import Recipe
from studio.rows.batch.results import Line, usage_of
from studio.runs.answers import Answers, assume_answer
from studio.runs.calls import Case, ModelCalls
from studio.runs.inputs import converted
from studio.runs.recordings import Recorder, Replay
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.store import Store


@dataclass(frozen=True)
class Job:
    """A graph that is ready to run on any row."""

    setup: Setup
    recipe: Recipe
    answers: Answers | None
    again: bool = False
    """The user has agreed that finished side effects are repeated."""
    assumes: bool = False
    """A barrier without an answer takes its default, else its first choice."""

    @property
    def plan(self) -> Plan:
        return self.setup.plan


class Try(NamedTuple):
    """Apart from the job, it is plain data."""

    job: Job
    run_id: str
    fields: Mapping[str, Json]
    case: Case
    earlier: Sequence[str]
    """The stored runs whose work it may reuse, oldest first."""
    is_variant: bool = False
    """Those are runs of rival graphs, not of one graph as it was mended."""


class Tried(NamedTuple):
    """Plain data, with secrets masked."""

    run_id: str
    """Empty if it could not start."""
    output: dict[str, Json] | None
    error: str
    is_done: bool = False
    paid: Usage = Usage()
    alone: Usage = Usage()
    """What it would have used, and in `seconds` taken, if it had reused nothing."""
    seconds: float = 0.0
    answered_by: Mapping[str, Json] = {}
    """An entry for its line of the results."""

    @property
    def line(self) -> Line:
        ending = {"status": "done" if self.is_done else "failed", "output": self.output, "run": self.run_id}
        return ending | ({"error": self.error} if self.error else {})


class RowRunner:
    def __init__(
        self,
        store: Store,
        budget: Budget | None = None,
        recorder: Recorder | None = None,
        replay: Replay | None = None,
    ) -> None:
        self.store, self.recorder, self.replay = store, recorder, replay
        self.budget, self._runner = budget, Runner(store)
        self.spent_before = Usage()
        """Counts against the budget too."""
        self.paid = Usage()
        """So far, by running tries too."""
        self.calls_begun = 0
        """Calls that went to a model, also those that failed."""
        self.call_limit: int | None = None
        self.over_budget = ""
        """Why no more tries start, if a budget is the reason."""
        self.refusal = ""
        """Why no more start, if a trial has come to a tool that may act."""
        self.stopping = False
        self._running: set[Run] = set()

    @property
    def is_halted(self) -> bool:
        return self.stopping or bool(self.over_budget or self.refusal)

    def host_for(self, setup: Setup) -> Host:
        """Raises if it could not run."""
        return self._runner.check(setup, self.budget, ModelCalls(self.replay))

    def at_once(self, concurrency: int) -> int:
        """How many calls of `run` to keep going."""
        return concurrency

    def working(self, label: str) -> contextlib.AbstractAsyncContextManager[object]:
        """Surrounds one command's tries. `label` is the same when the command is given again."""
        return sharing()

    async def send_ahead(self, rows: Iterable[Sequence[Try]], count: int) -> None:
        """Is told each row's tries before `run` asks for them, in case they are to run elsewhere."""

    def stop(self) -> None:
        """May be called from any thread."""
        self.stopping = True
        for run in list(self._running):
            run.stop()

    async def run(self, wanted: Try) -> Tried | None:
        """None if a stop or a budget cut it short. Raises `StudioError` only if nothing more could be kept."""
        try:
            run, calls = await in_thread(lambda: self._new_run(wanted))  # It waits for the disk.
        except StoreError:
            raise
        except StudioError as error:
            return Tried("", None, str(error))
        answerers, began = Answerers(), time.monotonic()
        run.subscribe(answerers.take)
        run.subscribe(self._count_usage)
        self._running.add(run)
        try:
            if self.stopping:
                run.stop()
            outcome = await run.execute()
        finally:
            self._running.discard(run)
        spared = sum(call["seconds"] for call in calls.made.values()) - calls.waited
        tried = self.result(wanted, run.id, outcome, calls, answerers, time.monotonic() - began + spared)
        return tried and Tried(*run.host.secrets.scrub_value(tried))

    def result(
        self, wanted: Try, run_id: str, outcome: Outcome, calls: ModelCalls, answerers: Answerers, seconds: float
    ) -> Tried | None:
        if self.recorder:
            self.recorder.keep(calls.made.values(), wanted.case)
        if outcome.status == "over_budget":
            self.over_budget = outcome.error
        self.refusal = self.refusal or answerers.trial_stop
        if outcome.status in ("stopped", "over_budget") or answerers.trial_stop:
            return None
        # A plugin's node may spend without going through an agent.
        alone = calls.usage if calls.usage.calls >= outcome.usage.calls else outcome.usage
        is_done, answered_by = outcome.status == "done", {} if wanted.job.setup.dry_run else answerers.entry()
        is_asked = any(ask.question.purpose == "again" for ask in outcome.unanswered)
        error = outcome.error + " To agree, give --again; to act on nothing, --trial" * is_asked
        return Tried(run_id, outcome.output, error, is_done, outcome.usage, alone, round(seconds, 3), answered_by)

    def is_recorded(self, line: Line, case: Case) -> bool:
        """Adds a kept result's calls to the recording, if there is one. One whose log lacks them must run again."""
        if self.recorder is None:
            return True
        calls = logged_calls(self.store, line.get("run") or "")
        self.recorder.keep(calls, case)
        return bool(calls) or (self.store.has(line.get("run") or "") and not usage_of(line).calls)

    def reusable(self, wanted: Try) -> list[str]:
        return [run_id for run_id in wanted.earlier if not self.recorder or logged_calls(self.store, run_id)]

    def _new_run(self, wanted: Try) -> tuple[Run, ModelCalls]:
        job = wanted.job
        fork = Earlier.of(self.reusable(wanted), job.recipe, job.setup.dry_run, wanted.is_variant)
        calls = ModelCalls(self.replay or fork, wanted.case, self._before_paying)
        fields = converted(job.plan, wanted.fields)
        spec = RunSpec(job.setup, fields, wanted.run_id, answers=job.answers, fork=fork, again=job.again)
        run = self._runner.start(spec, person=assume_answer if job.assumes else None, calls=calls)
        if budget := self.budget:
            run.options.guards.append(lambda _: budget.guard(self.spent_before + self.paid))
        return run, calls

    def _before_paying(self) -> None:
        if self.call_limit is not None and self.calls_begun >= self.call_limit:
            raise Suspended("over_budget", f"the budget of {counted(self.call_limit, 'call')} is spent")
        self.calls_begun += 1

    def _count_usage(self, event: RunEvent) -> None:
        if event.event == "usage":
            self.paid += event.data["usage"]

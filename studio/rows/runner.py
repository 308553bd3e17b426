"""Gives a graph's result on a row: a kept one while all that it read is unchanged, and else a new one.

A batch and an experiment are both clients of this. A try is a stored run named `GROUP.KEY-NUMBER-RECIPE`,
where the key stands for the row's content, and not for its position.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, TypeVar

from studio.base.code import in_thread
from studio.base.code_files import KeptCode
from studio.base.masking import Secrets
from studio.base.problems import StudioError, counted
from studio.base.reads import are_unchanged
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.failures import Suspended
from studio.engine.execution.scope import Budget
from studio.engine.execution.sharing import sharing
from studio.engine.log.events import RunEvent
from studio.engine.log.reuse import digest
from studio.engine.run import Outcome, Run
from studio.rows.conversations import spec_of_row
from studio.rows.earlier import ANSWERS, Earlier, StoredTry, logged_calls
from studio.rows.observed import MOST_WARNINGS, Observed
from studio.rows.recipe import fact_readers, recipe_of
from studio.rows.results import VERSION, Line, Results, usage_of
from studio.runs.answers import Answers, assume_answer
from studio.runs.calls import Case, ModelCalls
from studio.runs.facts import StoredFacts
from studio.runs.recordings import Recorder, Replay
from studio.runs.runner import Runner
from studio.runs.spec import Setup
from studio.runs.stores import run_store
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import Query, StoreError
from studio.store.store import Filter, Store, new_run_id
from studio.store.summary import GROUP, RunSummary
from studio.user.imports import keep_code

T = TypeVar("T")
_MOST_FORKED = 32
_CONSENT = " To agree, give --again; to act on nothing, --trial"
_UNKNOWN = ' See whether it did. If not, give --answers a file with {"*": "yes"}'


@dataclass(frozen=True)
class Options:
    vars: Mapping[str, Json] = field(default_factory=dict)
    model: str | None = None
    dry_run: bool = False
    live: bool | None = None
    """Whether side effects happen. By default they do in a batch, and not in an experiment."""
    again: bool = False
    """The user agrees that finished side effects are repeated."""
    fresh: bool = False
    """Take nothing from earlier commands."""
    answers: Answers | None = None
    budget: Budget | None = None
    concurrency: int = 8
    recorder: Recorder | None = None
    replay: Replay | None = None
    store: Store | None = None
    make_runner: "Callable[[Options, Results, bool], RowRunner] | None" = None


class Job(NamedTuple):
    """A graph that is ready to run on any row."""

    setup: Setup
    recipe: str
    """A digest of all that decides its results and is known before it runs."""
    host: Host

    @property
    def plan(self) -> Plan:
        return self.setup.plan


class Task(NamedTuple):
    job: Job
    fields: Mapping[str, Json]
    case: Case
    related: Sequence[str] = ()
    """The tries of a row that this one has replaced."""

    @property
    def key(self) -> str:
        return f"{self.case.row}_{self.case.repeat}" if self.case.variant else self.case.row


class HaltedError(Exception):
    """It was stopped, or cannot go on. What was paid for is kept."""


class RowRunner:
    def __init__(self, options: Options, results: Results, compares: bool) -> None:
        """`results` holds the kept lines. If it `compares` variants, each has side effects of its own."""
        self.options, self.results, self.compares = options, results, compares
        self.store, self.recorder = options.store or run_store(), options.recorder
        self.secrets = Secrets()
        self.paid = self.spent_before = Usage()
        """So far, by running tries too; and what else counts against the budget."""
        self.calls_begun = 0
        """Calls that went to a model, also those that failed."""
        self.call_limit: int | None = None
        self.over_budget = self.refusal = ""
        """Why no more tries start: a budget, or a tool that a trial must not call."""
        self.stopping = False
        self.warnings: list[str] = []
        """Of the results that were given, such as a document that was skipped."""
        self.kept_since: list[float] = []
        """When each result was made that has been taken from an earlier command."""
        self.tries: dict[str, list[str]] = defaultdict(list)
        """A key → the ids of its runs in earlier commands, oldest first."""
        self._new_tries: dict[str, list[str]] = defaultdict(list)
        self.offsets: dict[str, dict[str, int]] = defaultdict(dict)
        """A key → a recipe → where its line is; the latest last."""
        self._runner, self._code, self._began = Runner(self.store), KeptCode(), time.time()
        self._own_files: set[str] = set()
        self._caches: dict[str, dict[str, StoredTry]] = {}
        self._running: set[Run] = set()

    @property
    def is_halted(self) -> bool:
        return self.stopping or bool(self.over_budget or self.refusal)

    @property
    def assumes(self) -> bool:
        """A barrier without an answer takes its default, else its first choice."""
        return self.compares and not self.options.live

    @property
    def kept_words(self) -> str:
        count, oldest = len(self.kept_since), datetime.fromtimestamp(min(self.kept_since, default=self._began))
        return f"kept {counted(count, 'result')}, the oldest from {oldest:%Y-%m-%d %H:%M}" if count else ""

    def job(self, document: Document, plan: Plan, vars: Mapping[str, Json], model: str | None = None) -> Job:
        """Raises if it could not run."""
        options = self.options
        setup = Setup(document, plan, vars, model or options.model, options.dry_run, not options.live)
        self.secrets.include((host := self._check(setup)).secrets)
        recipe, code = recipe_of(plan, host, keep_code(plan, self._code))
        if setup.trial and (readers := fact_readers(plan)):  # A live row's own facts would have it run again.
            facts = StoredFacts(lambda: self.store, setup.identity).version()
            recipe, code = digest([recipe, facts]), code | {path: code.get(path, "") + facts for path in readers}
        code |= {ANSWERS: digest(options.answers or {})} if options.answers or self.assumes else {}
        return Job(replace(setup, code=code, kept_code=self._code), recipe, host)

    @contextlib.asynccontextmanager
    async def opened(self, job: Job, title: str, key_of: Callable[[Line], str | None]) -> AsyncIterator[None]:
        """Surrounds one command's tries. The caller holds the lock of the results. A line without a key is no use."""
        results, setup = self.results, job.setup
        label = f"{'eval' if self.compares else 'batch'}-{digest(str(results.path.resolve()))[:8]}"
        async with self._working(label):
            goes_on = results.path.exists() and not self.options.fresh
            self._written = results.path.stat().st_mtime if goes_on else 0.0
            results.replace(map(self.secrets.dumps, results.lines() if goes_on else ()))  # Mends a torn end.
            groups = sorted(each.id for each in self.store.entries(Query({"kind": GROUP}, id_end=label)) if goes_on)
            for offset, line in results.located():
                if key := key_of(line):
                    self._note(key, line, offset)
                    groups = groups or [line["run"].partition(".")[0]] * (
                        "." in (line.get("run") or "")
                    )  # It has moved.
            self._group = groups[-1] if groups else f"{label}-{new_run_id()}"
            for run_id in sorted((run.id for run in self.store.find(Filter(group=self._group))), key=_number):
                self.tries[self._key_of_try(run_id)].append(run_id)
            name, file, (graph, *_), _ = setup.identity
            summary = RunSummary(self._group, name, file, graph, dry_run=setup.dry_run, trial=job.host.trial)
            with self.store.group(replace(summary, input=title)):
                yield

    async def for_each(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        pending = iter(items)
        failures: list[Exception] = []

        async def worker() -> None:
            try:
                for item in pending:
                    await work(item)
                    await asyncio.sleep(0)  # Kept results await nothing.
            except HaltedError:
                return
            except Exception as error:  # The store or the results cannot be written, so nothing more could be kept.
                failures.append(error)
                self.stop()

        await asyncio.gather(*(worker() for _ in range(self._at_once())))
        if failures:
            raise failures[0]

    async def send_ahead(self, rows: Iterable[Sequence[Task]], count: int) -> None:
        """Is told each row's tasks before `result` asks for them, in case they are to run elsewhere."""

    def stop(self) -> None:
        """May be called from any thread."""
        self.stopping = True
        for run in list(self._running):
            run.stop()

    def last_line(self, key: str) -> Line:
        return self.results.line_at([*offsets.values()][-1]) if (offsets := self.offsets.get(key)) else {}

    def kept(self, task: Task) -> Line | None:
        job, offsets = task.job, self.offsets.get(task.key, {})
        if (offset := offsets.get(job.recipe, offsets.get(""))) is None:
            return None
        line = self.results.line_at(offset)
        run_id, answers = line.get("run") or "", (job.setup.code or {}).get(ANSWERS)
        files = {path: stamp for path, stamp in line.get("files", {}).items() if path not in self._own_files}
        if (
            line["status"] != "done"
            # A line of version 1 names no recipe. Its run shows what is unchanged; without one, nothing can.
            or ("recipe" not in line and self.store.has(run_id))
            or (self.options.replay and line.get("ended", 0) < self._began)
            or (answers and line.get(ANSWERS, answers) != answers)
            or not are_unchanged(files, job.plan.root.folder_of(""))
        ):
            return None
        if self.recorder:  # One whose log lacks its calls must run again.
            self.recorder.keep(calls := logged_calls(self.store, run_id), task.case)
            is_whole = calls or (self.store.has(run_id) and not usage_of(line).calls)
            return line if is_whole and line.get("version") == VERSION else None
        return line

    async def result(self, task: Task, finish: Callable[[Line, bool], Line] = lambda line, _is_new: line) -> Line:
        """Its `usage` and `seconds` are what it would have taken alone. No two calls at once may have one key."""
        if kept := self.kept(task):
            if (ended := kept.get("ended", self._written)) < self._began:
                self.kept_since.append(ended)
            if (line := finish(kept, False)) == kept:
                self._note(task.key, line, self.offsets[task.key][line.get("recipe", "")])
                return self._given(line)
        elif self.is_halted:
            raise HaltedError
        else:
            made = self._unrepeatable(task) or await self._run(task)
            made |= {"version": VERSION, "key": task.key, "recipe": task.job.recipe, "ended": round(time.time(), 6)}
            line = self.secrets.scrub_value(finish({"row": 0, **made}, True))
        self._note(task.key, line, self.results.append(self.secrets.dumps(line)))
        return self._given(line)

    def _given(self, line: Line) -> Line:
        self.warnings = [*dict.fromkeys([*self.warnings, *line.get("warnings", ())])][:MOST_WARNINGS]
        return line

    def spent(self, run_ids: Iterable[str]) -> Usage:
        usage = Usage()
        for run_id in run_ids:
            with contextlib.suppress(StoreError):  # The summary of a killed run lacks its usage.
                if (summary := self.store.summary(run_id)).dry_run == self.options.dry_run:
                    usage += summary.usage if summary.ended else self.store.reader(run_id).trace().usage
        return usage

    def _note(self, key: str, line: Line, offset: int) -> None:
        self.offsets[key].pop(recipe := line.get("recipe", ""), None)
        self.offsets[key][recipe] = offset
        self._own_files.update(path for path, stamp in line.get("files", {}).items() if stamp is None)

    def _key_of_try(self, run_id: str) -> str:
        key, *others = run_id.partition(".")[2].split("-")
        with contextlib.suppress(StoreError):  # The tries behind results of version 1 are named `GROUP.ROW-NUMBER`.
            key = key if len(others) == 2 else f"{digest(self.store.reader(run_id).trace().input)}_1"
        return key

    def _unrepeatable(self, task: Task) -> Line | None:
        """Without its stored run, a row that has acted cannot know whether it would do the same."""
        line = {} if self.compares or self.options.again or task.job.host.trial else self.last_line(task.key)
        is_old = line.get("version", 1) < VERSION and line.get("status") == "done"
        has_acted = line.get("acted") or (
            is_old and any(each.kind and each.kind.acts(each) for each in task.job.plan.nodes.values())
        )
        if not has_acted or self.store.has(line.get("run") or ""):
            return None
        error = "it has already had its side effects, and its run has been deleted. Run it again?" + _CONSENT
        return {"status": "failed", "output": None, "run": "", "error": error, "acted": True}

    def _next_try(self, task: Task) -> tuple[str, list[str], list[str]]:
        """Its id, and the `reusable` and `liable` of its `Earlier`."""
        tries, recipe = [*self.tries.get(task.key, ()), *self._new_tries[task.key]], task.job.recipe
        earlier = [] if self.options.replay and task.job.host.trial else [*dict.fromkeys([*task.related, *tries])]
        own = [run_id for run_id in earlier if run_id.endswith(recipe)][-_MOST_FORKED:]
        recent = earlier[-_MOST_FORKED:]
        run_id = f"{self._group}.{task.key}-{max(map(_number, tries[-1:]), default=0) + 1}-{recipe}"
        self._new_tries[task.key].append(run_id)
        reusable = [each for each in dict.fromkeys([*own[::-1], *recent[::-1]]) if self._is_recordable(each)]
        return run_id, reusable, own if self.compares else recent

    def _is_recordable(self, run_id: str) -> bool:
        return not self.recorder or bool(logged_calls(self.store, run_id))

    async def _run(self, task: Task) -> Line:
        (run_id, reusable, liable), options, setup = self._next_try(task), self.options, task.job.setup
        fork = None
        if reusable or liable:
            cache = self._caches[task.key] = self._caches.pop(task.key, {})
            if len(self._caches) > 2 * options.concurrency:
                del self._caches[next(iter(self._caches))]
            fork = Earlier([*reusable, *liable][0], setup=setup, reusable=reusable, liable=liable, cache=cache)
        calls, observed = ModelCalls(options.replay or fork, task.case, self._before_paying), Observed()

        def start() -> Run:
            spec = spec_of_row(setup, task.fields, self.store)
            spec = replace(spec, id=run_id, answers=options.answers, fork=fork, again=options.again)
            return self._runner.start(spec, person=assume_answer if self.assumes else None, calls=calls)

        try:
            run = await in_thread(start) if fork else start()  # Reading the earlier tries waits for the store.
        except StoreError:
            raise
        except StudioError as error:
            return {"status": "failed", "output": None, "run": "", "error": str(error)}
        if budget := options.budget:
            run.options.guards.append(lambda _: budget.guard(self.spent_before + self.paid))
        run.subscribe(observed.take)
        run.subscribe(self._count_usage)
        self._running.add(run)
        try:
            if self.stopping:
                run.stop()
            outcome = await run.execute()
        finally:
            self._running.discard(run)
        self.secrets.include(run.host.secrets)
        return self._line(task, run_id, outcome, calls, observed)

    def _line(self, task: Task, run_id: str, outcome: Outcome, calls: ModelCalls, observed: Observed) -> Line:
        if self.recorder:
            self.recorder.keep(calls.made.values(), task.case)
        self.over_budget = outcome.error if outcome.status == "over_budget" else self.over_budget
        self.refusal = self.refusal or observed.trial_stop
        if outcome.status in ("stopped", "over_budget") or observed.trial_stop:
            raise HaltedError
        line: Line = {"status": "done" if outcome.status == "done" else "failed", "output": outcome.output}
        if outcome.error:
            asked = {ask.question.purpose for ask in outcome.unanswered}
            line["error"] = outcome.error + _CONSENT * ("again" in asked) + _UNKNOWN * ("repeat" in asked)
        # A plugin's node may spend without going through an agent.
        usage = max(calls.usage, outcome.usage, key=lambda each: each.calls) if self.compares else outcome.usage
        line |= {"run": run_id, "usage": usage.to_json(), "seconds": observed.seconds_alone(calls.made.values())}
        line |= {ANSWERS: (task.job.setup.code or {}).get(ANSWERS, "")} if observed.was_asked else {}
        return line | observed.entries(self.options.dry_run)

    def _check(self, setup: Setup) -> Host:
        return self._runner.check(setup, self.options.budget, ModelCalls(self.options.replay))

    def _at_once(self) -> int:
        return self.options.concurrency

    def _working(self, label: str) -> contextlib.AbstractAsyncContextManager[object]:
        """`label` is the same when the command is given again."""
        return sharing()

    def _before_paying(self) -> None:
        if self.call_limit is not None and self.calls_begun >= self.call_limit:
            raise Suspended("over_budget", f"the budget of {counted(self.call_limit, 'call')} is spent")
        self.calls_begun += 1

    def _count_usage(self, event: RunEvent) -> None:
        if event.event == "usage":
            self.paid += event.data["usage"]


def _number(run_id: str) -> int:
    parts = run_id.partition(".")[2].split("-")
    return int(parts[1]) if len(parts) > 1 and parts[1].isdecimal() else 0

"""Runs a graph on a row at most once, and pays for no call that another run of that row has made."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from studio.base.masking import Secrets
from studio.base.problems import writing
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.reuse import digest
from studio.rows.batch.recipe import recipe_of
from studio.rows.batch.results import VERSION, Line, Results
from studio.rows.batch.runner import Job, RowRunner, Try
from studio.rows.batch.tries import Tries, groups_of, line_of
from studio.runs.answers import Answers
from studio.runs.calls import Case
from studio.runs.recordings import Recorder, Replay
from studio.runs.spec import Setup
from studio.runs.stores import run_store
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.store.store import Store, new_run_id
from studio.user.settings import home


@dataclass(frozen=True)
class Options:
    vars: Mapping[str, Json] = field(default_factory=dict)
    model: str | None = None
    dry_run: bool = False
    live: bool = False
    """Let side effects happen."""
    fresh: bool = False
    """Take nothing from earlier commands."""
    answers: Answers | None = None
    budget: Budget | None = None
    concurrency: int = 8
    recorder: Recorder | None = None
    replay: Replay | None = None
    store: Store | None = None
    make_runner: Callable[..., RowRunner] = RowRunner


class HaltedError(Exception):
    """It was stopped, or its budget is spent. What was paid for is kept."""


def results_of(path: Path, part: str) -> Results:
    """What the user's data folder keeps of the experiment at `path`."""
    return Results(home() / "experiments" / f"{digest(str(path.resolve()))}.{part}.jsonl")


class Ledger:
    """Keeps each job's result for each case, so that neither this command nor a later one runs it again."""

    def __init__(self, path: Path, options: Options) -> None:
        self.options = options
        store = options.store or run_store()
        self.runner = options.make_runner(store, options.budget, options.recorder, options.replay)
        self.secrets = Secrets()
        self.hosts: dict[Plan, Host] = {}
        self._path = path
        self._first: Setup | None = None
        self._mode = "dry" if options.dry_run else "replay" if options.replay else "live" if options.live else "real"
        self._kept = results_of(path, self._mode)
        self._offsets: dict[str, int] = {}

    def job(self, document: Document, plan: Plan, vars: Mapping[str, Json], model: str | None = None) -> Job:
        """Raises if it could not run."""
        options, model = self.options, model or self.options.model
        setup = Setup(document, plan, vars, model, options.dry_run, trial=not options.live)
        host = self.hosts[plan] = self.runner.host_for(setup)
        self.secrets.include(host.secrets)
        recipe, self._first = recipe_of(plan, host), self._first or setup
        return Job(replace(setup, code=recipe.code), recipe, options.answers, assumes=setup.trial)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        with writing(self._kept.path):
            self._kept.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        refusal = f"{self._path.name} is already running in another process or window"
        with results_of(self._path, "cells").locked(refusal):
            async with self.runner.working(prefix := f"eval-{digest(str(self._kept.path))[:8]}"):
                assert self._first
                line = line_of(self._first, self._take_up(prefix), f"experiment {self._path.name}")
                with self.runner.store.group(line):
                    yield

    def _take_up(self, prefix: str) -> str:
        store = self.runner.store
        # A replay is a check of the graph against the recording as they are today.
        earlier = [] if self.options.fresh or self._mode == "replay" else groups_of(store, prefix)
        group = earlier[-1] if earlier else f"{prefix}-{new_run_id()}"
        self._tries = Tries(store, group, self.options.dry_run)
        self._kept.replace(map(self.secrets.dumps, self._kept.lines() if earlier else ()))  # Mends a torn end.
        self._offsets = {line["key"] + line["recipe"]: offset for offset, line in self._kept.located()}
        return group

    async def result(self, job: Job, fields: Mapping[str, Json], case: Case) -> Line:
        """Its `usage` and `seconds` are what it would have taken alone. No two calls at once may have one `case`."""
        if self.runner.is_halted:
            raise HaltedError
        key = _key(case)
        offset = self._offsets.get(key + job.recipe.digest)
        if offset is not None and self.runner.is_recorded(line := self._kept.line_at(offset), case):
            return line
        if (tried := await self.runner.run(self._next_try(job, fields, case))) is None:
            raise HaltedError
        line = {"row": 0, **tried.line, "usage": asdict(tried.alone), "seconds": tried.seconds}
        line |= {"version": VERSION, "key": key, "recipe": job.recipe.digest}
        if tried.is_done:
            self._offsets[key + job.recipe.digest] = self._kept.append(self.secrets.dumps(line))
        return line

    def next_tries(self, jobs: Iterable[Job], fields: Mapping[str, Json], case: Case) -> list[Try]:
        """Those that `result` is going to need."""
        distinct = {job.recipe.digest: job for job in jobs if _key(case) + job.recipe.digest not in self._offsets}
        return [self._next_try(job, fields, case) for job in distinct.values()]

    def _next_try(self, job: Job, fields: Mapping[str, Json], case: Case) -> Try:
        earlier = self._tries.of(key := _key(case))
        return Try(job, self._tries.add(key, job.recipe), fields, case, earlier, is_variant=True)


def _key(case: Case) -> str:
    return f"{case.row}_{case.repeat}"

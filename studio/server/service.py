"""Starts, answers and stops runs, whichever protocol asks."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from studio.base.problems import GraphError, StudioError
from studio.base.values import Json
from studio.engine.execution.scope import Ask
from studio.engine.log.trace import Trace
from studio.engine.run import Run
from studio.runs.answers import as_answer
from studio.runs.assembly import new_run, resume_run
from studio.runs.inputs import checked
from studio.runs.outcomes import open_questions
from studio.sdk.model import Message
from studio.sdk.output import Answer
from studio.sdk.store import StoreError
from studio.server.errors import RequestError
from studio.server.graphs import Graphs, log
from studio.server.job import SHUT_DOWN, Job, ServedBudget
from studio.server.ledger import run_for_key
from studio.server.options import DEFAULT_MAX_TOKENS, ServeOptions
from studio.server.views import ended_view, run_view, stored_view
from studio.store.journal import Journal, new_run_id
from studio.store.lane import store_threads
from studio.store.summary import RunSummary

if TYPE_CHECKING:
    from studio.cluster.remote import RemoteRuns


class Service:
    def __init__(
        self, graphs: Graphs, journal: Journal, options: ServeOptions, remote: "RemoteRuns | None" = None
    ) -> None:
        """With `remote`, workers drive the runs, and this only follows them."""
        self.graphs, self.journal, self.options, self.remote = graphs, journal, options, remote
        self._new_run = remote.new_run if remote else partial(new_run, store=journal)
        self._resume_run = remote.resume_run if remote else partial(resume_run, store=journal)
        self.jobs: dict[str, Job] = {}
        self.timers: dict[str, asyncio.Task[None]] = {}
        """For each waiting run that has a timeout."""
        self.is_closing = False
        self.shared: dict[Any, Any] = {}
        self._slots = asyncio.Semaphore(options.max_runs)
        self._budget = ServedBudget(
            options.max_tokens, options.max_cost, lambda: self.is_closing, tokens_if_known=DEFAULT_MAX_TOKENS
        )
        self._arriving = 0
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def start(
        self,
        graph: str,
        fields: Mapping[str, Json],
        *,
        thread: str | None = None,
        key: str | None = None,
        history: Sequence[Message] = (),
        prepare: Callable[[Run], object] = bool,
    ) -> Job | str:
        """Returns once the run is stored. Gives only an id if the `key` has a run that is not executing here."""
        served, options = self.graphs[graph], self.options
        make = partial(self._new_run, served.document, fields, plan=served.plan, vars=options.vars, budget=self._budget)
        make = partial(
            make,
            dry_run=options.dry_run,
            trial=options.trial,
            model=options.model,
            thread=thread,
            history=history,
            served=True,
        )
        make = make if self.remote else partial(make, origin=served.origin)
        async with self.exclusive((graph, key)) if key else contextlib.nullcontext():
            run_id = new_run_id()
            if key:
                if thread is None:  # A refused request must not use up its key.
                    await _as_callers_fault(lambda: checked(served.plan, fields))
                run_id = await asyncio.to_thread(run_for_key, self.journal, graph, key, [fields, thread, history])
                if run_id in self.jobs or await asyncio.to_thread(self._has_begun, run_id):
                    return self.jobs.get(run_id, run_id)
            self._admit()
            self._arriving += 1
            try:
                run = await _as_callers_fault(partial(make, journal=run_id))
            finally:
                self._arriving -= 1
            run.options.digests = served.digests
            prepare(run)
            job = self._launch(run)
            await run.stored.wait()
            return job

    async def view(self, run: Job | str, wait: bool = False) -> dict[str, Json]:
        job = run if isinstance(run, Job) else self.jobs.get(run)
        if job is None:
            summary, trace = await self.stored(str(run))
            return stored_view(summary.id, "running" if summary.error == SHUT_DOWN else summary.status, trace)
        if wait:
            await job.ended()
        if not job.task.done() or job.task.result().error == SHUT_DOWN:
            return run_view(job.run.id, "running", job.usage)
        return ended_view(job.run)

    async def stored(self, run_id: str) -> tuple[RunSummary, Trace]:
        """Runs that were not served, such as those of the window, are not a caller's to see."""

        def read() -> tuple[RunSummary, Trace]:
            if self.remote and (unbegun := self.remote.unbegun(run_id)):
                return unbegun
            summary = self.journal.summary(run_id) if self.journal.has(run_id) else RunSummary(run_id)
            if not (summary.served and summary.name in self.graphs.by_name):
                raise RequestError(404, f"there is no run '{run_id}'")
            return summary, self.journal.reader(run_id).trace()

        return await asyncio.to_thread(read)

    async def answer(self, run_id: str, span: str | None, value: Callable[[Ask], Json]) -> Job:
        async with self._idle(run_id):
            summary, trace = await self.stored(run_id)
            asks = {ask.span: ask for ask in open_questions(trace)}
            if summary.status != "waiting":
                raise RequestError(409, f"the run is {summary.status}, so it waits for no answer")
            if (ask := asks.get(span or (next(iter(asks)) if len(asks) == 1 else ""))) is None:
                raise RequestError(422, f"'span' must be that of an open question: {', '.join(asks)}")
            answer = await _as_callers_fault(lambda: as_answer(value(ask), ask.question))
            self._admit()
            return await self.resume(run_id, {ask.span: answer})

    async def stop(self, run_id: str) -> None:
        if job := self.jobs.get(run_id):
            job.run.stop()
        async with self._idle(run_id):
            summary, _ = await self.stored(run_id)
            if summary.status == "running":
                raise RequestError(409, "another process is executing this run")
            if summary.status in ("waiting", "interrupted"):
                await (await self.resume(run_id, stopped=True)).ended()

    async def go_on(self, run_id: str, prepare: Callable[[Run], object]) -> Job | str:
        """Resumes the run if it was stopped."""
        async with self._idle(run_id):
            if (await self.stored(run_id))[0].status != "stopped":
                return run_id
            self._admit()
            job = await self.resume(run_id)
            prepare(job.run)
            return job

    async def resume(self, run_id: str, answers: Mapping[str, Answer] = {}, *, stopped: bool = False) -> Job:
        try:
            run = await asyncio.to_thread(self._resume_run, run_id, vars=self.options.vars, budget=self._budget)
        except StudioError as error:
            raise RequestError(409, str(error)) from None
        if (timer := self.timers.pop(run_id, None)) and timer is not asyncio.current_task():
            timer.cancel()
        if stopped:
            run.stop()
        job = self._launch(run, answers)
        await run.stored.wait()
        return job

    async def rejoin_workers(self) -> None:
        """Follow the runs that an earlier server sent."""
        if self.remote:
            for served in self.graphs.by_name.values():
                for run in self.remote.left_with_workers(served.plan, self.options.dry_run, self.options.model):
                    self._launch(run)

    def watch_timeouts(self, run_id: str, asks: Iterable[Ask]) -> None:
        if deadlines := [ask.deadline for ask in asks if ask.deadline is not None]:
            self.timers[run_id] = asyncio.create_task(self._resume_at(run_id, min(deadlines)))

    def exclusive(self, what: object) -> asyncio.Lock:
        return self._locks.setdefault(what, asyncio.Lock())

    @contextlib.asynccontextmanager
    async def _idle(self, run_id: str) -> AsyncIterator[None]:
        async with self.exclusive(run_id):
            if job := self.jobs.get(run_id):
                await job.ended()
            yield

    async def _resume_at(self, run_id: str, deadline: float) -> None:
        while (left := deadline - time.time()) > 0:
            await asyncio.sleep(left)
        try:
            async with self._idle(run_id):
                if not self.is_closing and (await self.stored(run_id))[0].status == "waiting":
                    await self.resume(run_id)
        except StudioError as error:
            log.warning("the timeout of the run %s could not fire: %s", run_id, error)
        if not self.is_closing and self.timers.get(run_id) is asyncio.current_task():
            del self.timers[run_id]

    def _admit(self) -> None:
        if self.is_closing:
            raise RequestError(503, "the server is shutting down")
        if len(self.jobs) + self._arriving >= self.options.max_runs + self.options.max_queue:
            raise RequestError(429, "the server has as many runs as it takes; try again shortly")

    def _has_begun(self, run_id: str) -> bool:
        """A run that a crash left without its first event was never accepted, and makes way."""
        if self.remote and self.remote.unbegun(run_id):
            return True
        if not self.journal.has(run_id):
            return False
        if self.journal.store.is_owned(run_id) or self.journal.store.batches(run_id, 0):
            return True
        self.journal.delete(run_id)
        return False

    def _launch(self, run: Run, answers: Mapping[str, Answer] = {}) -> Job:
        run.host.shared = self.shared
        run.host.secrets.add(self.options.token)
        job = self.jobs[run.id] = Job(run, self._slots, answers)
        job.task.add_done_callback(lambda _: self._settle(run))
        return job

    def _settle(self, run: Run) -> None:
        del self.jobs[run.id]
        if outcome := run.outcome:
            log.info("%s %s: %s %s", run.plan.root.name, run.id, outcome.status, outcome.error)
            self.watch_timeouts(run.id, outcome.unanswered)


def _as_callers_fault(work: Callable[[], Any]) -> Awaitable[Any]:
    def guarded() -> Any:
        try:
            return work()
        except StudioError as error:
            raise RequestError(503 if isinstance(error, StoreError | GraphError) else 422, str(error)) from None

    return asyncio.wrap_future(store_threads().submit(guarded))

"""Starts, answers and stops runs, whichever protocol asks."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from studio.base.file_values import Upload
from studio.base.problems import GraphError, StudioError
from studio.base.values import Json
from studio.engine.execution.failures import Suspended
from studio.engine.execution.scope import Ask
from studio.engine.log.events import Event
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Trace, mode_of
from studio.engine.run import HANDED_ON, Run
from studio.runs.answers import as_answer
from studio.runs.files import taken_in
from studio.runs.following import follow
from studio.runs.inputs import file_inputs
from studio.runs.keys import claimed
from studio.runs.origin import resuming
from studio.runs.outcomes import open_questions
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec
from studio.sdk.model import Message
from studio.sdk.output import Answer
from studio.sdk.store import Query, StoreError
from studio.server.allowance import Allowance
from studio.server.errors import PrivateError, RequestError
from studio.server.graphs import Graphs, log
from studio.server.job import Job
from studio.server.options import GUEST_TOKEN_VARIABLE, ServeOptions
from studio.server.rates import GuestRates
from studio.server.uploads import as_uploads
from studio.server.views import UNTOLD, RunView, ended_view, guests_view, run_view, stored_view
from studio.server.visitors import own_name
from studio.store.commits import TakenError
from studio.store.reader import RunReader
from studio.store.store import new_run_id
from studio.store.summary import RUN, RunSummary
from studio.user.guests import is_guest

_UNDER_WAY = ("running", "interrupted")
_POLL_SECONDS = 0.2


class Service:
    def __init__(self, graphs: Graphs, runner: Runner, options: ServeOptions) -> None:
        self.graphs, self.runner, self.store, self.options = graphs, runner, runner.store, options
        self.jobs: dict[str, Job] = {}
        self.rates, self.allowance = GuestRates(options), Allowance(self.store, options)
        self.is_closing = False
        self._slots = asyncio.Semaphore(options.max_runs)
        self._turns: Counter[object] = Counter()
        """How many jobs each thread has."""
        self._behind = 0
        """How many jobs wait behind another of their thread."""
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    @property
    def has_room(self) -> bool:
        return len(self.jobs) - self._behind < self.options.max_runs + self.options.max_queue

    async def start(
        self,
        graph: str,
        fields: Mapping[str, Json],
        *,
        visitor: str = "",
        thread: str | None = None,
        key: str | None = None,
        history: Sequence[Message] = (),
        files: Sequence[Mapping[str, Json]] = (),
        prepare: Callable[[Run], object] = bool,
    ) -> Job | str:
        """Returns once the run is stored. Gives only an id if the `key` has a run that is not executing here."""
        setup, fields = self.graphs[graph].setup, self.graphs[graph].input_from(visitor, fields)
        thread, key = own_name(visitor, thread), own_name(visitor, key)
        spec = RunSpec(setup, fields, new_run_id(), thread=thread, history=history, files=files, served=True)
        spec = replace(spec, visitor=visitor, budget=self.options.budget)
        async with self.exclusive((graph, key)) if key else contextlib.nullcontext():
            with _as_refusal():
                if file_inputs(setup.plan) or any(isinstance(value, Upload) for value in fields.values()):
                    self._admit(visitor, _thread_of(spec))
                    spec = await asyncio.to_thread(self._with_files, spec)
                if key:
                    await self._made(spec)  # A refused request must not use up its key.
                    spec = replace(spec, id=await asyncio.to_thread(self._run_of, key, spec))
                    if spec.id in self.jobs or await asyncio.to_thread(self.exists, spec.id):
                        return self.jobs.get(spec.id, spec.id)
                run = await self._made(spec)
                self._admit(visitor, _thread_of(spec))
                prepare(run)
                try:
                    return await self._launch(run, spec)
                except TakenError:  # Another server has the same key's request.
                    return spec.id

    async def start_own(self, spec: RunSpec) -> Job:
        """One that no caller asked for, so that its input may name files of this machine."""
        spec = replace(spec, served=True, budget=self.options.budget)
        run = await asyncio.to_thread(self.runner.start, spec)
        self._admit("")
        return await self._launch(run, spec)

    async def view(self, run: Job | str, wait: bool = False, visitor: str = "") -> RunView:
        job = run if isinstance(run, Job) else self.jobs.get(run)
        if job and wait:
            await job.ended()
        # What the store could not keep is taken up again, so a caller must not take it for a failure.
        if job and not (job.run.outcome and job.run.is_kept):
            return run_view(job.run.id, "running", UNTOLD if is_guest(visitor) else job.usage)
        if job and not is_guest(visitor):
            return ended_view(job.run)
        summary, trace = await self.stored(job.run.id if job else str(run))
        if wait and not job and summary.status in _UNDER_WAY:
            async for _ in self.follow(summary.id):
                pass
            summary, trace = await self.stored(summary.id)
        return (guests_view if is_guest(visitor) else stored_view)(summary, trace)

    async def require_own(self, run_id: str, visitor: str) -> None:
        """To a guest, another's run is one that does not exist."""
        if is_guest(visitor):
            job = self.jobs.get(run_id)
            entry = None if job else await asyncio.to_thread(self.store.entry, run_id)
            started = job or (RunSummary.of(entry) if entry and entry.kind == RUN else None)
            if not started or started.visitor != visitor:
                raise RequestError(404, f"there is no run '{run_id}'")

    async def stored(self, run_id: str) -> tuple[RunSummary, Trace]:
        """Runs that were not served, such as those of the window, are not a caller's to see."""

        def read() -> tuple[RunSummary, Trace]:
            if unbegun := self.runner.unbegun(run_id):
                return unbegun, Trace()
            summary = self.store.summary(run_id) if self.store.has(run_id) else RunSummary(run_id)
            if not (summary.served and summary.graph in self.graphs.stored_as):
                raise RequestError(404, f"there is no run '{run_id}'")
            return summary, self.store.reader(run_id).trace()

        with _as_refusal():
            return await asyncio.to_thread(read)

    async def follow(self, run_id: str) -> AsyncIterator[list[Event]]:
        """The events of a run that is under way elsewhere, until it ends or asks."""
        async for status, events in follow(self.store, RunReader(run_id, self.store.batches)):
            yield events
            if self.is_closing or (status or (await self.stored(run_id))[0].status) not in _UNDER_WAY:
                return

    async def answer(self, run_id: str, span: str | None, value: Callable[[Ask], Json], visitor: str = "") -> Job:
        async with self._idle(run_id):
            summary, trace = await self.stored(run_id)
            asks = {ask.span: ask for ask in open_questions(trace) if ask.question.for_caller or not is_guest(visitor)}
            if summary.status != "waiting":
                raise RequestError(409, f"the run is {summary.status}, so it waits for no answer")
            if not asks:
                raise RequestError(403, "the run waits for its owner's answer")
            if (ask := asks.get(span or (next(iter(asks)) if len(asks) == 1 else ""))) is None:
                raise RequestError(422, f"'span' must be that of an open question: {', '.join(asks)}")
            with _as_refusal():
                answer = as_answer(value(ask), ask.question)
            self._admit(visitor)
            with _as_refusal(409):
                return await self.resume(run_id, {ask.span: answer})

    async def stop(self, run_id: str) -> None:
        if job := self.jobs.get(run_id):
            job.run.stop()
        async with self._idle(run_id):
            summary, _ = await self.stored(run_id)
            if await asyncio.to_thread(self.runner.stop_sent, run_id):
                await self.view(run_id, wait=True)
            elif summary.status == "running":
                raise RequestError(409, "another process is executing this run")
            elif summary.status in ("waiting", "interrupted"):
                with _as_refusal(409):
                    await (await self.resume(run_id, prepare=lambda run: run.stop())).ended()

    async def go_on(self, run_id: str, prepare: Callable[[Run], object], visitor: str) -> Job | str:
        """Resumes the run if it was stopped."""
        async with self._idle(run_id):
            if (await self.stored(run_id))[0].status != "stopped":
                return run_id
            self._admit(visitor)
            with _as_refusal(409):
                return await self.resume(run_id, prepare=prepare)

    async def resume(
        self, run_id: str, answers: Mapping[str, Answer] = {}, prepare: Callable[[Run], object] = bool
    ) -> Job:
        spec = await asyncio.to_thread(resuming, self.store, run_id, self.options.vars)
        run = await self._made(spec := replace(spec, budget=self.options.budget))
        prepare(run)
        return await self._launch(run, spec, answers)

    def exclusive(self, what: object) -> asyncio.Lock:
        return self._locks.setdefault(what, asyncio.Lock())

    @contextlib.asynccontextmanager
    async def _idle(self, run_id: str) -> AsyncIterator[None]:
        async with self.exclusive(run_id):
            if job := self.jobs.get(run_id):
                await job.ended()
            yield

    async def _made(self, spec: RunSpec) -> Run:
        if spec.resumes or spec.thread or spec.files or type(self.runner) is not Runner:
            return await asyncio.to_thread(self.runner.start, spec)
        return self.runner.start(spec)  # It reads nothing of the store, and a change of threads costs more.

    def _with_files(self, spec: RunSpec) -> RunSpec:
        return taken_in(replace(spec, input=as_uploads(spec.setup.plan, spec.input)), lambda: self.store)

    def _run_of(self, key: str, spec: RunSpec) -> str:
        request = digest([spec.input, spec.thread, spec.history])
        mode = mode_of(spec.setup.dry_run, spec.setup.trial)  # A trial's result never stands for a live one.
        run_id, first = claimed(
            self.store, spec.setup.identity, key if mode == "live" else f"{mode}\n{key}", spec.id, request
        )
        if first != request:
            raise RequestError(422, "this Idempotency-Key was already used with another input or thread")
        return run_id

    def exists(self, run_id: str) -> bool:
        return bool(self.runner.unbegun(run_id)) or self.store.has(run_id)

    def _admit(self, visitor: str, thread: object = None) -> None:
        """Turns that wait for their thread have a queue of their own, so that they take nobody else's place."""
        if self.is_closing:
            raise RequestError(503, "the server is shutting down")
        if is_guest(visitor):
            self.allowance.require()
        most = self.options.max_queue
        if self._turns[thread] and (self._behind >= most or 2 * self._turns[thread] > most + 1):
            raise RequestError(429, "this thread has as many turns waiting as it may; try again shortly")
        if not (self._turns[thread] or self.has_room):
            raise RequestError(429, "the server has as many runs as it takes; try again shortly")

    async def _launch(self, run: Run, spec: RunSpec, answers: Mapping[str, Answer] = {}) -> Job:
        run.host.secrets.add(self.options.token)
        run.host.secrets.add(self.options.guest_token, GUEST_TOKEN_VARIABLE)
        run.options.guards.insert(0, self._hand_on_if_closing)
        if is_guest(spec.visitor):
            run.subscribe(partial(self.allowance.hear, spec.setup.identity.key))
            if not spec.resumes:  # What the owner has approved is not cut short.
                run.options.guards.append(self.allowance.guard)
        if thread := _thread_of(spec):
            run.options.queue = partial(self._wait_for_earlier_turns, run.id)
            self._behind += bool(self._turns[thread])
            self._turns[thread] += 1
        job = self.jobs[run.id] = Job(run, self._slots, answers, thread, spec.visitor)
        job.task.add_done_callback(lambda _: self._settle(job))
        await job.accepted()
        return job

    async def _hand_on_if_closing(self, _: object = None) -> None:
        if self.is_closing:
            raise Suspended("interrupted", HANDED_ON)

    async def _wait_for_earlier_turns(self, run_id: str) -> None:
        """The store says which those are, so the order holds over restarts and among servers."""

        def earlier() -> str:
            own = self.store.entry(run_id)
            assert own
            query = Query({"kind": RUN, "graph": own.graph, "thread": own.thread}, due_by=0.0, below=own.position)
            return next((entry.id for entry in self.store.entries(query)), "")

        while other := await asyncio.to_thread(earlier):
            await self._hand_on_if_closing()
            await (job.ended() if (job := self.jobs.get(other)) else asyncio.sleep(_POLL_SECONDS))

    def _settle(self, job: Job) -> None:
        del self.jobs[job.run.id]
        if job.thread and (left := self._turns.pop(job.thread) - 1):
            self._turns[job.thread], self._behind = left, self._behind - 1
        if outcome := job.run.outcome:
            log.info("%s %s: %s %s", job.run.plan.root.name, job.run.id, outcome.status, outcome.error)


def _thread_of(spec: RunSpec) -> object:
    return spec.thread and (spec.setup.identity.key, spec.thread)


@contextlib.contextmanager
def _as_refusal(status: int = 422) -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except StudioError as error:
        is_ours = isinstance(error, StoreError | GraphError) and status == 422
        kind = PrivateError if is_ours or status != 422 else RequestError
        raise kind(503 if is_ours else status, str(error)) from None

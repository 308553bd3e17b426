"""Sends the rows of a batch or an experiment to workers, all at the start, and gathers their results."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from itertools import islice

from studio.base.problems import StudioError
from studio.cluster.sender import STOP_SECONDS, Sender, without_secrets
from studio.cluster.terms import senders_host
from studio.cluster.tickets import Ticket
from studio.engine.log.trace import Trace
from studio.rows.conversations import spec_of_row
from studio.rows.observed import Observed
from studio.rows.results import Line, Results
from studio.rows.runner import HaltedError, Options, RowRunner, Task
from studio.runs.calls import ModelCalls
from studio.runs.files import taken_in
from studio.runs.outcomes import outcome_of
from studio.runs.spec import Setup
from studio.sdk.resource import Host
from studio.store.files import hold

_POLL_SECONDS = 0.2
_AWAITED_AT_ONCE = 1000
_LEAST_PARTS, _LARGEST_PART = 100, 50


class RemoteRowRunner(RowRunner):
    def __init__(self, sender: Sender, options: Options, results: Results, compares: bool) -> None:
        super().__init__(options, results, compares)
        self._sender, self._tickets = sender, sender.tickets
        self._terms: dict[str, str] = {}
        self._sent: dict[tuple[str, str], str] = {}
        self._awaited: dict[str, asyncio.Future[None]] = {}
        self._has_begun = False

    def _check(self, setup: Setup) -> Host:
        return senders_host(setup, self.options.budget)

    def _at_once(self) -> int:
        return _AWAITED_AT_ONCE

    @contextlib.asynccontextmanager
    async def _working(self, label: str) -> AsyncIterator[None]:
        self._label = label
        await self._sender.connected()
        await self._wind_up(patience=float("inf"))  # A sender that was killed may have left rows in flight.
        self._watching = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            self._watching.cancel()
            await asyncio.to_thread(self._tickets.stop, label)
            await self._wind_up(patience=0 if self.stopping else STOP_SECONDS)
            await asyncio.to_thread(self._tickets.count_spending, label, None)

    async def send_ahead(self, rows: Iterable[Sequence[Task]], count: int) -> None:
        spent = self.spent_before if self.options.budget else None
        await asyncio.to_thread(self._tickets.count_spending, self._label, spent)
        needed = ([task for task in row if not (self.kept(task) or self._unrepeatable(task))] for row in rows)
        await self._sender.send(self._label, self._parts(filter(None, needed), count))

    async def _run(self, task: Task) -> Line:
        if (task.key, task.job.recipe) not in self._sent:
            await self._sender.send(self._label, self._parts(iter([[task]]), 1))
        if (run_id := self._sent.pop((task.key, task.job.recipe), None)) is None:
            raise HaltedError
        ended = self._awaited[run_id] = asyncio.get_running_loop().create_future()
        await asyncio.wait([ended, self._watching], return_when="FIRST_COMPLETED")
        if not ended.done():
            self._watching.result()
            raise HaltedError
        # Not on a thread: a thousand logs would be held at once.
        trace = self.store.trace(run_id) if self.store.has(run_id) else Trace()
        if trace.status == "running":
            if self.is_halted:
                raise HaltedError
            raise StudioError(f"the run {run_id} was taken back from the workers by another command")
        calls, observed = ModelCalls(), Observed()
        for event in trace.events:
            calls.take(event)
            observed.take(event)
        self.paid += trace.usage
        return self._line(task, run_id, outcome_of(trace), calls, observed)

    def _parts(self, rows: Iterator[Sequence[Task]], count: int) -> Iterator[list[Ticket]]:
        """Large ones spare Temporal. They shrink towards the end, so that all workers finish together."""
        while not self.is_halted and (some := list(islice(rows, min(max(count // _LEAST_PARTS, 1), _LARGEST_PART)))):
            count -= len(some)
            yield [self._ticket(task) for row in some for task in row if (task.key, task.job.recipe) not in self._sent]

    def _ticket(self, task: Task) -> Ticket:
        job, options = task.job, self.options
        if job.recipe not in self._terms:
            self._terms[job.recipe] = self._sender.terms(job.setup, job.host, options.answers, options.budget)
        run_id, reusable, liable = self._next_try(task)
        row = {"reusable": reusable, "liable": liable, "again": options.again, "assumes": self.assumes}
        self._sent[task.key, job.recipe] = run_id
        spec = taken_in(spec_of_row(job.setup, task.fields, self.store), lambda: self.store)
        hold(self.store, run_id, *spec.files)
        before = {name: part for name, part in (("history", spec.history), ("kept", spec.kept)) if part}
        details = without_secrets(job.host, {"input": spec.input, **before})
        return Ticket(run_id, self._terms[job.recipe], {**details, "row": row})

    async def _watch(self) -> None:
        """Ends only with an error, or when a stop has had its time."""
        stopped_at = None
        while stopped_at is None or time.monotonic() < stopped_at + STOP_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            if self.stopping and stopped_at is None:
                stopped_at = time.monotonic()
                await asyncio.to_thread(self._tickets.stop, self._label)
            if self.is_halted:
                await asyncio.to_thread(self._tickets.withdraw, self._label)
            awaited = list(self._awaited)
            progress = await asyncio.to_thread(self._tickets.progress, awaited)
            for run_id in awaited:
                if run_id not in progress:
                    self._awaited.pop(run_id).set_result(None)
                elif refusal := progress[run_id].refusal:
                    raise StudioError(refusal)
            self._has_begun |= len(progress) < len(awaited) or any(each.is_begun for each in progress.values())
            if progress:
                await self._sender.tend(self._label, may_give_up=not self._has_begun)

    async def _wind_up(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while True:
            await asyncio.to_thread(self._tickets.withdraw, self._label)
            is_over = self.stopping or time.monotonic() >= deadline
            if is_over or not await asyncio.to_thread(self._tickets.open_runs, self._label):
                return
            await self._sender.tend(self._label, may_give_up=False)
            await asyncio.sleep(_POLL_SECONDS)

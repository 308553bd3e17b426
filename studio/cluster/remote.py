"""A run that a worker drives. To its listeners it looks like one at home, but that text does not stream."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cluster.sender import STOP_SECONDS, Sender, without_secrets
from studio.cluster.terms import senders_host
from studio.cluster.tickets import OWN_DETAILS, Ticket
from studio.engine.control import RunControl
from studio.engine.execution.scope import Ask, Budget, Responder, RunOptions
from studio.engine.log.events import Event
from studio.engine.log.trace import Trace
from studio.engine.run import Outcome, Run
from studio.runs.answers import make_responder
from studio.runs.calls import ModelCalls
from studio.runs.files import RunFiles, taken_in
from studio.runs.following import follow
from studio.runs.identity import Identity
from studio.runs.inputs import checked
from studio.runs.outcomes import open_questions, outcome_of
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.runs.threads import NextTurn, Thread
from studio.runs.trials import ready_trial
from studio.sdk.resource import Host
from studio.store.commits import TakenError
from studio.store.reader import RunReader
from studio.store.summary import RunSummary


class RemoteRunner(Runner):
    def __init__(self, sender: Sender) -> None:
        super().__init__(sender.store)
        self._sender, self._tickets = sender, sender.tickets

    def check(self, setup: Setup, budget: Budget | None = None, calls: ModelCalls | None = None) -> Host:
        """It also takes the graph's files as they are now, for all its later runs."""
        self._sender.packed(setup, host := senders_host(setup, budget))
        return host

    def start(
        self,
        spec: RunSpec,
        *,
        person: Responder | None = None,
        debugger: RunControl | None = None,
        calls: ModelCalls | None = None,
    ) -> Run:
        """A run that is still with the workers is only followed."""
        setup, plan, is_sent = spec.setup, spec.setup.plan, spec.resumes and self.is_sent(spec.id)
        host = senders_host(setup, spec.budget)
        thread = None if spec.thread is None else Thread.of(self.store, setup, spec.thread)
        details: dict[str, Json] = {"logs_calls": calls is not None}
        if not spec.resumes:
            spec = taken_in(spec, lambda: self.store)
            RunFiles(lambda: self.store, [spec.id, *[each.id for each in [thread] if each]]).admit(spec.files)
            NextTurn(thread, plan, spec.input, host.secrets).expected_input() if thread else checked(plan, spec.input)
            ready_trial(plan, host, [*spec.input, *plan.keep])
            details |= without_secrets(host, {name: getattr(spec, name) for name in OWN_DETAILS})
        elif not is_sent and self.store.status(spec.id) == "running":
            raise TakenError(f"the run {spec.id} is already running in another process or window")
        elif is_sent and (spec.answers or spec.budget) and not spec.served:
            self._sender.warn("the run is still with the workers, and keeps its earlier answers and budget")
        terms = self._sender.terms(setup, host, spec.answers, spec.budget)
        run = RemoteRun(
            self._sender, spec, host, Ticket(spec.id, terms, details, thread.id if thread else None), person
        )
        if spec.resumes:
            run.go_on(is_sent=is_sent, asks_first=not spec.answers)
        return run

    async def connect(self) -> None:
        await self._sender.connected()

    def is_sent(self, run_id: str) -> bool:
        return self._tickets.is_open(run_id)

    def unbegun(self, run_id: str) -> RunSummary | None:
        """It waits for a worker, or one has refused it."""
        progress = self._tickets.progress([run_id]).get(run_id) if run_id.isprintable() else None
        if progress is None or self.store.has(run_id):
            return None
        return RunSummary(run_id, status="failed" if progress.refusal else "running", error=progress.refusal or "")

    def stop_sent(self, run_id: str) -> bool:
        return self.is_sent(run_id) and self._tickets.stop(run_id)

    async def tend(self, graph: Identity) -> None:
        await self._sender.tend(_served_label(graph), may_give_up=False, only_with_work=True)


def _served_label(graph: Identity) -> str:
    return f"serve-{graph.key}"


class RemoteRun(Run):
    """Handing it on ends only the following. It stays with the workers."""

    def __init__(self, sender: Sender, spec: RunSpec, host: Host, ticket: Ticket, person: Responder | None) -> None:
        super().__init__(spec.setup.plan, spec.input, host, RunOptions(make_responder(None, person)))
        self.id, self._ticket, self._sender, self._served = ticket.run, ticket, sender, spec.served
        self._label = _served_label(spec.setup.identity) if spec.served else self.id
        self._reader, self._trace = RunReader(self.id, sender.store.batches), Trace()
        self._is_sent = self._asks_first = False
        self._script_since = 0

    def go_on(self, *, is_sent: bool, asks_first: bool) -> None:
        self._trace = self._reader.trace()
        self.options.past, self._script_since = Trace(self._trace.events), len(self._trace.events)
        self._is_sent, self._asks_first = is_sent, asks_first and not is_sent

    async def execute(self) -> Outcome:
        try:
            self.outcome = await self._rounds()
        except StudioError as error:
            if not self._served:
                raise
            self.outcome = Outcome("failed", error=str(error), usage=self._trace.usage)
        return self.outcome

    async def _rounds(self) -> Outcome:
        given = await self._answers(open_questions(self._trace)) if self._asks_first else {}
        while True:
            if not self._is_sent:
                await self._send(given)
            self._is_sent = False
            self.stored.set()
            if not await self._follow():
                self.id = self.id if self._trace.events or self._served else ""  # There is nothing to resume.
                return self._stopped(self._trace.usage)
            outcome = outcome_of(self._trace)
            if not (given := await self._answers(outcome.unanswered)):
                return outcome

    async def _send(self, given: Mapping[str, Json]) -> None:
        details = dict(self._ticket.details)
        if self._trace.events:
            summary = await asyncio.to_thread(self._sender.store.summary, self.id)
            answers = without_secrets(self.host, {span: answer for span, answer in given.items() if answer})
            details = {"ended": summary.ended, "given": answers, "logs_calls": details.get("logs_calls")}
            details |= {"since": len(self._trace.events), "script_since": self._script_since}
        await self._sender.send(self._label, [[self._ticket._replace(details=details)]])

    async def _follow(self) -> bool:
        """False if this stopped following before the run had ended."""
        tickets, before = self._sender.tickets, len(self._trace.events)
        give_up_at, is_gone = None, False
        async for _, events in follow(self._sender.store, self._reader):
            self._pass_on(events)
            if is_gone:  # Its ticket was gone before this look, so the log is whole.
                has_ended = self._trace.status != "running"
                if has_ended or self._stopping:
                    return has_ended and (len(self._trace.events) > before or not self._stopping)
                raise StudioError(f"the run {self.id} was taken back from the workers by another command")
            if self._is_handed_on or (give_up_at and time.monotonic() > give_up_at):
                break
            if self._stopping and give_up_at is None:
                give_up_at = time.monotonic() + STOP_SECONDS
                await asyncio.to_thread(tickets.stop, self.id)
                if not self._served:  # A caller has been given the id, so a worker must store that it was stopped.
                    await asyncio.to_thread(tickets.withdraw, self._label)
            progress = (await asyncio.to_thread(tickets.progress, [self.id])).get(self.id)
            if progress is None:
                is_gone = True
                continue
            if progress.refusal:
                await asyncio.to_thread(tickets.withdraw, self.id)
                raise StudioError(progress.refusal)
            await self._sender.tend(self._label, may_give_up=not (progress.is_begun or self._served))
        return False

    def _pass_on(self, events: Iterable[Event]) -> None:
        for event in events:
            self._trace.add(event)
            for listener in self._listeners:
                listener(event)

    async def _answers(self, asks: Iterable[Ask]) -> dict[str, Json]:
        """Span → its answer, or None where the question has timed out. Those that stay open are left out."""
        given: dict[str, Json] = {}

        async def put(ask: Ask) -> None:
            assert self.options.responder
            try:
                async with asyncio.timeout(None if ask.deadline is None else ask.deadline - time.time()):
                    if answer := await self.options.responder(ask):
                        given[ask.span] = asdict(answer)
            except TimeoutError:
                given[ask.span] = None

        asking = [asyncio.create_task(put(ask)) for ask in asks]
        while not (self._stopping or given or all(task.done() for task in asking)):
            await asyncio.wait([task for task in asking if not task.done()], timeout=0.1, return_when="FIRST_COMPLETED")
        for task in asking:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
        return {} if self._stopping else given

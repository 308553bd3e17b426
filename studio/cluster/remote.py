"""A run that a worker drives. To its listeners it looks like one at home, but that text does not stream."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cluster.sender import STOP_SECONDS, Sender, without_secrets
from studio.cluster.terms import senders_host
from studio.cluster.tickets import Ticket
from studio.document.document import Document
from studio.engine.execution.scope import Ask, Budget, Responder, RunOptions
from studio.engine.log.events import Event
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Trace
from studio.engine.run import Outcome, Run
from studio.runs.answers import make_responder
from studio.runs.assembly import resumable
from studio.runs.calls import ModelCalls
from studio.runs.inputs import checked
from studio.runs.outcomes import open_questions, outcome_of
from studio.runs.threads import NextTurn, Thread
from studio.runs.trials import ready_trial
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.journal import new_run_id
from studio.store.reader import RunReader
from studio.store.summary import RunSummary

_QUICKEST_POLL, _SLOWEST_POLL = 0.03, 0.4


class RemoteRuns:
    """Makes runs as `new_run` and `resume_run` do. Each method blocks."""

    def __init__(self, sender: Sender) -> None:
        self.sender, self._journal = sender, sender.journal

    def pack(self, document: Document, plan: Plan, vars: Mapping[str, Json], dry_run: bool, model: str | None) -> None:
        """Takes the graph's files as they are now, for all its later runs."""
        self.sender.terms(document, plan, vars, senders_host(plan, dry_run, model), model, None, None)

    def new_run(
        self,
        document: Document,
        input: Mapping[str, Json],
        *,
        plan: Plan,
        vars: Mapping[str, Json],
        dry_run: bool = False,
        trial: bool = False,
        model: str | None = None,
        journal: bool | str = True,
        answers: Mapping[str, Json] | None = None,
        person: Responder | None = None,
        budget: Budget | None = None,
        thread: str | None = None,
        history: Sequence[Message] = (),
        served: bool = False,
        calls: ModelCalls | None = None,
    ) -> Run:
        host = senders_host(plan, dry_run, model, trial)
        ready_trial(plan, host, [*input, *plan.keep])
        conversation = (
            None if thread is None else Thread(self._journal, plan.root.name, thread, dry_run, trial and not dry_run)
        )
        NextTurn(conversation, plan, input, host.secrets).expected_input() if conversation else checked(plan, input)
        terms = self.sender.terms(document, plan, vars, host, model, answers, budget)
        details = without_secrets(host, {"input": input, "thread": thread, "history": history, "served": served})
        details["logs_calls"] = calls is not None
        run_id = journal if isinstance(journal, str) else new_run_id()
        ticket = Ticket(run_id, terms, details, conversation.id if conversation else None)
        return RemoteRun(self.sender, plan, host, ticket, served, person)

    def resume_run(
        self,
        run_id: str,
        *,
        vars: Mapping[str, Json],
        answers: Mapping[str, Json] | None = None,
        person: Responder | None = None,
        budget: Budget | None = None,
    ) -> Run:
        """A run that is still with the workers is only followed."""
        setup, summary = resumable(run_id, self._journal)
        is_sent = any(not each.refusal for each in self.sender.tickets.progress([run_id]).values())
        if summary.status == "running" and not is_sent:
            raise StoreError(f"the run {run_id} is already running in another process or window")
        if is_sent and (answers or budget) and not summary.served:
            self.sender.warn("the run is still with the workers, and keeps its earlier answers and budget")
        plan, vars = setup.plan(vars), {**setup.vars, **vars}
        assert setup.document
        host = senders_host(plan, summary.dry_run, setup.model, summary.trial)
        terms = self.sender.terms(setup.document, plan, vars, host, setup.model, answers, budget)
        kind = summary.dry_run, summary.trial and not summary.dry_run
        thread = Thread(self._journal, summary.name, setup.thread, *kind).id if setup.thread else None
        run = RemoteRun(self.sender, plan, host, Ticket(run_id, terms, {}, thread), summary.served, person)
        run.go_on(is_sent=is_sent, asks_first=not answers)
        return run

    def unbegun(self, run_id: str) -> tuple[RunSummary, Trace] | None:
        """How a run stands that has been sent and has no log yet: it waits for a worker, or one has refused it."""
        progress = self.sender.tickets.progress([run_id]).get(run_id) if run_id.isprintable() else None
        if progress is None or self._journal.store.batches(run_id, 0):
            return None
        trace = Trace()
        trace.status, trace.error = ("failed", progress.refusal) if progress.refusal else ("running", "")
        return RunSummary(run_id, status=trace.status, error=trace.error, served=True), trace

    def left_with_workers(self, plan: Plan, dry_run: bool, model: str | None) -> list[Run]:
        """The runs of this graph that an earlier server sent, to follow them."""
        runs: list[Run] = []
        for run_id in self.sender.tickets.open_runs(_served_label(plan)):
            run = RemoteRun(self.sender, plan, senders_host(plan, dry_run, model), Ticket(run_id, "", {}), True, None)
            run.go_on(is_sent=True, asks_first=False)
            runs.append(run)
        return runs


def _served_label(plan: Plan) -> str:
    return f"serve-{digest(plan.root.name)}"


class RemoteRun(Run):
    """A stop with a reason is the sender's own end. It leaves the run with the workers."""

    def __init__(
        self, sender: Sender, plan: Plan, host: Host, ticket: Ticket, served: bool, person: Responder | None
    ) -> None:
        super().__init__(plan, ticket.details.get("input", {}), host, RunOptions(make_responder(None, person)))
        self.id, self._ticket, self._sender, self._served = ticket.run, ticket, sender, served
        self._label = _served_label(plan) if served else self.id
        self._reader, self._trace = RunReader(sender.journal.store, self.id), Trace()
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
                return Outcome("stopped", error=self._stop_reason or "the run was stopped", usage=self._trace.usage)
            outcome = outcome_of(self._trace)
            if not (self._ticket.terms and (given := await self._answers(outcome.unanswered))):
                return outcome

    async def _send(self, given: Mapping[str, Json]) -> None:
        details = dict(self._ticket.details)
        if self._trace.events:
            summary = await asyncio.to_thread(self._reader.fact, "summary")
            answers = without_secrets(self.host, {span: answer for span, answer in given.items() if answer})
            details = {"ended": summary["ended"], "given": answers, "logs_calls": details.get("logs_calls")}
            details |= {"since": len(self._trace.events), "script_since": self._script_since}
        await self._sender.send(self._label, [[self._ticket._replace(details=details)]])

    async def _follow(self) -> bool:
        """False if this stopped following before the run had ended."""
        tickets, before = self._sender.tickets, len(self._trace.events)
        pause, give_up_at = _QUICKEST_POLL, None
        while not self._stop_reason:
            if self._stopping and give_up_at is None:
                give_up_at = time.monotonic() + STOP_SECONDS
                await asyncio.to_thread(tickets.stop, self.id)
                if not self._served:  # A caller has been given the id, so a worker must store that it was stopped.
                    await asyncio.to_thread(tickets.withdraw, self._label)
            # In this order, so that the log is whole once the ticket is gone.
            progress, events = await asyncio.to_thread(
                lambda: (tickets.progress([self.id]).get(self.id), self._reader.new_events())
            )
            self._pass_on(events)
            if progress is None:
                has_ended = self._trace.status != "running"
                if has_ended or self._stopping:
                    return has_ended and (len(self._trace.events) > before or not self._stopping)
                raise StudioError(f"the run {self.id} was taken back from the workers by another command")
            if progress.refusal:
                await asyncio.to_thread(tickets.withdraw, self.id)
                raise StudioError(progress.refusal)
            if give_up_at and time.monotonic() > give_up_at:
                break
            await self._sender.tend(self._label, may_give_up=not (progress.is_begun or self._served))
            pause = _QUICKEST_POLL if events else min(pause * 1.3, _SLOWEST_POLL)
            await asyncio.sleep(pause)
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

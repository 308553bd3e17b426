"""A worker's side of a ticket: it starts the run, or goes on from its log."""

import asyncio
import contextlib
import functools
import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from studio.base.problems import StudioError
from studio.cluster.terms import Terms, unpack
from studio.cluster.tickets import OWN_DETAILS, Standing, Ticket, Tickets
from studio.engine.execution.failures import Suspended
from studio.engine.execution.scope import Ask, Budget, Responder
from studio.engine.log.events import RunEvent
from studio.engine.run import HANDED_ON, Run
from studio.rows.earlier import Earlier
from studio.runs.answers import UNATTENDED_SECONDS, assume_answer, make_responder
from studio.runs.calls import ModelCalls
from studio.runs.origin import resuming
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec
from studio.runs.workplaces import place_of
from studio.sdk.output import Answer, Usage
from studio.sdk.store import StoreError
from studio.store.commits import TakenError
from studio.store.store import Store

MOST_TRIES = 10
_WATCH_SECONDS = 0.5
_THREAD_PATIENCE_SECONDS = 2
_GRAPHS_KEPT = 64


class Workshop:
    """What the runs on one worker have in common."""

    def __init__(self, store: Store, say: Callable[[str], None]) -> None:
        self.store, self.tickets, self.say = store, Tickets(store), say
        self.is_closing = False
        self.terms = functools.lru_cache(_GRAPHS_KEPT)(functools.partial(Terms.get, self.tickets))
        self.setup = functools.lru_cache(_GRAPHS_KEPT)(lambda digest: unpack(self.tickets, self.terms(digest)))

    def close(self) -> None:
        """No further call starts. May be called from any thread."""
        self.is_closing = True


class Drive:
    """One turn at one ticket. A turn is the time at which Temporal started the activity, and the latest one wins."""

    def __init__(
        self, shop: Workshop, run_id: str, workflow: str, turn: float, is_under_way: Callable[[str], Awaitable[bool]]
    ) -> None:
        self._shop, self._tickets, self._id, self._workflow, self._turn = shop, shop.tickets, run_id, workflow, turn
        self._is_under_way = is_under_way
        self._store = shop.store.claiming(turn)
        self._run: Run | None = None
        self._used = Usage()

    def hand_on(self) -> None:
        if self._run:
            self._run.hand_on()

    async def to_its_end(self) -> bool:
        """False if another turn must go on with it."""
        if self._shop.is_closing:
            return False
        if not (begun := await asyncio.to_thread(self._tickets.begin, self._id, self._workflow, self._turn)):
            return True
        ticket, tries = begun
        try:
            if not await asyncio.to_thread(self._has_ended, ticket):
                if tries > MOST_TRIES:
                    raise StudioError(f"{MOST_TRIES} workers in a row died or failed while they ran it")
                if not (await self._is_next_in_thread(ticket) and await self._execute(ticket)):
                    await asyncio.to_thread(self._tickets.give_back, self._id, self._turn)
                    return False
                if not await asyncio.to_thread(self._has_ended, ticket):
                    return False
        except StoreError:
            raise
        except StudioError as error:
            self._shop.say(f"{self._id}: refused: {error}")
            reason = f"the worker on {socket.gethostname()} cannot run this: {error}"
            if await asyncio.to_thread(self._store.status, self._id) == "interrupted":
                await asyncio.to_thread(self._store.fail, self._id, reason)
            await asyncio.to_thread(self._tickets.refuse, self._id, self._turn, reason)
        else:
            await asyncio.to_thread(self._tickets.finish, self._id, self._turn)
        return True

    def _has_ended(self, ticket: Ticket) -> bool:
        """Since the ticket was sent. The worker that ended it may have died before it could say so."""
        if not self._store.has(self._id):
            return False
        summary = self._store.summary(self._id)
        return summary.ended not in (None, ticket.details.get("ended")) and summary.status != "interrupted"

    async def _is_next_in_thread(self, ticket: Ticket) -> bool:
        deadline = time.monotonic() + _THREAD_PATIENCE_SECONDS
        while ticket.thread:
            for workflow in await asyncio.to_thread(self._tickets.before_in_thread, self._id):
                if await self._is_under_way(workflow):
                    break
            else:
                break
            if time.monotonic() > deadline:  # The earlier turn may be waiting for this very slot.
                return False
            await asyncio.sleep(0.1)
        return True

    async def _execute(self, ticket: Ticket) -> bool:
        try:
            run = self._run = await asyncio.to_thread(self._open, ticket)
        except TakenError:  # A window or a command has resumed it.
            return False
        terms, past = self._shop.terms(ticket.terms), run.options.past
        self._used, self._budget = past.usage if past else Usage(), Budget(**terms.budget)
        run.options.guards.append(self._before_call)
        run.options.responder = _responder(run, terms, ticket)
        run.subscribe(self._count)
        with contextlib.suppress(StoreError):  # The run must execute, for only that releases it.
            await self._report()
        watching = asyncio.create_task(self._watch())
        try:
            outcome = await run.execute()
        finally:
            watching.cancel()
        if terms.budget:
            await self._report()
        self._shop.say(f"{run.plan.root.name} {self._id}: {outcome.status} {outcome.error}".strip())
        return outcome.status != "interrupted"

    def _open(self, ticket: Ticket) -> Run:
        setup, details, calls = self._shop.setup(ticket.terms), ticket.details, None
        if self._store.has(self._id):
            spec = replace(resuming(self._store, self._id, setup.vars, plan=setup.plan), setup=setup)
        elif "input" in details:
            spec = RunSpec(setup, id=self._id, **{name: details[name] for name in OWN_DETAILS if name in details})
        else:
            raise StudioError(f"the run {self._id} has been deleted")
        if row := details.get("row"):
            # A ticket of format 1 names only the earlier tries.
            reusable, liable = (row.get(name, row.get("earlier")) for name in ("reusable", "liable"))
            first = [*reusable, *liable][:1]
            fork = Earlier(*first, setup=setup, reusable=reusable, liable=liable) if first else None
            spec, calls = replace(spec, fork=fork, again=row.get("again", False)), ModelCalls(fork)
        elif details.get("logs_calls"):
            calls = ModelCalls()
        return Runner(self._store, place_of(setup.document.folder)).start(spec, calls=calls)

    def _count(self, event: RunEvent) -> None:
        if event.event == "usage":
            self._used += event.data["usage"]

    async def _report(self) -> Standing | None:
        assert self._run
        standing = await asyncio.to_thread(self._tickets.report, self._id, self._turn, self._used)
        if standing is None:
            self._run.hand_on()
        elif standing.is_stopping:
            self._run.stop()
        return standing

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(StoreError):
                await self._report()

    async def _before_call(self, _: Usage) -> None:
        try:
            standing = await self._report()
        except StoreError:
            standing = None
        if standing is None or self._shop.is_closing:
            raise Suspended("interrupted", HANDED_ON)
        if standing.is_stopping:
            await asyncio.Event().wait()  # The stop ends this at once.
        await self._budget.guard(standing.used)


def _responder(run: Run, terms: Terms, ticket: Ticket) -> Responder:
    """Never waits for a person. Whoever sent the run asks one, and sends it again."""
    events = run.options.past.events if run.options.past else []

    def answered_since(place: int) -> list[RunEvent]:
        return [each for each in events[place:] if each.event == "node_answered" and not each.data.get("timed_out")]

    # An answer that an earlier worker has used must not serve the next question too.
    taken = Counter(event.path for event in answered_since(ticket.details.get("script_since", 0)))
    used = {event.span for event in answered_since(ticket.details.get("since", 0))}
    given = {span: Answer(**each) for span, each in ticket.details.get("given", {}).items() if span not in used}
    # A row is never sent again, so a timeout that is near is waited out here, as it is at home.
    row = ticket.details.get("row", {})
    person = assume_answer if row.get("assumes") else None
    script = make_responder(terms.answers, person, taken=taken, waits=UNATTENDED_SECONDS if row else 0)

    async def respond(ask: Ask) -> Answer | None:
        return given.pop(ask.span, None) or await script(ask)

    return respond

"""One run while this server executes it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping

from studio.engine.execution.scope import Ask
from studio.engine.log.events import Event
from studio.engine.run import Run
from studio.runs.replies import ReplyStream
from studio.sdk.output import Answer, Usage


class Job:
    """A question ends it as `waiting`, so that nothing is held while a person thinks. An answer starts a new job."""

    def __init__(
        self, run: Run, slots: asyncio.Semaphore, answers: Mapping[str, Answer], thread: object, visitor: str
    ) -> None:
        self.run, self.thread, self.visitor = run, thread, visitor
        self.reply = ReplyStream(run, send=bool, take_back=bool) if visitor else None
        """For the page, which asks for all that there is so far."""
        self.events: list[Event] = list(run.options.past.events) if run.options.past else []
        """Each reader keeps its own place in these, so that none can hold the run up."""
        self.usage = run.options.past.usage if run.options.past else Usage()
        self._answers = dict(answers)
        self._changed = asyncio.Event()
        run.options.responder, run.options.slots = self._respond, slots
        run.subscribe(self._record)
        self.task = asyncio.create_task(run.execute())
        self.task.add_done_callback(self._ended)

    async def accepted(self) -> None:
        """Returns once the run is stored, and raises if it could not be."""
        await self.run.stored.wait()
        if self.task.done():
            self.task.result()

    async def ended(self) -> None:
        """Leaving does not stop the run."""
        await asyncio.wait([self.task])

    async def changes(self, quiet_seconds: float) -> AsyncIterator[bool]:
        """Gives True at once, after new events and at the end; False each time that it has been quiet that long."""
        while not self.task.done():
            self._changed = changed = asyncio.Event() if self._changed.is_set() else self._changed
            yield True
            while not changed.is_set():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(quiet_seconds):
                        await changed.wait()
                if not changed.is_set():
                    yield False
        yield True

    def _record(self, event: Event) -> None:
        self.events.append(event)
        if event.event == "usage":
            self.usage += event.data["usage"]
        self._changed.set()

    def _ended(self, _: object) -> None:
        self._changed.set()
        self.run.stored.set()

    async def _respond(self, ask: Ask) -> Answer | None:
        if ask.deadline is not None and ask.deadline <= time.time():
            await asyncio.Event().wait()  # The engine's timeout ends this at once.
        return self._answers.pop(ask.span, None)

"""A run that this window executes. The window's thread calls everything here."""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.base.own_loop import on_own_loop
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.engine.control import Stop
from studio.engine.execution.scope import Ask, Responder
from studio.engine.run import Outcome, Run
from studio.runs.debugger import Debugger
from studio.runs.replies import ReplyStream
from studio.sdk.output import Answer

RunMaker = Callable[[Debugger, Responder], Run]

_SUSPEND_SECONDS = 0.3


@dataclass(eq=False)
class OpenQuestion:
    ask: Ask
    reply: Future[Answer | None] = field(default_factory=Future)
    as_trial: Callable[[], object] | None = None
    """Stops the run, and starts it again as a trial."""

    def answer(self, answer: Answer | None) -> None:
        with suppress(InvalidStateError):  # Its time ran out meanwhile.
            self.reply.set_result(answer)


class Given(NamedTuple):
    """An answer to a run that was not running."""

    span: str
    answer: Answer
    events: int
    """How many the run had when the person saw the question."""


class LiveRun:
    def __init__(self, recording: Recording, given: Given | None = None) -> None:
        self.recording = recording
        self.is_resumed = bool(recording.id)
        self.debugger = Debugger()
        self.stops: list[Stop] = []
        """Those that the recording already knows of."""
        self.chosen: Stop | None = None
        """The stop that a step acts on."""
        self.questions: list[OpenQuestion] = []
        self.is_pausing = False
        self.is_stopping = False
        self.as_trial: Callable[[], object] | None = None
        self.ended = asyncio.Event()
        self._asked: list[OpenQuestion] = []
        self._run: Run | None = None
        self._given = given
        self._stream: ReplyStream | None = None

    @property
    def reply(self) -> str:
        """What a turn of a thread has streamed of its reply."""
        return self._stream.sent if self._stream else ""

    async def execute(self, make: RunMaker) -> Outcome:
        """Make the run and execute it, both on a thread. Raises `StudioError` if it cannot start."""

        async def work() -> Outcome:
            run = self._run = make(self.debugger, self._ask)
            self.recording.id, self.recording.secrets = run.id, run.host.secrets
            if past := run.options.past:
                self.recording.progress = Progress(past.events)
                if self._given and self._given.events != len(past.events):  # It may be another question by now.
                    self._given = None
            if self.recording.thread:
                self._stream = ReplyStream(run, bool, bool)
            run.subscribe(self.recording.incoming.append)
            if self.is_stopping:
                run.stop()
            return await run.execute()

        try:
            return await on_own_loop(work)
        finally:
            self.ended.set()

    def stop(self) -> None:
        self.is_stopping = True
        if self._run:
            self._run.stop()

    async def put_aside(self) -> None:
        """End the run so that it can be resumed. One that only waits for answers is stored as waiting."""
        if self.questions and self.recording.progress.is_idle:
            for question in self.questions:
                question.answer(None)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.ended.wait(), _SUSPEND_SECONDS)
        self.stop()
        await self.ended.wait()

    def pause(self) -> None:
        self.is_pausing = True
        self.debugger.pause()

    def set_draft(self) -> None:
        """Call before going on. Raises `StudioError` if what was typed is no value."""
        draft = self.recording.draft
        for stop in self.stops:
            if draft and stop.span == draft.span:
                stop.edit(draft.field, draft.usable())
        self.recording.draft = None

    def look(self) -> bool:
        """Catch up with the engine's stops and questions. True if they changed."""
        before = (self.stops, self.chosen, self.questions)
        spans = self.recording.trace.spans
        if not self.recording.incoming:
            stops = [stop for stop in self.debugger.stops if stop.span in spans and spans[stop.span].status == "paused"]
            stops.sort(key=lambda stop: _in_order(stop.span))
            self.chosen, self.stops = self._choice_among(stops), stops
            self.is_pausing &= not stops
        self.questions = [question for question in list(self._asked) if self._is_due(question)]
        self.questions.sort(key=lambda question: _in_order(question.ask.span))
        return before != (self.stops, self.chosen, self.questions)

    def _is_due(self, question: OpenQuestion) -> bool:
        """Not before the recording knows of it, or the run would seem busy to someone who quits at once."""
        record = self.recording.trace.spans.get(question.ask.span)
        is_known = question in self.questions or not self.recording.incoming or (record and record.status == "waiting")
        return bool(is_known) and not question.reply.done()

    def _choice_among(self, stops: list[Stop]) -> Stop | None:
        """The choice stays with one branch: other held ones get their turn only when it has nothing left to run."""
        if self.chosen in stops and self.chosen and self.chosen.reason != "pause":
            return self.chosen
        known = set(self.stops)
        fresh = [stop for stop in stops if stop not in known]
        if cause := next((stop for stop in fresh if stop.reason != "pause"), None):
            return cause
        if self.chosen in stops:
            return self.chosen
        is_stepping = self.chosen is not None or bool(self.recording.progress.working)
        return next(iter(fresh if is_stepping else stops), None)

    async def _ask(self, ask: Ask) -> Answer | None:
        if (given := self._given) and given.span == ask.span:
            self._given = None
            if ask.deadline is None or ask.deadline > time.time():
                return given.answer
        self._asked.append(question := OpenQuestion(ask, as_trial=self.as_trial))
        try:
            return await asyncio.wrap_future(question.reply)
        finally:
            self._asked.remove(question)


def _in_order(span: str) -> str:
    """Whichever branch came first, and with item 10 after item 9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), span)

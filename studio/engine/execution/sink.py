"""The services that a running node can use: streaming, notes, resources, logged steps and questions."""

import asyncio
import operator
import time
import warnings
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from studio.base.causes import leaves_effect_unknown
from studio.base.problems import StudioError
from studio.base.reads import Reads, Stamps, relative_to
from studio.base.values import InvalidValueError, Json, freeze
from studio.engine.execution.effects import Effect
from studio.engine.execution.failures import Suspended
from studio.engine.execution.scope import Ask, Scope
from studio.engine.log.calls import READS, TRIAL_STOP
from studio.engine.log.events import Note, Spent, Step, Text
from studio.engine.log.reuse import digest
from studio.engine.log.trace import SpanRecord
from studio.sdk.node import OutsideCall
from studio.sdk.output import Answer, Question, Usage
from studio.sdk.plan import PlannedNode, ResourceRef
from studio.sdk.resource import Host

YES, NO = "yes", "no"
_NO_STAMPS: Stamps = {}


class RepeatDeclinedError(StudioError):
    """The person would not have a call made again."""


class NodeSink:
    """Implements `Sink` for one span."""

    __slots__ = (
        "_noted",
        "_notes",
        "_steps",
        "fingerprint",
        "past",
        "planned",
        "reads",
        "runtime",
        "scope",
        "span",
        "spent",
    )

    def __init__(self, scope: Scope, planned: PlannedNode, span: str) -> None:
        self.scope = scope
        self.runtime = runtime = scope.runtime
        self.planned = planned
        self.span = span
        self.past = past = runtime.past.get(span)
        self.spent = False
        self.fingerprint = ""
        self.reads: Reads | None = None
        self._noted: Stamps = _NO_STAMPS
        self._steps: dict[str, Json] = dict(past.steps) if past else {}
        self._notes: dict[str, Json] | None = None

    @property
    def host(self) -> Host:
        return self.runtime.host

    def emit(self, name: str, data: Mapping[str, Any], durable: bool = False) -> None:
        self.runtime.emit(name, self.planned.path, self.span, data, durable)

    def text(self, piece: str, *, restart: bool = False) -> None:
        self.emit("text", Text(text=piece, restart=True) if restart else Text(text=piece))

    def thinking(self, piece: str) -> None:
        self.emit("text", Text(text="", thinking=piece))

    def note(self, kind: str, **details: Json) -> None:
        if self.runtime.listeners:
            notes = self._notes = self._notes or {}
            try:
                snapshot = notes[kind] = _sharing(freeze(self.host.secrets.scrub_value(details)), notes.get(kind))
            except InvalidValueError as error:
                snapshot = {"unrecorded": str(error)}
            self.emit("note", Note(kind=kind, details=snapshot))
        elif kind == "log" and details.get("level") == "warning":  # A Python caller would never hear of it.
            warnings.warn(self.host.secrets.scrub(str(details.get("message"))), stacklevel=1)

    def spend(self, usage: Usage, model: str = "") -> None:
        self.spent = True
        self.runtime.usage += usage
        self.emit("usage", Spent(usage=usage, model=model))

    async def resource(self, ref: ResourceRef) -> Any:
        if ref.lifecycle == "shared":
            return await self.runtime.pool.get(ref.resource, ref.resource, self._warn)
        team = next(self.host.plan.around(self.planned)) if self.planned.is_member and self.host.plan else None
        owner = team if team and ref in team.resource_refs() else self.planned
        return await self.scope.pool.get((ref.resource, owner), ref.resource, self._warn)

    def _warn(self, message: str) -> None:
        self.note("log", level="warning", message=message)

    async def run_node(self, node: PlannedNode, fields: Mapping[str, Json], number: int) -> Mapping[str, Json]:
        raise StudioError("a node can run another only while it executes")

    async def step(
        self,
        name: str,
        work: Callable[[], Awaitable[Json]],
        *,
        side_effects: bool = False,
        call: OutsideCall | None = None,
    ) -> Json:
        if name in self._steps:
            self.runtime.finished_effects.settle(self.span, name)
            return self._steps[name]
        host, identity = self.host, digest([call.request, call.target]) if call and side_effects else ""
        if call and host.recorded is not None:
            call.on_reuse(value := freeze(await host.call_out(call.request, work, self, side_effects)))
            return self._remember(name, value)
        if side_effects and host.trial:
            raise self._trial_stop(name)
        if call and (earlier := self.same_effect(identity)):
            call.on_reuse(value := freeze(await host.call_out(call.request, giving(earlier.result), self, True)))
            return self._remember(name, value)
        await self.runtime.saved()
        for guard in self.runtime.options.guards:
            await guard(self.runtime.usage)
        if side_effects:
            await self.begin_effects(name, identity)
        if self.runtime.broken:
            raise self.runtime.broken
        try:
            value = freeze(await (host.call_out(call.request, work, self, side_effects) if call else work()))
        except BaseException as error:
            if side_effects:
                self.break_off_effects(name, error)
            raise
        if side_effects:
            self.runtime.finished_effects.add(Effect(self.span, name, identity, value, self.span))
        return self._remember(name, value)

    def _trial_stop(self, step: str) -> Suspended:
        """No failure, so that neither an error edge nor a model goes on as if the call had been made."""
        message = (
            f"{self.planned.path}: the trial stops before '{step.rpartition(': ')[2]}', which may act on the world. "
            "If it only reads, name it in its resource's read_only_tools, or set read_only = True on its function. "
            "To let it act, run live (--live, or no --trial); a recording of a live run can then be replayed"
        )
        self.note(TRIAL_STOP, message=message)
        return Suspended("failed", message)

    def same_effect(self, call: str) -> Effect | None:
        """The very same call, if it has been made before. A person who asks for this very node again is asked."""
        fork = self.runtime.options.fork
        if (fork and self.span in fork.rerun) or not (effect := self.runtime.finished_effects.take(self.span, call)):
            return None
        self.note("log", level="info", message="not repeated: the same call was made before, and its result is reused")
        return effect

    def take_over(self, unfinished: SpanRecord) -> None:
        """Go on from the steps that another run took for this span. They are logged again, as this run's own."""
        for name, value in unfinished.steps.items():
            self._remember(name, value)

    @property
    def folder(self) -> Path:
        return self.host.plan.root.folder_of("") if self.host.plan else Path()

    def note_reads(self) -> None:
        """Log the files that have been used since the last time."""
        if self.reads and self.reads.stamps != self._noted:
            news = dict(self.reads.stamps.items() - self._noted.items())
            self._noted = dict(self.reads.stamps)
            self.note(READS, files=relative_to(self.folder, news))

    async def begin_effects(self, name: str, call: str) -> None:
        """Put on disk that a call with side effects starts, after asking if one was, or may have been, made."""
        finished = self.runtime.finished_effects
        if self.runtime.unknown_effects.has(self.span, name):
            what = f"The step '{name}' of {self.planned.path}" if name else self.planned.path
            prompt = f"{what} was interrupted, and may already have had its effects. Run it again?"
            if (await self._put(f"repeat {name}", Question(prompt, (YES, NO), purpose="repeat"))).value != YES:
                raise RepeatDeclinedError("it was interrupted earlier, and you chose not to repeat it")
            self.runtime.unknown_effects.discard(self.span, name)
        elif finished.needs_consent(self.span):
            prompt = f"{self.planned.path} has already had its side effects, which would be repeated. Run it again?"
            question = Question(prompt, (YES, NO), purpose="again")
            if not self.runtime.options.again and (await self._put(f"again {name}", question)).value != YES:
                raise RepeatDeclinedError("it has already had its side effects, and you chose not to repeat them")
            finished.agree(self.span)
        self.emit("step_started", Step(name=name, call=call), True)
        await self.runtime.saved()
        if self.runtime.broken:
            raise self.runtime.broken

    def break_off_effects(self, name: str, error: BaseException) -> None:
        """The call raised. Its step stays open unless the error shows that the call is over, or waits to go on."""
        if leaves_effect_unknown(error) and not (isinstance(error, Suspended) and error.status == "waiting"):
            self.runtime.unknown_effects.add(self.span, name)
        else:
            self.emit("step_finished", Step(name=name), True)

    async def ask(self, name: str, question: Question) -> Answer:
        if name not in self._steps:
            answer = await self._put(name, question)
            self._remember(name, freeze({"value": answer.value, "edits": answer.edits, "reason": answer.reason}))
        return Answer(**self._steps[name])

    def _remember(self, name: str, value: Json) -> Json:
        self._steps[name] = value
        self.note_reads()
        self.emit("step_finished", Step(name=name, value=value, fingerprint=self.fingerprint), True)
        return value

    async def _put(self, name: str, question: Question) -> Answer:
        """Put the question to the responder. Its timeout counts from when it was first asked, across resumes."""
        since = self.past.asked.pop(name, time.time()) if self.past else time.time()
        deadline = None if question.timeout is None else since + question.timeout
        ask = Ask(self.planned.path, self.span, question, deadline, self.scope.earlier_items)
        self.emit("node_waiting", Step(name=name, question=question), True)
        await self.runtime.saved()
        responder = self.runtime.options.responder
        timed_out = False
        try:
            async with asyncio.timeout(None if deadline is None else deadline - time.time()):
                answer = await responder(ask) if responder else None
        except TimeoutError:
            answer, timed_out = question.default, True
        if answer is None and not timed_out:
            self.runtime.unanswered.append(ask)
            raise Suspended("waiting")
        self.emit("node_answered", Step(name=name, value=answer and answer.value, timed_out=timed_out))
        if answer is None:
            raise StudioError(f"timed out: nobody answered within {question.timeout:g} s")
        return answer


def giving(result: Json) -> Callable[[], Awaitable[Json]]:
    return lambda: asyncio.sleep(0, result)


def _sharing(new: Json, old: Json) -> Json:
    """`new`, made of the parts of `old` that it repeats, so that a request is stored as what it adds to the last."""
    if type(new) is not type(old):
        return new
    if isinstance(new, dict):
        entries = {key: _sharing(item, old.get(key)) for key, item in new.items()}
        is_same = list(new) == list(old) and all(map(operator.is_, entries.values(), old.values()))
        return old if is_same else freeze(entries)
    if isinstance(new, list):
        items = [*map(_sharing, new, old), *new[len(old) :]]
        return old if len(new) == len(old) and all(map(operator.is_, items, old)) else freeze(items)
    return old if new == old else new

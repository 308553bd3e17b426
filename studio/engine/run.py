"""A run of a plan."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from studio.base.code_files import kept_code
from studio.base.file_values import files_shown
from studio.base.problems import StudioError
from studio.base.values import InvalidValueError, Json, freeze, thaw
from studio.engine.control import Gate
from studio.engine.execution.body import BodyRunner
from studio.engine.execution.carrying import CarriedMemories
from studio.engine.execution.failures import Halt, NodeFailure, Suspended
from studio.engine.execution.scope import Ask, Recorder, RunOptions, Runtime, Saving, Scope
from studio.engine.execution.secret import running_on
from studio.engine.execution.sharing import sharing
from studio.engine.execution.sink import NodeSink
from studio.engine.execution.turn import Execution
from studio.engine.log.events import Carried, Event, RunFinished, RunStarted
from studio.engine.log.trace import SpanRecord
from studio.engine.reply import MESSAGE, reply_fields, reply_text
from studio.engine.state.fields import NO_FIELDS, Fields, fresh_fields
from studio.engine.state.overlay import changed_from
from studio.engine.state.views import FieldState, FieldValues
from studio.sdk.output import Usage
from studio.sdk.plan import Plan, PlannedEdge
from studio.sdk.resource import Host

HANDED_ON = "its server or worker shut down; another goes on with it"
RunStatus: TypeAlias = Literal["done"] | Halt


@dataclass(frozen=True, slots=True)
class Outcome:
    status: RunStatus
    output: dict[str, Json] | None = None
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    failed_span: str = ""
    unanswered: Sequence[Ask] = ()
    cause: BaseException | None = None
    reply_fields: Sequence[str] | None = None
    withheld: Sequence[str] = ()
    """The output's fields that are not meant for whoever the run answers."""

    @property
    def reply(self) -> str:
        """What a chat shows of the output."""
        return reply_text(self.output, self.reply_fields, self.withheld)


class RunError(StudioError):
    """A run ended without a result."""

    def __init__(self, outcome: Outcome, run_id: str = "") -> None:
        super().__init__(outcome.error)
        self.outcome = outcome
        self.run_id = run_id


class Run:
    """Executes once. `stop` may be called from any thread; listeners are called on the run's own loop."""

    def __init__(
        self, plan: Plan, input: Mapping[str, Json], host: Host | None = None, options: RunOptions | None = None
    ) -> None:
        self.plan = plan
        self.host = host or Host()
        self.host.plan = plan
        self.options = options or RunOptions()
        self.id = ""
        """Its name in the run store, if it is stored."""
        self.outcome: Outcome | None = None
        self.input = _checked_input(input)
        self.stored = asyncio.Event()
        """Set once its start would outlive the process."""
        self.is_kept = True
        """False once the store has failed to keep a part of it."""
        self._listeners: list[Recorder] = []
        self._closers: list[Callable[[], Saving | None]] = []
        self._task: asyncio.Task[Fields] | None = None
        self._reply_fields: list[str] | None = None
        self._turned_down: list[str] = []
        self._withheld: list[str] = []
        self._stopping = False
        self._is_past_stopping = False
        """Its turn is being added to its thread, which a stop could not take back."""
        self._is_handed_on = False

    def subscribe(self, listener: Recorder, close: Callable[[], Saving | None] | None = None) -> None:
        """Call before the run starts. If a listener raises, the run starts nothing more and fails."""
        self._listeners.append(listener)
        if close:
            self._closers.append(close)

    def hand_on(self) -> None:
        """Stop it here, and leave it to another process."""
        self._is_handed_on |= not self._stopping
        self.stop()

    def stop(self) -> None:
        self._stopping = True
        if task := self._task:
            with contextlib.suppress(RuntimeError):  # The run has ended, and its loop is closed.
                task.get_loop().call_soon_threadsafe(lambda: self._is_past_stopping or task.cancel())

    async def result(self) -> dict[str, Json]:
        outcome = await self.execute()
        if outcome.output is None:
            raise RunError(outcome, self.id) from outcome.cause
        return outcome.output

    async def events(self) -> AsyncIterator[Event]:
        """Execute, and give each event. The last is `run_finished`. Leaving early stops the run."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self.subscribe(queue.put_nowait)
        task = asyncio.create_task(self.execute())
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
        finally:
            self.stop()
            await task

    async def execute(self) -> Outcome:
        """Raises `StoreError` if not even its start could be stored."""
        if self._task:
            raise RuntimeError("a run executes only once")
        self.host.run_id = self.id or uuid.uuid4().hex
        runtime = Runtime(self.host, self.options, self._listeners)
        path, control = self.plan.root.path, self.options.control
        async with contextlib.AsyncExitStack() as cleanup:
            if self.host.shared is None:
                self.host.shared = await cleanup.enter_async_context(sharing())
            for close in self._closers:
                cleanup.push_async_callback(_close, close, runtime)
            if control:
                runtime.gate = Gate(control, self.plan)
                cleanup.callback(runtime.gate.close)
            started: RunStarted = {"input": self.input, "dry_run": self.host.dry_run, "run": self.id}
            if self.host.trial:
                started["trial"] = True
            if self.options.place:
                started["place"] = self.options.place
            if runtime.inherited_effects:
                started["finished_effects"] = runtime.inherited_effects
            if self.options.fork and runtime.unknown_effects:  # A fork of this fork must know of them too.
                started["unknown_effects"] = runtime.unknown_effects.listed()
            runtime.emit("run_started", path, path, started, True)
            self._task = asyncio.create_task(self._run(runtime))
            if self._stopping:
                self._task.cancel()
            outcome = await self._conclude(runtime, self._task)
            runtime.emit("run_finished", path, path, _final_details(outcome), True)
        self.is_kept = runtime.store_error is None
        if runtime.store_error and not self.stored.is_set():
            raise runtime.store_error
        self.outcome = self._outcome(runtime, runtime.broken) if runtime.broken else outcome
        if outcome.status == "stopped" and (caller := asyncio.current_task()) and caller.cancelling():
            raise asyncio.CancelledError
        return self.outcome

    async def _conclude(self, runtime: Runtime, task: asyncio.Task[Fields]) -> Outcome:
        try:
            return self._done(runtime, await task)
        except (StudioError, Suspended, asyncio.CancelledError) as error:
            return self._outcome(runtime, error)
        finally:
            await runtime.pool.close()

    def _done(self, runtime: Runtime, fields: Fields) -> Outcome:
        output = thaw(FieldValues(fields))
        return Outcome("done", output, usage=runtime.usage, reply_fields=self._reply_fields, withheld=self._withheld)

    def _stopped(self, usage: Usage) -> Outcome:
        if self._is_handed_on:
            return Outcome("interrupted", error=HANDED_ON, usage=usage)
        return Outcome("stopped", error="the run was stopped", usage=usage)

    def _outcome(self, runtime: Runtime, error: BaseException) -> Outcome:
        usage, message = runtime.usage, self.host.secrets.scrub(str(error))
        if isinstance(error, asyncio.CancelledError):
            return self._stopped(usage)
        if isinstance(error, Suspended):
            asks = sorted(runtime.unanswered, key=lambda ask: ask.span)
            waiting = "; ".join(f"{ask.path} waits for an answer: {ask.question.prompt}" for ask in asks)
            return Outcome(
                error.status, error=message or self.host.secrets.scrub(waiting), usage=usage, unanswered=asks
            )
        if isinstance(error, NodeFailure):
            return Outcome("failed", error=message, usage=usage, failed_span=error.span, cause=error.__cause__)
        return Outcome("failed", error=f"{self.plan.root.path}: {message}", usage=usage)

    async def _run(self, runtime: Runtime) -> Fields:
        await runtime.saved()
        if runtime.broken:
            raise runtime.broken
        self.stored.set()
        if self.options.queue:
            await self.options.queue()
        turn, past = self.options.turn, self.options.past
        if not (turn or self.options.memories or (past and past.carried)):
            return await self._run_root(runtime)
        async with turn.held() if turn else contextlib.nullcontext():
            began = past.carried if past else None
            if began is None:
                began = turn.carried() if turn else Carried(input=self.input, memories=self.options.memories, turn=0)
                runtime.emit("carried_over", self.plan.root.path, self.plan.root.path, began, not turn)
            self.input = _checked_input(began["input"])
            memories = runtime.pool.memories = CarriedMemories(self.plan, began["memories"])
            fields = await self._run_root(runtime)
            await runtime.saved()
            if turn and not runtime.broken:
                done = self._done(runtime, fields)
                await memories.add_turn(began["input"], done.reply, runtime.pool.get, bool(self._turned_down))
                output = {name: value for name, value in (done.output or {}).items() if name not in self._turned_down}
                self._is_past_stopping = True
                await turn.finish(self.id, began, output, done.reply, memories.gained(turn.is_late(began)))
            return fields

    async def _run_root(self, runtime: Runtime) -> Fields:
        root = self.plan.root
        running_on.set(self.host)
        kept_code.set(self.options.kept_code)
        scope = Scope(runtime, "", NO_FIELDS, NO_FIELDS, NO_FIELDS, runtime.pool)
        if self.options.only:
            return await self._run_only(scope, self.options.only)
        runtime.take_caller(given := fresh_fields(self.input))
        state = FieldState(given, runtime.attributes_of(root, runtime.caller), runtime.fixed)
        async with self.options.slots or contextlib.nullcontext():
            result = await BodyRunner(NodeSink(scope, root, root.path), state, root.path, None, False).run(state)
        if not result.returned and not result.ended:
            where = ", ".join(f"{root.path}>{name}" for name in result.stopped_at)
            what = "only edges with trigger false" if result.came_back else "nothing"
            raise StudioError(f"{what} reached EXIT{f': the flow stopped at {where}' if where else ''}")
        written = FieldValues(changed_from(state.received, result.came_back))
        if result.halted:  # Such as a draft that a person has turned down.
            passed = FieldValues(result.passed)
            self._turned_down = [name for name in written if name not in passed or passed[name] != written[name]]
        columns = (name for name in sorted(runtime.turned_down) if isinstance(written.get(name), list | tuple))
        self._withheld = [*self._turned_down, *columns]
        sent = {name: written[name] for name in written if name not in self._withheld} if self._withheld else written
        self._reply_fields = reply_fields(self.input, sent, runtime.said)
        if self._reply_fields == [MESSAGE]:  # What a chat keeps is its own notes.
            self._withheld += (name for name in self.plan.keep if name != MESSAGE and not files_shown(sent.get(name)))
        return result.came_back

    async def _run_only(self, scope: Scope, record: SpanRecord) -> Fields:
        node = self.plan.nodes.get(record.path)
        if node is None:
            raise StudioError(f"there is no node {record.path} any more")
        fields, attributes, runtime = fresh_fields(record.input), fresh_fields(record.attributes), scope.runtime
        runtime.take_caller({**fields, **attributes})
        scope.surroundings, scope.context = {**attributes, **runtime.caller}, runtime.fixed
        messages = [
            (
                PlannedEdge(index, each["source"], node.name),
                fresh_fields(each["fields"]) if "fields" in each else fields,
            )
            for index, each in enumerate(record.start.get("arrivals", ()))
        ]
        # Its edges lead nowhere here, but a switch must still find the ones that it chooses.
        edges = [PlannedEdge(edge.index, edge.source, edge.target) for edge in node.outgoing if not edge.on_error]
        return (await Execution(scope, node, record.span, fields, messages, edges, BodyRunner).run()).fields


async def _close(close: Callable[[], Saving | None], runtime: Runtime) -> None:
    runtime.saving = close() or runtime.saving
    await runtime.saved()


def _checked_input(input: Mapping[str, Json]) -> Mapping[str, Json]:
    if not isinstance(input, Mapping):
        raise StudioError(f"the input must be an object of fields, not {type(input).__name__}")
    for key, value in input.items():
        try:
            freeze({key: value})
        except InvalidValueError as error:
            raise StudioError(f"the input field '{key}' cannot be used: {error}") from None
    return {key: freeze(value) for key, value in input.items()}


def _final_details(outcome: Outcome) -> RunFinished:
    details: RunFinished = {"status": outcome.status, "usage": outcome.usage}
    if outcome.withheld:
        details["withheld"] = outcome.withheld
    if outcome.output is not None:
        return {**details, "output": outcome.output, "reply_fields": outcome.reply_fields}
    return {**details, "error": outcome.error, "failed_span": outcome.failed_span}

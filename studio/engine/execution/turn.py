"""One execution of one node: held, replayed, reused or run, then retried, logged and routed."""

import asyncio
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from studio.base.names import CALLER
from studio.base.problems import StudioError
from studio.base.reads import Reads, are_unchanged, reading
from studio.base.spans import is_inside
from studio.base.values import InvalidValueError, Json, freeze, refreeze
from studio.engine.control import Stop
from studio.engine.execution.effects import WHOLE_NODE, Effect
from studio.engine.execution.failures import Halted, NodeFailure, Suspended, describe, sole_cause, user_traceback
from studio.engine.execution.scope import Clock, Scope
from studio.engine.execution.sink import NodeSink, RepeatDeclinedError, giving
from studio.engine.log.calls import model_call_notes, reads_in
from studio.engine.log.events import Edited, NodeEnded, NodeStarted, Setback
from studio.engine.log.reuse import arrivals_of, digest
from studio.engine.log.trace import SpanRecord, output_from
from studio.engine.reply import MESSAGE, TURNED_DOWN
from studio.engine.scheduling.routing import fire
from studio.engine.scheduling.scheduler import Message
from studio.engine.state.fields import NO_FIELDS, Changes, Fields, apply_deltas, fresh_fields
from studio.engine.state.overlay import changed_from
from studio.engine.state.views import FieldState, FieldValues, fields_of
from studio.sdk.container import Body, Container, ContainerResult
from studio.sdk.node import Node
from studio.sdk.output import Continue, Delta, Next, NodeMetadata, NodeOutput, Pause
from studio.sdk.plan import PlannedEdge, PlannedNode

_PLAIN = NodeEnded()
SLOW_SECONDS = 0.5
"""A result that took longer is put on disk at once, like one that used a model."""
_IN_DOUBT = "A call may have had its effects, so it is not repeated unless you agree when you resume"


@dataclass(slots=True)
class Finished:
    fields: Fields
    messages: Sequence[Message]
    ends: bool = False
    halts: bool = False
    """It is a container in which an answer had no edge."""


@dataclass(slots=True)
class _Result:
    fields: Fields
    deltas: Iterable[Delta]
    next: Next
    details: NodeEnded
    durable: bool = False
    memo: Json = None
    halts: bool = False


BodyMaker = Callable[[NodeSink, FieldState, str, Clock | None, bool], Body]


class Execution(NodeSink):
    __slots__ = ("_called", "_edges", "_make_body", "_quiet", "node", "state")

    def __init__(
        self,
        scope: Scope,
        planned: PlannedNode,
        span: str,
        received: Fields,
        messages: Sequence[Message],
        edges: Sequence[PlannedEdge],
        make_body: BodyMaker,
    ) -> None:
        NodeSink.__init__(self, scope, planned, span)
        self.node: Node = self.runtime.node_for(planned)
        self.state = FieldState(
            received, self.runtime.attributes_of(planned, scope.surroundings), scope.context, messages
        )
        self._edges = edges
        self._called: dict[str, Mapping[str, Json]] | None = None
        self._make_body = make_body
        self._quiet = self.past is not None and (self.past.settled or self.past.has_result)
        """The log already holds this execution."""

    async def run(self) -> Finished:
        """Raises `NodeFailure` if no error edge takes a failure, and `Suspended`."""
        options, gate = self.runtime.options, self.runtime.gate
        if self.past:
            self._edit(self.past.edits, logged=True)
            if self.past.end.get("handled"):
                return await self._replay_failure()
        if not self._quiet:
            if options.fork and not (self.past and self.past.edits):
                self._edit(options.fork.edits_for(self.span, self.state))
            if gate and (why := gate.reason_to_stop(self.planned.path, self.span, self.state)):
                await self._hold(*why)
        while True:
            if self.runtime.listeners and not self._quiet:
                self._report_start()
            try:
                finished = self._send(await self._attempts())
                break
            except _Attempted as failed:
                failure = failed.failure
            is_held = failure.span == self.span and gate and gate.holds_failures
            if not (is_held and (await self._hold("failure", failure.reason)).retry):
                finished = self._fail(failure)
                break
        if self.runtime.saving:
            await self.runtime.saved()
        return finished

    async def run_node(self, node: PlannedNode, fields: Mapping[str, Json], number: int) -> Mapping[str, Json]:
        given, span = fresh_fields(fields), f"{self.span}[call:{number}]"
        called = self._called = self._called or {}
        if span in called:  # This node is being retried.
            return called[span]
        # It has this node's attributes and works for the same caller. A failure of it goes to this node.
        around, runtime = {**self.state.surroundings, **self.state.context}, self.runtime
        if caller := self.state.find(CALLER):
            around[CALLER] = caller
        scope = Scope(runtime, span, given, around, runtime.fixed, self.scope.pool, self.scope, guarded=True)
        scope.rerun, scope.earlier_items = self.scope.rerun, self.scope.earlier_items
        finished = await Execution(scope, node, f"{span}>{node.name}", given, (), (), self._make_body).run()
        written = FieldValues(changed_from(given, finished.fields))
        return called.setdefault(span, {MESSAGE: TURNED_DOWN} if finished.halts else written)

    async def _attempts(self) -> _Result:
        attempt, wait = 1, 0.0
        while True:
            try:
                if wait:
                    await asyncio.sleep(wait)
                if self.planned.settings.timeout is None or self.node.keeps_time:
                    return await self._perform(attempt, None)
                return await self._perform_in_time(attempt, self.planned.settings.timeout)
            except BaseException as raised:
                failure = self._as_failure(raised)
            is_last, unknown = attempt > self.planned.settings.retries, self.runtime.unknown_effects
            if unknown.any_at(self.span) or (not is_last and self.planned.body and unknown.any_inside(self.span)):
                raise _Attempted(_with_doubt(failure))
            wait = failure.__cause__.retry_after or 0 if isinstance(failure.__cause__, StudioError) else 0
            if is_last or wait > StudioError.longest_wait:
                raise _Attempted(failure)
            attempt, wait = attempt + 1, wait if self._quiet else max(wait, self.planned.settings.retry_wait)
            if not self._quiet:
                self.emit("node_retrying", Setback(attempt=attempt, error=failure.reason))

    async def _perform_in_time(self, attempt: int, seconds: float) -> _Result:
        try:
            async with asyncio.timeout(seconds) as timeout:
                return await self._perform(attempt, Clock(timeout))
        except TimeoutError:
            if not timeout.expired():
                raise
            raise StudioError(f"timed out after {seconds:g} s (its timeout)") from None

    async def _perform(self, attempt: int, clock: Clock | None) -> _Result:
        node, runtime, state = self.node, self.runtime, self.state
        pin = runtime.options.pins.get(self.planned.path)
        if self.past and self.past.has_result and (self.past.pinned or not isinstance(node, Container)):
            if self.planned.body and not self.past.pinned:
                await self._commit_inner_memos(runtime.past)
            return await self._accept(self.past.result)
        if pin:
            if pin.error:
                raise StudioError(pin.error)
            stale = pin.is_stale(self.planned, state.fields)
            answers = self.planned.is_member and pin.next == Next.FOLLOW  # Its edges are choices, not its next steps.
            return await self._accept(
                NodeOutput(pin.deltas, Next.NONE if answers else pin.next), {"pinned": True, "stale": stale}
            )
        if isinstance(node, Container):
            span = self.span if attempt == 1 else f"{self.span}~{attempt}"
            guarded = attempt <= self.planned.settings.retries or any(edge.on_error for edge in self._edges)
            try:
                return self._leave(await node.execute_body(state, self._make_body(self, state, span, clock, guarded)))
            except Halted as halted:
                left = ContainerResult(FieldState(halted.fields), next=Next.NONE, reason="an answer had no edge")
                return replace(self._leave(left), halts=True)
        acts = bool(_first("side_effects", node.metadata_hint(), node.kind_metadata))
        acts = acts and not (runtime.host.trial and node.works_on_copies)
        if runtime.host.trial and (stand_in := await self._stand_in(acts)):
            return await self._accept(stand_in, {"stand_in": True})
        if acts or runtime.listeners or runtime.options.fork or runtime.gate:
            return await self._perform_logged(attempt, acts)
        return await self._accept(await self._execute())

    async def _stand_in(self, acts: bool) -> NodeOutput | None:
        host, path = self.host, self.planned.path
        if not (acts or host.dry_run) or (acts and path in (host.recorded or ())):
            return None
        given = self.node.dry_run_output()
        if given is None and not acts:
            return None
        # Making the request shows a missing field, as a live run would.
        request = await self.node.preview(self.state, self) if acts else None
        message = f"not run in a {'dry run' if host.dry_run else 'trial'}"
        message += ", which writes its stand-in" if given else ""
        message += f". It would send {json.dumps(request, ensure_ascii=False)}" if request else ""
        self.note("log", level="info", message=message)
        return given or NodeOutput(host.made_up.get(path, {}))

    async def _act(self, is_outdated: bool) -> NodeOutput:
        """Execute a node with side effects that does not stream. One that does logs its own steps."""
        state, host = self.state, self.host
        request = {"node": self.planned.name, "input": dict(state.fields)}
        call = digest([self.runtime.digest_of(self.planned), self.fingerprint, state.fields, state.attributes])

        async def work() -> Json:
            output = await self._execute()
            deltas = _frozen(output.deltas, state.received)
            return {"deltas": deltas, "next": output.next.targets, "ends": output.next.end, "memo": output.memo}

        if host.recorded is not None:
            return output_from(await host.call_out(request, work, self, True))
        if not is_outdated and (earlier := self.same_effect(call)):
            return output_from(await host.call_out(request, giving(earlier.result), self, True))
        await self.begin_effects(WHOLE_NODE, call)
        try:
            result = await host.call_out(request, work, self, True)
        except BaseException as error:
            self.break_off_effects(WHOLE_NODE, error)
            raise
        self.runtime.finished_effects.add(Effect(self.span, WHOLE_NODE, call, result, self.span))
        return output_from(result)

    async def _perform_logged(self, attempt: int, acts: bool) -> _Result:
        node, runtime = self.node, self.runtime
        extra = await node.fingerprint(self)
        if self.planned.body:
            inner = [NodeSink(self.scope, each, self.span) for each in self.planned.walk()]
            extra = [extra, *[await runtime.node_for(each.planned).fingerprint(each) for each in inner]]
        host, plain = runtime.host, "" if extra is None else digest(extra)
        self.fingerprint = ("dry " if host.dry_run else "trial " if host.trial else "") + plain
        # A live result may serve a trial, but never the other way round.
        usable = (self.fingerprint,) if host.dry_run else (self.fingerprint, plain)
        details = NodeEnded(fingerprint=self.fingerprint)
        (original, *inside), is_outdated = self._counterpart(usable)
        if original and original.has_result:
            runtime.finished_effects.settle(self.span)
            for note in (*original.notes, *model_call_notes(inside)):
                self.emit(note.event, note.data)
            if inside:
                await self._commit_inner_memos({each.span: each for each in inside})
            return await self._accept(original.result, {**details, "reused": True})
        if original and not self.past and attempt == 1:
            for note in model_call_notes([original]):
                self.emit(note.event, note.data)
            self.take_over(original)
        began, is_whole = time.monotonic(), acts and not node.streams
        self.reads = self.reads or Reads()
        token = reading.set(self.reads)
        try:
            output = await (self._act(is_outdated) if is_whole else self._execute())
        finally:
            reading.reset(token)
            self.note_reads()
        levels = (output.metadata, node.metadata_hint(), node.kind_metadata)
        costly = any(_first(part, *levels) for part in ("token_cost", "side_effects", "from_person"))
        return await self._accept(output, details, costly or self.spent or time.monotonic() - began > SLOW_SECONDS)

    def _counterpart(self, fingerprints: Sequence[str]) -> tuple[Sequence[Any], bool]:
        """The earlier execution that is unchanged, or None, and those inside it. Also whether a file ruled one out."""
        fork, is_outdated = self.runtime.options.fork, False
        found: Sequence[Any] = [None]
        if fork is None or self.scope.rerun or self.span in fork.rerun:
            return found, False
        if self.planned.body:
            changed = (*fork.rerun, *fork.edits)
            is_pinned = any(each.path in self.runtime.options.pins for each in self.planned.walk())
            if is_pinned or any(is_inside(span, self.span) for span in changed):
                return found, False
        for records in fork.counterparts(self.span, self.state, self.runtime.digest_of(self.planned)):
            record = records[0]
            if not (record.has_result or record.steps):
                continue
            if (record.end.get("fingerprint") if record.has_result else record.steps_fingerprint) not in fingerprints:
                continue
            if not are_unchanged(reads_in(note for each in records for note in each.notes), self.folder):
                is_outdated = True
            elif record.has_result:
                return records, False
            elif found[0] is None:
                found = records
        return found, is_outdated

    async def _execute(self) -> NodeOutput:
        node = self.node
        if not node.streams:
            output = await node.execute(self.state)
        else:
            result = await node.execute_stream(self.state, self, self.span)
            if isinstance(result, Pause):
                output = result.resume(await self.ask("answer", result.question))
            else:
                output = result.output if isinstance(result, Continue) else result
        if not isinstance(output, NodeOutput):
            raise StudioError(f"the node must return a NodeOutput, but returned {type(output).__name__}")
        return output

    async def _accept(self, output: NodeOutput, details: NodeEnded = _PLAIN, durable: bool = False) -> _Result:
        received = self.state.received
        deltas = _frozen(output.deltas, received)
        result = _Result(apply_deltas(received, deltas, self.scope.around), deltas, output.next, details, durable)
        if self.node.kind_metadata.token_cost and len(deltas) == 1 and isinstance(deltas[0].value, str):
            self.runtime.said.append(deltas[0].value)
        if output.memo is not None:
            result.memo = freeze(output.memo)
            await self.node.commit(result.memo, self)
        return result

    def _leave(self, result: ContainerResult) -> _Result:
        received = self.state.received
        fields = apply_deltas(fields_of(result.state), _frozen(result.deltas), self.scope.around)
        changes = Changes(changed_from(received, fields))
        return _Result(fields, changes, result.next, {"reason": result.reason} if result.reason else {})

    def _send(self, result: _Result) -> Finished:
        fields, state = result.fields, self.state
        try:
            messages = fire(
                self._edges, FieldState(fields, state.surroundings, state.context), result.next, self.planned
            )
        except StudioError as error:
            self._report_result(result, ())  # The result may have been paid for, and only an edge is at fault.
            failure = self._as_failure(error)
            self.emit("node_failed", NodeEnded(error=failure.reason), True)
            raise failure from error
        if self.runtime.listeners:
            self._report_result(result, messages)
        return Finished(fields, messages, result.next.end, result.halts)

    def _fail(self, failure: NodeFailure) -> Finished:
        reason = failure.reason if failure.span == self.span else str(failure)
        details = NodeEnded(error=reason)
        if failure.span != self.span:
            details["cause"] = failure.span
        elif failure.__cause__ and (places := user_traceback(failure.__cause__)):
            details["traceback"] = places
        try:
            finished = self._error_messages(reason)
        except StudioError as error:
            self.emit("node_failed", details | {"error": f"{reason}; then {error}"}, True)
            raise NodeFailure(self.planned.path, self.span, f"{reason}; then {error}") from failure
        if not finished.messages:
            self.emit("node_failed", details, True)
            raise failure
        self.emit("node_failed", details | {"handled": True, "fired": [e.index for e, _ in finished.messages]}, True)
        return finished

    def _error_messages(self, reason: str) -> Finished:
        state = self.state
        fields = apply_deltas(state.received, [Delta.put("error", reason)], self.scope.around)
        after = FieldState(fields, state.surroundings, state.context)
        return Finished(fields, fire(self._edges, after, Next.FOLLOW, failed=True))

    async def _replay_failure(self) -> Finished:
        """A failure that an error edge took is part of the run's history, and is not tried again."""
        assert self.past is not None
        if self.planned.body:
            await self._commit_inner_memos(self.runtime.past)
        return self._error_messages(self.past.error)

    async def _commit_inner_memos(self, spans: Mapping[str, SpanRecord]) -> None:
        inner = {node.path: node for node in self.planned.walk()}
        records = [r for r in spans.values() if r.has_result and is_inside(r.span, self.span)]
        for record in sorted(records, key=lambda record: record.ended or 0):
            if record.result.memo is not None:
                planned = inner[record.path]
                sink = NodeSink(self.scope, planned, record.span)
                await self.runtime.node_for(planned).commit(record.result.memo, sink)

    def _as_failure(self, raised: BaseException) -> NodeFailure:
        """Re-raises what is no failure: a stop, a suspension, an interrupt."""
        error = sole_cause(raised)
        if isinstance(error, NodeFailure):
            return error
        task = asyncio.current_task()
        stopped = isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0
        if stopped or isinstance(error, Suspended | KeyboardInterrupt | GeneratorExit):
            if not self._quiet and not isinstance(error, GeneratorExit):
                waiting = isinstance(error, Suspended) and error.status == "waiting"
                self.emit("node_cancelled", NodeEnded(waiting=True) if waiting else {})
            raise error
        failure = NodeFailure(self.planned.path, self.span, self.host.secrets.scrub(describe(error)))
        failure.__cause__ = error
        return failure

    async def _hold(self, reason: Literal["breakpoint", "step", "pause", "failure"], error: str) -> Stop:
        gate = self.runtime.gate
        assert gate is not None
        is_container = isinstance(self.node, Container)
        stop = Stop(self.planned.path, self.span, reason, self.state, is_container, self._preview, error)
        try:
            with self.scope.clocks_stopped():
                await gate.hold(stop, lambda: self.emit("paused", Setback(reason=reason, error=error), True))
        except asyncio.CancelledError:
            self.emit("node_cancelled", {})
            raise
        self.emit("resumed", {})
        self._edit(stop.edits)
        return stop

    async def _preview(self, edits: Mapping[str, Json]) -> Json:
        return self.host.secrets.scrub_value(await self.node.preview(self._edited(edits), self))

    def _edit(self, edits: Mapping[str, Json], logged: bool = False) -> None:
        if edits:
            if not logged:
                before = {key: self.state.get(key) for key in edits}
                self.emit("value_edited", Edited(values=freeze(edits), before=before), True)
            self.state = self._edited(edits)

    def _edited(self, edits: Mapping[str, Json]) -> FieldState:
        state = self.state
        fields = apply_deltas(state.received, _frozen(NodeOutput(edits).deltas), self.scope.around)
        context = {key: field for key, field in state.context.items() if key not in edits}
        messages = [
            (edge, {key: fields[key] if key in edits else field for key, field in brought.items()})
            for edge, brought in state.messages
        ]
        return FieldState(fields, state.surroundings, context, messages)

    def _report_start(self) -> None:
        state = self.state
        details: NodeStarted = {
            "input": FieldValues(state.received),
            "attributes": state.attributes,
            "arrivals": arrivals_of(state),
            "config": self.runtime.digest_of(self.planned),
        }
        self.emit("node_started", details | {"container": True} if self.planned.body else details)

    def _report_result(self, result: _Result, messages: Sequence[Message]) -> None:
        if self._quiet:
            return
        details: NodeEnded = {"deltas": result.deltas, "fired": [edge.index for edge, _ in messages], **result.details}
        if result.next.targets is not None:
            details["next"] = list(result.next.targets)
        if result.next.end:
            details["ends"] = True
        if result.memo is not None:
            details["memo"] = result.memo
        self.emit("node_finished", details, result.durable)


class _Attempted(Exception):
    """Every attempt failed. Unlike a fault of an edge, this may go to the node's error edges."""

    def __init__(self, failure: NodeFailure) -> None:
        self.failure = failure


def _with_doubt(failure: NodeFailure) -> NodeFailure:
    if failure.reason.endswith(_IN_DOUBT) or isinstance(failure.__cause__, RepeatDeclinedError):
        return failure
    separator = "\n" if "\n" in failure.reason else ". "
    explained = NodeFailure(failure.path, failure.span, failure.reason.rstrip(".") + separator + _IN_DOUBT)
    explained.__cause__ = failure.__cause__
    return explained


def _first(part: str, *levels: NodeMetadata | None) -> Any:
    """One part of the metadata, from the first level that gives it."""
    for level in levels:
        if level is not None and (value := getattr(level, part)) is not None:
            return value
    return None


def _frozen(deltas: Sequence[Delta], before: Fields = NO_FIELDS) -> list[Delta]:
    frozen = []
    for delta in deltas:
        op, key, value = delta
        if not isinstance(key, str) or op not in ("put", "delete", "append"):
            raise StudioError(f"({op!r}, {key!r}) is no delta: it takes put, delete or append, and a text key")
        replaced = before.get(key) if type(value) is list and op == "put" else None
        try:
            fixed = refreeze(value, replaced.value) if replaced else freeze(value)
        except InvalidValueError as error:
            raise StudioError(f"cannot write the field '{key}': {error}") from None
        frozen.append(delta if fixed is value else Delta(op, key, fixed))
    return frozen

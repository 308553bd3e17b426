"""Awaits what the scheduler starts inside one container."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from studio.base.problems import StudioError
from studio.base.spans import child_span, stack_of
from studio.base.values import Json, freeze
from studio.engine.execution.failures import Halted, NodeFailure, Suspended, describe
from studio.engine.execution.pool import Pool
from studio.engine.execution.scope import Clock, Scope
from studio.engine.execution.sink import NodeSink
from studio.engine.execution.turn import Execution
from studio.engine.log.events import BodyStarted, NodeEnded
from studio.engine.reply import MESSAGE
from studio.engine.scheduling.routing import fire
from studio.engine.scheduling.scheduler import Action, Message, Scheduler, Skip, Start
from studio.engine.state.fields import NO_FIELDS, Fields, apply_deltas, written
from studio.engine.state.joins import join, update
from studio.engine.state.overlay import changed_from, overlaid
from studio.engine.state.views import FieldState, FieldValues, fields_of
from studio.sdk.container import Container
from studio.sdk.output import Delta, Next
from studio.sdk.plan import PlannedEdge, PlannedNode, ResourceRef
from studio.sdk.state import State

_BREATH_SECONDS = 0.01
"""Nodes that never wait would otherwise keep timers, streams and a stop from their turn."""


@dataclass(slots=True)
class PassResult:
    """Implements `BodyResult`."""

    scope: Scope
    came_back: Fields
    returned: bool
    ended: bool
    stopped_at: Sequence[str]
    """Where the flow stopped, for a message, if nothing came back."""
    halted: bool
    """An answer had no edge, so the run or the map's item is done."""
    failed: bool = False
    passed: Fields = field(default_factory=lambda: NO_FIELDS)
    """What came back without the ways that halted."""

    @property
    def state(self) -> State:
        return FieldState(update(self.scope.received, self.came_back), self.scope.surroundings, self.scope.context)

    @property
    def fields(self) -> Mapping[str, Json]:
        return FieldValues(self.came_back)

    @property
    def written(self) -> Mapping[str, Json]:
        return FieldValues(changed_from(self.scope.received, self.came_back))


class BodyRunner:
    """Implements `Body` for one attempt of one container."""

    def __init__(self, owner: NodeSink, state: FieldState, span: str, clock: Clock | None, guarded: bool) -> None:
        outer, planned = owner.scope, owner.planned
        assert planned.body is not None and planned.kind is not None and issubclass(planned.kind, Container)
        fork = outer.runtime.options.fork
        self.owner = owner
        self.body = planned.body
        self.kind = planned.kind
        self._scope = Scope(
            outer.runtime,
            span,
            state.received,
            state.surroundings,
            state.context,
            outer.pool,
            outer,
            clock,
            guarded or outer.guarded,
            outer.rerun or bool(fork and owner.span in fork.rerun),
            outer.earlier_items,
        )
        self._scheduler: Scheduler | None = None
        self._items = 0
        self.keeps_failures = False
        """It caught failures, and what followed it is in the log, so a resume must not try those nodes again."""

    @property
    def is_own_task(self) -> bool:
        return any(frame.item for frame in stack_of(self.owner.span))

    async def run(
        self, state: State, *, round: int | None = None, context: Mapping[str, Json] | None = None, fresh: bool = False
    ) -> PassResult:
        if fresh or not self._scheduler:
            self._scheduler = Scheduler(self.body, self.kind.start)
        scope = self._scope_for(fields_of(state), "" if round is None else f"#{round}", context or {})
        result = await _Pass(self, scope, self._scheduler).run({"iteration": round} if round else {})
        if result.halted and isinstance(self.owner, Execution):
            raise Halted(fields_of(result.state))
        return result

    async def run_each(
        self, state: State, contexts: Iterable[Mapping[str, Json]], max_parallel: int, *, catch: bool = False
    ) -> list[PassResult]:
        items = list(enumerate(contexts, self._items + 1))
        self._items += len(items)
        pending = iter(items)
        self.keeps_failures = bool(catch and self.owner.past and self.owner.past.settled)
        results: dict[int, PassResult] = {}
        faults: dict[int, StudioError | Suspended] = {}
        at_work: dict[int, asyncio.Event] = {}

        async def work() -> None:
            for number, context in pending:
                scope = self._scope_for(fields_of(state), f"[{number}]", context)
                scope.pool = Pool(scope.runtime.host)
                scope.guarded |= catch
                scope.earlier_items = (*scope.earlier_items, *at_work.values())
                at_work[number] = asyncio.Event()
                try:
                    scheduler = Scheduler(self.body, self.kind.start)
                    results[number] = await _Pass(self, scope, scheduler).run({"item": number, "items": self._items})
                    scope.runtime.turned_down.update(results[number].written if results[number].halted else ())
                except (StudioError, Suspended) as fault:
                    if catch and isinstance(fault, NodeFailure) and not scope.runtime.broken:
                        results[number] = PassResult(scope, NO_FIELDS, False, False, (), False, failed=True)
                    else:
                        faults[number] = fault
                finally:
                    at_work.pop(number).set()
                    await scope.pool.close()

        async with asyncio.TaskGroup() as group:
            for _ in range(min(max_parallel, len(items))):
                group.create_task(work())
        if faults:
            raise _decisive([faults[number] for number in sorted(faults)], self._scope.guarded)
        return [results[number] for number, _ in items]

    async def run_member(self, name: str, state: State, *, round: int, context: Mapping[str, Json]) -> PassResult:
        scope, node = self._scope_for(fields_of(state), f"#{round}", context), self.body.nodes[name]
        entering = [edge for edge in node.incoming if edge.source == self.kind.start and round == 1]
        if not (self.owner.past and self.owner.past.settled):
            self.owner.emit("body_started", BodyStarted(iteration=round, fired=[edge.index for edge in entering]))
        if scope.runtime.broken:
            raise scope.runtime.broken
        span, messages = child_span(scope.span, name, ()), [(PlannedEdge(0, self.kind.start, name), scope.received)]
        finished = await Execution(scope, node, span, scope.received, messages, node.outgoing, BodyRunner).run()
        chosen = [edge.target for edge, _ in finished.messages if edge.target in self.body.nodes]
        result = PassResult(scope, finished.fields, not chosen, False, chosen, False)
        if result.returned and scope.pool.memories and not self.is_own_task:
            scope.pool.memories.team_answered(self.owner.planned, FieldValues(scope.received), result.written)
        return result

    async def resource(self, ref: ResourceRef) -> Any:
        return await self.owner.resource(ref)

    def changed(self, state: State, deltas: Sequence[Delta]) -> State:
        frozen = [delta._replace(value=freeze(delta.value)) for delta in deltas]
        scope = self._scope
        return FieldState(apply_deltas(fields_of(state), frozen, scope.around), scope.surroundings, scope.context)

    def _scope_for(self, fields: Fields, marker: str, context: Mapping[str, Json]) -> Scope:
        base = self._scope
        hiding = {key: written(freeze(value), fields.get(key)) for key, value in context.items()}
        hiding = {**base.context, **hiding, **base.runtime.fixed}
        return replace(base, span=base.span + marker, received=fields, context=hiding)


class _Pass:
    """One pass through a body. It ends when nothing runs any more."""

    def __init__(self, runner: BodyRunner, scope: Scope, scheduler: Scheduler) -> None:
        self._runner = runner
        self._body = runner.body
        self._scope = scope
        self._scheduler = scheduler
        self._group = asyncio.TaskGroup()
        self._faults: dict[str, NodeFailure | Suspended] = {}
        self._doomed = False
        self._halted: tuple[str, ...] = ()
        self._endings: dict[str, Fields] = {}
        self._dead_ends: dict[str, None] = {}

    async def run(self, details: BodyStarted) -> PassResult:
        scope, owner, kind = self._scope, self._runner.owner, self._runner.kind
        state = FieldState(scope.received, scope.surroundings, scope.context)
        edges = self._scheduler.topology.outgoing[kind.start]
        messages = fire(edges, state, Next.FOLLOW, lenient=kind.start in kind.ends)
        if not (owner.past and owner.past.settled):
            owner.emit("body_started", details | {"fired": [edge.index for edge, _ in messages]})
        if not messages:
            self._dead_ends[kind.start] = None
        async with self._group:
            # Always on a task of its own, so that deep nesting does not deepen Python's stack.
            for start in self._starts(self._scheduler.begin(messages)):
                self._group.create_task(self._work(start))
        if self._faults:
            in_order = [self._faults[name] for name in self._body.nodes if name in self._faults]
            raise _decisive(in_order, scope.guarded)
        return self._result()

    async def _work(self, start: Start) -> None:
        """Run a node, and go on with its first successor: a task for each node would cost more than most nodes."""
        scope, runtime, scheduler = self._scope, self._scope.runtime, self._scheduler
        while True:
            if (now := time.monotonic()) > runtime.breathe_at:
                runtime.breathe_at = now + _BREATH_SECONDS
                await asyncio.sleep(0)
            name = start.node.name
            try:
                if runtime.broken:
                    raise runtime.broken
                execution = self._execution(start)
                if (
                    self._runner.keeps_failures
                    and (past := execution.past)
                    and past.status == "failed"
                    and not past.settled
                ):
                    raise NodeFailure(start.node.path, execution.span, past.end.get("error", ""))
                finished = await execution.run()
            except (NodeFailure, Suspended) as fault:
                self._faults[name] = fault
                # If the failure may be caught, all that can run does, so that timing decides nothing.
                self._doomed |= isinstance(fault, NodeFailure) and not scope.guarded
                return
            fields, messages, ends = finished.fields, finished.messages, finished.ends
            # The first edge nearly always triggers, and asking it alone saves a generator for each node.
            if ends:
                self._endings[name] = fields
            elif not messages or not (messages[0][0].trigger or any(edge.trigger for edge, _ in messages)):
                if finished.halts or (_has_choices(start.node) and not any(edge.on_error for edge, _ in messages)):
                    # The scheduler never hears of it, so nothing that waits for it starts, not even a join.
                    self._endings[name], self._halted = fields, (*self._halted, name)
                    return
                self._dead_ends[name] = None
            starts = self._starts(scheduler.finish(start, fields, messages, ends))
            if not starts:
                return
            start = starts[0]
            for other in starts[1:]:
                self._group.create_task(self._work(other))

    def _execution(self, start: Start) -> Execution:
        node, messages = start.node, start.messages
        span = child_span(self._scope.span, node.name, start.round.numbers)
        try:
            fields = messages[0][1] if len(messages) == 1 else self._join(messages)
            fields = fields if start.base is None else update(start.base, fields)
            edges = self._scheduler.topology.outgoing[node.name]
            return Execution(self._scope, node, span, fields, messages, edges, BodyRunner)
        except Exception as error:
            raise self._failure(node, span, describe(error)) from error

    def _starts(self, actions: Sequence[Action]) -> list[Start]:
        starts = []
        for action in actions:
            if isinstance(action, Start):
                starts.append(action)
                continue
            node, runtime = action.node, self._scope.runtime
            span = child_span(self._scope.span, node.name, action.round.numbers)
            if not isinstance(action, Skip):
                self._faults[node.name] = self._failure(node, span, action.message)
                self._doomed |= not self._scope.guarded
            elif runtime.listeners and span not in runtime.past:
                runtime.emit("node_skipped", node.path, span, {})
        return [] if self._doomed else starts

    def _failure(self, node: PlannedNode, span: str, message: str) -> NodeFailure:
        runtime = self._scope.runtime
        failure = NodeFailure(node.path, span, runtime.host.secrets.scrub(message))
        runtime.emit("node_failed", node.path, span, NodeEnded(error=failure.reason))
        return failure

    def _join(self, messages: Sequence[Message], *more: Fields) -> Fields:
        return join([*(fields for _, fields in messages), *more], self._body.reducers)

    def _result(self) -> PassResult:
        port, *other_ports = self._runner.kind.ends
        messages, returned = self._scheduler.collect(port)
        ended = bool(self._endings)
        for other in other_ports:
            more, reached = self._scheduler.collect(other)
            messages, ended = sorted(messages + more, key=lambda message: message[0].index), ended or reached
        names = [name for name in self._body.nodes if name in self._endings] if self._endings else ()
        passed = came_back = self._join(messages, *(self._endings[name] for name in names))
        if halted := bool(self._halted):
            endings = (self._endings[name] for name in names if name not in self._halted)
            passed = self._join([each for each in messages if each[0].trigger], *endings)
            if MESSAGE in changed_from(self._scope.received, passed):  # A draft must not spoil another way's reply.
                came_back = overlaid(came_back, {MESSAGE: passed[MESSAGE]})
        return PassResult(self._scope, came_back, returned, ended, sorted(self._dead_ends), halted, False, passed)


def _has_choices(node: PlannedNode) -> bool:
    return any(edge.choice is not None for edge in node.outgoing)


def _decisive(faults: Sequence[StudioError | Suspended], guarded: bool) -> BaseException:
    """What a body raises. A failure that may be caught waits until its suspended siblings have run."""
    failures = [fault for fault in faults if not isinstance(fault, Suspended)]
    suspensions = sorted((f for f in faults if isinstance(f, Suspended)), key=lambda each: each.status == "waiting")
    return suspensions[0] if suspensions and (guarded or not failures) else failures[0]

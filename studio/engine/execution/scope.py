"""What the nodes of one run, and of one pass through a container, have in common."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from studio.base.code_files import KeptCode
from studio.base.names import CALLER
from studio.base.problems import StudioError
from studio.base.values import InvalidValueError, Json, freeze
from studio.engine.control import Gate, RunControl
from studio.engine.execution.carrying import Turn
from studio.engine.execution.effects import Effect, FinishedEffects, UnknownEffects, effects_in
from studio.engine.execution.failures import Suspended, describe
from studio.engine.execution.pool import Pool
from studio.engine.log.events import Event
from studio.engine.log.reuse import Fork, Pin, config_digest
from studio.engine.log.trace import SpanRecord, Trace
from studio.engine.state.fields import NO_FIELDS, Field, Fields, written
from studio.engine.state.overlay import overlaid
from studio.sdk.model import Message
from studio.sdk.node import Node
from studio.sdk.output import Answer, Question, Usage
from studio.sdk.plan import PlannedNode
from studio.sdk.resource import Host


@dataclass(frozen=True, slots=True)
class Ask:
    """A question and who asks it."""

    path: str
    span: str
    question: Question
    deadline: float | None = None
    """When its timeout passes, in seconds since the epoch."""
    earlier_items: Sequence[asyncio.Event] = field(default=(), compare=False, repr=False)
    """Inside maps: each is set when an item before this one has ended."""

    @property
    def name(self) -> str:
        return self.path.rpartition(">")[2]


Responder = Callable[[Ask], Awaitable[Answer | None]]
"""Gives None if nobody can answer now. The run then ends as `waiting` once the other branches have."""


@dataclass(frozen=True, slots=True)
class Budget:
    """No call starts once the run, resumed parts included, has used this much."""

    tokens: int | None = None
    cost: float | None = None
    tokens_if_known: int | None = field(default=None, kw_only=True)
    """A limit that nobody asked for, which must not rule out the servers that report no usage."""

    def __post_init__(self) -> None:
        for unit, limit in (("token", self.tokens), ("cost", self.cost)):
            if limit is not None and not 0 <= limit < math.inf:
                raise StudioError(f"the {unit} budget must be a number from 0, not {limit}")

    def overrun(self, used: Usage) -> str:
        tokens = self.tokens_if_known if self.tokens is None and used.tokens is not None else self.tokens
        for unit, limit, amount in (("token", tokens, used.tokens), ("cost", self.cost, used.cost)):
            if limit is not None and amount is None:
                remedy = "set the model's prices" if used.tokens is not None else "the server reports no usage"
                return f"the {unit} budget cannot be kept, because the amount used is unknown: {remedy}"
            if limit is not None and amount is not None and amount >= limit:
                return f"the {unit} budget of {limit:g} is spent ({amount:g} used)"
        return ""

    async def guard(self, used: Usage) -> None:
        if overrun := self.overrun(used):
            raise Suspended("over_budget", overrun)


Guard = Callable[[Usage], Awaitable[None]]
"""Is given what the run has used, before each call. It raises `Suspended` to keep the call from starting."""


@dataclass(slots=True)
class RunOptions:
    responder: Responder | None = None
    control: RunControl | None = None
    guards: list[Guard] = field(default_factory=list)
    past: Trace | None = None
    """The log of this same run so far, to resume it."""
    fork: Fork | None = None
    pins: Mapping[str, Pin] = field(default_factory=dict)
    only: SpanRecord | None = None
    """Run just this node, on the input that it had."""
    slots: asyncio.Semaphore | None = None
    """The run is stored at once, but its nodes wait for one of these."""
    queue: Callable[[], Awaitable[None]] | None = None
    """A stored turn waits for this before it takes its thread."""
    place: str = ""
    """Names a worker's copy of the graph's folder."""
    turn: Turn | None = None
    memories: Mapping[str, Sequence[Message]] = field(default_factory=dict)
    """What memories start with, outside a thread."""
    digests: dict[PlannedNode, str] = field(default_factory=dict)
    """Of the nodes' configs. Runs may share them if their plan holds no live object, whose state could change."""
    kept_code: KeptCode | None = None
    again: bool = False
    """The user has agreed beforehand that finished side effects are repeated."""
    fixes_caller: Callable[[Json], bool] = lambda _caller: False
    """Whether a run's caller is one that nothing in the graph may replace."""
    computes_caller: bool = False
    """A node is set to write `caller`. Where an edge loses that, the run's own must not stand in for it."""


Saving = Future[Exception | None]
"""Work on the disk that another thread does. It gives the error that it met, if any."""

Recorder = Callable[[Event], Saving | None]
"""A listener. If it gives a `Saving`, nothing that follows from the event starts until that is done."""


class Runtime:
    """One execution of a run."""

    def __init__(self, host: Host, options: RunOptions, listeners: list[Recorder]) -> None:
        self.host = host
        self.options = options
        self.listeners = listeners
        self.past = options.past.spans if options.past else {}
        earlier = options.past or (options.fork.original if options.fork else None)
        self.unknown_effects = UnknownEffects(earlier.events if earlier else ())
        effects = effects_in(earlier.events) if earlier else []
        self.inherited_effects = [] if options.past else [effect.listed() for effect in effects]
        effects = effects if options.past else [Effect(*each) for each in self.inherited_effects]
        self.finished_effects = FinishedEffects(effects, host.plan.nodes if effects and host.plan else ())
        self.pool = Pool(host)
        host.resource = lambda ref: self.pool.get(ref.resource, ref.resource)
        self.usage = options.past.usage if options.past else Usage()
        self.unanswered: list[Ask] = []
        self.said: list[str] = []
        """Each text that was the whole result of a node that uses a model. The reply is sought among them."""
        self.broken: Suspended | None = None
        """Set when a listener fails. Nothing more is started, since its result could not be kept."""
        self.store_error: Exception | None = None
        self.saving: Saving | None = None
        self.gate: Gate | None = None
        self.breathe_at = 0.0
        self.turned_down: set[str] = set()
        """The fields of a map's items that ended at an answer."""
        self.caller = self.fixed = NO_FIELDS
        """The run's `caller`, as an attribute of every node. If it is `fixed`, it also hides any field of that name."""
        self._nodes: dict[PlannedNode, Node] = {}
        self._attributes: dict[PlannedNode, Fields] = {}

    def emit(self, name: str, path: str, span: str, data: Mapping[str, Any], durable: bool = False) -> None:
        event = Event(name, path, span, time.time(), data, durable)
        for listener in self.listeners:
            try:
                if isinstance(saving := listener(event), Future):
                    self.saving = saving
            except Exception as error:
                self.listeners = [other for other in self.listeners if other is not listener]
                self.broken = self.broken or Suspended("failed", describe(error))

    async def saved(self) -> None:
        """Wait until the durable events so far are on disk. Other runs on this loop go on meanwhile."""
        if saving := self.saving:
            if error := await asyncio.shield(asyncio.wrap_future(saving)):
                self.broken, self.store_error = self.broken or Suspended("failed", describe(error)), error
            if self.saving is saving:
                self.saving = None

    def node_for(self, planned: PlannedNode) -> Node:
        node = self._nodes.get(planned)
        if node is None:
            assert planned.kind is not None
            node = self._nodes[planned] = planned.kind(planned)
        return node

    def take_caller(self, given: Fields) -> None:
        """It stays the input's own write, so that a join or a map sees no second one where an edge names it."""
        if caller := given.get(CALLER):
            self.fixed = {CALLER: caller} if self.options.fixes_caller(caller.value) else NO_FIELDS
            self.caller = self.fixed if self.options.computes_caller else {CALLER: caller}

    def attributes_of(self, planned: PlannedNode, around: Fields) -> Fields:
        """Made once, so that an attribute that several edges carry is one write."""
        if not planned.settings.attributes:
            return around
        if planned not in self._attributes:
            self._attributes[planned] = {
                key: written(_attribute(value))
                for key, value in planned.settings.attributes.items()
                if key not in self.caller
            }
        return overlaid(around, self._attributes[planned])

    def digest_of(self, planned: PlannedNode) -> str:
        digests = self.options.digests
        if planned not in digests:
            digests[planned] = config_digest(planned)
        return digests[planned]


def _attribute(value: Any) -> Any:
    try:
        return freeze(value)
    except InvalidValueError:
        return value  # A graph built in Python may lend its nodes a live object, such as a connection.


@dataclass(slots=True)
class Scope:
    """One pass through a container's body."""

    runtime: Runtime
    span: str
    received: Fields
    surroundings: Fields
    context: Fields
    pool: Pool
    """For `$factory` resources: the run's, or the map item's."""
    parent: Scope | None = None
    clock: Clock | None = None
    """The container's timeout."""
    guarded: bool = False
    """An error edge or a retry further out may catch a failure."""
    rerun: bool = False
    """A fork asked to run the container again."""
    earlier_items: Sequence[asyncio.Event] = ()

    def around(self, key: str) -> Field | None:
        """What the nearest container that has `key` received."""
        scope: Scope | None = self
        while scope:
            if key in scope.received:
                return scope.received[key]
            scope = scope.parent
        return None

    @contextlib.contextmanager
    def clocks_stopped(self) -> Iterator[None]:
        """Time spent in the debugger does not count against the containers' timeouts."""
        with contextlib.ExitStack() as stack:
            scope: Scope | None = self
            while scope:
                if scope.clock:
                    stack.enter_context(scope.clock.stopped())
                scope = scope.parent
            yield


class Clock:
    """A timeout that can be stopped for a while."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._holds = 0
        self._left = 0.0

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        now = asyncio.get_running_loop().time
        self._holds += 1
        if self._holds == 1 and not self._timeout.expired():
            self._left = (self._timeout.when() or 0) - now()
            self._timeout.reschedule(None)
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds and not self._timeout.expired():
                self._timeout.reschedule(now() + self._left)

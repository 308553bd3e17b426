"""The scheduler: a deterministic state machine. Results go in; nodes to start come out. It awaits nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from studio.base.names import TERMINATE
from studio.engine.scheduling.topology import Region, Unit, topology_of
from studio.engine.state.fields import Fields
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode

Message: TypeAlias = tuple[PlannedEdge, Fields]


@dataclass(slots=True)
class Cycle:
    """One entry into a cycle."""

    unit: Unit
    outer: Round
    head: str
    number: int = 0
    last: bool = False
    sent: Fields | None = None
    """What the head last sent on."""


class Round:
    """The progress of one pass through a region."""

    __slots__ = ("cycle", "edges_in", "numbers", "region", "triggers_in", "unresolved")

    def __init__(self, region: Region, cycle: Cycle | None = None) -> None:
        self.region = region
        self.cycle = cycle
        self.numbers: tuple[int, ...] = (*cycle.outer.numbers, cycle.number) if cycle else ()
        self.edges_in = region.edges_in.copy()
        self.triggers_in = region.triggers_in.copy()
        self.unresolved = len(region.units)


@dataclass(slots=True)
class Start:
    node: PlannedNode
    messages: list[Message]
    """Unread messages, in edge order."""
    base: Fields | None
    """For the head of a cycle after its first round: the fields that the messages update."""
    round: Round
    unit: Unit


@dataclass(slots=True)
class Skip:
    node: PlannedNode
    round: Round


@dataclass(slots=True)
class Fault:
    """The graph cannot go on from this node."""

    node: PlannedNode
    round: Round
    message: str


Action: TypeAlias = Start | Skip | Fault

_DECIDED = -1


class Scheduler:
    """Schedules one run of a container: all passes of a loop, or one item of a map."""

    def __init__(self, body: PlannedBody, start: str) -> None:
        self._body = body
        self.topology = topology_of(body, start)
        self._unread: dict[str, dict[PlannedEdge, Fields]] = {}
        self._triggers: dict[str, set[PlannedEdge]] = {}
        self._actions: list[Action] = []
        self._resolved: deque[tuple[Round, Unit]] = deque()

    def begin(self, messages: Sequence[Message]) -> list[Action]:
        """Start a pass with what the start port sends."""
        whole = Round(self.topology.whole)
        self._deliver(messages, whole, False)
        self._resolved.append((whole, whole.region.head))
        self._skip_untriggered(whole)
        return self._settle()

    def finish(self, start: Start, sent: Fields, messages: Sequence[Message], ends: bool = False) -> list[Action]:
        """Take a node's result: its fields, the edges that it fired, and whether it ends the container."""
        cycle = start.round.cycle
        if cycle and start.unit is start.round.region.head:
            cycle.sent = sent
        self._deliver(messages, start.round, ends)
        self._resolved.append((start.round, start.unit))
        return self._settle()

    def collect(self, port: str) -> tuple[list[Message], bool]:
        """After a pass: what reached an end port, and whether a triggering edge did."""
        return self._read(port), bool(self._triggers.pop(port, None))

    def _deliver(self, messages: Sequence[Message], round: Round, ends: bool) -> None:
        for edge, fields in messages:
            self._unread.setdefault(edge.target, {})[edge] = fields
            if edge.trigger:
                self._triggers.setdefault(edge.target, set()).add(edge)
        if round.cycle:
            if ends:
                self._break_out(round, None)
            for edge, _ in messages:
                if edge.breaks or (edge.target == TERMINATE and edge.trigger):
                    self._break_out(round, edge)

    def _break_out(self, round: Round, edge: PlannedEdge | None) -> None:
        """Make this the last round of every cycle that `edge` leaves; without one, of all."""
        while round.cycle and (edge is None or edge.target not in round.region.members):
            round.cycle.last = True
            for other in self.topology.outgoing[edge.source] if edge else ():
                if other.target in round.region.members and other.target in self._triggers:
                    self._triggers[other.target].discard(other)
            round = round.cycle.outer

    def _settle(self) -> list[Action]:
        while self._resolved:
            round, unit = self._resolved.popleft()
            edges_in, triggers_in = round.edges_in, round.triggers_in
            for target, triggers in unit.edges_out:
                index = target.index
                if edges_in[index] == _DECIDED:
                    continue
                edges_in[index] -= 1
                triggers_in[index] -= triggers
                if not edges_in[index] or (triggers and not triggers_in[index]):
                    self._decide(round, target)
            round.unresolved -= 1
            if not round.unresolved and round.cycle:
                self._end_round(round.cycle)
        actions, self._actions = self._actions, []
        return actions

    def _decide(self, round: Round, unit: Unit) -> None:
        """No triggering edge is open. Skip at once if none fired; else start when the data edges are settled too."""
        reached = list(filter(self._triggers.get, unit.members))
        if not reached:
            self._skip(round, unit)
        elif round.edges_in[unit.index]:
            return
        elif not unit.is_cycle:
            self._start(round, unit, None)
        elif len(reached) == 1:
            self._begin_round(Cycle(unit, round, reached[0]))
        else:
            names = " and ".join(f"'{name}'" for name in reached)
            self._fault(
                reached[0], round, f"a cycle can start at only one member, but edges from outside reached {names}"
            )

    def _start(self, round: Round, unit: Unit, base: Fields | None) -> None:
        name = unit.members[0]
        del self._triggers[name]
        self._actions.append(Start(self._body.nodes[name], self._read(name), base, round, unit))

    def _skip(self, round: Round, unit: Unit) -> None:
        round.edges_in[unit.index] = _DECIDED
        self._actions.extend(Skip(self._body.nodes[name], round) for name in unit.members)
        self._resolved.append((round, unit))

    def _skip_untriggered(self, round: Round) -> None:
        for unit in round.region.never_triggered:
            self._skip(round, unit)

    def _begin_round(self, cycle: Cycle) -> None:
        cycle.number += 1
        round = Round(self.topology.round_of(cycle.unit, cycle.head), cycle)
        self._start(round, round.region.head, cycle.sent)
        self._skip_untriggered(round)

    def _end_round(self, cycle: Cycle) -> None:
        if cycle.last or not self._triggers.get(cycle.head):
            self._triggers.pop(cycle.head, None)
            self._resolved.append((cycle.outer, cycle.unit))
        elif cycle.number < self._body.max_rounds:
            self._begin_round(cycle)
        else:
            members = ", ".join(cycle.unit.members[:8])
            self._fault(
                cycle.head,
                cycle.outer,
                f"the cycle of {members} passed max_rounds ({self._body.max_rounds}): "
                "give its edge back a condition, or raise max_rounds",
            )

    def _fault(self, name: str, round: Round, message: str) -> None:
        self._actions.append(Fault(self._body.nodes[name], round, message))

    def _read(self, name: str) -> list[Message]:
        messages = list(self._unread.pop(name, {}).items())
        if len(messages) > 1:
            messages.sort(key=lambda message: message[0].index)
        return messages

"""Splits a body into regions without cycles, in which each cycle is a single unit."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from studio.sdk.plan import PlannedBody, PlannedEdge


@dataclass(eq=False, slots=True)
class Unit:
    """One node, or one cycle."""

    index: int
    members: tuple[str, ...]
    is_cycle: bool
    edges_in: int = 0
    triggers_in: int = 0
    edges_out: list[tuple[Unit, bool]] = field(default_factory=list)
    """The unit at the end of each edge, and whether the edge triggers."""
    rounds: dict[str, Region] = field(default_factory=dict)
    """For a cycle: its inside, by the member at which it was entered."""


class Region:
    """`members` without the edges into `head`, which runs first."""

    def __init__(self, members: Sequence[str], head: str, edges: Iterable[PlannedEdge]) -> None:
        self.members = frozenset(members)
        inner = [e for e in edges if e.source in self.members and e.target in self.members and e.target != head]
        self.units: list[Unit] = []
        unit_of: dict[str, Unit] = {}
        cycle_of = cycles_among(members, inner)
        for name in members:
            if name not in unit_of:
                unit = Unit(len(self.units), cycle_of.get(name, (name,)), name in cycle_of)
                self.units.append(unit)
                unit_of.update(dict.fromkeys(unit.members, unit))
        for edge in inner:
            source, target = unit_of[edge.source], unit_of[edge.target]
            if source is not target:
                source.edges_out.append((target, edge.trigger))
                target.edges_in += 1
                target.triggers_in += edge.trigger
        self.head = unit_of[head]
        self.never_triggered = [unit for unit in self.units if not unit.triggers_in and unit is not self.head]
        self.edges_in = [unit.edges_in for unit in self.units]
        self.triggers_in = [unit.triggers_in for unit in self.units]


class Topology:
    def __init__(self, body: PlannedBody, start: str) -> None:
        self.outgoing: dict[str, list[PlannedEdge]] = {name: [] for name in (start, *body.nodes)}
        for edge in body.edges:
            self.outgoing[edge.source].append(edge)
        self.whole = Region(list(self.outgoing), start, body.edges)

    def round_of(self, cycle: Unit, head: str) -> Region:
        if head not in cycle.rounds:
            edges = (edge for member in cycle.members for edge in self.outgoing[member])
            cycle.rounds[head] = Region(cycle.members, head, edges)
        return cycle.rounds[head]


def topology_of(body: PlannedBody, start: str) -> Topology:
    if body.topology is None:
        body.topology = Topology(body, start)
    return body.topology  # type: ignore[no-any-return]


def cycles_among(members: Sequence[str], edges: Sequence[PlannedEdge]) -> dict[str, tuple[str, ...]]:
    """For each node on a cycle, all the members of that cycle in declared order."""
    found: dict[str, tuple[str, ...]] = {edge.source: (edge.source,) for edge in edges if edge.source == edge.target}
    links = [(edge.source, edge.target) for edge in edges if edge.source != edge.target]
    order = {name: index for index, name in enumerate(members)}
    if any(order[source] > order[target] for source, target in links) and _has_cycle(members, links):
        import networkx  # Its import costs more than most runs, and most graphs have no cycle.

        graph: networkx.DiGraph[str] = networkx.DiGraph(links)
        for component in networkx.strongly_connected_components(graph):
            if len(component) > 1:
                found.update(dict.fromkeys(component, tuple(sorted(component, key=order.__getitem__))))
    return found


def _has_cycle(members: Sequence[str], links: Sequence[tuple[str, str]]) -> bool:
    sorter = graphlib.TopologicalSorter[str](dict.fromkeys(members, ()))
    for source, target in links:
        sorter.add(target, source)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False

"""Works out what the engine must be told to run a graph in ChatDev's order: layers, breaks and cut-short rounds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx

from studio.sdk import StudioError

MAX_CYCLE_DEPTH = 100


class Link(NamedTuple):
    source: str
    target: str
    trigger: bool


@dataclass
class Schedule:
    layers: dict[str, list[int]] = field(default_factory=dict)
    """Each node's layer in the graph, then in each cycle around it."""
    heads: set[str] = field(default_factory=set)
    """The nodes at which a cycle starts."""
    breaks: set[Link] = field(default_factory=set)
    abandons: dict[Link, list[str]] = field(default_factory=dict)
    """For a break: the later members that others may have triggered, and that the engine would still run."""
    relays: dict[Link, str] = field(default_factory=dict)
    """Data-only edges that the engine would take for a nested cycle, and the head by which they go instead."""

    def in_cycle(self, name: str) -> bool:
        return len(self.layers[name]) > 1


def schedule_of(names: Sequence[str], links: Sequence[Link], starts: Sequence[str]) -> Schedule:
    analysis = _Analysis(links)
    for layer, unit in _layered(names, links):
        analysis.place(unit, [layer], set(names), starts)
    return analysis.schedule


class _Analysis:
    def __init__(self, links: Sequence[Link]) -> None:
        self.schedule = Schedule()
        self._leaving: dict[str, list[Link]] = {}
        self._triggered_by: dict[str, list[str]] = {}
        for link in links:
            self._leaving.setdefault(link.source, []).append(link)
            if link.trigger:
                self._triggered_by.setdefault(link.target, []).append(link.source)

    def place(self, unit: list[str], position: list[int], around: set[str], starts: Sequence[str] = ()) -> None:
        """Place one node or one cycle, which lies within the nodes `around`."""
        if len(unit) == 1 and unit[0] not in self._triggered_by.get(unit[0], ()):
            self.schedule.layers[unit[0]] = position
            return
        if len(position) > MAX_CYCLE_DEPTH:
            raise StudioError(f"cycles are nested past the limit of {MAX_CYCLE_DEPTH} levels")
        members = set(unit)
        reached = [n for n in unit if any(s in around and s not in members for s in self._triggered_by.get(n, ()))]
        heads = [name for name in unit if name in starts] or reached or unit[:1]
        self.schedule.heads.add(heads[0])
        self._place_round(unit, heads[0], position)
        # Which cycles are nested depends on where a run comes in.
        for other in heads[1:]:
            self._mark_breaks(unit, other)

    def _place_round(self, unit: list[str], head: str, position: list[int]) -> None:
        members = set(unit)
        layer_of: dict[str, int] = {}
        inner_units = list(_layered(unit, self._round_links(unit, head, triggers_only=True)))
        for layer, inner in inner_units:
            layer_of.update(dict.fromkeys(inner, layer))
            if inner == [head]:
                self.schedule.layers[head] = [*position, 0]
            else:
                self.place(inner, [*position, layer], members)
        notices = []
        for link in self._exits(unit):
            self.schedule.breaks.add(link)
            late = [name for name in unit if self._outlives(name, link.source, layer_of)]
            self.schedule.abandons.setdefault(link, []).extend(late)
            notices += [Link(link.source, name, False) for name in late]
        nested = {frozenset(inner) for _, inner in inner_units if len(inner) > 1 or inner[0] in self.schedule.heads}
        self._find_relays(unit, head, layer_of, nested, notices)

    def _outlives(self, name: str, leaver: str, layer_of: dict[str, int]) -> bool:
        """Whether `name` comes after `leaver`, yet can be started by a member that does not."""
        last = layer_of[leaver]
        others = (source for source in self._triggered_by.get(name, ()) if source != leaver and source in layer_of)
        return layer_of[name] > last and any(layer_of[source] <= last for source in others)

    def _find_relays(
        self, unit: list[str], head: str, layer_of: dict[str, int], nested: set[frozenset[str]], notices: list[Link]
    ) -> None:
        links = self._round_links(unit, head, triggers_only=False) + notices
        for _, knot in _layered(unit, links):
            tied = frozenset(knot)
            if len(knot) == 1 or tied in nested:
                continue
            entries = {
                link.target for link in links if link.trigger and link.target in tied and link.source not in tied
            }
            if len(entries) == 1 and not any(cycle <= tied for cycle in nested) and not self._leaves_early(tied):
                continue  # The engine runs it as a cycle of one round, which comes to the same.
            for link in links:
                ends = {link.source, link.target}
                backward = not link.trigger and layer_of[link.source] >= layer_of[link.target]
                if backward and len(ends) == 2 and ends <= tied and not any(ends <= cycle for cycle in nested):
                    self.schedule.relays[link] = head

    def _leaves_early(self, tied: frozenset[str]) -> bool:
        return any(self.schedule.abandons.get(link) for name in tied for link in self._leaving.get(name, ()))

    def _mark_breaks(self, unit: list[str], head: str) -> None:
        for _, inner in _layered(unit, self._round_links(unit, head, triggers_only=True)):
            if len(inner) > 1:
                self.schedule.breaks.update(self._exits(inner))

    def _exits(self, unit: list[str]) -> list[Link]:
        members = set(unit)
        return [link for n in unit for link in self._leaving.get(n, ()) if link.trigger and link.target not in members]

    def _round_links(self, unit: list[str], head: str, *, triggers_only: bool) -> list[Link]:
        inside = set(unit) - {head}
        links = (link for name in unit for link in self._leaving.get(name, ()) if link.target in inside)
        return [link for link in links if link.trigger or not triggers_only]


def _layered(names: Sequence[str], links: Iterable[Link]) -> Iterable[tuple[int, list[str]]]:
    """Each node or cycle with its layer, in order of layers. Members keep their declared order."""
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from((link.source, link.target) for link in links)
    order = {name: index for index, name in enumerate(names)}
    condensed = networkx.condensation(graph)
    for layer, units in enumerate(networkx.topological_generations(condensed)):
        for unit in units:
            yield layer, sorted(condensed.nodes[unit]["members"], key=order.__getitem__)

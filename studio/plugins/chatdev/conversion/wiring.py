"""Turns a workflow's edges, starts and ends into the edges and routes of a graph file."""

from collections.abc import Mapping, Sequence

from studio.plugins.chatdev.conversion.edges import Edge
from studio.plugins.chatdev.conversion.leftovers import Tree
from studio.plugins.chatdev.conversion.schedule import Schedule, schedule_of
from studio.sdk import ENTRY, EXIT
from studio.sdk.helpers import unique_name

ROUND_LIMIT = 100
_GATES = ("chat_counter", "chat_timer")


class Wiring:
    """Adds to `nodes`, whose configs it fills in, and gives `edges`."""

    def __init__(self, nodes: dict[str, Tree], preloaded: Mapping[str, list[Tree]], *, is_root: bool) -> None:
        self.nodes = nodes
        self.edges: list[Tree] = []
        self._preloaded = preloaded
        self._is_root = is_root

    def vote(self) -> None:
        voters = list(self.nodes)
        self.edges += [{"from": ENTRY, "to": name} for name in voters]
        self._end_with("chat_vote", "Vote", voters, certain=any(map(self._always_speaks, voters)))

    def connect(self, edges: Sequence[Edge], starts: Sequence[str], ends: Sequence[str]) -> None:
        schedule = schedule_of(list(self.nodes), [edge.link for edge in edges], starts)
        self.edges += [{"from": ENTRY, "to": name} for name in starts]
        messengers = _messengers(schedule)
        for edge in edges:
            self._add(edge, schedule, shared=edge.link[:2] in messengers)
        self._add_messengers(messengers, edges, schedule)
        for name, node in self.nodes.items():
            node["config"]["layer"] = schedule.layers[name]
            if name in schedule.heads:
                node["config"]["round_limit"] = ROUND_LIMIT
        self._end(edges, ends, self._certain_speakers(edges, starts, schedule))

    def _add(self, edge: Edge, schedule: Schedule, *, shared: bool) -> None:
        link = edge.link
        route = dict(edge.route)
        written: Tree = {"from": link.source, "to": link.target}
        if edge.when:
            # The engine tests an edge once, on the last message. A route is tested on each, and leaves the edge free.
            on_route = self._may_say_several(link.source) or link in schedule.relays or (shared and not link.trigger)
            (route if on_route else written)["when"] = edge.when
        if not link.trigger:
            written["trigger"] = False
        if link in schedule.breaks:
            written["break"] = True
        if schedule.abandons.get(link):
            route["abandons"] = schedule.abandons[link]
        if link in schedule.relays:
            route["via"] = schedule.relays[link]
        else:
            self.edges.append(written)
        if route or (link.source == link.target and not link.trigger):
            self._routes(link.source).append({"to": link.target, **route})

    def _add_messengers(self, pairs: Mapping[tuple[str, str], None], edges: Sequence[Edge], schedule: Schedule) -> None:
        drawn = {edge.link[:2]: edge for edge in edges if edge.link not in schedule.relays}
        relayed = {link[:2] for link in schedule.relays}
        for source, target in pairs:
            edge = drawn.get((source, target))
            if edge and (not edge.link.trigger or (source != target and not edge.when)):
                continue
            if edge and source == target and len(schedule.layers[source]) <= 2 and source in schedule.heads:
                continue  # The head of an outermost cycle reads what it last sent.
            self.edges.append({"from": source, "to": target, "trigger": False})
            if not edge and source != target and (source, target) not in relayed:
                self._routes(source).append({"to": target, "carry": False})

    def _end(self, edges: Sequence[Edge], ends: Sequence[str], certain: set[str]) -> None:
        senders = {edge.link.source for edge in edges}
        fallback = [name for name in self.nodes if name not in senders][:1]
        candidates = []
        for name in dict.fromkeys([*ends, *fallback]):
            candidates.append(name)
            if name in certain:
                break
        is_certain = bool(candidates) and candidates[-1] in certain
        alone = len(candidates) == 1 and is_certain
        if (alone or not self._is_root) and not any(name in self._preloaded for name in candidates):
            self.edges += [self._exit(name) for name in candidates]
        else:
            self._end_with("chat_result", "Result", candidates, certain=is_certain)

    def _end_with(self, kind: str, wanted_name: str, sources: Sequence[str], *, certain: bool) -> None:
        name = unique_name(wanted_name, self.nodes)
        preloaded = {source: self._preloaded[source] for source in sources if source in self._preloaded}
        self.nodes[name] = {"name": name, "type": kind, "config": {"preloaded_output": preloaded} if preloaded else {}}
        self.edges += [{"from": source, "to": name} for source in (*sources, *(() if certain else (ENTRY,)))]
        self.edges.append(self._exit(name))

    def _exit(self, name: str) -> Tree:
        return {"from": name, "to": EXIT, **({"keys": ["message"]} if self._is_root else {})}

    def _certain_speakers(self, edges: Sequence[Edge], starts: Sequence[str], schedule: Schedule) -> set[str]:
        """Nodes that emit in every run."""
        certain = set(filter(self._always_speaks, starts))
        for edge in sorted(edges, key=lambda edge: schedule.layers[edge.link.source]):
            source, target, trigger = edge.link
            # A member of the same cycle may lose its turn when another one leaves it.
            outside = schedule.layers[source][0] < schedule.layers[target][0]
            if source in certain and trigger and outside and edge.always_passes and self._always_speaks(target):
                certain.add(target)
        return certain

    def _always_speaks(self, name: str) -> bool:
        node = self.nodes[name]
        return node.get("type") not in _GATES and "dynamic" not in node["config"]

    def _may_say_several(self, name: str) -> bool:
        node = self.nodes[name]
        config = node["config"]
        is_subgraph = node.get("type", "chat_graph") == "chat_graph"
        return is_subgraph or "dynamic" in config or "passthrough" in config or "only_last_message" in config

    def _routes(self, name: str) -> list[Tree]:
        routes: list[Tree] = self.nodes[name]["config"].setdefault("routes", [])
        return routes


def _messengers(schedule: Schedule) -> dict[tuple[str, str], None]:
    """Pairs of nodes between which the transcript has to travel, whether or not a message does."""
    pairs = [(name, name) for name in schedule.layers if schedule.in_cycle(name)]
    pairs += [(link.source, name) for link, late in schedule.abandons.items() for name in late]
    pairs += [(link.source, head) for link, head in schedule.relays.items()]
    return dict.fromkeys(pairs)

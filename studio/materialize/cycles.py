"""The cycles that a body's edges make, and in words what ends each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from studio.engine.scheduling.topology import cycles_among
from studio.sdk.plan import PlannedBody, PlannedEdge

_DEEPEST = 2
_MOST_NODES = 1000
"""The search takes a pass over the body after each edit."""


class Cycle(NamedTuple):
    members: tuple[str, ...]
    depth: int
    """How many cycles lie around it."""
    title: str
    ending: str


def cycles_in(body: PlannedBody) -> list[Cycle]:
    """Each comes before those inside it. Edges that only bring data repeat nothing, so they do not count."""
    if len(nodes := body.nodes) > _MOST_NODES:
        return []
    edges = [edge for edge in body.edges if edge.trigger and edge.source in nodes and edge.target in nodes]
    return list(_within(body, list(nodes), edges, 0))


def _within(body: PlannedBody, names: Sequence[str], edges: Sequence[PlannedEdge], depth: int) -> Iterator[Cycle]:
    found = cycles_among(names, edges)
    for members in (members for name, members in found.items() if name == members[0]):
        inside, nodes = set(members), [body.nodes[name] for name in members]
        entered = (
            edge.target for node in nodes for edge in node.incoming if edge.trigger and edge.source not in inside
        )
        rest = inside - {next(entered, members[0])}
        onward = [edge for node in nodes for edge in node.outgoing if edge.trigger and edge.target in rest]
        inner = list(_within(body, members, onward, depth + 1)) if depth < _DEEPEST else []
        nested = {name for cycle in inner for name in cycle.members}
        limits = [(each, each.sound_kind.limit(each)) for each in nodes if each.sound_kind and each.name not in nested]
        name = next((limit.cycle for _, limit in limits if limit and limit.cycle), "Repeats")
        leaving = [edge for node in nodes for edge in node.outgoing if edge.trigger and edge.target not in inside]
        counted = {node.name: limit.text for node, limit in limits if limit}
        counts = dict.fromkeys(counted[edge.source] for edge in leaving if edge.source in counted)
        ends = dict.fromkeys(filter(None, (_ending(body, edge) for edge in leaving if edge.source not in counted)))
        ending = f"until {', or '.join(ends)}" if ends else "" if counts else _without_exit(body, inside)
        yield Cycle(members, depth, ", ".join([name, *counts]), ending)
        yield from inner


def _condition(body: PlannedBody, edge: PlannedEdge) -> str:
    source = body.nodes[edge.source]
    routes = list(source.sound_kind.routes(source)) if source.sound_kind and not edge.on_error else []
    route = " or ".join(when for target, when in routes if target == edge.target)
    if route == "otherwise" and (others := [when for target, when in routes if target != edge.target]):
        route = f"not ({' or '.join(others)})"
    failure, choice = f"{source.name} fails" * edge.on_error, edge.choice and f"the answer is {edge.choice}"
    return " ".join(" and ".join(filter(None, (failure, choice, route, edge.when.text if edge.when else ""))).split())


def _ending(body: PlannedBody, edge: PlannedEdge) -> str:
    """An edge out that always fires ends nothing, unless it breaks."""
    return _condition(body, edge) or f"{edge.source} has run" * edge.breaks


def _without_exit(body: PlannedBody, inside: set[str]) -> str:
    staying = (edge for edge in body.edges if edge.trigger and edge.source in inside and edge.target in inside)
    conditions = dict.fromkeys(filter(None, (_condition(body, edge) for edge in staying)))
    return f"while {' or '.join(conditions)}" if conditions else f"no edge ends it before round {body.max_rounds}"

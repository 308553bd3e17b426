"""The order in which the nodes of a body run within one round."""

from collections.abc import Iterator

from studio.base.problems import StudioError
from studio.sdk.container import Container
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode


def start_of(owner: PlannedNode) -> str:
    return owner.kind.start if owner.kind and issubclass(owner.kind, Container) else Container.start


def running_order(body: PlannedBody, start: str) -> dict[str, int]:
    """Each node that `start` leads to → its rank. An edge to a rank that is not higher goes back in a cycle."""
    finished: list[str] = []
    seen = {start}
    stack: list[tuple[str, Iterator[str]]] = [(start, (edge.target for edge in body.edges if edge.source == start))]
    while stack:
        name, targets = stack[-1]
        target = next((target for target in targets if target not in seen and target in body.nodes), None)
        if target is None:
            finished.append(name)
            stack.pop()
        else:
            seen.add(target)
            stack.append((target, (edge.target for edge in body.nodes[target].outgoing)))
    return {name: rank for rank, name in enumerate(reversed(finished[:-1]))}


def unconditional_edges(body: PlannedBody) -> set[PlannedEdge]:
    """Those that fire whenever their source runs."""
    choosing = {name for name, node in body.nodes.items() if _may_choose(node)}
    return {edge for edge in body.edges if not (edge.when or edge.choice or edge.on_error or edge.source in choosing)}


def _may_choose(node: PlannedNode) -> bool:
    """A node that keeps its writes to itself may choose among its edges too."""
    kind = node.sound_kind
    if kind is None or any(edge.on_error for edge in node.outgoing) or any(kind.routes(node)):
        return True
    try:
        return node.body is None and len(node.outgoing) > 1 and kind.writes(node) is None
    except StudioError:  # The node's own check reports it.
        return True

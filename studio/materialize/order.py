"""The order in which the nodes of a body run within one round."""

from __future__ import annotations

from collections.abc import Iterator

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


def always_fires(edge: PlannedEdge, body: PlannedBody) -> bool:
    """Whether it fires whenever its source runs. A node that keeps its writes to itself may choose its edges too."""
    if edge.when or edge.on_error:
        return False
    source = body.nodes.get(edge.source)
    if source is None:
        return True
    kind = source.sound_kind
    if kind is None or any(each.on_error for each in source.outgoing) or any(kind.routes(source)):
        return False
    return source.body is not None or len(source.outgoing) == 1 or kind.writes(source) is not None

"""Edges are known by their place in a list, which an edit after the run may change."""

from collections.abc import Collection, Iterator

from studio.editor.sessions.run_marks import FiredEdge
from studio.sdk.plan import Plan

Ends = tuple[str, str, bool, str | None]


def fired_now(fired: Collection[FiredEdge], then: Plan | None, now: Plan) -> Collection[FiredEdge]:
    """The edges of `now` that join what the fired edges of `then` joined."""
    if then is None or then is now:
        return fired
    containers = {container for container, _ in fired}
    lit = {(edge[0], ends) for edge, ends in _edges(then, containers) if edge in fired}
    return [edge for edge, ends in _edges(now, containers) if (edge[0], ends) in lit]


def _edges(plan: Plan, containers: Collection[str]) -> Iterator[tuple[FiredEdge, Ends]]:
    for path in containers:
        node = plan.root if path == plan.root.path else plan.nodes.get(path)
        for edge in node.body.edges if node and node.body else ():
            yield (path, edge.index), (edge.source, edge.target, edge.on_error, edge.choice)

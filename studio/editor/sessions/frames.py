"""Which containers are open in place. It is a matter of the view, and never written to the graph. Uses no Qt."""

from dataclasses import replace

from studio.editor.sessions.builds import Location
from studio.sdk.plan import PlannedNode

SMALL_GRAPH = 60
"""A graph with no more nodes than this, at all depths together, starts with every container open."""


class Frames:
    def __init__(self, node_count: int) -> None:
        self.by_default = node_count <= SMALL_GRAPH
        self.chosen: dict[Location, bool] = {}

    def is_open(self, location: Location) -> bool:
        return self.chosen.get(location, self.by_default)

    def open_way(self, outer: Location, inner: Location) -> bool:
        """Open all that hides the inside of `inner` when `outer` fills the canvas. True if any was closed."""
        way = (replace(inner, names=inner.names[:depth]) for depth in range(len(outer.names) + 1, len(inner.names) + 1))
        closed = [each for each in way if not self.is_open(each)]
        self.chosen.update(dict.fromkeys(closed, True))
        return bool(closed)

    def follow_renames(self, template: str, before: PlannedNode, after: PlannedNode) -> None:
        self.chosen = {
            renamed(location, before, after) if location.template == template else location: is_open
            for location, is_open in self.chosen.items()
        }


def renamed(location: Location, before: PlannedNode, after: PlannedNode) -> Location:
    """`location` by the names that its containers have below `after`. A renamed node keeps its place in the order."""
    names = list(location.names)
    for depth, name in enumerate(location.names):
        old, new = (node.body.nodes if node.body else {} for node in (before, after))
        if name in old and name not in new and len(old) == len(new):
            successor = list(new)[list(old).index(name)]
            names[depth] = name if successor in old else successor
        if name not in old or names[depth] not in new:
            break
        before, after = old[name], new[names[depth]]
    return location if tuple(names) == location.names else replace(location, names=tuple(names))

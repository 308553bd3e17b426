"""The items of one container, kept in step with the document by touching only what an edit changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, count
from operator import is_not
from typing import Any

from PySide6.QtCore import QLineF, QRectF

from studio.base.names import endpoint
from studio.editor.canvas.contents import Contents
from studio.editor.canvas.geometry import distance_to, memory_badge, reach_of, rect_of, route_of
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem, Role
from studio.editor.canvas.spatial import Box, SpatialIndex, grown, holds
from studio.exchange.layout import Point, edge_ends, place_missing, size_of

_REROUTE_ALL_FROM = 40


class Scene:
    def __init__(self, contents: Contents, implied: dict[str, Point]) -> None:
        self.contents = replace(contents, nodes=(), edges=())
        self.implied = implied
        """Positions that the file does not give. They outlive the scene, so that nothing jumps."""
        self.nodes: dict[str, NodeItem] = {}
        self.edges: list[EdgeItem] = []
        self.notes: dict[str, NoteItem] = {}
        self.node_index: SpatialIndex[NodeItem] = SpatialIndex()
        self.edge_index: SpatialIndex[EdgeItem] = SpatialIndex()
        self.blocks: dict[str, QRectF] = {}
        self.lines: dict[EdgeItem, QLineF] = {}
        """With `blocks`, the whole graph as it looks from afar, ready to be drawn in two calls."""
        self._disturbed: list[Box] = []
        for port in contents.ports:
            self._add_node(port, "port")
        self._follow(contents, set(contents.ports))

    def follow(self, contents: Contents) -> set[str]:
        """Catch up with the document. Returns the names of the nodes that came, went, moved or changed."""
        return self._follow(contents, set())

    def move(self, positions: Mapping[str, Point]) -> None:
        """Show nodes elsewhere, as during a drag. The document is not touched."""
        edges: set[EdgeItem] = set()
        shifts: dict[NodeItem, Point] = {}
        for name, (x, y) in positions.items():
            node = self.nodes[name]
            shifts[node] = (x - node.x, y - node.y)
            node.x, node.y = x, y
            self.node_index.put(node, node.box)
            self.blocks[name] = QRectF(x, y, node.width, node.height)
            edges.update(node.edges)
        for edge in edges:
            ends = (*edge.source.outlet, *edge.target.inlet)
            self.edge_index.put(edge, reach_of(*ends))
            self.lines[edge] = QLineF(*ends)
            if edge.route and (shift := shifts.get(edge.source)) and shift == shifts.get(edge.target):
                edge.route.shift(*shift)
            else:
                edge.route = None

    def put_back(self, names: Sequence[str]) -> None:
        """Return nodes, and all notes, to where the document has them."""
        self._place(names)
        self._reroute()
        self.notes = self.contents.note_items()

    def unplaced(self) -> dict[str, Point]:
        """Where the nodes and ports are that have no position in the file."""
        shown = ((name, self.nodes.get(name)) for name in self.implied)
        return {
            name: self.implied[name]
            for name, node in shown
            if node and node.role != "missing" and self.contents.position(name) is None
        }

    def bounds(self) -> Box | None:
        items = [*self.nodes.values(), *self.notes.values()]
        if not items:
            return None
        xs, ys = [item.x for item in items], [item.y for item in items]
        return (
            min(xs),
            min(ys),
            max([item.x + item.width for item in items]),
            max([item.y + item.height for item in items]),
        )

    # Finding

    def node_at(self, point: Point, slack: float = 0) -> NodeItem | None:
        found = self.node_index.within(grown((*point, *point), slack, slack))
        return max(found, key=stacking, default=None)

    def edge_at(self, point: Point, slack: float) -> EdgeItem | None:
        spot = grown((*point, *point), slack, slack)
        area = rect_of(spot)
        routes = (
            (edge, route_of(edge, self.node_index)) for edge in self.edge_index.within(spot) if not edge.is_memory
        )
        distances = {edge: distance_to(route, point) for edge, route in routes if route.trace.intersects(area)}
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest and distances[nearest] <= slack else None

    def memory_at(self, point: Point) -> EdgeItem | None:
        node = self.node_at(point, 10)
        if node is None or not holds(memory_badge(node), point):
            return None
        return next((edge for edge in node.edges if edge.is_memory), None)

    def note_at(self, point: Point) -> NoteItem | None:
        return next((note for note in reversed(self.notes.values()) if holds(note.box, point)), None)

    # Following the document

    def _follow(self, contents: Contents, touched: set[str]) -> set[str]:
        before, self.contents = self.contents, contents
        touched |= self._follow_nodes(before.nodes, contents.nodes)
        touched |= self._follow_edges(before.edges, contents.edges)
        touched |= contents.moved_since(before)
        self._drop_unused(touched)
        self._place([name for name in touched if name in self.nodes])
        self._reroute()
        self.notes = contents.note_items()
        return touched

    def _follow_nodes(self, old: Sequence[Mapping[str, Any]], new: Sequence[Mapping[str, Any]]) -> set[str]:
        start, old_end, new_end = _changed_span(old, new)
        went = {_name(spec) for spec in old[start:old_end]}
        came = {_name(spec): spec for spec in new[start:new_end]}
        if gone := went - came.keys():
            # A file may hold one name twice, and then the other is still there.
            came |= {name: spec for spec in new if (name := _name(spec)) in gone}
            self._keep_place_if_renamed(gone - came.keys(), came.keys() - went)
        touched = set()
        for name in (went | came.keys()).difference(self.contents.ports):
            spec, node = came.get(name), self.nodes.get(name)
            if node is None or node.spec is not spec:
                touched.add(name)
        for name in (*came, *went):
            if name in touched:
                node = self.nodes.get(name) or self._add_node(name, "node")
                node.spec = came.get(name)
                node.role = "missing" if node.spec is None else "node"
        return touched

    def _keep_place_if_renamed(self, gone: set[str], fresh: set[str]) -> None:
        if len(gone) == len(fresh) == 1 and (point := self.implied.get(min(gone))):
            self.implied[fresh.pop()] = point

    def _follow_edges(self, old: Sequence[Mapping[str, Any]], new: Sequence[Mapping[str, Any]]) -> set[str]:
        start, old_end, new_end = _changed_span(old, new)
        leaving = self.edges[start:old_end]
        reusable: dict[int, EdgeItem | None] = {id(edge.spec): edge for edge in leaving}
        touched: set[str] = set()
        arriving = [reusable.pop(id(spec), None) or self._add_edge(spec, touched) for spec in new[start:new_end]]
        for edge in set(leaving).difference(arriving):
            self._remove_edge(edge, touched)
        self.edges[start:old_end] = arriving
        for index in range(start, new_end if old_end == new_end else len(new)):
            self.edges[index].index = index
        return touched

    def _add_node(self, name: str, role: Role) -> NodeItem:
        node = self.nodes[name] = NodeItem(0, 0, *size_of(name), name, role)
        if role == "port":
            node.gives, node.takes = name == self.contents.start, name in self.contents.ends
        return node

    def _add_edge(self, spec: Mapping[str, Any], touched: set[str]) -> EdgeItem:
        ends = edge_ends(spec)
        source, target = (self.nodes.get(name) or self._add_node(name, "missing") for name in ends)
        edge = EdgeItem(spec, -1, source, target)
        source.edges.append(edge)
        if target is not source:
            target.edges.append(edge)
        touched.update(ends)
        return edge

    def _remove_edge(self, edge: EdgeItem, touched: set[str]) -> None:
        for node in {edge.source, edge.target}:
            node.edges.remove(edge)
            touched.add(node.name)
        self.edge_index.remove(edge)
        del self.lines[edge]

    def _drop_unused(self, names: Iterable[str]) -> None:
        for name in names:
            node = self.nodes.get(name)
            if node and node.role == "missing" and not node.edges:
                self._disturbed.append(node.box)
                self.node_index.remove(node)
                del self.nodes[name], self.blocks[name]

    def _place(self, names: Sequence[str]) -> None:
        positions = {name: point for name in names if (point := self.contents.position(name) or self.implied.get(name))}
        if lacking := set(names) - positions.keys():
            known = {name: (node.x, node.y) for name, node in self.nodes.items() if name not in lacking} | positions
            pairs = [(edge.source.name, edge.target.name) for edge in self.edges]
            found = place_missing(list(self.nodes), pairs, known)
            self.implied |= found
            positions |= found
        self._disturbed += [self.nodes[name].box for name in names[: _REROUTE_ALL_FROM + 1]]
        self.move(positions)
        self._disturbed += [self.nodes[name].box for name in names[: _REROUTE_ALL_FROM + 1]]

    def _reroute(self) -> None:
        boxes, self._disturbed = set(self._disturbed), []
        nearby = (edge for box in boxes for edge in self.edge_index.within(box))
        for edge in self.edges if len(boxes) > _REROUTE_ALL_FROM else nearby:
            edge.route = None


def stacking(node: NodeItem) -> tuple[float, float]:
    """Of two nodes that overlap, the lower one is in front, so that both titles show."""
    return node.y, node.x


def _name(spec: Mapping[str, Any]) -> str:
    return endpoint(str(spec.get("name", "")))


def _changed_span(old: Sequence[object], new: Sequence[object]) -> tuple[int, int, int]:
    """Where two lists begin to differ by identity, and where the difference ends in each."""
    if old is new:
        return 0, 0, 0
    shortest = min(len(old), len(new))
    start = next(compress(count(), map(is_not, old, new)), shortest)
    tail = min(next(compress(count(), map(is_not, reversed(old), reversed(new))), shortest), shortest - start)
    return start, len(old) - tail, len(new) - tail

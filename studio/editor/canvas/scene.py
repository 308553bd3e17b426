"""The items of one container, kept in step with the document by touching only what an edit changed.

An item lies where the file has it, but for the room that open frames beside it need.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from itertools import compress, count, islice
from operator import is_not
from typing import Any

from PySide6.QtCore import QLineF, QRectF

from studio.base.names import endpoint
from studio.editor.canvas.contents import Contents
from studio.editor.canvas.frames import DOCK, box_around, docks
from studio.editor.canvas.geometry import distance_to, memory_badge, reach_of, rect_of, route_of
from studio.editor.canvas.items import EdgeItem, Extent, NodeItem, NoteItem, Placed, Role
from studio.editor.canvas.spatial import Box, SpatialIndex, grown, holds
from studio.edits import Exit
from studio.exchange.layout import NODE_SIZE, Point, edge_ends, flow_pairs, place_missing, size_of
from studio.exchange.layout.stretching import Growth, Room

_REROUTE_ALL_FROM = 40
_MIDDLE = NODE_SIZE[1] / 2


class Scene:
    def __init__(self, contents: Contents, implied: dict[str, Point], *, framed: bool = False) -> None:
        self.framed = framed
        self.box: Box = (0, 0, 0, 0)
        """If it is `framed`, the frame in the scene's own coordinates."""
        self.revision = 0
        """Counts the changes to where things are and how they are joined."""
        self.room = Room()
        self._growth: dict[str, Growth] = {}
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
        self.stirred: set[NodeItem | EdgeItem] = set()
        """What may have come, gone, moved or changed since the view last emptied this."""
        self._with_exits: list[str] = []
        self._disturbed: list[Box] = []
        for port in contents.ports:
            self._add_node(port, "port")
        self.follow(contents, contents.ports)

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
        self.stirred.update(shifts, edges)
        for edge in edges:
            ends = (*edge.start, *edge.tip)
            self.edge_index.put(edge, reach_of(edge, ends))
            self.lines[edge] = QLineF(*ends)
            if edge.route and (shift := shifts.get(edge.source)) and shift == shifts.get(edge.target):
                edge.route.shift(*shift)
            else:
                edge.route = None

    def put_back(self, names: Sequence[str]) -> None:
        """Return nodes, and all notes, to where the document has them."""
        self._place(names)
        self._reroute()
        self._place_notes()

    def open_frames(self, extents: Mapping[str, Extent]) -> bool:
        """Show these nodes as frames and all others as cards, and make room. True if anything changed."""
        growth = {
            name: Growth(self.stored(name), width - NODE_SIZE[0], max(inlet - _MIDDLE, 0), height - inlet - _MIDDLE)
            for name, (width, height, inlet, _) in extents.items()
        }
        nodes = filter(None, map(self.nodes.get, {*growth, *self._growth}))
        resized = [node for node in nodes if node.frame != extents.get(node.name)]
        if growth == self._growth and not resized:
            return False
        for node in resized:
            node.frame = extents.get(node.name)
            self._resize(node)
        self.room, self._growth = Room(growth.values()), growth
        places = ((node, self._shown(node, self.stored(name))) for name, node in self.nodes.items() if not node.docked)
        self._show({node.name: at for node, at in places})
        self._reroute()
        self._place_notes()
        return True

    def show_exits(self, exits: Mapping[str, tuple[Exit, ...]]) -> None:
        nodes = filter(None, map(self.nodes.get, {*exits, *self._with_exits}))
        self._with_exits = list(exits)
        for node in [node for node in nodes if node.role == "node" and node.exits != exits.get(node.name, ())]:
            node.exits = exits.get(node.name, ())
            self._resize(node)
            self._show({node.name: (node.x, node.y)})
            for edge in node.edges:
                edge.route = None
        self._reroute()

    def _resize(self, node: NodeItem) -> None:
        self._disturbed.append(node.box)
        del self.blocks[node.name]
        node.fit_size()

    def wrap(self) -> Extent:
        """Fit the frame around what it holds, and dock the ports."""
        nodes = [node for node in self.nodes.values() if not node.docked]
        ports = [self.nodes[port] for port in self.contents.ports]
        self.box = box_around((*nodes, *self.notes.values()), ports)
        points, extent = docks(self.box, ports, nodes)
        self._show(points)
        self._reroute()
        return extent

    def stored(self, name: str) -> Point:
        """Where a node lies while all frames are closed."""
        return self.contents.position(name) or self.implied[name]

    def to_file(self, item: Placed, at: Point) -> Point:
        """The position to write, for `item` to be shown at `at`."""
        if isinstance(item, NodeItem) and item.frame:
            # Sideways, the room that it makes moves along with it.
            others = Room(growth for name, growth in self._growth.items() if name != item.name)
            return others.stored(at)[0], self.room.stored((at[0], at[1] + item.frame.inlet - _MIDDLE))[1]
        return self.room.stored(at, size_of(item.name) if isinstance(item, NodeItem) else NODE_SIZE)

    def unplaced(self) -> dict[str, Point]:
        """Where the nodes and ports are that have no position in the file."""
        shown = ((name, self.nodes.get(name)) for name in self.implied)
        return {
            name: self.implied[name]
            for name, node in shown
            if node and node.role != "missing" and not node.docked and self.contents.position(name) is None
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

    def edge_at(self, point: Point, slack: float, shown: Callable[[EdgeItem], bool] = bool) -> EdgeItem | None:
        spot = grown((*point, *point), slack, slack)
        area = rect_of(spot)
        routes = (
            (edge, route_of(edge, self.node_index))
            for edge in self.edge_index.within(spot)
            if not edge.is_memory and shown(edge)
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

    def follow(self, contents: Contents, moved: Iterable[str]) -> set[str]:
        """Catch up with the document. Returns the names of the nodes that came, went, moved or changed."""
        before, self.contents = self.contents, contents
        touched = self._follow_nodes(before.nodes, contents.nodes).union(moved)
        touched |= self._follow_edges(before.edges, contents.edges)
        self.revision += before.edges is not contents.edges and before.edges != contents.edges
        self.stirred.update(filter(None, map(self.nodes.get, touched)))
        self._drop_unused(touched)
        self._place([name for name in touched if name in self.nodes])
        self._reroute()
        self._place_notes()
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
        node = self.nodes[name] = NodeItem(0, 0, *size_of(name), name, role, is_member=self.contents.hands_off)
        if not self.contents.ports:
            node.gives = node.takes = False
        elif role == "port":
            node.gives, node.takes = name == self.contents.start, name in self.contents.ends
            if self.framed:
                node.docked, node.width, node.height = True, DOCK, DOCK
                self.implied.pop(name, None)  # Nodes may come to lie there meanwhile.
        return node

    def _add_edge(self, spec: Mapping[str, Any], touched: set[str]) -> EdgeItem:
        ends = edge_ends(spec)
        source, target = (self.nodes.get(name) or self._add_node(name, "missing") for name in ends)
        edge = EdgeItem(spec, -1, source, target, self.contents.hands_off)
        source.edges.append(edge)
        if target is not source:
            target.edges.append(edge)
        touched.update(ends)
        return edge

    def _remove_edge(self, edge: EdgeItem, touched: set[str]) -> None:
        for node in {edge.source, edge.target}:
            node.edges.remove(edge)
            touched.add(node.name)
        self._disturbed.append(edge.source.box)
        self.edge_index.remove(edge)
        del self.lines[edge]
        self.stirred.add(edge)

    def _drop_unused(self, names: Iterable[str]) -> None:
        for name in names:
            node = self.nodes.get(name)
            if node and node.role == "missing" and not node.edges:
                self._disturbed.append(node.box)
                self.node_index.remove(node)
                del self.nodes[name], self.blocks[name]

    def _place(self, names: Sequence[str]) -> None:
        def known(names: Iterable[str]) -> dict[str, Point]:
            return {name: point for name in names if (point := self.contents.position(name) or self.implied.get(name))}

        names = [name for name in names if not self.nodes[name].docked]
        positions = known(names)
        if lacking := set(names) - positions.keys():
            pairs = flow_pairs((edge.source.name, edge.target.name, edge.triggers) for edge in self.edges)
            found = place_missing(list(self.nodes), pairs, known(self.nodes))
            positions |= {name: found[name] for name in lacking}
            self.implied |= {name: found[name] for name in lacking}
        self._show({name: self._shown(self.nodes[name], point) for name, point in positions.items()})

    def _shown(self, node: NodeItem, stored: Point) -> Point:
        if not self._growth:
            return stored
        x, y = self.room.shown(stored, size_of(node.name))
        return x, y + _MIDDLE - node.frame.inlet if node.frame else y

    def _show(self, positions: Mapping[str, Point]) -> None:
        positions = {name: at for name, at in positions.items() if not self._is_shown(self.nodes[name], at)}
        some = [self.nodes[name] for name in islice(positions, _REROUTE_ALL_FROM + 1)]
        self._disturbed += [node.box for node in some]
        self.move(positions)
        self._disturbed += [node.box for node in some]

    def _is_shown(self, node: NodeItem, at: Point) -> bool:
        return at == (node.x, node.y) and node.name in self.blocks and all(edge in self.lines for edge in node.edges)

    def _place_notes(self) -> None:
        before, self.notes = self.notes, self.contents.note_items()
        for note in self.notes.values():
            note.x, note.y = self.room.shown((note.x, note.y))
        self.revision += list(map(astuple, before.values())) != list(map(astuple, self.notes.values()))

    def _reroute(self) -> None:
        boxes, self._disturbed = set(self._disturbed), []
        self.revision += bool(boxes)
        nearby = (edge for box in boxes for edge in self.edge_index.within(box))
        for edge in self.edges if len(boxes) > _REROUTE_ALL_FROM else nearby:
            edge.route = None
            self.stirred.add(edge)


def stacking(node: NodeItem) -> tuple[bool, float, float]:
    """Of two nodes that overlap, the lower one is in front, so that both titles show. Frames are behind cards."""
    return node.frame is None, node.y, node.x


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

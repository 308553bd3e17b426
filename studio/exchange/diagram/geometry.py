"""Where the boxes and edges of a picture go. A container is a box around its own arrangement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from studio.exchange.diagram.labels import drawn_edges, ports_of, text_of
from studio.exchange.layout import Point, arrange
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode

NODE_WIDTH = 210
PORT_SIZE = (112, 36)
HEADER = 40
PADDING = 24
_CLEARANCE = 16
_LANE = 10
_LOOP = 30
"""How far an edge from a node to itself rises above it."""


@dataclass(eq=False)
class Box:
    name: str
    node: PlannedNode | None
    """None for a port."""
    width: float
    height: float
    inside: Arrangement | None = None
    x: float = 0
    y: float = 0

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


@dataclass
class Wire:
    edge: PlannedEdge
    label: str
    points: list[Point]
    """Each pair is joined by a curve that starts and ends level."""
    label_at: Point


@dataclass
class Arrangement:
    boxes: list[Box]
    wires: list[Wire]
    left: float
    top: float
    width: float
    height: float


@dataclass
class _Column:
    left: float
    right: float
    taken: list[tuple[float, float]] = field(default_factory=list)

    def lane(self, wish: float) -> float:
        """The free height that is nearest to `wish`. It is then taken."""
        free = wish
        for top, bottom in self.taken:
            if top < wish < bottom:
                free = top if wish - top < bottom - wish else bottom
        merged: list[tuple[float, float]] = []
        for top, bottom in sorted([*self.taken, (free - _LANE, free + _LANE)]):
            if merged and top < merged[-1][1]:
                merged[-1] = merged[-1][0], max(bottom, merged[-1][1])
            else:
                merged.append((top, bottom))
        self.taken = merged
        return free


def arrangement_of(body: PlannedBody) -> Arrangement:
    boxes = {name: Box(name, None, *PORT_SIZE) for name in ports_of(body)}
    boxes |= {name: _box(node) for name, node in body.nodes.items()}
    edges = list(drawn_edges(body))
    sizes = {name: (box.width, box.height) for name, box in boxes.items()}
    for name, (x, y) in arrange(boxes, [(edge.source, edge.target) for edge, _ in edges], sizes).items():
        boxes[name].x, boxes[name].y = x, y
    wires = _wires(boxes, edges)
    corners = [corner for box in boxes.values() for corner in ((box.x, box.y), (box.right, box.y + box.height))]
    corners += [(x, y + reach) for wire in wires for x, y in wire.points for reach in (-_LANE, _LANE)]
    corners += [(wire.label_at[0], wire.label_at[1] + reach) for wire in wires if wire.label for reach in (-24, 24)]
    xs, ys = zip(*corners or [(0, 0), (NODE_WIDTH, 0)], strict=True)
    return Arrangement(list(boxes.values()), wires, min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def _box(node: PlannedNode) -> Box:
    if not (node.body and node.body.nodes):
        return Box(node.name, node, NODE_WIDTH, 92 if text_of(node) else 56)
    inside = arrangement_of(node.body)
    return Box(node.name, node, inside.width + 2 * PADDING, inside.height + HEADER + 2 * PADDING, inside)


def _wires(boxes: dict[str, Box], edges: Sequence[tuple[PlannedEdge, str]]) -> list[Wire]:
    wired = dict.fromkeys(
        name for edge, _ in edges if edge.source != edge.target for name in (edge.source, edge.target)
    )
    columns, column_of = _columns([boxes[name] for name in wired])
    ends = _ends(boxes, [edge for edge, _ in edges], column_of)
    wires = []
    for edge, label in edges:
        source, target = boxes[edge.source], boxes[edge.target]
        if source is target:
            x, y = source.x + source.width / 2, source.y
            wires.append(Wire(edge, label, [(x + _LOOP, y), (x, y - _LOOP), (x - _LOOP, y)], (x, y - _LOOP)))
            continue
        start, end = ends[edge, source], ends[edge, target]
        first, last = column_of[source], column_of[target]
        step = 1 if last >= first else -1
        points = [start, (columns[first].right if step > 0 else columns[first].left, start[1])]
        for column in columns[first + step : last : step] if first != last else ():
            share = ((column.left + column.right) / 2 - start[0]) / (end[0] - start[0])
            y = column.lane(points[-1][1] if abs(last - first) > 3 else start[1] + share * (end[1] - start[1]))
            points += [(column.left, y), (column.right, y)][::step]
        points += [(columns[last].left if step > 0 else columns[last].right, end[1]), end]
        (x1, y1), (x2, y2) = points[1:3]
        wires.append(Wire(edge, label, points, ((x1 + x2) / 2, (y1 + y2) / 2)))
    return wires


def _columns(boxes: Sequence[Box]) -> tuple[list[_Column], dict[Box, int]]:
    columns: list[_Column] = []
    column_of = {}
    for box in sorted(boxes, key=lambda box: box.x):
        if not columns or box.x >= columns[-1].right:
            columns.append(_Column(box.x, box.right))
        columns[-1].right = max(columns[-1].right, box.right)
        columns[-1].taken.append((box.y - _CLEARANCE, box.y + box.height + _CLEARANCE))
        column_of[box] = len(columns) - 1
    return columns, column_of


def _ends(
    boxes: dict[str, Box], edges: Sequence[PlannedEdge], column_of: dict[Box, int]
) -> dict[tuple[PlannedEdge, Box], Point]:
    """Edges fan out along a side, in the order of their other ends. One that leads back lies below its twin."""
    sides: dict[tuple[Box, bool], list[tuple[float, bool, PlannedEdge]]] = defaultdict(list)
    for edge in edges:
        source, target = boxes[edge.source], boxes[edge.target]
        if source is not target:
            forward = column_of[target] >= column_of[source]
            sides[source, forward].append((target.middle, not forward, edge))
            sides[target, not forward].append((source.middle, not forward, edge))
    ends = {}
    for (box, on_right), plugged in sides.items():
        gap = min(36, (box.height - 16) / max(len(plugged) - 1, 1))
        for index, (_, _, edge) in enumerate(sorted(plugged, key=lambda each: each[:2])):
            ends[edge, box] = box.right if on_right else box.x, box.middle + (index - (len(plugged) - 1) / 2) * gap
    return ends

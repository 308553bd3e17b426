"""Where the boxes and edges of a picture go. A container is a box around its own arrangement."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from studio.exchange.diagram.labels import drawn_edges, ports_of, text_of
from studio.exchange.layout import Point, arrange, flow_pairs
from studio.exchange.layout.routing import curve_is_free, detour, label_spot, plain_detour
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode

NODE_WIDTH = 210
PORT_SIZE = (112, 36)
HEADER = 40
PADDING = 24
_CLEARANCE, _LANES, _LANE_GAP = 16, 5, 7
_MOST_OBSTACLES = 120
_LANE = 10
_REACH = 150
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
    """Two are joined by a curve, and more by straight lines."""
    label_at: Point


@dataclass
class Arrangement:
    boxes: list[Box]
    wires: list[Wire]
    left: float
    top: float
    width: float
    height: float


def arrangement_of(body: PlannedBody) -> Arrangement:
    boxes = {name: Box(name, None, *PORT_SIZE) for name in ports_of(body)}
    boxes |= {name: _box(node) for name, node in body.nodes.items()}
    edges = list(drawn_edges(body))
    sizes = {name: (box.width, box.height) for name, box in boxes.items()}
    pairs = flow_pairs((edge.source, edge.target, edge.trigger) for edge, _ in edges)
    for name, (x, y) in arrange(boxes, pairs, sizes).items():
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
    ends = _ends(boxes, [edge for edge, _ in edges])
    cards = sorted((box.y, box.x, box.right, box.y + box.height) for box in boxes.values())
    tallest = max((box.height for box in boxes.values()), default=0)
    wires, detours = [], 0
    for edge, label in edges:
        source, target = boxes[edge.source], boxes[edge.target]
        if source is target:
            x, y = source.x + source.width / 2, source.y
            wires.append(Wire(edge, label, [(x + _LOOP, y), (x, y - _LOOP), (x - _LOOP, y)], (x, y - _LOOP)))
            continue
        start, end = ends[edge, True], ends[edge, False]
        (left, right), (top, bottom) = map(sorted, zip(start, end, strict=True))
        rows = cards[
            bisect_left(cards, (top - 2 * tallest - _REACH,)) : bisect_left(cards, (bottom + tallest + _REACH,))
        ]
        near = [(x1, y1, x2, y2) for y1, x1, x2, y2 in rows if x2 > left - _REACH and x1 < right + _REACH]
        if end[0] > start[0] and curve_is_free(start, end, near):
            wires.append(Wire(edge, label, [start, end], ((left + right) / 2, (top + bottom) / 2)))
            continue
        clearance, detours = _CLEARANCE + detours % _LANES * _LANE_GAP, detours + 1
        points = detour(start, end, near, clearance) if len(near) <= _MOST_OBSTACLES else plain_detour(start, end)
        wires.append(Wire(edge, label, points, label_spot(points)[0]))
    return wires


def _ends(boxes: dict[str, Box], edges: Sequence[PlannedEdge]) -> dict[tuple[PlannedEdge, bool], Point]:
    """Where each edge leaves (True) and arrives. They fan out along a side, in the order of their other ends."""
    sides: dict[tuple[Box, bool], list[tuple[bool, float, PlannedEdge]]] = defaultdict(list)
    for edge in edges:
        source, target = boxes[edge.source], boxes[edge.target]
        if source is not target:
            leads_back = target.x < source.right and target.middle >= source.middle - 1
            sides[source, True].append((leads_back, target.middle, edge))
            sides[target, False].append(
                (target.x < source.right and source.middle >= target.middle - 1, source.middle, edge)
            )
    ends = {}
    for (box, leaves), plugged in sides.items():
        gap = min(22, (box.height - 16) / max(len(plugged) - 1, 1))
        for index, (_, _, edge) in enumerate(sorted(plugged, key=lambda each: each[:2])):
            ends[edge, leaves] = box.right if leaves else box.x, box.middle + (index - (len(plugged) - 1) / 2) * gap
    return ends

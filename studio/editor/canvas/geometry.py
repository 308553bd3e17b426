"""The course of each edge: a curve where the way is free, and otherwise a lane around the nodes."""

from collections.abc import Sequence
from itertools import pairwise
from math import hypot

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

from studio.editor.canvas.items import EdgeItem, NodeItem, Route
from studio.editor.canvas.spatial import Box, SpatialIndex, grown, spanning
from studio.exchange.layout import Point

SOCKET_RADIUS = 4.5
ARROW_LENGTH = 9.0

_LONG, _LARGE_GRAPH = 2500.0, 200
"""In a large graph, a long edge is drawn thin and does not look for a way around."""
_REACH = 260.0
_STUB = 26.0
_CLEARANCE = 22.0
_BEND = 90.0
_CORNER = 12.0
_TWIN_GAP = 26.0


def rect_of(box: Box) -> QRectF:
    return QRectF(box[0], box[1], box[2] - box[0], box[3] - box[1])


def reach_of(x1: float, y1: float, x2: float, y2: float) -> Box:
    """Holds any route between sockets at these points, with its label."""
    left, top, right, bottom = spanning(x1, y1, x2, y2)
    return left - 60, top - _REACH - 40, right + 60, bottom + _REACH + 40


def memory_badge(node: NodeItem) -> Box:
    return node.x + 10, node.y - 9, node.x + 78, node.y + 7


def curve(start: Point, end: Point) -> QPainterPath:
    path = QPainterPath(QPointF(*start))
    _curve_to(path, start, end)
    return path


def route_of(edge: EdgeItem, nodes: SpatialIndex[NodeItem]) -> Route:
    if edge.route is None:
        edge.route = _find_route(edge, nodes)
    return edge.route


def handles_of(route: Route) -> list[Point]:
    """Near each end but clear of the sockets, from which a drag always starts a new edge."""
    inset = min(20 / (route.path.length() or 1), 0.3)
    points = (route.path.pointAtPercent(share) for share in (inset, 1 - inset / 2))
    return [(point.x(), point.y()) for point in points]


def distance_to(route: Route, point: Point) -> float:
    lines = (pairwise(outline.toList()) for outline in route.path.toSubpathPolygons())
    return min(_distance_to_segment(point, (a.x(), a.y()), (b.x(), b.y())) for line in lines for a, b in line)


def _find_route(edge: EdgeItem, nodes: SpatialIndex[NodeItem]) -> Route:
    start, (x, y) = edge.source.outlet, edge.target.inlet
    end = (x - SOCKET_RADIUS - ARROW_LENGTH + 1, y)
    long = abs(x - start[0]) + abs(y - start[1]) > _LONG and len(nodes) > _LARGE_GRAPH
    shift = min(_earlier_twins(edge), 4) * _TWIN_GAP
    if x - start[0] < _STUB:
        return _route_back(edge, start, end, None if long else nodes, shift)
    middle, span = (start[1] + y) / 2, x - start[0]
    lane = middle + shift if shift else None
    if not long and span > 2 * _BEND and _is_blocked(start, end, nodes):
        lane = _lane_between(start, end, nodes, shift)
    if lane is None:
        return Route(curve(start, end), ((start[0] + end[0]) / 2 + 2, middle), span - 22, long)
    bend = min(_BEND, (end[0] - start[0]) / 2)
    path = curve(start, (start[0] + bend, lane))
    path.lineTo(end[0] - bend, lane)
    _curve_to(path, (end[0] - bend, lane), end)
    return Route(path, ((start[0] + end[0]) / 2, lane), max(span - 2 * bend, 88), long)


def _route_back(edge: EdgeItem, start: Point, end: Point, nodes: SpatialIndex[NodeItem] | None, shift: float) -> Route:
    # Wider loops run further out, so that one inside another stays apart from it.
    spread = min((start[0] - end[0]) / 45, 44)
    right, left = start[0] + _STUB - 8 + spread / 3, end[0] - 8 - spread / 3
    upper, lower = sorted((edge.source, edge.target), key=lambda node: node.y)
    gap = lower.y - upper.y - upper.height
    lane = lower.y - gap / 2 if gap >= _CLEARANCE else max(upper.box[3], lower.box[3]) + _CLEARANCE + spread
    if nodes is not None:
        limit = max(start[1], end[1]) + _REACH
        lane = _free_lane(nodes, left, right, lane, limit, _CLEARANCE + spread) or lane
    lane = min(lane + shift, max(start[1], end[1]) + _REACH)
    corners = [start, (right, start[1]), (right, lane), (left, lane), (left, end[1]), end]
    return Route(_rounded(corners), ((left + right) / 2, lane), max(right - left - 30, 88), nodes is None)


def _earlier_twins(edge: EdgeItem) -> int:
    fewer = min(edge.source.edges, edge.target.edges, key=len)
    twins = (other for other in fewer if other.source is edge.source and other.target is edge.target)
    return sum(other.index < edge.index and not other.is_memory for other in twins)


def _is_blocked(start: Point, end: Point, nodes: SpatialIndex[NodeItem]) -> bool:
    def height_at(x: float) -> float:
        share = min(max((x - start[0]) / (end[0] - start[0]), 0), 1)
        return start[1] + (end[1] - start[1]) * share * share * (3 - 2 * share)

    for node in nodes.within(grown(spanning(*start, *end), -2, 6)):
        low, high = sorted((height_at(node.x), height_at(node.x + node.width)))
        if low < node.y + node.height + 6 and high > node.y - 6:
            return True
    return False


def _lane_between(start: Point, end: Point, nodes: SpatialIndex[NodeItem], shift: float) -> float | None:
    """A free height for the straight part of a forward edge: level with one of its ends, else above, else below."""
    left, right = start[0] + _BEND * 0.6, end[0] - _BEND * 0.6
    top, bottom = sorted((start[1], end[1]))
    ways = ((top, top - _REACH), (bottom, top - _REACH), (top, bottom + _REACH))
    # A longer edge keeps further out if there is room, so that it stays apart from shorter ones.
    for margin in (_CLEARANCE + min((right - left) / 40, 150) + shift, _CLEARANCE):
        lanes = (_free_lane(nodes, left, right, first, limit, margin) for first, limit in ways)
        if found := [lane for lane in lanes if lane is not None]:
            return min(found, key=lambda lane: abs(lane - start[1]) + abs(lane - end[1]))
    return None


def _free_lane(
    nodes: SpatialIndex[NodeItem], left: float, right: float, lane: float, limit: float, margin: float
) -> float | None:
    """The first height from `lane` towards `limit` at which a level line meets no node."""
    step = 1 if limit > lane else -1
    while (limit - lane) * step >= 0:
        blockers = nodes.within((left, lane - 10, right, lane + 10))
        if not blockers:
            return lane
        edge = max(step * (node.y + node.height if step > 0 else node.y) for node in blockers) * step
        lane = edge + step * margin
        # Between two rows there is no room for the full margin.
        if nodes.within((left, min(edge + step, lane - 10), right, max(edge + step, lane + 10))):
            lane = edge + step * _CLEARANCE
    return None


def _curve_to(path: QPainterPath, start: Point, end: Point) -> None:
    pull = (end[0] - start[0]) / 2 if end[0] > start[0] else min((start[0] - end[0]) / 2 + 20, 120)
    path.cubicTo(start[0] + pull, start[1], end[0] - pull, end[1], *end)


def _rounded(corners: Sequence[Point]) -> QPainterPath:
    path = QPainterPath(QPointF(*corners[0]))
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        path.lineTo(*_toward(corner, before))
        path.quadTo(*corner, *_toward(corner, after))
    path.lineTo(*corners[-1])
    return path


def _toward(corner: Point, other: Point) -> Point:
    across, down = other[0] - corner[0], other[1] - corner[1]
    share = min(_CORNER / (hypot(across, down) or 1), 0.5)
    return corner[0] + across * share, corner[1] + down * share


def _distance_to_segment(point: Point, a: Point, b: Point) -> float:
    across, down = b[0] - a[0], b[1] - a[1]
    share = ((point[0] - a[0]) * across + (point[1] - a[1]) * down) / (across * across + down * down or 1)
    share = min(max(share, 0), 1)
    return hypot(a[0] + across * share - point[0], a[1] + down * share - point[1])

"""The course of each edge: a curve where the way is free, and otherwise a lane around the nodes."""

from itertools import pairwise
from math import hypot

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

from studio.editor.canvas.items import EdgeItem, NodeItem, Route
from studio.editor.canvas.spatial import Box, SpatialIndex, grown, spanning, union
from studio.exchange.layout import Point
from studio.exchange.layout.routing import curve_is_free, detour, label_spot, plain_detour, rounded

SOCKET_RADIUS = 4.5
ARROW_LENGTH = 9.0

_LONG, _LARGE_GRAPH = 2500.0, 200
"""In a large graph, a long edge is drawn thin and does not look for a way around."""
_REACH = 260.0
_STUB = 26.0
_NARROW = 180.0
"""No card fits into a gap as narrow as this."""
_CLEARANCE, _LANES, _LANE_GAP = 18.0, 4, 7.0
_MOST_OBSTACLES = 60
_BEND = 90.0
_TWIN_GAP = 26.0


def rect_of(box: Box) -> QRectF:
    return QRectF(box[0], box[1], box[2] - box[0], box[3] - box[1])


def reach_of(edge: EdgeItem, ends: Box) -> Box:
    """Holds the edge's route, with its label. `ends` are its two sockets."""
    left, top, right, bottom = spanning(*ends)
    down = max(_REACH + 40, edge.source.height + 60, edge.target.height + 60)
    across = 60 if _STUB <= ends[2] - ends[0] < _NARROW else 340
    return left - across, top - down, right + across, bottom + down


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
    (x, y), short = edge.tip, SOCKET_RADIUS + ARROW_LENGTH - 1
    if not edge.runs_left:
        return _route_between(edge, edge.start, (x, y + short) if comes_from_below(edge) else (x - short, y), nodes)
    route = _route_between(edge, (x + short, y), edge.start, nodes)
    route.path = route.path.toReversed()
    return route


def _route_between(edge: EdgeItem, start: Point, end: Point, nodes: SpatialIndex[NodeItem]) -> Route:
    (x, y), upward = edge.start if edge.runs_left else edge.tip, comes_from_below(edge)
    span = x - start[0]
    long = abs(span) + abs(y - start[1]) > _LONG and len(nodes) > _LARGE_GRAPH
    if span >= _STUB and not upward:
        in_the_way = [] if long or span < _NARROW else nodes.within(grown(spanning(*start, *end), -2, 8))
        if curve_is_free(start, end, (node.box for node in in_the_way)):
            return _curved(start, end, min(_earlier_twins(edge), 4) * _TWIN_GAP, long)
    around = union((edge.source.box, edge.target.box))
    cards = [node.box for node in nodes.within(grown(around, 100, _REACH))] if around and not long else []
    if upward and edge.source is edge.target:
        corners = [start, (start[0] + 290, start[1]), (start[0] + 290, y + 52), (x, y + 52), end]
    elif 0 < len(cards) <= _MOST_OBSTACLES:
        corners = detour(start, end, cards, _CLEARANCE + edge.index % _LANES * _LANE_GAP, upward=upward)
    else:
        corners = plain_detour(start, end, upward=upward)
    path = QPainterPath(QPointF(*start))
    for before, corner, after in rounded(corners):
        path.lineTo(*before)
        path.quadTo(*corner, *after)
    path.lineTo(*end)
    label_at, room = label_spot(corners)
    return Route(path, label_at, max(room - 30, 88), long)


def comes_from_below(edge: EdgeItem) -> bool:
    return edge.target.docked and edge.target.gives


def _curved(start: Point, end: Point, sag: float, long: bool) -> Route:
    """One that has twins sags, to stay apart from them."""
    middle, span = ((start[0] + end[0]) / 2 + 2, (start[1] + end[1]) / 2 + sag), end[0] - start[0]
    if not sag:
        return Route(curve(start, end), middle, span - 10, long)
    bend = min(_BEND, span / 2)
    path = curve(start, (start[0] + bend, middle[1]))
    path.lineTo(end[0] - bend, middle[1])
    _curve_to(path, (end[0] - bend, middle[1]), end)
    return Route(path, middle, max(span - 2 * bend, 88), long)


def _earlier_twins(edge: EdgeItem) -> int:
    fewer = min(edge.source.edges, edge.target.edges, key=len)
    twins = (other for other in fewer if other.source is edge.source and other.target is edge.target)
    return sum(other.index < edge.index and not other.is_memory and other.way == edge.way for other in twins)


def _curve_to(path: QPainterPath, start: Point, end: Point) -> None:
    pull = (end[0] - start[0]) / 2 if end[0] > start[0] else min((start[0] - end[0]) / 2 + 20, 120)
    path.cubicTo(start[0] + pull, start[1], end[0] - pull, end[1], *end)


def _distance_to_segment(point: Point, a: Point, b: Point) -> float:
    across, down = b[0] - a[0], b[1] - a[1]
    share = ((point[0] - a[0]) * across + (point[1] - a[1]) * down) / (across * across + down * down or 1)
    share = min(max(share, 0), 1)
    return hypot(a[0] + across * share - point[0], a[1] + down * share - point[1])

"""Paints a frame. Its cost depends on what is in view and how near it is, not on the size of the graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from math import floor, inf
from time import perf_counter
from typing import TypeVar

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen, QPolygonF

from studio.editor.canvas import cards
from studio.editor.canvas.camera import Camera
from studio.editor.canvas.geometry import ARROW_LENGTH, SOCKET_RADIUS, handles_of, memory_badge, rect_of, route_of
from studio.editor.canvas.items import EdgeItem, NodeItem, Route
from studio.editor.canvas.looks import Label, Looks
from studio.editor.canvas.pictures import Picture, Pictures
from studio.editor.canvas.scene import Scene, stacking
from studio.editor.canvas.spatial import Box, grown, holds, touches
from studio.editor.kit import theme
from studio.exchange.layout import COLUMN_GAP, NODE_SIZE, ROW_GAP, Point

Made = TypeVar("Made")

_FULL_ZOOM = 0.55
_BRIEF_ZOOM = 0.08
_MOST_CARDS = 320
_CROWD = 80
_MANY_DRAGGED = 30
_HURRIED_SECONDS = 0.003
_RESTING_SECONDS = 0.012
_LAYERS = ("edge", "warning", "error", "success", "accent")
_ROOM_PER_NODE = (NODE_SIZE[0] + COLUMN_GAP) * (NODE_SIZE[1] + ROW_GAP)
_DOT_SPACING = 40
_STRIP_PIXELS = 120
_ARROW = QPolygonF([QPointF(-SOCKET_RADIUS, 0), *(QPointF(-SOCKET_RADIUS - ARROW_LENGTH, y) for y in (-4.2, 4.2))])


class Detail(IntEnum):
    BLOCKS = 0
    BRIEF = 1
    FULL = 2


@dataclass(slots=True)
class Frame:
    """What to paint."""

    scene: Scene
    looks: Looks
    camera: Camera
    detail: Detail
    nodes: Collection[str]
    edges: Collection[int]
    notes: Collection[str]
    """With `nodes` and `edges`, what is selected."""
    hovered: object = None
    hidden: EdgeItem | None = None
    crowded: bool = False
    dragging: bool = False
    hurried: bool = False
    """True while the view moves. What would take too long is then drawn roughly, and mended when it rests."""


def detail_for(zoom: float, view: QSize, node_count: int) -> Detail:
    if zoom >= _FULL_ZOOM:
        return Detail.FULL
    few = _most_in_view(zoom, view, node_count) <= _MOST_CARDS
    return Detail.BRIEF if zoom >= _BRIEF_ZOOM and few else Detail.BLOCKS


def is_crowded(zoom: float, view: QSize, node_count: int) -> bool:
    return _most_in_view(zoom, view, node_count) > _CROWD


def _most_in_view(zoom: float, view: QSize, node_count: int) -> float:
    """An estimate and not a count, so that panning never changes the way in which things are drawn."""
    return min(view.width() * view.height() / zoom**2 / _ROOM_PER_NODE, node_count)


def paint_blocks(painter: QPainter, frame: Frame, strip: Box | None = None, *, lines: bool = True) -> None:
    """The whole graph in a few calls, or what touches a narrow `strip`. The painter holds the scene's transform."""
    scene, looks = frame.scene, frame.looks
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    if strip is None:
        edges, nodes = list(scene.lines.values()), list(scene.blocks.values())
    else:
        edges = [scene.lines[edge] for edge in scene.edge_index.within(strip)]
        nodes = [scene.blocks[node.name] for node in scene.node_index.within(strip)]
    if lines and edges:
        painter.setPen(QPen(theme.color("node_border"), 0))
        painter.drawLines(edges)
    groups: dict[str, list[str]] = defaultdict(list)
    for name, status in looks.statuses.items():
        groups[status].append(name)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.color("border_strong"))
    if nodes:
        painter.drawRects(nodes)
    for color, names in (*groups.items(), ("highlight", looks.lit), ("accent", frame.nodes)):
        # The outline keeps a marked node visible when it is smaller than a pixel.
        painter.setPen(QPen(theme.color(color), 0))
        painter.setBrush(theme.color(color))
        if blocks := [scene.blocks[name] for name in names if name in scene.blocks]:
            painter.drawRects(blocks)


def paint_arrows(painter: QPainter, sockets: Iterable[Point], color: str, *, hollow: bool = False) -> None:
    painter.setPen(QPen(theme.color(color), 1) if hollow else Qt.PenStyle.NoPen)
    painter.setBrush(theme.color("canvas" if hollow else color))
    for socket in sockets:
        painter.drawConvexPolygon(_ARROW.translated(*socket))


def is_strip(area: QRect | QRectF) -> bool:
    """Whether it is as narrow as what a step of panning uncovers, at the border or behind the minimap."""
    return min(area.width(), area.height()) <= _STRIP_PIXELS


def inside_of(node: NodeItem) -> Box:
    """The part of a card through which nothing behind it shows."""
    return grown(node.box, -8, -4)


class Renderer:
    def __init__(self) -> None:
        self.pictures = Pictures()
        self.rough = False
        """True if something was drawn roughly since this was last reset."""
        self._seconds_left = 0.0

    def paint(self, painter: QPainter, area: QRectF, frame: Frame) -> None:
        """Leaves the painter with the scene's transform."""
        self.pictures.use_pixel_ratio(painter.device().devicePixelRatioF())
        box = frame.camera.box_of(area)
        painter.fillRect(area, theme.color("canvas"))
        painter.setTransform(frame.camera.transform)
        if frame.detail is Detail.FULL:
            _paint_dots(painter, box)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for note in frame.scene.notes.values():
            if (rect := rect_of(note.box)).intersects(rect_of(grown(box, 2, 2))):
                cards.paint_note(painter, rect, note.text, note.key in frame.notes, frame.detail > Detail.BLOCKS)
        if frame.detail is Detail.BLOCKS:
            slack = 2 / frame.camera.zoom
            paint_blocks(painter, frame, grown(box, slack, slack) if is_strip(area) else None)
        else:
            self._paint_near(painter, box, frame)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def label_at(self, scene: Scene, point: Point) -> EdgeItem | None:
        for edge in scene.edge_index.within((*point, *point)):
            if edge.route and (picture := self.pictures.get(edge)):
                across, down = (abs(point[axis] - edge.route.label_at[axis]) for axis in (0, 1))
                if across <= picture.size.width() / 2 and down <= picture.size.height() / 2:
                    return edge
        return None

    def paint_insides(self, painter: QPainter, nodes: Iterable[NodeItem], frame: Frame) -> None:
        """Paint over the `inside_of` these cards, which is all that streaming text needs."""
        for node in nodes:
            box = inside_of(node)
            painter.resetTransform()
            painter.setClipRect(frame.camera.rect_of(box).toRect())
            self._seconds_left = inf
            self._paint_cards(painter, box, self._edges_near(box, frame), frame)

    def _edges_near(self, box: Box, frame: Frame) -> list[EdgeItem]:
        return [edge for edge in frame.scene.edge_index.within(box) if edge is not frame.hidden and not edge.is_memory]

    def _paint_near(self, painter: QPainter, box: Box, frame: Frame) -> None:
        edges, near = self._edges_near(box, frame), grown(box, 20, 20)
        area = rect_of(near)
        self._allow_time(frame)
        routes = {
            edge: route
            for edge, route in self._routed(painter, edges, frame).items()
            if touches(route.box, near) and (not route.long or route.trace.intersects(area))
        }
        self._paint_edges(painter, routes, near, frame)
        painter.resetTransform()
        self._allow_time(frame)
        self._paint_cards(painter, box, edges, frame)
        painter.setTransform(frame.camera.transform)
        _paint_handles(painter, frame)

    def _paint_cards(self, painter: QPainter, box: Box, edges: list[EdgeItem], frame: Frame) -> None:
        for node in sorted(frame.scene.node_index.within(grown(box, cards.MARGIN, cards.MARGIN)), key=stacking):
            self._paint_node(painter, node, frame)
        near = grown(box, 120, 50)
        for edge in edges if frame.detail is Detail.FULL else ():
            if (label := frame.looks.of_edge(edge).label) and edge.route and holds(near, edge.route.label_at):
                self._paint_label(painter, edge, edge.route, label, frame)

    def _allow_time(self, frame: Frame) -> None:
        self._seconds_left = _HURRIED_SECONDS if frame.hurried else _RESTING_SECONDS

    def _out_of_time(self) -> bool:
        self.rough |= self._seconds_left <= 0
        return self._seconds_left <= 0

    def _spend(self, work: Callable[[], Made]) -> Made:
        """Only new work counts against the time, so that every frame gets some done."""
        began = perf_counter()
        made = work()
        self._seconds_left -= perf_counter() - began
        return made

    def _routed(self, painter: QPainter, edges: list[EdgeItem], frame: Frame) -> dict[EdgeItem, Route]:
        """The routes of `edges`. Those for which there is no time are drawn straight, here and now."""
        scene, may_wait = frame.scene, frame.hurried and frame.detail is Detail.BRIEF
        routes, straight = {}, []
        for edge in edges:
            if edge.route is None and may_wait and self._out_of_time():
                straight.append(scene.lines[edge])
            else:
                routes[edge] = edge.route or self._spend(partial(route_of, edge, scene.node_index))
        if straight:
            painter.setPen(QPen(theme.color("edge"), 0))
            painter.drawLines(straight)
        return routes

    def _paint_edges(self, painter: QPainter, routes: dict[EdgeItem, Route], box: Box, frame: Frame) -> None:
        full, crowded = frame.detail is Detail.FULL, frame.crowded
        thin = (crowded and (frame.hurried or not full)) or (frame.dragging and len(frame.nodes) > _MANY_DRAGGED)
        self.rough |= thin and full and not frame.dragging
        styles: dict[tuple[str, Qt.PenStyle, bool], list[EdgeItem]] = defaultdict(list)
        for edge, route in routes.items():
            styles[_edge_color(edge, frame), frame.looks.of_edge(edge).dashes, thin or route.long].append(edge)
        for (color, dashes, hairline), group in sorted(styles.items(), key=lambda style: _LAYERS.index(style[0][0])):
            width = max(2.2 if color in ("accent", "success") else 1.4, 1 / frame.camera.zoom)
            pen = QPen(theme.color(color), 0 if hairline else width, dashes, Qt.PenCapStyle.FlatCap)
            for edge in group:
                painter.strokePath(routes[edge].path, pen)
            if full or not crowded:
                sockets = {socket for edge in group if holds(box, socket := edge.target.inlet)}
                paint_arrows(painter, sockets, color, hollow=dashes is Qt.PenStyle.DotLine)

    def _paint_node(self, painter: QPainter, node: NodeItem, frame: Frame) -> None:
        selected, brief = node.name in frame.nodes, frame.detail is Detail.BRIEF
        look = frame.looks.of(node)
        if brief and frame.crowded and (look.text or look.detail):
            look = look._replace(text="", detail="")

        def draw(content: Hashable) -> Picture:
            size = QSizeF(node.width, node.height)
            return self.pictures.draw(
                node, content, frame.camera.zoom, size, lambda on: cards.paint_card(on, look, size, selected, brief)
            )

        if picture := self._picture(node, (look, selected, brief), frame, draw):
            _blit(painter, picture, node.x, node.y, frame.camera)
        else:
            painter.fillRect(frame.camera.rect_of(node.box), theme.color("border"))

    def _paint_label(self, painter: QPainter, edge: EdgeItem, route: Route, label: Label, frame: Frame) -> None:
        color, room, at = _edge_color(edge, frame), route.label_room // 10 * 10, route.label_at

        def draw(content: Hashable) -> Picture:
            lines, border = cards.label_lines(label, room), "border" if color == "edge" else color
            size = cards.label_size(lines)
            return self.pictures.draw(
                edge, content, frame.camera.zoom, size, lambda on: cards.paint_label(on, lines, border)
            )

        if picture := self._picture(edge, (label, color, room), frame, draw):
            _blit(painter, picture, at[0] - picture.size.width() / 2, at[1] - picture.size.height() / 2, frame.camera)

    def _picture(
        self, key: Hashable, content: Hashable, frame: Frame, draw: Callable[[Hashable], Picture]
    ) -> Picture | None:
        picture = self.pictures.get(key)
        if picture and picture.zoom == frame.camera.zoom and picture.content == content:
            return picture
        may_wait = frame.hurried or (picture is not None and picture.content == content)
        return picture if may_wait and self._out_of_time() else self._spend(partial(draw, content))


def _blit(painter: QPainter, picture: Picture, x: float, y: float, camera: Camera) -> None:
    # Not `round`, which takes halves to even numbers and so would shift a card by a pixel after a pan.
    left = floor((x - cards.MARGIN) * camera.zoom + camera.x + 0.5)
    top = floor((y - cards.MARGIN) * camera.zoom + camera.y + 0.5)
    if picture.zoom == camera.zoom:
        painter.drawPixmap(left, top, picture.pixmap)
    else:
        size = picture.pixmap.deviceIndependentSize() * (camera.zoom / picture.zoom)
        painter.drawPixmap(left, top, round(size.width()), round(size.height()), picture.pixmap)


def _edge_color(edge: EdgeItem, frame: Frame) -> str:
    if edge.index in frame.edges or edge is frame.hovered:
        return "accent"
    return "success" if frame.looks.has_fired(edge) else frame.looks.of_edge(edge).color


def _paint_dots(painter: QPainter, box: Box) -> None:
    columns, rows = (_multiples(box[axis], box[axis + 2]) for axis in (0, 1))
    row = QPolygonF([QPointF(x, 0) for x in columns])
    pen = QPen(theme.color("grid"), 2 * painter.device().devicePixelRatioF())
    pen.setCosmetic(True)
    painter.setPen(pen)
    for y in rows:
        painter.drawPoints(row.translated(0, y))


def _multiples(low: float, high: float) -> Iterable[int]:
    return range(int(low // _DOT_SPACING) * _DOT_SPACING, int(high) + _DOT_SPACING, _DOT_SPACING)


def _paint_handles(painter: QPainter, frame: Frame) -> None:
    """Shows what can be dragged: the sockets of the node under the pointer, and the ends of a selected edge."""
    spots: list[Point] = []
    painter.setPen(QPen(theme.color("accent"), 1.5))
    if isinstance(node := frame.hovered, NodeItem) and node.role != "missing":
        spots += [spot for spot, shown in ((node.inlet, node.takes), (node.outlet, node.gives)) if shown]
    if len(frame.edges) == 1:
        for edge in frame.scene.edges[min(frame.edges) :][:1]:
            if edge.is_memory:
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(rect_of(memory_badge(edge.source)), 8, 8)
            elif edge is not frame.hidden:
                spots += handles_of(route_of(edge, frame.scene.node_index))
    painter.setBrush(theme.color("accent"))
    for spot in spots:
        painter.drawEllipse(QPointF(*spot), SOCKET_RADIUS, SOCKET_RADIUS)

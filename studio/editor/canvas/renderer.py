"""Paints the canvas. Its cost depends on what is in view and how near it is, not on the size of the graph."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from math import floor, inf
from time import perf_counter
from typing import TypeVar

from PySide6.QtCore import QPointF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen, QPolygonF

from studio.editor.canvas import cards, frame_art, groups
from studio.editor.canvas.afar import paint_blocks
from studio.editor.canvas.camera import Camera
from studio.editor.canvas.faces import Look
from studio.editor.canvas.frames import HEADER, WIDEST_HEADER
from studio.editor.canvas.geometry import (
    ARROW_LENGTH,
    SOCKET_RADIUS,
    comes_from_below,
    handles_of,
    memory_badge,
    rect_of,
    route_of,
)
from studio.editor.canvas.ghosts import paint_ghosts
from studio.editor.canvas.items import EdgeItem, NodeItem, Route
from studio.editor.canvas.levels import Level
from studio.editor.canvas.looks import EdgeLook, Label
from studio.editor.canvas.pens import RIGHT, ink, tinted, write
from studio.editor.canvas.pictures import Picture, Pictures
from studio.editor.canvas.scene import Scene, stacking
from studio.editor.canvas.sight import Detail, Sight
from studio.editor.canvas.spatial import Box, grown, holds, touches
from studio.editor.kit import theme
from studio.edits import ERROR
from studio.exchange.layout import Point

Made = TypeVar("Made")
Drawn = tuple[Box, Look | EdgeLook, QPainterPath | None]

_MANY_DRAGGED = 30
_SKETCHY_SECONDS = 0.002
_HURRIED_SECONDS = 0.005
_RESTING_SECONDS = 0.016
_LAYERS = ("edge", "warning", "error", "success", "teal", "accent")
_DOT_SPACING = 40
_STRIP_PIXELS = 120
_ARROW = QPolygonF([QPointF(-SOCKET_RADIUS, 0), *(QPointF(-SOCKET_RADIUS - ARROW_LENGTH, y) for y in (-4.2, 4.2))])
_ARROWS = {
    "right": _ARROW,
    "up": QPolygonF([QPointF(point.y(), -point.x()) for point in _ARROW.toList()]),
    "left": QPolygonF([QPointF(-point.x(), point.y()) for point in _ARROW.toList()]),
}


def paint_arrows(
    painter: QPainter, sockets: Iterable[Point], color: str, *, hollow: bool = False, heading: str = "right"
) -> None:
    painter.setPen(QPen(theme.color(color), 1) if hollow else Qt.PenStyle.NoPen)
    painter.setBrush(theme.color("canvas" if hollow else color))
    for socket in sockets:
        painter.drawConvexPolygon(_ARROWS[heading].translated(*socket))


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
        self.painted: dict[NodeItem | EdgeItem, tuple[Level, Drawn]] = {}
        """How each item was last painted. Clear it before all is painted anew."""
        self._seconds_left = 0.0

    def paint(self, painter: QPainter, area: QRectF, sight: Sight) -> None:
        self.pictures.use_pixel_ratio(painter.device().devicePixelRatioF())
        box = sight.camera.box_of(area)
        painter.fillRect(area, theme.color("canvas"))
        painter.setTransform(sight.camera.transform)
        if sight.detail is Detail.FULL:
            _paint_dots(painter, box)
        if sight.detail is Detail.BLOCKS:
            slack = 2 / sight.camera.zoom
            paint_blocks(painter, sight, grown(box, slack, slack), narrow=is_strip(area))
        else:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._allow_time(sight)
            self._paint_near(painter, area, sight)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def outdated(self, sight: Sight, *, restyled: bool) -> Iterator[QRectF]:
        """Where an item has come, gone, moved or changed since it was painted. If `restyled`, any may have."""
        items = {item: level for item, (level, _) in self.painted.items()} if restyled else {}
        for level in sight.level.walk():
            items |= dict.fromkeys(level.scene.stirred, level)
            level.scene.stirred.clear()
        for item, level in items.items():
            was, now, scene = self.painted.pop(item, None), None, level.scene
            if item in scene.lines if isinstance(item, EdgeItem) else scene.nodes.get(item.name) is item:
                now = self.painted[item] = level, _drawn(item, level)
            if was != now:
                yield from (_area(each[0], each[1], sight) for each in (was, now) if each)

    def label_at(self, scene: Scene, point: Point) -> EdgeItem | None:
        for edge in scene.edge_index.within((*point, *point)):
            if edge.route and (picture := self.pictures.get(edge)):
                across, down = (abs(point[axis] - edge.route.label_at[axis]) for axis in (0, 1))
                if across <= picture.size.width() / 2 and down <= picture.size.height() / 2:
                    return edge
        return None

    def paint_inside(self, painter: QPainter, node: NodeItem, sight: Sight) -> None:
        """Paint over the `inside_of` a card, which is all that streaming text needs."""
        box = inside_of(node)
        painter.resetTransform()
        painter.setClipRect(sight.camera.rect_of(box).toRect())
        self._seconds_left = inf
        cards_here = [each for each in sight.scene.node_index.within(box) if not each.frame]
        self._paint_cards(painter, box, sorted(cards_here, key=stacking), self._edges_near(box, sight), sight)

    def _edges_near(self, box: Box, sight: Sight) -> list[EdgeItem]:
        edges = sight.scene.edge_index.within(box)
        return [edge for edge in edges if edge is not sight.hidden and not edge.is_memory and sight.shows(edge)]

    def _paint_near(self, painter: QPainter, area: QRectF, sight: Sight) -> None:
        scene, box, zoom = sight.scene, sight.camera.box_of(area), sight.camera.zoom
        edges, near = self._edges_near(box, sight), grown(box, 20, 20)
        nodes = sorted(
            scene.node_index.within(grown(box, cards.MARGIN + 4 / zoom, cards.MARGIN + 4 / zoom)), key=stacking
        )
        painter.setTransform(sight.camera.transform)
        for note in scene.notes.values():
            if touches(note.box, near):
                cards.paint_note(painter, rect_of(note.box), note.text, note.key in sight.notes, with_text=True)
        inner = [sight.level.inner[node.name] for node in nodes if node.frame]
        for node in nodes[: len(inner)]:
            selected, active = node.name in sight.nodes, sight.level.inner[node.name] is sight.active
            frame_art.paint_sheet(painter, node, sight.looks.of(node), selected=selected, active=active, zoom=zoom)
        shaded = [(cycle, box) for cycle, box in sight.level.groups() if touches(grown(box, 90, 110), near)]
        for _, around in shaded:
            groups.paint_shade(painter, around)
        routed = self._routed(painter, edges, sight)
        if not sight.dragging:  # The end of a drag repaints everything.
            self.painted.update({edge: (sight.level, _drawn(edge, sight.level)) for edge in routed})
        routes = {
            edge: route
            for edge, route in routed.items()
            if touches(route.box, near) and (not route.long or route.trace.intersects(rect_of(near)))
        }
        self._paint_edges(painter, routes, near, sight)
        for cycle, around in shaded:
            groups.paint_caption(painter, around, cycle, zoom)
        if (marks := sight.looks.changes).inside[path := sight.level.container.path]:
            paint_ghosts(painter, scene, sight.level.ghosts(), marks.gone_edges.get(path, ()))
        if scene.framed and not scene.contents.ports:
            frame_art.paint_hangers(painter, scene)
        if scene.framed and not scene.contents.nodes:
            invitation = "Drop agents here" if scene.contents.hands_off else "Drop a node here"
            frame_art.paint_invitation(painter, "Empty" if scene.contents.locked else invitation)
        # What is dragged out of a frame stays in view, and in front.
        carrying = [level for level in sight.active.outward() if level.parent is sight.level] if sight.dragging else []
        for level in inner:
            if level not in carrying:
                self._paint_near(painter, area, sight.of(level))
        painter.resetTransform()
        self._paint_cards(painter, box, nodes, edges, sight)
        painter.setTransform(sight.camera.transform)
        for node in nodes[: len(inner)]:
            cards.paint_sockets(painter, [node.inlet] * node.takes + [node.outlet] * node.gives)
        _paint_handles(painter, sight)
        for level in carrying:
            self._paint_near(painter, area, sight.of(level))

    def _paint_cards(
        self, painter: QPainter, box: Box, nodes: list[NodeItem], edges: list[EdgeItem], sight: Sight
    ) -> None:
        for node in nodes:
            if sight.hurried and not node.frame and not self.pictures.get(node) and self._out_of_time():
                painter.fillRect(sight.camera.rect_of(node.box), theme.color("border"))
                continue
            self.painted[node] = sight.level, _drawn(node, sight.level)
            (self._paint_header if node.frame else self._paint_node)(painter, node, sight)
        near = grown(box, 120, 50)
        for edge in edges if sight.detail is Detail.FULL else ():
            if (label := sight.looks.of_edge(edge).label) and edge.route and holds(near, edge.route.label_at):
                self._paint_label(painter, edge, edge.route, label, sight)

    def _paint_header(self, painter: QPainter, node: NodeItem, sight: Sight) -> None:
        look, brief = sight.looks.of(node)._replace(text=""), sight.detail is Detail.BRIEF
        size = QSizeF(min(node.width, WIDEST_HEADER), HEADER)

        def draw(content: Hashable) -> Picture:
            return self.pictures.draw(
                node, content, sight.camera.zoom, size, lambda on: frame_art.paint_header(on, look, size, brief)
            )

        if picture := self._picture(node, (look, size.width(), brief, "open"), sight, draw):
            _blit(painter, picture, node.x, node.y, sight.camera)

    def _allow_time(self, sight: Sight) -> None:
        self._seconds_left = (
            _SKETCHY_SECONDS if sight.sketchy else _HURRIED_SECONDS if sight.hurried else _RESTING_SECONDS
        )

    def _out_of_time(self) -> bool:
        self.rough |= self._seconds_left <= 0
        return self._seconds_left <= 0

    def _spend(self, work: Callable[[], Made]) -> Made:
        """Only new work counts against the time, so that every frame gets some done."""
        began = perf_counter()
        made = work()
        self._seconds_left -= perf_counter() - began
        return made

    def _routed(self, painter: QPainter, edges: list[EdgeItem], sight: Sight) -> dict[EdgeItem, Route]:
        """The routes of `edges`. Those for which there is no time are drawn straight, here and now."""
        scene, may_wait = sight.scene, sight.sketchy or (sight.hurried and sight.detail is Detail.BRIEF)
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

    def _paint_edges(self, painter: QPainter, routes: dict[EdgeItem, Route], box: Box, sight: Sight) -> None:
        full, crowded = sight.detail is Detail.FULL, sight.crowded
        thin = (crowded and (sight.hurried or not full)) or (sight.dragging and len(sight.nodes) > _MANY_DRAGGED)
        self.rough |= sight.sketchy or (thin and full and not sight.dragging)
        styles: dict[tuple[str, bool, Qt.PenStyle, bool], list[EdgeItem]] = defaultdict(list)
        for edge, route in routes.items():
            color, dashes = _edge_color(edge, sight), sight.looks.of_edge(edge).dashes
            bold = color in ("accent", "success", "teal") or sight.stresses(edge)
            styles[color, bold, dashes, thin or sight.sketchy or route.long].append(edge)
        for style in sorted(styles, key=lambda style: (style[1], _LAYERS.index(style[0]))):
            (color, bold, dashes, hairline), group = style, styles[style]
            width = max(2.2 if bold else 1.4, (1.7 if bold and not crowded else 1) / sight.camera.zoom)
            pen = QPen(theme.color(color), 0 if hairline else width, dashes, Qt.PenCapStyle.FlatCap)
            for edge in group:
                painter.strokePath(routes[edge].path, pen)
            for heading in set(map(_heading, group)) if full or not crowded else ():
                ends = (edge.tip for edge in group if _heading(edge) == heading)
                sockets = {socket for socket in ends if holds(box, socket)}
                paint_arrows(painter, sockets, color, hollow=dashes is Qt.PenStyle.DotLine, heading=heading)

    def _paint_node(self, painter: QPainter, node: NodeItem, sight: Sight) -> None:
        selected, brief = node.name in sight.nodes, sight.detail is Detail.BRIEF
        look = sight.looks.of(node)
        if brief and sight.crowded and (look.text or look.detail):
            look = look._replace(text="", detail="")

        def draw(content: Hashable) -> Picture:
            size = QSizeF(node.width, node.height)
            return self.pictures.draw(
                node, content, sight.camera.zoom, size, lambda on: cards.paint_card(on, look, size, selected, brief)
            )

        if picture := self._picture(node, (look, selected, brief), sight, draw):
            _blit(painter, picture, node.x, node.y, sight.camera)

    def _paint_label(self, painter: QPainter, edge: EdgeItem, route: Route, label: Label, sight: Sight) -> None:
        color, room, at = _edge_color(edge, sight), route.label_room // 10 * 10, route.label_at

        def draw(content: Hashable) -> Picture:
            lines, border = cards.label_lines(label, room), "border" if color == "edge" else color
            size = cards.label_size(lines)
            return self.pictures.draw(
                edge, content, sight.camera.zoom, size, lambda on: cards.paint_label(on, lines, border)
            )

        if picture := self._picture(edge, (label, color, room), sight, draw):
            _blit(painter, picture, at[0] - picture.size.width() / 2, at[1] - picture.size.height() / 2, sight.camera)

    def _picture(
        self, key: Hashable, content: Hashable, sight: Sight, draw: Callable[[Hashable], Picture]
    ) -> Picture | None:
        picture = self.pictures.get(key)
        if picture and picture.zoom == sight.camera.zoom and picture.content == content:
            return picture
        may_wait = sight.hurried or (picture is not None and picture.content == content)
        return picture if may_wait and self._out_of_time() else self._spend(partial(draw, content))


def _drawn(item: NodeItem | EdgeItem, level: Level) -> Drawn:
    if isinstance(item, NodeItem):
        return item.box, level.looks.of(item), None
    route = item.route or route_of(item, level.scene.node_index)
    return route.box, level.looks.of_edge(item), route.path


def _area(level: Level, drawn: Drawn, sight: Sight) -> QRectF:
    """With the arrow, label, ring or tags that reach beyond the item's own box."""
    box, look, _ = drawn
    has_label = isinstance(look, EdgeLook) and look.label and sight.detail is Detail.FULL
    reach = grown(box, 115, 45) if has_label else grown(box, cards.MARGIN + 2, cards.MARGIN + 2)
    return sight.of(level).camera.rect_of(reach).adjusted(-4, -4, 4, 4)


def _blit(painter: QPainter, picture: Picture, x: float, y: float, camera: Camera) -> None:
    # Not `round`, which takes halves to even numbers and so would shift a card by a pixel after a pan.
    left = floor((x - cards.MARGIN) * camera.zoom + camera.x + 0.5)
    top = floor((y - cards.MARGIN) * camera.zoom + camera.y + 0.5)
    if picture.zoom == camera.zoom:
        painter.drawPixmap(left, top, picture.pixmap)
    else:
        size = picture.pixmap.deviceIndependentSize() * (camera.zoom / picture.zoom)
        painter.drawPixmap(left, top, round(size.width()), round(size.height()), picture.pixmap)


def _heading(edge: EdgeItem) -> str:
    return "left" if edge.runs_left else "up" if comes_from_below(edge) else "right"


def _edge_color(edge: EdgeItem, sight: Sight) -> str:
    if edge.index in sight.edges or edge is sight.hovered:
        return "accent"
    look = sight.looks.of_edge(edge)
    if sight.looks.marks.session.field:
        return look.color if look.carries else "edge"
    if look.change:
        return look.color
    if sight.looks.has_fired(edge) and not sight.looks.changes.inside:
        return "success"
    return "accent" if look.color == "edge" and sight.stresses(edge) else look.color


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


def _paint_handles(painter: QPainter, sight: Sight) -> None:
    """Shows what can be dragged: the sockets of the node under the pointer, and the ends of a selected edge."""
    spots: list[Point] = []
    if (
        isinstance(node := sight.hovered, NodeItem)
        and sight.scene.nodes.get(node.name) is node
        and node.role != "missing"
    ):
        spots += [node.inlet] * node.takes + [*map(node.socket, node.ways_out)] * node.gives
        if node.gives and ERROR in node.ways_out and not sight.looks.of(node).catches:
            x, y = node.socket(ERROR)
            write(
                painter,
                QRectF(x - 61 - 24 * sight.looks.of(node).stacked, y - 9, 50, 18),
                ERROR.label,
                "error",
                11,
                align=RIGHT,
            )
    if len(sight.edges) == 1:
        for edge in sight.scene.edges[min(sight.edges) :][:1]:
            if edge.is_memory:
                ink(painter, tinted("accent", 0), "accent", 1.5)
                painter.drawRoundedRect(rect_of(memory_badge(edge.source)), 8, 8)
            elif edge is not sight.hidden:
                spots += handles_of(route_of(edge, sight.scene.node_index))
    ink(painter, "accent", "accent", 1.5)
    for spot in spots:
        painter.drawEllipse(QPointF(*spot), SOCKET_RADIUS, SOCKET_RADIUS)

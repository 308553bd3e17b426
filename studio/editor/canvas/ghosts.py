"""What another version of the graph had and this one lacks, drawn where it was."""

from collections.abc import Mapping, Sequence
from itertools import islice

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from studio.editor.canvas.geometry import rect_of
from studio.editor.canvas.pens import CENTRE, metrics, pill, tinted, write
from studio.editor.canvas.scene import Scene
from studio.editor.canvas.spatial import Box, grown, touches
from studio.editor.kit import theme
from studio.exchange.layout import NODE_SIZE, ROW_GAP, Point

_MOST = 100
_HEIGHT = 52
_TAG_SIZE, _TAG_HEIGHT = 13, 20


def ghost_boxes(scene: Scene, gone: Mapping[str, Point | None]) -> dict[str, Box]:
    """Each at its old place, or below whatever has taken that. A frame has no room for them but on its border."""
    boxes: dict[str, Box] = {}
    x, y = scene.box[0] + 16, scene.box[3] - _TAG_HEIGHT / 2
    corner = (scene.bounds() or scene.box)[:2] if None in gone.values() else (0, 0)
    for name, at in islice(gone.items(), _MOST):
        if scene.framed:
            if (right := x + metrics(_TAG_SIZE, True).horizontalAdvance(f"− {name}") + 18) < scene.box[2]:
                boxes[name], x = (x, y, right, y + _TAG_HEIGHT), right + 6
            continue
        x, y = scene.room.shown(at) if at else corner
        y += (NODE_SIZE[1] - _HEIGHT) / 2
        while True:
            near = grown(box := (x, y, x + NODE_SIZE[0], y + _HEIGHT), 8, 8)
            taken = [node.box for node in scene.node_index.within(near)]
            taken += [other for other in boxes.values() if touches(other, near)]
            if not taken:
                break
            y = max(each[3] for each in taken) + ROW_GAP
        boxes[name] = box
    return boxes


def paint_ghosts(painter: QPainter, scene: Scene, boxes: Mapping[str, Box], edges: Sequence[tuple[str, str]]) -> None:
    pen = QPen(tinted("error", 0.7), 1.4, Qt.PenStyle.DashLine)
    for source, target in edges[: 3 * _MOST]:
        start, end = _socket(scene, boxes, source, 2), _socket(scene, boxes, target, 0)
        if start and end:
            path, reach = QPainterPath(start), QPointF(max(40, abs(end.x() - start.x()) / 3), 30)
            path.cubicTo(start + reach, end + QPointF(-reach.x(), reach.y()), end)  # It sags, clear of a new edge.
            painter.strokePath(path, pen)
    for name, box in boxes.items():
        rect = rect_of(box)
        if scene.framed:
            pill(painter, rect, f"− {name}", "error", "canvas", "error", _TAG_SIZE)
            continue
        painter.setPen(pen)
        painter.setBrush(theme.color("canvas"))
        painter.drawRoundedRect(rect, 8, 8)
        write(
            painter,
            QRectF(rect.x() + 8, rect.y() + 6, rect.width() - 16, 22),
            name,
            "error",
            16,
            bold=True,
            align=CENTRE,
        )
        write(painter, QRectF(rect.x(), rect.y() + 28, rect.width(), 17), "removed", "error", 12, align=CENTRE)


def _socket(scene: Scene, boxes: Mapping[str, Box], name: str, side: int) -> QPointF | None:
    if (box := boxes.get(name)) and not scene.framed:
        return QPointF(box[side], (box[1] + box[3]) / 2)
    node = scene.nodes.get(name)
    return QPointF(*(node.outlet if side else node.inlet)) if node else None

"""Paints a frame: its sheet, and the header that stands for the container's card."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen

from studio.editor.canvas.cards import LOUD, paint_tags
from studio.editor.canvas.faces import Look
from studio.editor.canvas.frames import FIRST_PLACE, HEADER, buttons
from studio.editor.canvas.geometry import rect_of
from studio.editor.canvas.items import NodeItem
from studio.editor.canvas.pens import CENTRE, ink, metrics, pill, stamp, tinted, write
from studio.editor.canvas.scene import Scene
from studio.editor.kit import theme
from studio.exchange.layout import NODE_SIZE

_RADIUS = 14


def paint_sheet(painter: QPainter, node: NodeItem, look: Look, *, selected: bool, active: bool, zoom: float) -> None:
    """An `active` frame is the one that is worked in."""
    rect, thin = rect_of(node.box), 1 / min(zoom, 1)
    if selected:
        painter.setPen(QPen(tinted("accent", 0.25), 7 * thin))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(rect, _RADIUS, _RADIUS)
    color = "accent" if selected else look.status if look.status in LOUD else "highlight" if look.lit else ""
    resting = tinted(look.tint, 0.9 if active else 0.4)
    painter.setPen(QPen(theme.color(color), 1.6 * thin) if color else QPen(resting, thin))
    painter.setBrush(tinted("highlight" if look.lit else look.tint, 0.05))
    painter.drawRoundedRect(rect, _RADIUS, _RADIUS)
    painter.setPen(QPen(tinted(look.tint, 0.25), thin))
    painter.drawLine(QPointF(rect.left(), rect.top() + HEADER), QPointF(rect.right(), rect.top() + HEADER))


def paint_header(painter: QPainter, look: Look, size: QSizeF, brief: bool) -> None:
    boxes = {
        name: rect_of(box) for name, box in buttons(size.width(), is_open=True, has_picker=bool(look.picker)).items()
    }
    stamp(painter, "chevron-down", "muted", 9, 15, 24)
    icon = (theme.STATUS_ICONS[look.status], look.status) if look.status else (look.icon, look.tint)
    stamp(painter, *icon, 38, 14, 26)
    stamp(painter, "fullscreen", "muted", boxes["focus"].x() + 5, 17, 20)
    if look.picker:
        whole, color = boxes["previous"] | boxes["next"], "accent" if look.picked else "text"
        pill(painter, whole, "", color, "node", "accent" if look.picked else "node_border")
        write(painter, boxes["latest"].adjusted(-5, 0, 5, 0), look.picker, color, 18 if brief else 13, align=CENTRE)
        stamp(painter, "chevron-left", "muted", whole.left() + 3, 16, 22)
        stamp(painter, "chevron-right", "muted", whole.right() - 25, 16, 22)
    left, right = 72.0, boxes["previous" if look.picker else "focus"].left() - 6
    for badge in look.badges:
        right -= 22
        stamp(painter, badge.icon, badge.color, right, 18, 18)
    title_size, small = (23, 17) if brief else (15, 11)
    top, height = (0, HEADER) if brief else (8, 21)
    write(painter, QRectF(left, top, right - left, height), look.title, "text", title_size, bold=True)
    after = left + metrics(title_size, True).horizontalAdvance(look.title) + 10
    for sharing in (look.sharing, look.sharing.partition(" ")[0]):
        if sharing and after + (width := metrics(small).horizontalAdvance(sharing) + 16) <= right:
            tag = QRectF(after, top + (height - small - 7) / 2, width, small + 7)
            ink(painter, tinted("warning", 0.14))
            painter.drawRoundedRect(tag, 5, 5)
            write(painter, tag, sharing, "warning", small, align=CENTRE)
            break
    if not brief:
        facts = [look.detail] if look.detail else [fact.text for fact in look.facts if fact.icon != "file-tree"]
        line = " · ".join((look.subtitle, *facts))
        if look.picker and metrics(small).horizontalAdvance(line) > right - left:  # The picker says most of it.
            line = look.subtitle
        write(painter, QRectF(left, 29, right - left, 17), line, "muted", small)
    paint_tags(painter, look._replace(matches=0, breakpoint_inside=False, field=""), QRectF(QPointF(), size), brief)


def paint_hangers(painter: QPainter, scene: Scene) -> None:
    """Lines from an agent's header down to its delegates. One that lies below another hangs from that."""
    painter.setPen(QPen(theme.color("edge"), 1.4, Qt.PenStyle.DashLine))
    for node in scene.nodes.values():
        x = node.x + min(node.width, NODE_SIZE[0]) / 2
        above = (other.box[3] for other in scene.node_index.within((x, scene.box[1], x, node.y - 1)))
        painter.drawLine(QPointF(x, max(above, default=scene.box[1] + HEADER)), QPointF(x, node.y))


def paint_invitation(painter: QPainter, text: str) -> None:
    """In an empty frame, where its first node will go."""
    rect = rect_of(FIRST_PLACE)
    ink(painter, "canvas", "border_strong", 1.2, Qt.PenStyle.DashLine)
    painter.drawRoundedRect(rect, 8, 8)
    write(painter, rect, text, "muted", 16, align=CENTRE)

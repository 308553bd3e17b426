"""Text painted over the canvas: what a drag would do, and what to do on an empty one."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from studio.editor.canvas.contents import Contents
from studio.editor.canvas.gestures import Hint
from studio.editor.canvas.pens import font, ink, metrics
from studio.editor.kit import theme

_HINT_WIDTH = 320
_CENTRED = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap


def paint_hint(painter: QPainter, hint: Hint, pointer: QPointF, view: QRectF) -> None:
    inner = metrics(12).boundingRect(QRectF(0, 0, _HINT_WIDTH, 400), Qt.TextFlag.TextWordWrap, hint.text)
    bubble = inner.adjusted(0, 0, 18, 10).translated(pointer + QPointF(14, 20))
    bubble.moveRight(min(bubble.right(), view.right() - 4))
    if bubble.bottom() > view.bottom():
        bubble.moveBottom(pointer.y() - 12)
    ink(painter, "raised", "error" if hint.refused else "border_strong")
    painter.drawRoundedRect(bubble, 6, 6)
    painter.setFont(font(12))
    painter.setPen(theme.color("error" if hint.refused else "text"))
    painter.drawText(bubble.adjusted(9, 5, -8, 0), Qt.TextFlag.TextWordWrap, hint.text)


def paint_advice(painter: QPainter, contents: Contents, view: QRectF) -> None:
    if contents.hands_off:
        heading, advice = "Drag agents here from Templates, or press Tab", "The first starts. Edges are hand-offs."
    elif contents.ports:
        heading = "Drag a node here from Templates, or press Tab"
        end = "and back" if contents.start in contents.ends else f"to {contents.ends[0]}"
        advice = f"Then drag from dot to dot, to lead from {contents.start} through your nodes {end}."
    else:
        heading, advice = contents.locked, "Its settings are in the inspector. Esc goes back to the graph."
    area = QRectF(0, 0, min(460, view.width() - 24), view.height())
    area.moveTopLeft(QPointF(view.center().x() - area.width() / 2, view.center().y() + (44 if contents.ports else -20)))
    for text, size, color in ((heading, 15, "text"), (advice, 12, "muted")):
        painter.setFont(font(size, color == "text"))
        painter.setPen(theme.color(color))
        painter.drawText(area, _CENTRED, text)
        area.setTop(painter.boundingRect(area, _CENTRED, text).bottom() + 6)

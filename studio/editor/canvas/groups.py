"""Shades each cycle that is drawn with edges, and says what ends it."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from studio.editor.canvas.geometry import rect_of
from studio.editor.canvas.pens import ink, metrics, tinted, wrapped, write
from studio.editor.canvas.spatial import Box
from studio.materialize.cycles import Cycle


def paint_shade(painter: QPainter, box: Box) -> None:
    ink(painter, tinted("teal", 0.08), "teal", 0, Qt.PenStyle.DotLine)
    painter.drawRoundedRect(rect_of(box), 14, 14)


def paint_caption(painter: QPainter, box: Box, cycle: Cycle, zoom: float) -> None:
    """It keeps its size on the screen from afar. That of an inner cycle goes below, where it meets no other."""
    size, width = round(min(max(12, 10.5 / zoom), 36)), box[2] - box[0] + 60
    lines = [(cycle.title, True), *((line, False) for line in wrapped(cycle.ending, width, 1 + (size < 20), size=size))]
    step = size * 1.2
    top = box[3] - 8 if cycle.depth % 2 else box[1] + 8 - len(lines) * step
    for row, (text, bold) in enumerate(lines):
        rect = QRectF(box[0] + 12, top + row * step, min(metrics(size, bold).horizontalAdvance(text) + 2, width), step)
        painter.fillRect(rect.adjusted(-4, 0, 4, 0), tinted("canvas", 0.85))
        write(painter, rect, text, "teal", size, bold=bold)

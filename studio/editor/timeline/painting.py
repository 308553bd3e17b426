"""Draws the waterfall. Only the rows in view cost anything."""

from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from studio.editor.kit import theme
from studio.editor.kit.widgets import write_line
from studio.editor.runs import figures as words
from studio.editor.runs.recording import Recording
from studio.editor.timeline.rows import SpanRow
from studio.editor.timeline.scale import Scale
from studio.engine.log.trace import SpanRecord

ROW, RULER, INDENT, ARROW = 20, 24, 12, 16


def status_of(record: SpanRecord, recording: Recording) -> str:
    return record.status if recording.alive or record.ended else "cancelled"


def facts_of(record: SpanRecord, recording: Recording) -> str:
    spent = words.duration(recording.progress.seconds(record)) if record.status in ("done", "failed") else ""
    instead = "reused" if record.reused else "pinned" if record.pinned else ""
    status = status_of(record, recording)
    return words.joined("" if status == "done" else status, instead or spent, words.tokens(record.usage))


@dataclass(frozen=True)
class Drawing:
    painter: QPainter
    area: QRect
    scale: Scale
    recording: Recording
    cursor: int | None

    def grid(self) -> None:
        self.painter.setPen(theme.color("hover"))
        for x, _ in self.scale.ticks():
            self.painter.drawLine(round(x), RULER, round(x), self.area.bottom())

    def row(self, row: SpanRow, top: int, *, arrow: str, is_selected: bool) -> None:
        painter, record = self.painter, row.record
        if is_selected:
            painter.fillRect(0, top, self.area.width(), ROW, theme.color("selection"))
        is_future = self.cursor is not None and self.recording.progress.extents[record.span][0] >= self.cursor
        painter.setOpacity(0.35 if is_future else 1)
        x = min(2 + row.depth * INDENT, int(self.scale.left) // 2)
        if arrow:
            theme.icon(arrow).paint(painter, x, top + 2, 16, 16)
        theme.status_icon(status_of(record, self.recording)).paint(painter, x + ARROW, top + 3, 14, 14)
        name = QRectF(x + ARROW + 18, top, self.scale.left - x - ARROW - 26, ROW)
        write_line(painter, name, words.inner_name(record.span), "text")
        painter.save()
        painter.setClipRect(QRectF(self.scale.left - 2, top, self.area.width(), ROW), Qt.ClipOperation.IntersectClip)
        self._bar(record, top)
        painter.restore()
        painter.setOpacity(1)

    def _bar(self, record: SpanRecord, top: int) -> None:
        recording, scale, painter = self.recording, self.scale, self.painter
        first, last = (recording.progress.times[index] for index in recording.progress.extents[record.span])
        left = max(scale.x(first), -10)
        right = min(scale.x(last if record.ended else scale.total), self.area.right() + 10)
        height = 4 if record.is_container else 10
        bar = QRectF(left, top + (ROW - height) / 2, max(right - left, 3), height)
        color = theme.color("muted" if record.reused or record.pinned else status_of(record, recording))
        color.setAlpha(130 if record.is_container else 210)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color)
        painter.drawRoundedRect(bar, 2, 2)
        facts = facts_of(record, recording)
        room = max(self.area.right() - bar.right(), bar.left() - scale.left, bar.width() / 2)
        if painter.fontMetrics().horizontalAdvance(facts) + 8 > room:  # The tooltip has the rest.
            facts = facts.partition(" · ")[0]
        width = painter.fontMetrics().horizontalAdvance(facts) + 8
        if bar.right() + width <= self.area.right():
            write_line(painter, QRectF(bar.right() + 5, top, width, ROW), facts, "muted")
        elif bar.left() - width >= scale.left:
            write_line(
                painter, QRectF(bar.left() - width - 5, top, width, ROW), facts, "muted", Qt.AlignmentFlag.AlignRight
            )
        else:
            plate = QRectF(min(bar.right(), self.area.right()) - width - 12, top + 3, width, ROW - 6)
            plate.moveLeft(max(plate.left(), scale.left))  # Cut off at its start, 11 s would read as 1 s.
            painter.setBrush(theme.color("panel"))
            painter.drawRoundedRect(plate, 3, 3)
            write_line(painter, plate, facts, "muted", Qt.AlignmentFlag.AlignCenter)

    def ruler(self) -> None:
        painter = self.painter
        painter.fillRect(0, 0, self.area.width(), RULER, theme.color("window"))
        for x, text in self.scale.ticks():
            painter.setPen(theme.color("border_strong"))
            painter.drawLine(round(x), RULER - 5, round(x), RULER - 1)
            if x + painter.fontMetrics().horizontalAdvance(text) + 4 < self.area.right():
                write_line(painter, QRectF(x + 3, 0, 76, RULER), text, "muted")

    def playhead(self) -> None:
        scale, painter = self.scale, self.painter
        x = scale.x(scale.total if self.cursor is None else self.recording.progress.times[self.cursor - 1])
        if x >= scale.left - 1:
            color = theme.color("accent" if self.cursor is None else "warning")
            painter.setPen(QPen(color, 1.5))
            painter.setBrush(color)
            painter.drawLine(QLineF(x, RULER - 4, x, self.area.bottom()))
            painter.drawPolygon([QPointF(x - 4, RULER - 9), QPointF(x + 4, RULER - 9), QPointF(x, RULER - 3)])

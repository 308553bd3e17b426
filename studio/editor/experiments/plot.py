"""Each variant's score, with its interval, against what a row costs."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import write_line
from studio.rows.experiments.plot import Plot

_COLORS = ("grey", "blue", "orange", "violet", "teal", "pink", "green")
_SIDE = Qt.AlignmentFlag


class PlotView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Score against cost")
        self.plot: Plot | None = None
        self._instead = ""

    def show_plot(self, plot: Plot | None, instead: str) -> None:
        self.plot, self._instead = plot if plot and plot.points else None, instead
        points = plot.points if plot else ()
        self.setAccessibleDescription("; ".join(f"{point.variant}: {point.score}" for point in points) or instead)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.color("panel"))
            if self.plot is None:
                painter.setPen(theme.color("muted"))
                flags = _SIDE.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), flags, self._instead)
                return
            area = QRectF(self.rect()).adjusted(32, 12, -16, -self.fontMetrics().height() - 8)
            self._paint_axes(painter, area, self.plot)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_points(painter, area, self.plot)

    def _paint_axes(self, painter: QPainter, area: QRectF, plot: Plot) -> None:
        height = self.fontMetrics().height()
        for level in plot.levels:
            left, right = (_at(area, end, plot.height(level)) for end in (0, 1))
            painter.setPen(theme.color("border"))
            painter.drawLine(left, right)
            write_line(painter, QRectF(0, left.y() - height / 2, 26, height), f"{level:g}", "muted", _SIDE.AlignRight)
        below = QRectF(area.left(), area.bottom() + 4, area.width(), height)
        write_line(painter, below, plot.ticks[0][1], "muted")
        write_line(painter, below, plot.unit, "muted", _SIDE.AlignHCenter)
        write_line(painter, below, plot.ticks[-1][1], "muted", _SIDE.AlignRight)

    def _paint_points(self, painter: QPainter, area: QRectF, plot: Plot) -> None:
        metrics = self.fontMetrics()
        taken: list[QRectF] = []
        for number, (_, across, score) in enumerate(plot.points):
            color = _COLORS[number % len(_COLORS)]
            centre, low, high = (_at(area, across, plot.height(value)) for value in (score.mean, score.low, score.high))
            painter.setPen(QPen(theme.color(color), 1.5))
            painter.setBrush(theme.color(color))
            painter.drawLine(low, high)
            for end in (low, high):
                painter.drawLine(end - QPointF(3, 0), end + QPointF(3, 0))
            painter.drawEllipse(centre, 3, 3)
            taken.append(QRectF(high, low).adjusted(-3, 0, 3, 0))
        for number, (name, across, score) in enumerate(plot.points):
            centre, low = (_at(area, across, plot.height(value)) for value in (score.mean, score.low))
            width = min(metrics.horizontalAdvance(name) + 2, area.width() / 2)
            places = [
                QRectF(centre.x() + aside, centre.y() + (step - 0.5) * metrics.height(), width, metrics.height())
                for step in (0, 1, -1, 2, -2)
                for aside in (7, -7 - width)
            ]
            under = QRectF(min(low.x() - width / 2, self.width() - width), low.y() + 2, width, metrics.height())
            places.insert(2, under)
            inside = [place for place in places if QRectF(self.rect()).contains(place)] or places
            taken.append(next((each for each in inside if not any(map(each.intersects, taken))), inside[0]))
            write_line(painter, taken[-1], name, _COLORS[number % len(_COLORS)])


def _at(area: QRectF, across: float, up: float) -> QPointF:
    return QPointF(area.left() + across * area.width(), area.bottom() - up * area.height())

"""Bars for the cost and the failures of each day, agent or model."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import write_line
from studio.editor.kit.wording import below_root
from studio.store.spending import Sum
from studio.user.money import money

_LINE, _MOST_BARS = 20, 400


def spent(total: Sum) -> str:
    """In tokens, where nothing has a price."""
    if total.cost:
        return money(total.cost) + ("" if total.is_whole else " or more")
    return f"{total.tokens:,} tokens" if total.tokens else ""


class Bars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Cost and failures")
        self.bars: list[tuple[str, Sum]] = []

    def show_sums(self, sums: dict[str, Sum], by: str) -> None:
        order = sorted(sums, key=lambda key: key if by == "day" else (sums[key].cost, sums[key].tokens), reverse=True)
        self.bars = [((by == "agent" and below_root(key)) or key, sums[key]) for key in order[:_MOST_BARS]]
        self.setMinimumHeight(_LINE * len(self.bars))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        has_prices, unit = any(total.cost for _, total in self.bars), (self.width() - 16) / 10
        sizes = [(total.cost if has_prices else total.tokens, total.failures) for _, total in self.bars]
        largest = [max(each) or 1 for each in zip(*sizes, strict=True)]
        with QPainter(self) as painter:
            for number, (name, total) in enumerate(self.bars):
                write_line(painter, QRectF(6, number * _LINE, 3.3 * unit, _LINE), name, "text")
                failed = f"{total.failures:,} failed" if total.failures else ""
                for side, (start, width, tone, text) in enumerate(
                    ((3.5, 3.8, "accent", spent(total)), (7.5, 2.6, "error", failed))
                ):
                    area = QRectF(6 + start * unit, number * _LINE + 2, width * unit, _LINE - 4)
                    painter.setOpacity(0.3)
                    length = area.width() * sizes[number][side] / largest[side]
                    painter.fillRect(QRectF(area.x(), area.y(), length, area.height()), theme.color(tone))
                    painter.setOpacity(1)
                    write_line(painter, area.adjusted(3, 0, 0, 0), text, "text")

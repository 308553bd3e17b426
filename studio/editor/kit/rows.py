"""Draws a row of a list as a name, a quieter detail, and a mark at the right end."""

from dataclasses import dataclass

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap, QPixmapCache
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from studio.editor.kit import theme
from studio.editor.kit.widgets import Index, write_line

_ICON, _GAP = 16, 6


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    detail: str = ""
    icon: QIcon | None = None
    mark: str = ""
    mark_color: str = "muted"
    mark_icon: QIcon | None = None
    fill: str = ""


class RowDelegate(QStyledItemDelegate):
    two_lines = False

    def row_at(self, index: Index) -> Row:
        row: Row = index.data(Qt.ItemDataRole.UserRole)
        return row

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        line = option.fontMetrics.height()
        return QSize(0, 2 * line + 12 if self.two_lines else max(line, _ICON) + 6)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self.row_at(index)
        painter.save()
        _paint_background(painter, option, row.fill)
        area = option.rect.adjusted(_GAP if self.two_lines else 3, 0, -_GAP, 0)
        if row.icon is not None:  # A null icon keeps its room, so that names line up.
            _stamp(painter, row.icon, QRect(area.left(), area.center().y() - 7, _ICON, _ICON))
            area.setLeft(area.left() + _ICON + _GAP + (4 if self.two_lines else 0))
        if row.mark_icon:
            _stamp(painter, row.mark_icon, QRect(area.right() - 13, area.center().y() - 6, 14, 14))
            area.setRight(area.right() - 14 - _GAP)
        if row.mark:
            half = area.adjusted(area.width() // 2, 0, 0, 0)
            area.setRight(
                area.right()
                - write_line(painter, half, row.mark, row.mark_color, Qt.AlignmentFlag.AlignRight)
                - 2 * _GAP
            )
        if self.two_lines:
            write_line(painter, area.adjusted(0, 5, 0, -area.height() // 2), row.text, "text")
            write_line(painter, area.adjusted(0, area.height() // 2, 0, -5), row.detail, "muted")
        else:
            area.setLeft(area.left() + write_line(painter, area, row.text, "text") + _GAP + 2)
            if area.width() > 30:
                write_line(painter, area, row.detail, "muted")
        painter.restore()


def _paint_background(painter: QPainter, option: QStyleOptionViewItem, fill: str) -> None:
    if option.state & QStyle.StateFlag.State_Selected:
        fill = "selection"
    elif option.state & QStyle.StateFlag.State_MouseOver:
        fill = "hover"
    if fill:
        painter.fillRect(option.rect, theme.color(fill))
    if option.state & QStyle.StateFlag.State_HasFocus:
        painter.setPen(theme.color("accent"))
        painter.drawRect(option.rect.toRectF().adjusted(0.5, 0.5, -1, -1))


class RowList(QListWidget):
    def __init__(self, name: str, *, two_lines: bool = False) -> None:
        super().__init__()
        delegate = RowDelegate(self)
        delegate.two_lines = two_lines
        self.setItemDelegate(delegate)
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def add_row(self, row: Row) -> QListWidgetItem:
        item = QListWidgetItem(row.text, self)
        item.setData(Qt.ItemDataRole.UserRole, row)
        item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, f"{row.detail} {row.mark}".strip())
        return item


def _stamp(painter: QPainter, icon: QIcon, rect: QRect) -> None:
    """An icon font is drawn by Python code, which would take most of a row's time."""
    ratio = painter.device().devicePixelRatioF()
    key = f"row {icon.cacheKey()} {rect.width()} {ratio} {theme.is_dark()}"
    if not QPixmapCache.find(key, pixmap := QPixmap()):
        QPixmapCache.insert(key, pixmap := icon.pixmap(rect.size() * ratio, 1.0))
    painter.drawPixmap(rect, pixmap)

"""A list whose rows have a title, a note at the right, and lines of detail. Only the rows in view are worked out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QAbstractListModel, QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from studio.editor.kit import theme
from studio.editor.kit.widgets import Index, plain_tooltip, write_line

_ROLE = Qt.ItemDataRole
_PADDING = 3
_ICON = 14


@dataclass(frozen=True)
class Entry:
    title: str
    details: Sequence[tuple[str, str]] = ()
    """Each line with the name of its colour."""
    note: str = ""
    tone: str = "muted"
    """The note's. A warning or an error also gets its icon."""
    tip: str = ""
    checked: bool | None = None

    def __str__(self) -> str:
        return "\n".join(filter(None, (self.title, *(line for line, _ in self.details), self.note, self.tip)))


class EntryModel(QAbstractListModel):
    toggled = Signal(int, bool)

    def __init__(self, parent: "EntryList") -> None:
        super().__init__(parent)
        self.entry: Callable[[int], Entry] = lambda _row: Entry("")
        self._count = 0

    def show(self, count: int, entry: Callable[[int], Entry]) -> None:
        """With as many rows as before, the current row and the scroll position stay."""
        if count == self._count:
            self.entry = entry
            self.dataChanged.emit(self.index(0), self.index(0))
        else:
            self.beginResetModel()
            self._count, self.entry = count, entry
            self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return self._count

    def flags(self, index: Index) -> Qt.ItemFlag:
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsUserCheckable

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> object:
        if role == _ROLE.CheckStateRole:
            checked = self.entry(index.row()).checked
            return None if checked is None else Qt.CheckState.Checked if checked else Qt.CheckState.Unchecked
        if role == _ROLE.ToolTipRole:
            return plain_tooltip(str(self.entry(index.row())))
        return str(self.entry(index.row())) if role == _ROLE.AccessibleTextRole else None

    def setData(self, index: Index, value: object, role: int = _ROLE.EditRole) -> bool:
        if role == _ROLE.CheckStateRole:
            self.toggled.emit(index.row(), Qt.CheckState(value) == Qt.CheckState.Checked)
        return role == _ROLE.CheckStateRole


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "EntryList") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(50, self._view.row_height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        entry, metrics = self._view.entries.entry(index.row()), option.fontMetrics
        indent = (
            4 if entry.checked is None else QApplication.style().pixelMetric(QStyle.PixelMetric.PM_IndicatorWidth) + 12
        )
        line = option.rect.adjusted(indent, _PADDING, -6, 0)
        line.setHeight(metrics.height())
        painter.save()
        note_width = self._paint_note(painter, line, entry)
        dim = entry.checked is False
        title = metrics.elidedText(entry.title, self._view.textElideMode(), line.width() - note_width)
        painter.setPen(theme.color("muted" if dim else "text"))
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, title)
        for text, tone in entry.details[: self._view.detail_lines]:
            line.translate(0, metrics.height())
            write_line(painter, line, text, "muted" if dim else tone)
        painter.restore()

    def _paint_note(self, painter: QPainter, line: QRect, entry: Entry) -> int:
        if not entry.note:
            return 0
        width = painter.fontMetrics().horizontalAdvance(entry.note)
        painter.setPen(theme.color(entry.tone))
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, entry.note)
        if entry.tone in theme.SEVERITY_ICONS:
            width += _ICON + 3
            area = QRect(line.right() - width, line.center().y() - _ICON // 2 + 1, _ICON, _ICON)
            theme.icon(theme.SEVERITY_ICONS[entry.tone], entry.tone).paint(painter, area)
        return width + 8


class EntryList(QListView):
    def __init__(self, name: str) -> None:
        super().__init__(uniformItemSizes=True)
        self.setAccessibleName(name)
        self.detail_lines = 1
        self.entries = EntryModel(self)
        self.setModel(self.entries)
        self.setItemDelegate(_Delegate(self))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # Laying out asks Python about every row, which would stall typing with thousands of matches.
        self.setLayoutMode(QListView.LayoutMode.Batched)

    def row_height(self) -> int:
        return (1 + self.detail_lines) * self.fontMetrics().height() + 2 * _PADDING

    def show_entries(self, count: int, entry: Callable[[int], Entry], most_rows: float, detail_lines: int = 1) -> None:
        if detail_lines != self.detail_lines:
            self.detail_lines = detail_lines
            self.entries.show(0, entry)
        self.entries.show(count, entry)
        self.setFixedHeight(int(min(count, most_rows) * self.row_height()) + 2 * self.frameWidth())
        self.setVisible(count > 0)
        self.viewport().update()

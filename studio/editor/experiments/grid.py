"""Rows by variants. Only the cells in view are read from disk."""

import functools
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QRect, QSize, Qt
from PySide6.QtGui import QFont, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from studio.editor.experiments.sheet import EVERY_ROW, Figure, Sheet, Spot
from studio.editor.kit import theme
from studio.editor.kit.widgets import Index, plain_tooltip, write_line
from studio.rows.experiments.page import written_fields
from studio.rows.experiments.reports import usage_words
from studio.rows.experiments.survey import one_line

_TOP = QModelIndex()
_ROLE = Qt.ItemDataRole
_TONES = {"better": "success", "worse": "error", "mixed": "warning"}
_ICON, _PADDING, _MOST_MARKS = 14, 6, 4
_LEAST_WIDTH, _EXPECTED_WIDTH = 124, 80


class GridModel(QAbstractTableModel):
    def __init__(self, sheet: Sheet, parent: QObject) -> None:
        super().__init__(parent)
        self.sheet, self.score = sheet, ""
        self.numbers: Sequence[int] = ()
        """Of the rows on show."""
        self.titles: list[str] = []
        self.first_variant = 1
        """Its column."""
        self._text = functools.lru_cache(2000)(self._read)

    def show(self, sheet: Sheet, score: str, only: str) -> None:
        """The selection and the scroll position stay as long as rows are only added at the end."""
        numbers = range(1, len(sheet.survey.rows) + 1) if only == EVERY_ROW else sheet.figures.filtered.get(only, ())
        fixed = ["Input", *[", ".join(sheet.expect)] * bool(sheet.expect)]
        titles, count = [*fixed, *sheet.variants], len(self.numbers)
        if sheet is not self.sheet:
            self._text.cache_clear()
        is_same = titles == self.titles and (numbers == self.numbers or numbers[:count] == self.numbers)
        if not is_same:
            self.beginResetModel()
        elif has_grown := len(numbers) > count:
            self.beginInsertRows(_TOP, count, len(numbers) - 1)
        self.sheet, self.score, self.numbers = sheet, score, numbers
        self.titles, self.first_variant = titles, len(fixed)
        if not is_same:
            self.endResetModel()
        elif has_grown:
            self.endInsertRows()

    def variant(self, column: int) -> str:
        """Empty for the columns of the row itself."""
        return self.titles[column] if self.first_variant <= column < len(self.titles) else ""

    def place(self, index: Index) -> tuple[int, str]:
        return self.numbers[index.row()], self.variant(index.column())

    def figure(self, column: int) -> Figure | None:
        return self.sheet.figures.by_score.get((self.variant(column), self.score))

    def text(self, index: Index) -> str:
        row, variant = self.place(index)
        if not variant:
            return str(self.sheet.survey.rows[row - 1][index.column()])
        spot = self.sheet.spots.get((row, variant))
        return self._text(row, variant, spot.offsets[0]) if spot else ""

    def _read(self, row: int, variant: str, _offset: int) -> str:
        cell = next(self.sheet.cells(row, variant), None)
        return "" if cell is None else cell.get("error", "")[:300] or one_line(written_fields(cell))

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.numbers)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return self.numbers[section] if role == _ROLE.DisplayRole and section < len(self.numbers) else None
        if role == _ROLE.ToolTipRole and self.variant(section):
            return plain_tooltip(self._about(self.variant(section)))
        return self.titles[section] if role == _ROLE.DisplayRole and section < len(self.titles) else None

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        if role == _ROLE.DisplayRole:
            return self.text(index)
        if role not in (_ROLE.ToolTipRole, _ROLE.AccessibleTextRole):
            return None
        means = self.sheet.spots.get(self.place(index), Spot()).means
        text = "\n".join([self.text(index), *(f"{name}: {mean:.2g}" for name, mean in means.items())])
        return plain_tooltip(text) if role == _ROLE.ToolTipRole else text

    def _about(self, variant: str) -> str:
        sheet, lines = self.sheet, [variant]
        for score in sheet.scores:
            if figure := sheet.figures.by_score.get((variant, score)):
                lines.append(f"{score}: {figure.estimate}")
                lines += [f"    {figure.always:.0%} of the rows pass every time"] * (sheet.summary.repeats > 1)
                if step := figure.difference:
                    lines.append(f"    against {sheet.variants[0]}: {step}, {step.verdict}")
                    lines.append(f"    rows up: {step.better:,}, down: {step.worse:,}")
        if (tally := sheet.summary.variants[variant]).cells:
            lines.append("Calls: {}. Tokens: {}. Cost alone: {}.".format(*usage_words(tally.usage)))
            lines.append(f"Time a row: {tally.mean_seconds:.2f} s. Failed: {tally.failed:,}.")
        return "\n".join(lines)


class _Header(QHeaderView):
    """With each variant's name: its mean, and how it compares with the first."""

    def __init__(self, grid: GridModel) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._grid = grid
        self.setSectionsClickable(True)

    def sizeHint(self) -> QSize:
        return QSize(0, 2 * self.fontMetrics().height() + 8)

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        grid, figure = self._grid, self._grid.figure(section)
        variant, height = grid.variant(section), self.fontMetrics().height()
        painter.save()
        painter.fillRect(rect, theme.color("panel"))
        painter.setPen(theme.color("border"))
        painter.drawLines([rect.bottomLeft(), rect.bottomRight(), rect.topRight(), rect.bottomRight()])
        line = QRect(rect.left() + _PADDING, rect.top() + 4, rect.width() - 2 * _PADDING, height)
        font = QFont(self.font())
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        taken = write_line(painter, line, grid.titles[section], "text" if variant else "muted")
        painter.setFont(self.font())
        is_outdated = variant in grid.sheet.figures.outdated
        if figure:
            tone = "muted" if is_outdated else "error" if figure.miss else "text"
            write_line(painter, line.adjusted(taken + 8, 0, 0, 0), f"{figure.estimate.mean:.2f}", tone)
        write_line(painter, line.translated(0, height), *self._verdict(section, figure, is_outdated=is_outdated))
        painter.restore()

    def _verdict(self, section: int, figure: Figure | None, *, is_outdated: bool) -> tuple[str, str]:
        grid = self._grid
        if is_outdated:
            return "out of date", "warning"
        if figure and (step := figure.difference):
            verdict = step.verdict if step.significant else "maybe noise"
            text = f"{step.mean:+.2f} {verdict}" if step.better or step.worse else step.verdict
            is_current = grid.sheet.variants[0] not in grid.sheet.figures.outdated
            return text, _TONES.get(step.verdict, "muted") if is_current else "muted"
        return "the baseline" * (section == grid.first_variant and len(grid.sheet.variants) > 1), "muted"


class _Delegate(QStyledItemDelegate):
    def __init__(self, grid: GridModel) -> None:
        super().__init__(grid)
        self._grid = grid

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        sheet, (row, variant) = self._grid.sheet, self._grid.place(index)
        spot, area = sheet.spots.get((row, variant)), option.rect.adjusted(_PADDING, 0, -_PADDING, 0)
        is_outdated = variant in sheet.figures.outdated
        painter.save()
        if is_selected := option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, theme.color("selection"))
        if spot and not is_outdated and (change := sheet.change(row, variant)):
            tint = theme.color(_TONES[change])
            painter.fillRect(option.rect.adjusted(0, 0, 2 - option.rect.width(), 0), tint)
            tint.setAlpha(0 if is_selected else 30)
            painter.fillRect(option.rect, tint)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(theme.color("accent"))
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))
        if spot:
            area.setLeft(self._paint_marks(painter, area, spot, is_outdated=is_outdated))
        tone = "muted" if is_outdated else "error" if spot and spot.failed else "text"
        write_line(painter, area, self._grid.text(index), tone)
        painter.restore()

    def _paint_marks(self, painter: QPainter, area: QRect, spot: Spot, *, is_outdated: bool) -> int:
        """One for each score, in the experiment's order. Gives where they end."""
        left, means = area.left(), list(spot.means.values())[:_MOST_MARKS]
        for mean in [0] if spot.failed == len(spot.offsets) else means:
            if 0 < mean < 1:
                place = area.adjusted(left - area.left(), 0, 0, 0)
                left += write_line(painter, place, f"{min(mean, 0.99):.2f}", "muted" if is_outdated else "warning") + 5
            else:
                name, tone = ("check", "success") if mean else ("alert-outline" if spot.failed else "close", "error")
                icon = theme.icon(name, "disabled" if is_outdated else tone)
                icon.paint(painter, left, area.center().y() - _ICON // 2 + 1, _ICON, _ICON)
                left += _ICON + 3
        return left


class Grid(QTableView):
    def __init__(self, sheet: Sheet) -> None:
        super().__init__(wordWrap=False, cornerButtonEnabled=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Results")
        self.cells = GridModel(sheet, self)
        self.setHorizontalHeader(_Header(self.cells))
        self.setModel(self.cells)
        self.setItemDelegate(_Delegate(self.cells))
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.verticalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.verticalHeader().setHighlightSections(False)
        self._fitted: tuple[int, list[str]] = (0, [])

    def show_sheet(self, sheet: Sheet, score: str, only: str) -> None:
        self.cells.show(sheet, score, only)
        self._fit()
        self.viewport().update()
        self.horizontalHeader().viewport().update()

    def selected(self, most: int) -> list[tuple[int, str]]:
        """Rows and variants; none if more than `most` cells are selected."""
        ranges = list(self.selectionModel().selection())  # type: ignore[call-overload]
        is_few = sum(each.width() * each.height() for each in ranges) <= most
        return sorted(map(self.cells.place, self.selectedIndexes()), key=self._order) if is_few else []

    def selected_rows(self) -> set[int]:
        ranges = list(self.selectionModel().selection())  # type: ignore[call-overload]
        return {number for each in ranges for number in self.cells.numbers[each.top() : each.bottom() + 1]}

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _order(self, place: tuple[int, str]) -> tuple[int, int]:
        return self.cells.sheet.variants.index(place[1]) if place[1] else -1, place[0]

    def _fit(self) -> None:
        """Share the width out, but leave columns that the user has dragged until something else changes."""
        cells, width = self.cells, self.viewport().width()
        if self._fitted != (width, cells.titles) and cells.titles:
            self._fitted = width, cells.titles
            has_expected = cells.first_variant > 1
            share = max((width - _EXPECTED_WIDTH * has_expected) // (len(cells.titles) - has_expected), _LEAST_WIDTH)
            for column in range(len(cells.titles)):
                self.setColumnWidth(column, _EXPECTED_WIDTH if has_expected and column == 1 else share)

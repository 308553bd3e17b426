"""The grid with its plot and the chosen cell beside it, and what can be done with cells."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from PySide6.QtCore import QModelIndex, QObject, QPoint, Qt
from PySide6.QtWidgets import QTabWidget

from studio.base.problems import StudioError, counted
from studio.editor.experiments import rows, variants
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.grid import Grid
from studio.editor.experiments.parts import VARIANTS, Parts
from studio.editor.experiments.plot import PlotView
from studio.editor.experiments.sheet import FILTERS
from studio.editor.forms.widgets import Combo, Link, Menu
from studio.editor.history.comparison import compare_runs
from studio.editor.kit.widgets import plain_tooltip
from studio.editor.runs.archive import Archive
from studio.editor.sessions.session import Session
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.rows.experiments.page import written_fields

_MOST_REPEATS_SHOWN = 10
_TIPS = {
    "Open": "Show the selected cell's run on the canvas.",
    "Compare": "Select two cells; or one, to compare it with the baseline.",
    "Adopt": "Write the selected variant's changes into the graph, as one undo step.",
}


class ResultsView(QObject):
    def __init__(self, desk: Desk, parts: Parts, archive: Archive) -> None:
        super().__init__(parts)
        self._archive = archive
        self._desk, self._parts = desk, parts
        self._copy: Session | None = None
        self._variant = ""
        """The one that was last chosen, in the grid or among the parts."""
        self.grid, self.plot, self._report = Grid(desk.sheet), PlotView(), Report("Cell")
        self.side = QTabWidget(documentMode=True)
        self.side.addTab(self.plot, "Plot")
        self.side.addTab(self._report, "Cell")
        self.score, self.only = Combo("Score shown"), Combo("Rows shown", FILTERS)
        self.only.setFixedWidth(136)
        self.score.setFixedWidth(100)
        self.score.setToolTip("The score in the plot and the headings")
        self.links = {name: Link() for name in _TIPS}
        self.score.activated.connect(self.refresh)
        self.only.activated.connect(self.refresh)
        self.grid.activated.connect(self._activate)
        self.grid.selectionModel().selectionChanged.connect(self._follow_selection)
        self.grid.customContextMenuRequested.connect(self._offer_cell)
        header = self.grid.horizontalHeader()
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(self._offer_column)
        parts.currentItemChanged.connect(self._follow_parts)

    def refresh(self) -> None:
        sheet = self._desk.sheet
        if sheet.scores != [self.score.itemText(at) for at in range(self.score.count())]:
            chosen = self.score.currentText()
            self.score.clear()
            self.score.addItems(sheet.scores)
            self.score.setCurrentText(chosen)
        self.score.setVisible(len(sheet.scores) > 1)
        for at, name in enumerate(FILTERS[1:], 1):
            self.only.setItemText(at, f"{name} ({len(sheet.figures.filtered.get(name, ())):,})")
        score = self.score.currentText()
        self.grid.show_sheet(sheet, score, FILTERS[self.only.currentIndex()])
        waiting = "Run it to see each variant's score against its cost." if score else "Add a score to see a plot."
        self.plot.show_plot(sheet.figures.plots.get(score), waiting)
        self._show_cell()

    def _follow_selection(self) -> None:
        index = self.grid.currentIndex()
        self._variant = self.grid.cells.variant(index.column())
        if (cells := self.grid.selected(2)) and cells[-1] in self._desk.sheet.spots:
            self.side.setCurrentWidget(self._report)
        self._show_cell()

    def _follow_parts(self) -> None:
        section, name = self._parts.current
        self._variant = name if section == VARIANTS else ""
        self._show_cell()

    def _show_cell(self) -> None:
        index, page = self.grid.currentIndex(), Page()
        place = self.grid.cells.place(index) if index.isValid() else (0, "")
        sheet = self.grid.cells.sheet
        cells = list(islice(sheet.cells(*place), _MOST_REPEATS_SHOWN))
        for cell in cells:
            if sheet.summary.repeats > 1:
                page.say(f"Repeat {cell['repeat']}", "text")
            if "error" in cell:
                page.say(cell["error"], "error")
            for name, mark in cell["scores"].items() if "error" not in cell else ():
                page.heading(name, f"{mark:.2g}", "success" if mark == 1 else "warning" if mark else "error")
                if reason := cell["reasons"].get(name):
                    page.say(reason)
            for name, value in written_fields(cell).items():
                page.heading(name)
                page.value(value)
        for name, value in cells[0]["input"].items() if cells else ():
            page.heading(name, "for the scores" if name in sheet.expect else "input")
            page.value(value)
        if not cells:
            page.say("Select a result to see it whole, with the reasons for its scores.")
        self._report.show_page(page, place)
        for name, command in self._commands().items():
            self.links[name].point(name, command, tone="accent" if command else "disabled")
            self.links[name].setToolTip(plain_tooltip(_TIPS[name]))

    def _commands(self) -> dict[str, Callable[[], None] | None]:
        sheet, attempt = self.grid.cells.sheet, self._desk.workspace.attempt
        chosen = [place for place in self.grid.selected(2) if place in sheet.spots]
        pair = [(chosen[0][0], sheet.variants[0]), *chosen] if len(chosen) == 1 else chosen
        is_pair = len(set(pair)) == 2 and pair[0] in sheet.spots
        commands = {
            "Open": len(chosen) == 1 and partial(self._open, *chosen[0]),
            "Compare": is_pair and partial(self._compare, pair),
            "Adopt": self._parts.can_adopt(self._variant) and partial(variants.adopt, self._desk, self._variant),
        }
        return {name: partial(attempt, command) if command else None for name, command in commands.items()}

    def _activate(self, index: QModelIndex) -> None:
        row, variant = self.grid.cells.place(index)
        if not variant:
            self._desk.workspace.attempt(partial(rows.edit_row, self._desk, row))
        elif (row, variant) in self.grid.cells.sheet.spots:
            self._desk.workspace.attempt(partial(self._open, row, variant))

    def _offer_cell(self, point: QPoint) -> None:
        if not (index := self.grid.indexAt(point)).isValid():
            return
        menu, attempt, (row, variant) = Menu(self.grid), self._desk.workspace.attempt, self.grid.cells.place(index)
        for name, command in self._commands().items():
            menu.item(name, command)
        cells = list(islice(self.grid.cells.sheet.cells(row, variant), _MOST_REPEATS_SHOWN))
        for repeat in sorted(cell["repeat"] for cell in cells) if len(cells) > 1 else ():
            menu.item(f"Open Repeat {repeat}", partial(attempt, partial(self._open, row, variant, repeat)))
        menu.addSeparator()
        numbers = self.grid.selected_rows() or {row}
        menu.item("Edit the Row…", partial(attempt, partial(rows.edit_row, self._desk, row)))
        caption = f"Delete {counted(len(numbers), 'Row')}…"
        menu.item(caption, partial(attempt, partial(rows.delete_rows, self._desk, numbers)))
        menu.popup(self.grid.viewport().mapToGlobal(point))

    def _offer_column(self, point: QPoint) -> None:
        header, menu = self.grid.horizontalHeader(), Menu(self.grid)
        if (name := self.grid.cells.variant(header.logicalIndexAt(point))) in self._desk.file.variants:
            self._parts.fill_variant_menu(menu, name)
        else:
            self._parts.fill_expected_menu(menu)
        menu.popup(header.mapToGlobal(point))

    def _run_of(self, row: int, variant: str, repeat: int = 0) -> str:
        """Without a `repeat`, of the one with the least points."""
        cells = self.grid.cells.sheet.cells(row, variant)
        if run_id := next((cell.get("run") for cell in cells if repeat in (0, cell["repeat"])), ""):
            return str(run_id)
        raise StudioError(f"Row {row} never started, so it has no run to show.")

    async def _open(self, row: int, variant: str, repeat: int = 0) -> None:
        """A variant's run needs a tab with the variant's graph. One such tab takes the place of the last."""
        workspace, before = self._desk.workspace, self._copy
        await self._archive.show(self._run_of(row, variant, repeat))
        shown = workspace.current
        self._copy = shown if shown and shown.is_copy_of_run else None
        if before and before in workspace.sessions and before is not shown and not before.undo_stack.done:
            await workspace.close(before)

    async def _compare(self, pair: list[tuple[int, str]]) -> None:
        first, second = (self._run_of(*place) for place in pair)
        await compare_runs(self._desk.window, first, second, [f"{variant}, row {row}" for row, variant in pair])

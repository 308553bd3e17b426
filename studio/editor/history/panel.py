"""The Runs tab: every stored run, whether this window, a command or a server's caller started it."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView, QScrollArea, QTableView

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted
from studio.editor.forms.widgets import Combo, IconButton, Link, Menu, Segments
from studio.editor.history.comparison import compare_runs
from studio.editor.history.log import COLUMNS, RunLog
from studio.editor.history.plot import Bars, spent
from studio.editor.kit import dialogs
from studio.editor.kit.widgets import ElidedLabel, column, holding, line_edit, row, split
from studio.editor.runs import figures as words
from studio.editor.runs.archive import Archive
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session
from studio.editor.steps.panel import RunningPanel
from studio.store.store import STATUSES, Filter
from studio.store.summary import RunSummary

_TYPING_MS = 150
_PERIODS = {"Today": 0, "Last 7 days": 6, "Last 30 days": 29}
_PRUNINGS: dict[str, tuple[int, int]] = {
    "Older than 30 days": (30, 0),
    "Older than 7 days": (7, 0),
    "All but the newest 20": (0, 20),
    "All runs": (0, 0),
}
"""Caption → the age in days, and how many to keep."""


class HistoryPanel(RunningPanel):
    thread_chosen = Signal(object)
    """The summary of a turn, whose graph's tab is now in front."""

    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(launcher)
        self._archive, self.log, self.list, self.plot = archive, RunLog(), QTableView(showGrid=False), Bars()
        self._narrowing: dict[str, tuple[str, Any]] = {}
        """A field of the filter → what it is called, and its value."""
        self._reading: tuple[object, asyncio.Task[None]] | None = None
        self.search, self.status = line_edit("Search", "Search the runs"), Combo("Status", ["Any status"])
        for status in STATUSES:
            self.status.addItem(words.status_words(status), status)
        self._filters, self._back, self.totals = Link("Filter"), Link("All runs"), ElidedLabel(role="muted")
        links = ("Open", "Open thread", "Resume", "Try again", "Fork", "Compare", "Delete")
        self._links = {name: Link(name) for name in links}
        self._link_row = row(*self._links.values(), spacing=10)
        self._offered: dict[str, Callable[[list[str]], Coroutine[Any, Any, None]]] = {}
        self._by, self._ways = "day", Segments("Plot by")
        self._lay_out()
        typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self.search.textChanged.connect(lambda: typing.start())
        for signal in (typing.timeout, self.status.activated, self.list.horizontalHeader().sortIndicatorChanged):
            signal.connect(self.refresh)
        self.list.selectionModel().selectionChanged.connect(self._offer_links)
        self.list.activated.connect(lambda: self._links["Open"].click())
        self.log.changed.connect(self._show_totals)
        self.list.verticalScrollBar().valueChanged.connect(self.log.give_way)
        self.log.rowsInserted.connect(self._keep_place)
        self._ways.chosen.connect(self._plot_by)
        self.follow_workspace()

    def _lay_out(self) -> None:
        self.list.setAccessibleName("Runs")
        self.list.setModel(self.log)
        self.list.setWordWrap(False)
        self.list.setTabKeyNavigation(False)
        self.list.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.list.setSortingEnabled(True)
        self.list.verticalHeader().hide()
        self.list.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.list.horizontalHeader()
        header.setSortIndicator(0, Qt.SortOrder.DescendingOrder)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(50)
        for number, (width, *_) in enumerate(COLUMNS.values()):
            header.resizeSection(number, width)
            header.setSectionResizeMode(number, QHeaderView.ResizeMode["Interactive" if width else "Stretch"])
        self.search.setClearButtonEnabled(True)
        self.search.setFixedWidth(160)
        self.status.setFixedWidth(110)
        scrolled = QScrollArea(widgetResizable=True)
        scrolled.setAccessibleName("Plot")
        scrolled.setWidget(self.plot)
        side = holding(column(self._ways, scrolled, margin=(4, 2, 4, 0), spacing=3))
        side.hide()
        plotting = IconButton("chart-bar", "Plot cost and failures")
        plotting.setCheckable(True)
        plotting.toggled.connect(side.setVisible)
        plotting.toggled.connect(self.refresh)
        self._more = IconButton("dots-horizontal", "More for the runs", self._offer_more)
        finding = (self.search, self.status, self._filters, self._back)
        top = row(*finding, (self.totals, 1), self._link_row, plotting, self._more, margin=(6, 2, 2, 2), spacing=8)
        self.setLayout(column(top, (split((self.list, 2), (side, 1)), 1), spacing=0))

    @property
    def selected(self) -> list[RunSummary]:
        return [self.log.runs[n] for n in sorted(each.row() for each in self.list.selectionModel().selectedRows())]

    def offer(self, name: str, command: Callable[[list[str]], Coroutine[Any, Any, None]]) -> None:
        """Add a link that is given the ids of the selected runs."""
        self._offered[name], self._links[name] = command, Link(name)
        self._link_row.insertWidget(self._link_row.count() - 1, self._links[name])

    def attach(self, session: Session) -> None:
        super().attach(session)
        self._narrowing.pop("group", None)

    def refresh(self) -> None:
        if not (self._is_in_front and self.session):
            self._stop_reading()
        super().refresh()

    def draw(self, controller: RunController) -> None:
        narrowing, header = self._narrowing, self.list.horizontalHeader()
        keys = () if controller.session.is_draft else controller.identity.keys
        wanted = Filter(
            () if "group" in narrowing else keys, self.status.currentData() or "", search=self.search.text()
        )
        wanted = replace(wanted, **{field: value for field, (_, value) in narrowing.items()})
        order = header.sortIndicatorSection(), header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        if not self._reading or self._reading[0] != (wanted, order):
            self._stop_reading()
            self._reading = (wanted, order), self.workspace.spawn(self.log.follow(self.workspace.store, wanted, *order))
        held_as = controller.status if controller.status in ("paused", "waiting") else ""
        self.log.shown = (controller.recording.id if controller.recording else "", held_as)
        for number, title in enumerate(COLUMNS):
            is_spare = title in ("Rating", "Took", "Tokens") and self.plot.isVisible()
            self.list.setColumnHidden(
                number, is_spare or (title == "Graph" and "graphs" not in narrowing and bool(keys))
            )
        names = [name for field, (name, _) in narrowing.items() if field != "group"]
        self._filters.point(words.joined(*names) or "Filter", self._offer_filters, icon="filter-variant")
        self._back.point("All runs", partial(self._narrow, "group", "", None), icon="arrow-left")
        self._back.setVisible("group" in narrowing)
        self._show_totals()

    def draw_progress(self, controller: RunController) -> None:
        """The log follows the store."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete:
            self._links["Delete"].click()
        else:
            super().keyPressEvent(event)

    def _stop_reading(self) -> None:
        if self._reading:
            self._reading[1].cancel()
        self._reading = None

    def _keep_place(self, _: object, first: int, last: int) -> None:
        if not first and (bar := self.list.verticalScrollBar()).value():
            bar.setValue(bar.value() + last + 1)

    def _show_totals(self) -> None:
        log, text = self.log, "Adding up…"
        if log.is_read and not log.runs:
            text = (
                "No run fits" if self._narrowing or self.search.text() or self.status.currentData() else "No runs yet"
            )
        elif total := log.totals and log.totals.all:
            text = words.joined(
                counted(total.runs, "run"), total.failures and f"{total.failures:,} failed", spent(total)
            )
        self.totals.setText(next(iter(log.faults.values()), text))
        way = QHeaderView.ResizeMode["Stretch" if any(run.comment for run in log.runs[:100]) else "Interactive"]
        if (header := self.list.horizontalHeader()).sectionResizeMode(rating := list(COLUMNS).index("Rating")) != way:
            header.setSectionResizeMode(rating, way)  # Comments need room, once there are any.
            header.resizeSection(rating, COLUMNS["Rating"][0])
        self._plot_by(self._by)
        self._offer_links()
        self.list.viewport().update()

    def _plot_by(self, by: str) -> None:
        self._by = by.removeprefix("By ")
        self._ways.offer(dict.fromkeys(("By day", "By agent", "By model"), ""), f"By {self._by}")
        self.plot.show_sums(self.log.totals.by[self._by] if self.log.totals else {}, self._by)

    def _narrow(self, field: str, name: str, value: object) -> None:
        """Choosing the same again takes it back."""
        if self._narrowing.pop(field, ("",))[0] != name and name:
            self._narrowing[field] = name, value
        self.refresh()

    def _offer_filters(self) -> None:
        menu, midnight = Menu(self), datetime.combine(date.today(), time())
        threads = [run.thread for run in self.selected[:1]] + [self._narrowing.get("thread", ("", ""))[1]]
        choices: dict[str, dict[str, object]] = {
            "since": {name: (midnight - timedelta(days)).timestamp() for name, days in _PERIODS.items()},
            "rating": {"Rated up": "up", "Rated down": "down"},
            "triggered": {"Started by a trigger": True},
            "thread": {f"Thread {name}": name for name in threads if name},
            "graphs": {"All files": ()},
        }
        for field, values in choices.items():
            menu.addSeparator()
            for name, value in values.items():
                is_on = self._narrowing.get(field, ("",))[0] == name
                menu.item(name, partial(self._narrow, field, name, value), checked=is_on)
        menu.show_below(self._filters)

    def _offer_more(self) -> None:
        menu = Menu(self)
        menu.addAction(self.launcher.window.commands["run.follow"])
        pruning = menu.submenu("Prune")
        for caption in _PRUNINGS:
            pruning.item(caption, partial(self.workspace.attempt, partial(self._prune, caption)))
        menu.show_below(self._more)

    def _offer_links(self) -> None:
        runs, window = self.selected, self.launcher.window
        readable = [run for run in runs if run.status != "damaged" and run.rows is None]
        ids, one = [run.id for run in readable], readable[0] if len(runs) == len(readable) == 1 else None
        pair = ids if len(ids) == 2 else [one.id, one.forked_from] if one else []
        is_group = len(runs) == 1 and runs[0].rows is not None
        commands = {
            "Open": partial(self._narrow, "group", "Rows", runs[0].id)
            if is_group
            else one and partial(self._archive.open, one.id),
            "Open thread": one and one.thread and partial(self._open_thread, one),
            "Resume": one and one.resumable and partial(self._archive.resume, one.id),
            "Try again": runs and all(run.can_be_retried for run in runs) and partial(self._retry, ids),
            "Fork": one and not one.partial and partial(self._fork, one),
            "Compare": pair and all(pair) and partial(compare_runs, window, *pair[::-1]),
            "Delete": runs and partial(self._delete, runs),
            **{name: ids and partial(offered, ids) for name, offered in self._offered.items()},
        }
        for name, command in commands.items():
            self._links[name].point(name, partial(self.workspace.attempt, command) if callable(command) else None)
            self._links[name].setVisible(bool(command))

    async def _tab_for(self, run: RunSummary) -> RunController:
        """The current one if it has the run's graph, even if that has changed since."""
        controller = self.controller
        return controller if controller and run.graph in controller.identity.keys else await self._archive.show(run.id)

    async def _open_thread(self, run: RunSummary) -> None:
        await self._archive.show_on(await self._tab_for(run), run.id)
        self.thread_chosen.emit(run)

    async def _fork(self, run: RunSummary) -> None:
        controller = await self._tab_for(run)
        if controller.live:
            raise StudioError("This tab has a run under way. Stop it, or let it end.")
        if await self._archive.show_on(controller, run.id):
            self.launcher.fork(controller.session)

    async def _retry(self, ids: list[str]) -> None:
        await in_thread(lambda: list(map(self.workspace.store.retry, ids)))
        self.workspace.notify(f"The graph’s server goes on with {counted(len(ids), 'run')}, now or at its next start.")
        self._stop_reading()
        self.refresh()

    async def _delete(self, runs: list[RunSummary]) -> None:
        def delete() -> None:
            for run in runs:
                self.workspace.store.delete(run.id)

        if await dialogs.confirm(self, f"Delete {counted(len(runs), 'run')}?", "This cannot be undone.", "Delete"):
            await in_thread(delete)
            self._stop_reading()
            self.refresh()

    async def _prune(self, caption: str) -> None:
        days, keep = _PRUNINGS[caption]
        spared = "except those that are running or in the inbox"
        text = f"{caption}, of every file, batch and experiment, {spared}. This cannot be undone."
        if await dialogs.confirm(self, "Delete stored runs?", text, "Delete"):
            count = await in_thread(partial(self.workspace.store.prune, older_than_days=days, keep=keep))
            self.workspace.notify(f"Deleted {counted(count, 'run')}.")
            self._stop_reading()
            self.refresh()

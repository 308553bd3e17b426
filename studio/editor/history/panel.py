"""The stored runs, of this window and of the command line alike."""

from collections.abc import Callable, Coroutine
from functools import partial
from itertools import islice
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QCheckBox, QTreeWidgetItem

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted
from studio.editor.forms.widgets import Link, Menu
from studio.editor.history.comparison import compare_runs
from studio.editor.history.follow_box import FollowBox
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import ElidedLabel, column, plain_tooltip, row, table
from studio.editor.runs import figures as words
from studio.editor.runs.archive import Archive
from studio.editor.runs.controller import RunController
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.steps.panel import RunningPanel
from studio.store.store import Filter
from studio.store.summary import RunSummary

_COLUMNS = ("Started", "Graph", "Status", "Took", "Used", "Input", "Notes")
_POLL_MS = 1000
_PAGE = 200
_PRUNINGS: dict[str, tuple[int, int]] = {
    "Older than 30 days": (30, 0),
    "Older than 7 days": (7, 0),
    "All but the newest 20": (0, 20),
    "All runs": (0, 0),
}
"""Caption → the age in days, and how many to keep."""


class HistoryPanel(RunningPanel):
    def __init__(self, launcher: Launcher, archive: Archive, following: Following) -> None:
        super().__init__(launcher)
        self._archive = archive
        self.runs: list[RunSummary] = []
        self._most, self._is_reading, self._is_due, self._shown_id = _PAGE, False, False, ""
        self._group: str | None = None
        """The batch or experiment whose rows are listed."""
        self._held_as = ""
        """The store does not know that the run shown is paused, or waits in this window."""
        self.list = table("Runs", _COLUMNS)
        self.list.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self._every_file, self._count = QCheckBox("All files"), ElidedLabel(role="muted")
        self._links = {name: Link() for name in ("Open", "Resume", "Fork", "Compare", "Delete")}
        self._offered: dict[str, Callable[[list[str]], Coroutine[Any, Any, None]]] = {}
        self._more, self._pruning = Link("Show more", self._show_more), Link("Prune…", self._offer_pruning)
        self._link_row = row(*self._links.values(), spacing=12)
        options = (FollowBox(self.workspace, following), self._every_file, self._pruning)
        self._back = Link("‹ All runs", partial(self._enter, None))
        self._back.hide()
        top = row(self._back, self._link_row, None, self._count, self._more, *options, margin=(8, 3, 8, 3), spacing=12)
        self.setLayout(column(top, self.list, spacing=0))
        self._more.hide()
        self._poll = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._poll.timeout.connect(self.refresh)
        self._every_file.toggled.connect(self.refresh)
        self.list.itemSelectionChanged.connect(self._offer_links)
        self.list.itemActivated.connect(lambda: self._links["Open"].click())
        theme.changed.connect(self._fill)
        self._offer_links()
        self.follow_workspace()

    @property
    def selected(self) -> list[RunSummary]:
        return [self.runs[index] for index in sorted(map(self.list.indexOfTopLevelItem, self.list.selectedItems()))]

    def offer(self, name: str, command: Callable[[list[str]], Coroutine[Any, Any, None]]) -> None:
        """Add a link that is given the ids of the selected runs."""
        self._offered[name], self._links[name] = command, Link()
        self._link_row.addWidget(self._links[name])
        self._offer_links()

    def draw(self, controller: RunController) -> None:
        self._is_due = self._is_reading
        if not self._is_reading:
            self._is_reading = True
            self.workspace.spawn(self._read(controller))

    def draw_progress(self, controller: RunController) -> None:
        """The list has a slower pace of its own."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete:
            self._links["Delete"].click()
        else:
            super().keyPressEvent(event)

    async def _read(self, controller: RunController) -> None:
        shown_id = controller.recording.id if controller.recording else ""
        is_of_all = self._every_file.isChecked() or controller.session.is_draft
        try:
            store, wanted = (
                self.workspace.store,
                Filter(() if is_of_all or self._group else controller.identity.keys, group=self._group),
            )
            runs = await in_thread(lambda: list(islice(store.find(wanted), self._most + 1)))
            runs, has_more = runs[: self._most], len(runs) > self._most
            others = not runs and await in_thread(lambda: any(store.find()))
        except StudioError as error:  # A store on another machine may be back soon.
            self._count.setText(str(error))
            self._poll.start(_POLL_MS)
            return
        finally:
            self._is_reading = False
        held_as = controller.status if controller.status in ("paused", "waiting") else ""
        if (runs, shown_id, held_as) != (self.runs, self._shown_id, self._held_as):
            self._shown_id, self._held_as = shown_id, held_as
            self._fill(runs)
        none = "No runs of this file, but some of others" if others else "No runs yet"
        self._count.setText(counted(len(runs), "run") if runs else none)
        self._more.setVisible(has_more)
        self._poll.start(0 if self._is_due else _POLL_MS)

    def _fill(self, runs: list[RunSummary] | None = None) -> None:
        selected, position = {run.id for run in self.selected}, self.list.verticalScrollBar().value()
        self.list.clear()
        self.runs = self.runs if runs is None else runs
        for run in self.runs:
            is_shown = run.id == self._shown_id
            status = self._held_as if is_shown and self._held_as else run.status
            self.list.addTopLevelItem(item := _item(run, status, is_shown=is_shown))
            if run.id in selected:
                self.list.setCurrentItem(item, 0, self.list.selectionModel().SelectionFlag.NoUpdate)
                item.setSelected(True)
        self.list.verticalScrollBar().setValue(position)

    def _offer_links(self) -> None:
        runs, spawn = self.selected, self.workspace.spawn
        readable = [run for run in runs if run.status != "damaged" and run.rows is None]
        one = readable[0] if len(runs) == len(readable) == 1 else None
        pair = [run.id for run in readable] if len(readable) == 2 else [one.id, one.forked_from] if one else []
        commands: dict[str, Callable[[], object] | None] = {
            "Open": (lambda: spawn(self._open(one.id))) if one else None,
            "Resume": (lambda: spawn(self._archive.resume(one.id))) if one and one.resumable else None,
            "Fork": (lambda: spawn(self._fork(one))) if one and not one.partial else None,
            "Compare": (lambda: spawn(compare_runs(self.launcher.window, *pair[::-1]))) if pair and all(pair) else None,
            "Delete": (lambda: spawn(self._delete(runs))) if runs else None,
        }
        if len(runs) == 1 and runs[0].rows is not None:
            commands["Open"] = partial(self._enter, runs[0].id)
        for name, offered in self._offered.items():
            ids = [run.id for run in readable]
            commands[name] = partial(lambda each, ids: spawn(each(ids)), offered, ids) if ids else None
        for name, command in commands.items():
            self._links[name].point(name, command, tone="accent" if command else "disabled")
        self._links["Compare"].setToolTip("Select two runs, or one fork.")
        self._links["Fork"].setToolTip(
            "Run its input on the graph as it is now, reusing what your changes leave alone."
        )

    def _enter(self, group: str | None) -> None:
        self._group, self._most = group, _PAGE
        self._back.setVisible(bool(group))
        self.refresh()

    async def _open(self, run_id: str) -> None:
        controller = await self._archive.show(run_id)
        if not controller.live:
            controller.home = "run"
        controller.attention.emit("run")

    async def _fork(self, run: RunSummary) -> None:
        controller = self.controller
        if controller is None or run.graph not in controller.identity.keys:
            controller = await self._archive.show(run.id)
        if controller.live:
            raise StudioError("This tab has a run under way. Stop it, or let it end.")
        if await self._archive.show_on(controller, run.id):
            self.launcher.fork(controller.session)

    def _show_more(self) -> None:
        self._most += _PAGE
        self.refresh()

    async def _delete(self, runs: list[RunSummary]) -> None:
        def delete() -> None:
            for run in runs:
                self.launcher.workspace.store.delete(run.id)

        if await dialogs.confirm(self, f"Delete {counted(len(runs), 'run')}?", "This cannot be undone.", "Delete"):
            await in_thread(delete)
            self.refresh()

    def _offer_pruning(self) -> None:
        menu = Menu(self)
        for caption in _PRUNINGS:
            menu.item(caption, partial(lambda chosen: self.workspace.spawn(self._prune(chosen)), caption))
        menu.show_below(self._pruning)

    async def _prune(self, caption: str) -> None:
        days, keep = _PRUNINGS[caption]
        text = f"{caption}, of every file, batch and experiment, except those that are running. This cannot be undone."
        if await dialogs.confirm(self, "Delete stored runs?", text, "Delete"):
            count = await in_thread(partial(self.launcher.workspace.store.prune, older_than_days=days, keep=keep))
            self.workspace.notify(f"Deleted {counted(count, 'run')}.")
            self.refresh()


def _item(run: RunSummary, status: str, *, is_shown: bool) -> QTreeWidgetItem:
    notes = words.joined(
        run.rows is not None and counted(run.rows, "run"),
        run.served and "served",
        "dry run" if run.dry_run else run.trial and "trial",
        run.forked_from and "fork",
        run.partial and "with pins, or one node alone",
        run.status != "stopped" and " ".join(run.error[:300].split()),
    )
    item = QTreeWidgetItem(
        [
            words.clock_time(run.started) if run.started else run.id,
            run.name,
            words.status_words(status),
            words.duration(run.seconds) if run.ended else "",
            words.joined(words.tokens(run.usage), words.cost(run.usage)),
            run.input,
            notes,
        ]
    )
    item.setIcon(2, theme.status_icon(words.status_look(status)))
    item.setForeground(6, theme.color("muted"))
    item.setToolTip(0, plain_tooltip(run.id))
    item.setToolTip(1, plain_tooltip(run.file))
    item.setToolTip(3, "Without the time spent paused or waiting for an answer")
    item.setToolTip(6, plain_tooltip(notes))
    if is_shown:
        font = item.font(0)
        font.setBold(True)
        item.setFont(0, font)
        item.setFont(1, font)
    return item

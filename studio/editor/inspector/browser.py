"""Beside the form of a resource that can `try_query`: its files, the indexing's progress, and a box to try a query."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QCheckBox, QHeaderView, QProgressBar, QTreeView, QWidget

from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError, counted
from studio.editor.forms.widgets import IconButton, Message
from studio.editor.kit import theme
from studio.editor.kit.passages import PassageList, open_source
from studio.editor.kit.widgets import ENTER_KEYS, ElidedLabel, Index, column, line_edit, plain_tooltip, row
from studio.editor.runs.trust import is_trusted
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.sdk.plan import PlannedResource
from studio.sdk.window import FileReport, Found
from studio.user.host import make_host, opened

_TYPING_PAUSE = 250
_ROOT = QModelIndex()


class FileTable(QAbstractTableModel):
    """Files with a problem come first."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[FileReport] = []

    def show_files(self, files: Sequence[FileReport]) -> None:
        self.beginResetModel()
        self.files = sorted(files, key=lambda file: not file.problem)
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.files)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 2

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        file, is_name = self.files[index.row()], index.column() == 0
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return file.source if is_name else file.problem or counted(file.passages, "passage")
            case Qt.ItemDataRole.ToolTipRole:
                return plain_tooltip(f"{file.source}\n{file.problem or 'Double-click to open it.'}")
            case Qt.ItemDataRole.DecorationRole if is_name:
                return theme.icon("alert-outline", "warning") if file.problem else theme.icon("file-document-outline")
            case Qt.ItemDataRole.ForegroundRole if not is_name:
                return theme.color("warning" if file.problem else "muted")
        return None


class QueryBrowser(QWidget):
    """By itself it searches by words, which costs nothing and sends nothing. The embedding model waits to be asked."""

    _progressed = Signal(object, str, int, int)

    def __init__(self, window: Window, session: Session, resource: Callable[[], PlannedResource]) -> None:
        super().__init__()
        self._window, self._session, self._resource = window, session, resource
        self._task: asyncio.Task[None] | None = None
        self._shown: object = None
        self._folder = Path()
        self.summary, self.fault, self.outcome = ElidedLabel(role="muted"), Message(), ElidedLabel(role="muted")
        self.progress = QProgressBar(textVisible=False)
        self.table, self.files = FileTable(), QTreeView(rootIsDecorated=False, uniformRowHeights=True)
        self.query = line_edit("Try a query", "Ask what a user would ask")
        self.embeds = QCheckBox("Use the embedding model")
        self.passages = PassageList()
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE)
        self._lay_out()
        self._pause.timeout.connect(self.look)
        self._progressed.connect(self._show_progress)
        self.query.textEdited.connect(self._typed)
        self.embeds.clicked.connect(self.look)
        self.files.activated.connect(self._open_file)

    def _lay_out(self) -> None:
        self.files.setAccessibleName("Files")
        self.files.setModel(self.table)
        self.files.setHeaderHidden(True)
        self.files.setAllColumnsShowFocus(True)
        self.files.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.progress.setFixedHeight(4)
        self.progress.setAccessibleName("Indexing")
        again = IconButton("refresh", "Look for changed files", self.look)
        heading = row(ElidedLabel("Files", "heading"), self.summary, None, again)
        trying = row(ElidedLabel("Try a query", "heading"), self.outcome, None, self.embeds)
        layout = column(
            heading, self.progress, self.fault, (self.files, 2), trying, self.query, (self.passages, 3), margin=10
        )
        self.setLayout(layout)

    def refresh(self) -> None:
        """Follow the resource's settings."""
        resource = self._resource()
        settings = [(each.config, each.vars) for each in resource.walk()]
        if settings != self._shown:
            self._shown = settings
            models = [each for each in resource.walk() if each is not resource and each.kind]
            needs = [need for each in models if each.kind for need in each.kind.needs(each)]
            hosts = "".join(f"\nIt contacts {need.name}" for need in needs if need.kind == "host")
            self.embeds.setToolTip(plain_tooltip(f"Embed the passages, and search as a run does.{hosts}"))
            self.embeds.setVisible(bool(models))
            self.embeds.setChecked(False)
            self.look()

    def look(self) -> None:
        """Take in changed files, and run the query."""
        self._stop()
        self._task = self._window.workspace.spawn(self._look())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif self.query.hasFocus():
            self.look()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._stop()

    def _stop(self) -> None:
        self._pause.stop()
        if self._task:
            self._task.cancel()
        self._task = None

    def _typed(self) -> None:
        if not self.embeds.isChecked():  # Each query may cost money then, so it waits for Enter.
            self._pause.start()

    async def _look(self) -> None:
        resource, query, task = self._resource(), self.query.text().strip(), asyncio.current_task()
        self._folder = resource.folder

        def progress(what: str, done: int, total: int) -> None:
            with contextlib.suppress(RuntimeError):  # The dialog is gone.
                self._progressed.emit(task, what, done, total)

        async def work() -> Found:
            async with opened(resource, make_host(resource.place.file, dry_run=not embeds)) as searched:
                return await searched.try_query(query, progress)  # type: ignore[no-any-return]

        files, passages = Found([], [])
        fault = ""
        if self.embeds.isChecked() and not await is_trusted(self._window, self._session):
            self.embeds.setChecked(False)
        embeds = self.embeds.isChecked()
        if not lacks_files(resource):
            if not self.table.files:
                self._show_progress(task, "Looking for files", 0, 0)
            try:
                files, passages = await on_own_loop(work)
            except StudioError as error:
                fault = str(error)
        self._task = None
        self.progress.hide()
        self.fault.say(fault)
        self.summary.setText("" if fault else _summary(files))
        if set(files) != set(self.table.files):
            self.table.show_files(files)
        self.passages.show_passages(passages, resource.folder)
        way = "words and meaning" if embeds else "words"
        self.outcome.setText(f"{counted(len(passages), 'passage')}, by {way}" if query and not fault else "")

    def _show_progress(self, task: object, what: str, done: int, total: int) -> None:
        if task is self._task:
            self.progress.setRange(0, total)
            self.progress.setValue(done)
            self.progress.show()
            self.summary.setText(f"{what}: {done:,} of {total:,}" if total else f"{what}…")

    def _open_file(self, index: QModelIndex) -> None:
        open_source(QUrl.fromLocalFile(str(self._folder / self.table.files[index.row()].source)), self)


def lacks_files(resource: PlannedResource) -> bool:
    takes = resource.kind.takes_files if resource.kind else None
    return bool(takes and not resource.config.get(takes.setting))


def _summary(files: Sequence[FileReport]) -> str:
    if not files:
        return "None yet."
    read, passages = sum(bool(file.passages) for file in files), sum(file.passages for file in files)
    skipped = f", {len(files) - read:,} skipped" if read < len(files) else ""
    return f"{counted(read, 'file')} in {counted(passages, 'passage')}{skipped}"

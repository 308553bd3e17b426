"""Beside the form of a memory of facts: what the graph's agents have remembered, to read, change and delete."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import islice

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QWidget
from shiboken6 import isValid

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted
from studio.editor.forms.widgets import IconButton, Message
from studio.editor.kit import dialogs
from studio.editor.kit.widgets import ENTER_KEYS, ElidedLabel, column, line_edit, plain_tooltip, push_button, row
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.runs.facts import Fact, StoredFacts

_MOST_SHOWN, _TYPING_PAUSE = 500, 250
_COLUMNS = ("About", "Fact", "Since")
_TEXT = _COLUMNS.index("Fact")


class FactList(QWidget):
    def __init__(self, window: Window, session: Session) -> None:
        super().__init__()
        self._workspace, self._readings = window.workspace, 0
        self._stored = StoredFacts(lambda: window.workspace.store, session.runs.identity)
        self._facts: list[Fact] = []
        self.summary, self.fault = ElidedLabel(role="muted"), Message()
        self.query = line_edit("Find facts", "Find a subject, or words of a fact")
        self.table = QTableWidget(0, len(_COLUMNS))
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setAccessibleName("Facts")
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setTabKeyNavigation(False)
        self.table.verticalHeader().hide()
        header = self.table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setMaximumSectionSize(180)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_TEXT, QHeaderView.ResizeMode.Stretch)
        self.change, self.delete = push_button("Change", self._edit), push_button("Delete…", self._ask_to_delete)
        heading = row(
            ElidedLabel("Facts", "heading"), self.summary, None, IconButton("refresh", "Read anew", self.look)
        )
        buttons = row(self.change, self.delete, None)
        self.setLayout(column(heading, self.query, self.fault, (self.table, 1), buttons, margin=10))
        pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE)
        pause.timeout.connect(self.look)
        self.query.textEdited.connect(lambda: pause.start())
        self.table.itemChanged.connect(self._reworded)
        self.table.itemSelectionChanged.connect(self._selected)
        self.table.installEventFilter(self)
        self._selected()
        self.look()

    def look(self) -> None:
        self._workspace.spawn(self._read(bool))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and self.table.hasFocus()):
            return False
        if event.key() == Qt.Key.Key_Delete:
            self.delete.click()
        elif event.key() in ENTER_KEYS:
            self.change.click()
        else:
            return False
        return True

    def _chosen(self) -> list[Fact]:
        return [self._facts[index.row()] for index in self.table.selectionModel().selectedRows()]

    def _selected(self) -> None:
        self.change.setEnabled(len(self._chosen()) == 1)
        self.delete.setEnabled(bool(self._chosen()))

    def _edit(self) -> None:
        self.table.edit(self.table.selectionModel().selectedRows(_TEXT)[0])

    def _reworded(self, item: QTableWidgetItem) -> None:
        self._workspace.spawn(self._read(partial(self._stored.reword, self._facts[item.row()], item.text())))

    def _ask_to_delete(self) -> None:
        async def ask(facts: list[Fact]) -> None:
            if await dialogs.confirm(
                self, f"Delete {counted(len(facts), 'fact')}?", "This cannot be undone.", "Delete"
            ):
                await self._read(partial(self._stored.delete, *facts))

        self._workspace.spawn(ask(self._chosen()))

    async def _read(self, change: Callable[[], object]) -> None:
        self._readings += 1
        reading, words, fault = self._readings, self.query.text().casefold().split(), ""

        def find() -> list[Fact]:
            texts = ((fact, f"{fact.whose} {fact.text}".casefold()) for fact in self._stored.listed())
            return list(islice((fact for fact, text in texts if all(word in text for word in words)), _MOST_SHOWN))

        try:
            await in_thread(change)
            facts = await in_thread(find)
        except StudioError as error:
            facts, fault = self._facts, str(error)
        if isValid(self) and reading == self._readings:
            self.fault.say(fault)
            self._show(facts, "None fits." if words else "None yet. Agents add them as they talk.")

    def _show(self, facts: list[Fact], if_none: str) -> None:
        self.table.clearSelection()
        self._facts = facts
        self.summary.setText(
            f"{'The latest ' * (len(facts) == _MOST_SHOWN)}{counted(len(facts), 'fact')}" if facts else if_none
        )
        self.table.blockSignals(True)
        self.table.setRowCount(len(facts))
        for line, fact in enumerate(facts):
            for place, text in enumerate((fact.whose, fact.text, f"{datetime.fromtimestamp(fact.time):%Y-%m-%d}")):
                (item := QTableWidgetItem(text)).setToolTip(plain_tooltip(text))
                if place != _TEXT:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.table.setItem(line, place, item)
        self.table.blockSignals(False)

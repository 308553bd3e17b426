"""The graph's conversations."""

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QListWidget

from studio.editor.forms.widgets import Menu
from studio.editor.kit.widgets import plain_tooltip


class ThreadList(QListWidget):
    opened = Signal(str)
    deleted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Conversations")
        self.setProperty("role", "bare")
        self.setMinimumSize(90, 20)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # A branch differs only in its number.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._names: list[str] = []
        self.currentTextChanged.connect(self.opened)
        self.customContextMenuRequested.connect(self._offer_menu)

    def show_names(self, names: list[str], current: str) -> None:
        names = names if current in ("", *names) else [current, *names]
        with QSignalBlocker(self):
            if names != self._names:
                self._names = names
                self.clear()
                self.addItems(names)
                for index, name in enumerate(names):
                    self.item(index).setToolTip(plain_tooltip(name))
            self.setCurrentRow(names.index(current) if current else -1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete and (item := self.currentItem()):
            self.deleted.emit(item.text())
        else:
            super().keyPressEvent(event)

    def _offer_menu(self, point: QPoint) -> None:
        if item := self.itemAt(point):
            menu, name = Menu(self), item.text()
            menu.item("Delete…", lambda: self.deleted.emit(name))
            menu.popup(self.viewport().mapToGlobal(point))

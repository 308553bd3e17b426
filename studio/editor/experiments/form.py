"""The dialog in which a part of an experiment is filled in."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QListWidget, QListWidgetItem, QWidget

from studio.base.problems import StudioError
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.textbox import TextBox
from studio.editor.forms.widgets import Message
from studio.editor.kit.dialogs import CANCEL, owning, show
from studio.editor.kit.widgets import ENTER_KEYS, column, label
from studio.editor.kit.wording import capitalized


class Form(QDialog):
    def __init__(
        self, parent: QWidget, title: str, about: str, action: str, width: int = 560, *, leave: str = CANCEL
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(width)
        self.fields = QFormLayout(verticalSpacing=8, horizontalSpacing=12)
        self.fields.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._objection = Message()
        self._commit: Callable[[], object] = lambda: None
        self._trying: asyncio.Future[None] | None = None
        buttons = self._buttons = QDialogButtonBox()
        buttons.addButton(leave, QDialogButtonBox.ButtonRole.RejectRole).setAutoDefault(False)
        self._action = buttons.addButton(action, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self._try)
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self._try)
        buttons.rejected.connect(self.reject)
        heading = column(label(title, "heading"), label(about, "muted", wrap=True), spacing=4)
        self.setLayout(layout := column(heading, margin=18, spacing=12))
        layout.addLayout(self.fields, 1)
        layout.addWidget(self._objection)
        self._column = layout

    def add(self, caption: str, field: QWidget) -> None:
        self.fields.addRow(label(caption), field)
        if isinstance(field, TextEditor) and not field.multiline:
            field.box.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A text box would keep Enter to itself."""
        is_enter = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in ENTER_KEYS
        if is_enter and isinstance(watched, TextBox) and not watched.options():
            self._try()
            return True
        return False

    async def ask(self, commit: Callable[[], object]) -> bool:
        """`commit` may be async, and objects by raising `StudioError`. Then the dialog stays as it is."""
        self._commit = commit
        self._column.addWidget(self._buttons)  # Only now, so that Tab comes to them last.
        self._action.setDefault(True)
        with owning(self):
            try:
                return await show(self)
            finally:
                if self._trying:
                    self._trying.cancel()

    def _try(self) -> None:
        if self._action.isEnabled():
            self._action.setEnabled(False)
            self._trying = asyncio.ensure_future(self._conclude())

    async def _conclude(self) -> None:
        try:
            if asyncio.iscoroutine(pending := self._commit()):
                await pending
            self.accept()
        except StudioError as error:
            self._objection.say(capitalized(str(error)))
        finally:
            self._action.setEnabled(True)


class TickList(QListWidget):
    def __init__(self, name: str, captions: Iterable[str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setWordWrap(True)
        for caption in captions:
            QListWidgetItem(caption, self).setCheckState(Qt.CheckState.Unchecked)

    def tick(self, row: int) -> None:
        self.item(row).setCheckState(Qt.CheckState.Checked)

    @property
    def ticked(self) -> list[int]:
        return [row for row in range(self.count()) if self.item(row).checkState() == Qt.CheckState.Checked]


def checked_name(text: str, old: str, taken: Mapping[str, object]) -> str:
    if not (name := text.strip()):
        raise StudioError("Give it a name.")
    if name != old and name in taken:
        raise StudioError(f"The name '{name}' is taken.")
    return name

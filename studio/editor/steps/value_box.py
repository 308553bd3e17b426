"""A box in which one value of a run is read and changed."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from studio.base.file_values import by_name, files_in
from studio.base.files import parse_json
from studio.base.masking import MASK, Secrets
from studio.base.values import Json
from studio.editor.forms.notation import read_loose
from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS, exact_text
from studio.editor.steps.page import as_text, clipped, has_files

_LONGEST_EDITED = 100_000


class ValueBox(QPlainTextEdit):
    """Text stays text, whatever is typed; null may become anything; any other value is typed as JSON."""

    submitted = Signal()
    """Ctrl+Enter was pressed."""

    def __init__(self, name: str) -> None:
        super().__init__(tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setMinimumSize(60, 28)
        self.obstacle = ""
        """Why the value cannot be edited."""
        self._value: Json = ""
        self._original = ""

    @property
    def is_changed(self) -> bool:
        return exact_text(self.document()) != self._original

    def show_value(self, value: Json, secrets: Secrets) -> None:
        text = as_text(value, secrets)
        self._value = value
        self.obstacle = (
            "It holds a secret." if MASK in text else "It is too long." if len(text) > _LONGEST_EDITED else ""
        )
        if has_files(text) and any(files_in(value)):
            text, self.obstacle = as_text(by_name(value), secrets), "It holds a file."
        self.setReadOnly(bool(self.obstacle))
        self.setFont(QApplication.font() if isinstance(value, str) else theme.mono_font())
        with QSignalBlocker(self):
            self.setPlainText(clipped(text, _LONGEST_EDITED))
        self._original = exact_text(self.document())

    def value(self) -> Json:
        """Raises `StudioError` if it is not JSON and should be."""
        text = exact_text(self.document())
        if self._value is None:
            return read_loose(text)
        return text if isinstance(self._value, str) else parse_json(text, self.accessibleName())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in ENTER_KEYS
        if is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.submitted.emit()
        elif is_enter and not self.isReadOnly():
            self.insertPlainText("\n")  # Shift+Enter would insert U+2028.
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)

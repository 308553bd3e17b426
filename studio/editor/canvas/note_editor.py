"""Edits a note where it lies."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit

from studio.editor.canvas import commands
from studio.editor.canvas.cards import NOTE_PADDING
from studio.editor.canvas.items import NoteItem
from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS, exact_text


class NoteEditor(QPlainTextEdit):
    """Each keystroke goes into the document, as one undo step in all, so a save or a crash loses none."""

    def __init__(self, view: Viewport, note: NoteItem) -> None:
        super().__init__(note.text, view.parentWidget())  # As the view's child it would lose Esc to a shortcut.
        self._view, self._stage, self._key = view, view.stage, note.key
        camera, location = view.stage.lens, view.stage.session.location_changed
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAccessibleName("Note")
        self.setTabChangesFocus(True)
        self.setStyleSheet(
            f"QPlainTextEdit {{ background: {theme.color('note').name()}; padding: 0;"
            f" font-size: {round(13 * camera.zoom)}px; }}"
        )
        self.document().setDocumentMargin(NOTE_PADDING * camera.zoom - 1)
        self.setGeometry((camera.rect_of(note.box).toRect() & view.rect()).translated(view.pos()))
        self.selectAll()
        self.textChanged.connect(self._write)
        for signal in (view.camera_moved, view.workspace.current_changed, location):
            signal.connect(self._leave)
        self.show()
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        returns = event.key() in ENTER_KEYS
        if event.key() == Qt.Key.Key_Escape or (returns and event.modifiers() & Qt.KeyboardModifier.ControlModifier):
            self._leave()
        else:
            super().keyPressEvent(event)
            event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self.close()

    def _leave(self) -> None:
        self._view.setFocus()
        self.close()

    def _write(self) -> None:
        self._view.workspace.attempt(lambda: commands.write_note(self._stage, self._key, exact_text(self.document())))

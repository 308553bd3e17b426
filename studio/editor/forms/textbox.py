"""The one text input of all forms: it wraps, grows with its text, highlights and completes."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QEvent, QMimeData, QModelIndex, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QStandardItem,
    QStandardItemModel,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QCompleter, QHeaderView, QSizePolicy, QTextEdit, QTreeView

from studio.editor.forms.assist import Completion, Mark
from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS, exact_text

_MARK_COLORS = {"field": "accent", "variable": "teal", "error": "error"}


def qt_length(text: str) -> int:
    """Qt counts UTF-16 units, so an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _is_command(event: QKeyEvent) -> bool:
    with_control = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
    return with_control or Qt.Key.Key_F1 <= event.key() <= Qt.Key.Key_F12


class _Highlighter(QSyntaxHighlighter):
    def __init__(self, box: "TextBox") -> None:
        super().__init__(box.document())
        self._box = box

    def highlightBlock(self, text: str) -> None:
        for mark in self._box.marks(text) if text else ():
            style = QTextCharFormat()
            style.setForeground(theme.color(_MARK_COLORS[mark.style]))
            if mark.style == "error":
                style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
            self.setFormat(qt_length(text[: mark.start]), qt_length(text[mark.start : mark.end]), style)


class TextBox(QTextEdit):
    typed = Signal()
    """The user changed the text."""
    finished = Signal()
    """Enter was pressed in a one-line box, or the focus left."""

    def __init__(self, *, lines: tuple[int, int] = (1, 5), multiline: bool = False) -> None:
        super().__init__()
        self.marks: Callable[[str], Iterable[Mark]] = lambda _line: ()
        self.complete: Callable[[str, bool], Completion | None] = lambda _before, _asked: None
        """Takes the text before the cursor, and whether Ctrl+Space asked for it."""
        self.field_clicked: Callable[[str], object] = lambda _name: None
        self.offers_on_click = False
        self.shares_undo = False
        """Leave Ctrl+Z to the window, so that typing and other edits are one history."""
        self.lines, self._multiline = lines, multiline
        self._known = ""
        self._offer = Completion("", [])
        self._completer: QCompleter | None = None
        self._highlighter = _Highlighter(self)
        self.setAcceptRichText(False)
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.textChanged.connect(self._notice_change)
        theme.changed.connect(self.rehighlight)
        self._fit()

    def text(self) -> str:
        return exact_text(self.document())

    def set_text(self, text: str) -> None:
        """Replace the text without emitting `typed`, and keep the cursor where it was."""
        if text == self._known:
            return
        position = self.textCursor().position()
        with QSignalBlocker(self):
            self.setPlainText(text)
        self._known = self.text()
        cursor = self.textCursor()
        cursor.setPosition(min(position, qt_length(self._known)))
        self.setTextCursor(cursor)

    def set_invalid(self, invalid: bool) -> None:
        if invalid or self.property("role"):
            theme.set_role(self, "invalid" if invalid else "")

    def rehighlight(self) -> None:
        self._highlighter.rehighlight()

    def options(self) -> list[str]:
        """The completions on show."""
        popup = self._completer.popup() if self._completer else None
        return [option.text for option in self._offer.options] if popup and popup.isVisible() else []

    def sizeHint(self) -> QSize:
        frame = self.contentsMargins()
        least, most = (count * self.fontMetrics().lineSpacing() + 3 for count in self.lines)
        wanted = int(self.document().size().height()) if self._known else 0
        return QSize(80, max(least, min(most, wanted)) + frame.top() + frame.bottom())

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.sizeHint().height())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.ShortcutOverride and _is_command(event):
                self._show(None)  # An open popup would keep Ctrl+S and F5 from the window.
            if event.type() == QEvent.Type.ShortcutOverride and self._is_shared_undo(event):
                event.ignore()
                return False
            if event.type() == QEvent.Type.KeyPress and self._accepts_option(event):
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, modifiers = event.key(), event.modifiers()
        if key == Qt.Key.Key_Space and modifiers & Qt.KeyboardModifier.ControlModifier:
            self._suggest(asked=True)
        elif key in ENTER_KEYS and not self._multiline:
            self.finished.emit()
        elif key in ENTER_KEYS:
            self.insertPlainText("\n")  # Shift+Enter would insert U+2028.
            self.ensureCursorVisible()
        elif key == Qt.Key.Key_Escape and self.options():
            self._show(None)
        else:
            before = self._known
            super().keyPressEvent(event)
            if self._known != before or self.options():
                self._suggest(asked=False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        cursor = self.textCursor()
        line, at = cursor.block().text(), cursor.positionInBlock()
        for mark in self.marks(line) if not cursor.hasSelection() else ():
            if mark.style != "variable" and qt_length(line[: mark.start]) < at < qt_length(line[: mark.end]):
                self.field_clicked(line[mark.start : mark.end].strip("{?}").partition(".")[0])
        if self.offers_on_click and self.textCursor().atEnd() and not self.textCursor().hasSelection():
            self._suggest(asked=True)
            if self.options():  # Nothing was typed, so Tab should not pick anything.
                self._popup.setCurrentIndex(QModelIndex())

    def insertFromMimeData(self, source: QMimeData) -> None:
        self.insertPlainText(source.text() if self._multiline else source.text().strip("\r\n"))

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if not self._multiline and event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason):
            self.selectAll()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            cursor = self.textCursor()
            cursor.clearSelection()
            self.setTextCursor(cursor)
            self.finished.emit()

    def _is_shared_undo(self, event: QKeyEvent) -> bool:
        keys = QKeySequence.StandardKey
        return self.shares_undo and (event.matches(keys.Undo) or event.matches(keys.Redo))

    def _notice_change(self) -> None:
        # Highlighting also emits textChanged.
        if (text := self.text()) != self._known:
            self._known = text
            self.updateGeometry()
            self.typed.emit()

    def _fit(self) -> None:
        overflows = self.document().size().height() > self.lines[1] * self.fontMetrics().lineSpacing() + 3
        policies = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policies.ScrollBarAsNeeded if overflows else policies.ScrollBarAlwaysOff)
        self.updateGeometry()

    def _suggest(self, asked: bool) -> None:
        cursor = self.textCursor()
        cursor.clearSelection()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        offer = self.complete(cursor.selectedText(), asked)
        complete_already = offer and [option.text + option.closing for option in offer.options] == [offer.typed]
        self._show(None if complete_already else offer)

    def _show(self, offer: Completion | None) -> None:
        if offer is None or not offer.options:
            if self._completer and (popup := self._completer.popup()):
                popup.hide()
            return
        if self._completer is None:
            self._create_completer()
        assert self._completer
        self._offer = offer
        self._model.setRowCount(0)
        for option in offer.options:
            detail = QStandardItem(option.detail)
            detail.setForeground(theme.color("muted"))
            self._model.appendRow([QStandardItem(option.text), detail])
        area = self.cursorRect()
        width = max(220, min(self.width(), 320))
        area.setLeft(min(max(area.left() - 20, 0), self.width() - width))
        area.setWidth(width)
        area.setHeight(area.height() + 2 * self.contentsMargins().top() + 4)
        border = f"QTreeView {{ border: 1px solid {theme.color('border_strong').name()}; }}"
        if border != self._popup.styleSheet():
            self._popup.setStyleSheet(border)
        self._completer.complete(area)
        self._popup.setCurrentIndex(self._completer.completionModel().index(0, 0))

    def _create_completer(self) -> None:
        self._model = QStandardItemModel(0, 2, self)
        self._popup = QTreeView()
        self._popup.setAccessibleName("Completions")
        self._popup.setHeaderHidden(True)
        self._popup.setRootIsDecorated(False)
        self._completer = QCompleter(self._model, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setPopup(self._popup)
        self._completer.setWidget(self)
        self._popup.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self._popup.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self._popup.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._popup.clicked.connect(self._insert_option)

    def _accepts_option(self, event: QKeyEvent) -> bool:
        if event.key() not in (*ENTER_KEYS, Qt.Key.Key_Tab) or not self.options():
            return False
        if not self._popup.currentIndex().isValid():
            self._show(None)
            return False
        self._insert_option(self._popup.currentIndex())
        event.accept()
        return True

    def _insert_option(self, index: QModelIndex) -> None:
        option = self._offer.options[index.row()]
        cursor = self.textCursor()
        end = cursor.position()
        closed = bool(option.closing) and self.document().characterAt(end) == option.closing
        cursor.setPosition(end - qt_length(self._offer.typed))
        cursor.setPosition(end + closed, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(option.text + option.closing)
        self.setTextCursor(cursor)
        self._show(None)
        if option.closing == ":":  # What follows a file's name is always wanted.
            self._suggest(asked=False)

"""Small parts of the panels. None of them reads markup in its text, and none makes a dock wider."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLabel, QMenu, QPushButton, QSizePolicy, QToolButton, QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS, discard, plain_caption, plain_tooltip, push_button, row, write_line

Command = Callable[[], object]
_WIDEST_POPUP = 420


class Message(QLabel):
    """Plain text that wraps, and takes no room while there is none."""

    def __init__(self, text: str = "", tone: str = "error") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setMinimumWidth(1)  # Else one long word would widen the dock.
        self.setProperty("role", tone)
        self.setText(text)
        if not text:
            self.hide()

    def say(self, text: str, tone: str = "error") -> None:
        self.setText(text)
        if text:
            theme.set_role(self, tone)
        self.setVisible(bool(text))


class Link(QAbstractButton):
    """Text to click, cut short if it must be."""

    def __init__(self, text: str = "", command: Command | None = None, *, tone: str = "accent", icon: str = "") -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.clicked.connect(self._follow)
        self.point(text, command, tone=tone, icon=icon)

    def point(self, text: str, command: Command | None, *, tone: str = "accent", icon: str = "") -> None:
        self.caption, self._command, self._tone, self._icon = text, command, tone, icon
        self.setAccessibleName(text)
        self.setEnabled(command is not None)
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self.caption) + self._indent() + 4, 20)

    def minimumSizeHint(self) -> QSize:
        return QSize(20, 20)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.hasFocus():
                painter.setPen(theme.color("accent"))
                painter.drawRoundedRect(self.rect().adjusted(0, 0, -1, -1), 3, 3)
            if self._icon:
                theme.icon(self._icon, self._tone).paint(painter, 0, (self.height() - 16) // 2, 16, 16)
            font = self.font()
            font.setUnderline(self.underMouse() and self.isEnabled())
            painter.setFont(font)
            write_line(painter, self.rect().adjusted(self._indent(), 0, 0, 0), self.caption, self._tone)

    def _indent(self) -> int:
        return 19 if self._icon else 0

    def _follow(self) -> None:
        if self._command:
            self._command()


class IconButton(QToolButton):
    def __init__(self, icon: str, name: str, command: Command | None = None) -> None:
        super().__init__()
        self.setIcon(theme.icon(icon))
        self.setIconSize(QSize(15, 15))
        self.setFixedSize(22, 22)
        self.setAccessibleName(name)
        self.setToolTip(plain_tooltip(name))
        if command:
            self.clicked.connect(lambda: command())


class Combo(QComboBox):
    def __init__(self, name: str, items: Sequence[str] = ()) -> None:
        super().__init__()
        self.addItems(items)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def showPopup(self) -> None:
        widest = max((self.fontMetrics().horizontalAdvance(self.itemText(i)) for i in range(self.count())), default=0)
        self.view().setMinimumWidth(min(widest + 30, _WIDEST_POPUP))
        super().showPopup()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys open the list. Stepping through a closed one would make an edit of each item passed."""
        keys = Qt.Key
        steps = (keys.Key_Up, keys.Key_Down, keys.Key_Left, keys.Key_Right, keys.Key_Home, keys.Key_End)
        if event.key() in (*steps, keys.Key_PageUp, keys.Key_PageDown) or event.text().isalnum():
            self.showPopup()
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling a form must not edit it.


class Menu(QMenu):
    """Made for one showing. Its texts are taken literally."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, not isinstance(parent, QMenu))

    def item(self, text: str, command: Command | None = None, *, checked: bool | None = None) -> QAction:
        action = self.addAction(plain_caption(text))
        action.setCheckable(checked is not None)
        action.setChecked(bool(checked))
        action.setEnabled(command is not None)
        if command:
            action.triggered.connect(lambda: command())
        return action

    def submenu(self, text: str) -> "Menu":
        menu = Menu(self)
        menu.setTitle(plain_caption(text))
        self.addMenu(menu)
        return menu

    def show_below(self, widget: QWidget) -> None:
        self.popup(widget.mapToGlobal(widget.rect().bottomLeft()))


class TickMenu(Menu):
    """Stays open, so that several items can be ticked in one go."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if action := self.actionAt(event.position().toPoint()):
            action.trigger()
        else:
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and (action := self.activeAction()):
            action.trigger()
        else:
            super().keyPressEvent(event)


class Segments(QWidget):
    """A choice among two or three, all in view."""

    chosen = Signal(str)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.buttons: dict[str, QPushButton] = {}
        self._line = row(spacing=3)
        self.setLayout(self._line)

    def offer(self, options: Mapping[str, str], current: str) -> None:
        """`options` maps each caption to its tooltip."""
        if list(options) != list(self.buttons):
            for button in self.buttons.values():
                discard(button)
            self.buttons = {caption: self._button(caption) for caption in options}
        for caption, button in self.buttons.items():
            button.setToolTip(plain_tooltip(options[caption]))
            button.setChecked(caption == current)

    def _button(self, caption: str) -> QPushButton:
        button = push_button(plain_caption(caption), lambda: self.chosen.emit(caption))
        button.setCheckable(True)
        button.setAutoExclusive(True)
        button.setMinimumWidth(1)
        self._line.addWidget(button, 1)
        return button

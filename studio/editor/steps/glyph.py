"""An icon by itself."""

from PySide6.QtGui import QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from studio.editor.kit.widgets import ICON_SIZE


class Glyph(QWidget):
    """Unlike a label's pixmap, it follows the theme and the screen's scale."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(ICON_SIZE)
        self._icon = QIcon()

    def show_icon(self, icon: QIcon) -> None:
        self._icon = icon
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())

"""Takes the files that are dropped on the window, before a text box in it could."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget

from studio.document.document import SUFFIX


class Drops(QObject):
    """Of several, the one that was made last is asked first."""

    def __init__(
        self,
        window: QWidget,
        wanted: Callable[[list[Path]], object],
        take: Callable[[list[Path], QPoint], object],
        covers: Callable[[QPoint], bool] = lambda _point: True,
    ) -> None:
        """Points are the window's."""
        super().__init__(window)
        self._wanted, self._take, self._covers = wanted, take, covers
        window.winId()  # Makes the native window, which sees a drop before any widget does.
        window.windowHandle().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if not (paths and self._wanted(paths)):
            return False
        if not self._covers(point := event.position().toPoint()):
            if event.type() == QEvent.Type.DragEnter:
                event.accept()  # A drag that is refused where it enters is not offered again further on.
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # A move would make the file manager delete the files.
        event.accept()
        if event.type() == QEvent.Type.Drop:
            self._take(paths, point)
        return True


def take_drops(window: QWidget, panel: QWidget, take: Callable[[list[Path], QWidget | None], object]) -> None:
    """Those on one panel; a graph is still opened. `take` is also given the widget under the mouse."""
    Drops(
        window,
        wanted=lambda paths: not any(path.name.endswith(SUFFIX) for path in paths),
        take=lambda paths, point: take(paths, window.childAt(point)),
        covers=lambda point: (under := window.childAt(point)) is not None and panel.isAncestorOf(under),
    )

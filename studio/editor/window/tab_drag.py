"""Drags a panel by its tab. Qt's own way, GroupedDragging, crashes in 6.12 when a panel passes a floating one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QRubberBand, QTabBar

_AREA = Qt.DockWidgetArea
_SLACK = 14
"""How far the mouse may stray from the bar while it only reorders tabs."""
_EDGE_SHARE = 0.2


@dataclass(frozen=True)
class _Target:
    outline: QRect
    beside: QDockWidget | None = None
    area: Qt.DockWidgetArea | None = None
    """With neither of the two, the panel floats."""


class TabDrag(QObject):
    """Dropped on another panel it joins that one's tabs; at an edge of the canvas it docks; elsewhere it floats."""

    clicked = Signal(object, bool)
    """The panel whose tab was pressed and let go in place, and whether it was in front before."""

    def __init__(self, window: QMainWindow, docks: Callable[[], Iterable[QDockWidget]]) -> None:
        super().__init__(window)
        self._window, self._docks = window, docks
        self._held: QDockWidget | None = None
        self._pressed_at, self._was_in_front = QPoint(), False
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, window)
        self._band.hide()

    def eventFilter(self, bar: QObject, event: QEvent) -> bool:
        if not isinstance(bar, QTabBar) or not isinstance(event, QMouseEvent):
            return False
        at = event.position().toPoint()
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = event.globalPosition().toPoint()
            self._was_in_front = bar.tabAt(at) == bar.currentIndex()
            title = bar.tabText(bar.tabAt(at))
            self._held = next((dock for dock in self._docks() if dock.windowTitle() == title), None)
        if self._held is None:
            return False
        has_moved = (event.globalPosition().toPoint() - self._pressed_at).manhattanLength() > _SLACK
        is_away = has_moved and not bar.rect().adjusted(-_SLACK, -_SLACK, _SLACK, _SLACK).contains(at)
        target = (
            self._target(self._held, self._window.mapFromGlobal(event.globalPosition().toPoint())) if is_away else None
        )
        if event.type() == QEvent.Type.MouseButtonRelease:
            dock, self._held = self._held, None
            self._band.hide()
            if target:  # The bar is still handling the click, and may be about to go.
                QTimer.singleShot(0, dock, lambda: self._drop(dock, target))
            elif not has_moved:
                self.clicked.emit(dock, self._was_in_front)
            return False
        self._band.setVisible(target is not None)
        if target:
            self._band.setGeometry(target.outline)
            self._band.raise_()
        return target is not None

    def _target(self, dock: QDockWidget, at: QPoint) -> _Target:
        for other in self._docks():
            if not other.isFloating() and other.isVisible() and other.geometry().adjusted(0, -30, 0, 0).contains(at):
                return _Target(other.geometry(), beside=other)
        room = (self._window.centralWidget() or self._window).geometry()
        across, down = int(room.width() * _EDGE_SHARE), int(room.height() * _EDGE_SHARE)
        edges = {
            _AREA.LeftDockWidgetArea: room.adjusted(0, 0, across - room.width(), 0),
            _AREA.RightDockWidgetArea: room.adjusted(room.width() - across, 0, 0, 0),
            _AREA.BottomDockWidgetArea: room.adjusted(0, room.height() - down, 0, 0),
        }
        for area, edge in edges.items():
            if edge.contains(at):
                return _Target(edge, area=area)
        size = dock.size().expandedTo(room.size() * 0.5).boundedTo(self._window.size() * 0.7)
        return _Target(QRect(at - QPoint(40, 12), size))

    def _drop(self, dock: QDockWidget, target: _Target) -> None:
        if target.area:
            self._window.removeDockWidget(dock)
            self._window.addDockWidget(target.area, dock)
        elif target.beside is None:
            dock.setFloating(True)
            dock.setGeometry(QRect(self._window.mapToGlobal(target.outline.topLeft()), target.outline.size()))
        elif target.beside is not dock:
            self._window.removeDockWidget(dock)  # Else it would keep its old tab.
            self._window.addDockWidget(self._window.dockWidgetArea(target.beside), dock)
            self._window.tabifyDockWidget(target.beside, dock)
        dock.show()
        dock.raise_()

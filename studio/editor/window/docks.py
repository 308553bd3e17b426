"""The panels around the canvas: where they start, and how to get to them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from PySide6.QtCore import QByteArray, QEvent, QObject, QPoint, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QDockWidget, QMainWindow, QTabBar, QTabWidget, QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import holding, label, row, tool_button
from studio.editor.window.tab_drag import TabDrag

Side = Literal["left", "right", "bottom"]

LAYOUT_VERSION, _TEN_TABS_VERSION = 2, 1
_AREAS = {
    "left": Qt.DockWidgetArea.LeftDockWidgetArea,
    "right": Qt.DockWidgetArea.RightDockWidgetArea,
    "bottom": Qt.DockWidgetArea.BottomDockWidgetArea,
}
_LEAST_LEFT_WIDTH, _LEFT_WIDTH, _RIGHT_WIDTH = 170, 230, 330
_LEAST_BOTTOM_HEIGHT, _SPARE_HEIGHT_FROM, _BOTTOM_SHARE = 150, 410, 0.6
"""The bottom panels start with that share of the window's spare height."""
_SMALL_WINDOW = QSize(1400, 800)
"""In one that is narrower, the side panels start at their least width; in one that is lower, the bottom ones folded."""
_LEAST_BOTTOM_WIDTH = 480
_UNBOUNDED = (1 << 24) - 1


class _Dock(QDockWidget):
    def float_over_window(self) -> None:
        window = self.window().geometry()
        place = QRect(QPoint(), self.size().boundedTo(window.size() * 0.7))
        place.moveCenter(window.center())
        self.setFloating(True)
        self.setGeometry(place)

    def paintEvent(self, event: QPaintEvent) -> None:
        """A floating panel with a title bar of its own gets no frame from the system."""
        if self.isFloating():
            with QPainter(self) as painter:
                painter.setPen(theme.color("edge"))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


@dataclass(frozen=True)
class _Home:
    dock: _Dock
    side: Side
    order: int


class Docks(QObject):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._homes: dict[str, _Home] = {}
        self._in_front: dict[Side, list[QDockWidget]] = {}
        self._put_away: QByteArray | None = None
        self._tidying = QTimer(self, singleShot=True, interval=0)
        self._tidying.timeout.connect(self._tidy)
        self._drag = TabDrag(window, self.__iter__)
        self._drag.clicked.connect(self._click_tab)
        self.is_folded = False
        """The bottom panels show only their tabs."""
        self._unfolded_height = 0
        options = QMainWindow.DockOption
        window.setDockOptions(options.AllowTabbedDocks | options.AllowNestedDocks)
        window.setCorner(Qt.Corner.BottomRightCorner, _AREAS["right"])  # Forms need the full height.
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)

    def __getitem__(self, name: str) -> QDockWidget:
        return self._homes[name].dock

    def __iter__(self) -> Iterator[QDockWidget]:
        return (home.dock for side in _AREAS for home in self._on(side))

    def add(self, name: str, title: str, widget: QWidget, side: Side, order: int) -> QDockWidget:
        dock = _Dock(title, self._window)
        dock.setObjectName(name)
        dock.setAccessibleName(title)
        dock.setWidget(widget)
        if side != "right":  # Moved side by side, wide panels would otherwise push the window off the screen.
            widget.setMinimumWidth(_LEAST_LEFT_WIDTH if side == "left" else _LEAST_BOTTOM_WIDTH)
        dock.setTitleBarWidget(_TitleBar(dock))
        for signal in (dock.dockLocationChanged, dock.topLevelChanged, dock.visibilityChanged):
            signal.connect(lambda *_: self._tidying.start())
        self._homes[name] = _Home(dock, side, order)
        self._window.addDockWidget(_AREAS[side], dock)
        return dock

    def reset(self, sides: Collection[str] = tuple(_AREAS)) -> None:
        """Put the panels where they start: stacked on the left, tabbed elsewhere."""
        for side in sides:
            docks = [home.dock for home in self._on(side)]
            for dock in docks:
                dock.setFloating(False)
                self._window.removeDockWidget(dock)
                self._window.addDockWidget(_AREAS[side], dock)
            for first, second in pairwise(docks if side != "left" else ()):
                self._window.tabifyDockWidget(first, second)
            for dock in docks:  # Only now, or their widths would add up and stretch the window.
                dock.show()
            for dock in docks[:1]:
                dock.raise_()
        is_narrow = self._window.width() < _SMALL_WINDOW.width()
        self.is_folded = False
        self._tidy()
        if "left" in sides:
            self._resize("left", _LEAST_LEFT_WIDTH if is_narrow else _LEFT_WIDTH, Qt.Orientation.Horizontal)
            left = [home.dock for home in self._on("left")]
            self._window.resizeDocks(left, [300, *[200] * len(left)][: len(left)], Qt.Orientation.Vertical)
            self._resize("right", 1 if is_narrow else _RIGHT_WIDTH, Qt.Orientation.Horizontal)
        self._resize("bottom", self._usual_height(), Qt.Orientation.Vertical)
        self._unfolded_height = 0
        self.is_folded = self._window.height() < _SMALL_WINDOW.height()
        self._tidy()

    def _usual_height(self) -> int:
        return max(_LEAST_BOTTOM_HEIGHT, int((self._window.height() - _SPARE_HEIGHT_FROM) * _BOTTOM_SHARE))

    def fold(self, is_folded: bool) -> None:
        """Leave only the tabs of the bottom panels, or bring the panels back."""
        docks = self._tabbed_below()
        if is_folded == self.is_folded or not docks:
            return
        if is_folded:
            self._unfolded_height = max(dock.height() for dock in docks if dock.geometry().right() > 0)
        self.is_folded = is_folded
        self._tidy()
        if not is_folded:
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # Until then they may not grow.
            height = self._unfolded_height or self._usual_height()
            self._window.resizeDocks(docks, [height] * len(docks), Qt.Orientation.Vertical)
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)

    def reveal(self, dock: QDockWidget) -> None:
        dock.show()
        dock.raise_()
        if dock in self._tabbed_below():
            self.fold(False)

    def make_room(self) -> None:
        """The bottom panels get at least half of the window, for a document to be read in."""
        docks, height = self._tabbed_below(), self._window.height() // 2
        if (
            docks
            and not self.is_folded
            and all(dock.height() < height for dock in docks if dock.geometry().right() > 0)
        ):
            self._window.resizeDocks(docks, [height] * len(docks), Qt.Orientation.Vertical)

    def _tabbed_below(self) -> list[QDockWidget]:
        below = (dock for dock in self if self._window.dockWidgetArea(dock) == _AREAS["bottom"])
        return [dock for dock in below if not dock.isFloating() and self._window.tabifiedDockWidgets(dock)]

    def _click_tab(self, dock: QDockWidget, was_in_front: bool) -> None:
        if dock in self._tabbed_below():
            self.fold(not self.is_folded and was_in_front)

    def state(self) -> QByteArray:
        if self._put_away is not None:
            return self._put_away
        self.fold(False)  # Or the panels would come back with no height.
        return self._window.saveState(LAYOUT_VERSION)

    def put_away(self, state: QByteArray | None = None) -> None:
        """Hide the panels while no file is open. They come back as `state`; an empty one is the default layout."""
        self._put_away = self.state() if state is None else state
        for dock in self:
            dock.hide()

    def bring_back(self) -> None:
        state, self._put_away = self._put_away, None
        if state is not None:
            self.reset()  # Panels that the state does not know still get a place.
            if self._window.restoreState(state, _TEN_TABS_VERSION):
                self.reset(["bottom"])  # Its tabs are gone, and the side panels stay as they were left.
            self._window.restoreState(state, LAYOUT_VERSION)
            self._tidy()

    def toggle_side(self, side: Side) -> None:
        docks = [dock for dock in self if self._window.dockWidgetArea(dock) == _AREAS[side] and not dock.isFloating()]
        if side == "bottom" and self.is_folded and any(dock.isVisible() for dock in self._tabbed_below()):
            self.fold(False)
            return
        if any(dock.isVisible() for dock in docks):
            self._in_front[side] = [dock for dock in docks if not dock.visibleRegion().isEmpty()]
            for dock in docks:
                dock.hide()
            return
        for dock in docks:
            dock.show()
        for dock in self._in_front.pop(side, docks[:1]):
            dock.raise_()

    def _on(self, side: str) -> list[_Home]:
        return sorted((home for home in self._homes.values() if home.side == side), key=lambda home: home.order)

    def _resize(self, side: Side, size: int, orientation: Qt.Orientation) -> None:
        docks = [home.dock for home in self._on(side)]
        self._window.resizeDocks(docks, [size] * len(docks), orientation)

    def _float(self, title: str) -> None:
        if dock := next((home.dock for home in self._homes.values() if home.dock.windowTitle() == title), None):
            QTimer.singleShot(0, dock, dock.float_over_window)  # The tab bar is still handling the click.

    def _tidy(self) -> None:
        folded = self._tabbed_below() if self.is_folded else []
        for dock in self:
            if inside := dock.widget():
                inside.setMaximumHeight(0 if dock in folded else _UNBOUNDED)
            bar = dock.titleBarWidget()
            assert isinstance(bar, _TitleBar)
            others = [] if dock.isFloating() else self._window.tabifiedDockWidgets(dock)
            bar.set_collapsed(any(other.isVisible() and not other.isFloating() for other in others))
        for tabs in self._window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
            if not tabs.accessibleName():  # Qt makes these bars as it needs them.
                tabs.setAccessibleName("Panels")
                tabs.setToolTip("Drag a tab to move its panel. At the bottom, a click on the open one folds it away.")
                tabs.installEventFilter(self._drag)
                tabs.tabBarDoubleClicked.connect(lambda index, bar=tabs: self._float(bar.tabText(index)))
            tabs.setExpanding(False)
            tabs.setDrawBase(False)


def focus_inside(panel: QWidget) -> bool:
    """Give the focus to the part of `panel` that had it last, or else to its first. False if none takes it."""
    inside = panel.widget() if isinstance(panel, QDockWidget) else panel
    if inside is None:
        return False
    for widget in (inside.focusProxy(), inside.focusWidget(), inside, *inside.findChildren(QWidget)):
        if widget and widget.isVisible() and widget.isEnabled() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            widget.activateWindow()
            widget.setFocus(Qt.FocusReason.ShortcutFocusReason)
            return True
    return False


class _TitleBar(QWidget):
    """Folds away when the panel has a tab, which would say the same."""

    def __init__(self, dock: QDockWidget) -> None:
        super().__init__(dock)
        title = label(dock.windowTitle(), "heading")
        close = tool_button("close", f"Hide {dock.windowTitle()}", dock.close)
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        dock.windowTitleChanged.connect(title.setText)
        self._content = holding(row(title, None, close, margin=(10, 2, 2, 2)))
        self.setLayout(row(self._content))

    def set_collapsed(self, collapsed: bool) -> None:
        self._content.setHidden(collapsed)

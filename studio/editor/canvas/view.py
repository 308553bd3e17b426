"""The canvas widget. It paints the current tab's stage and hands each input event to the part that deals with it."""

from collections.abc import Collection, Iterable
from functools import reduce
from time import perf_counter
from typing import cast

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtWidgets import QToolTip

from studio.document.tree import Tree
from studio.editor.canvas import captions, commands, keyboard, pickers, tooltips as words
from studio.editor.canvas.cards import MARGIN
from studio.editor.canvas.drops import Drops
from studio.editor.canvas.hits import BUTTONS
from studio.editor.canvas.items import NoteItem
from studio.editor.canvas.minimap import Minimap
from studio.editor.canvas.moving import Move
from studio.editor.canvas.note_editor import NoteEditor
from studio.editor.canvas.pointer import Pointer
from studio.editor.canvas.renderer import inside_of, is_strip
from studio.editor.canvas.sight import Detail, Moment
from studio.editor.canvas.spatial import grown, holds
from studio.editor.canvas.stage import Card, stage_of
from studio.editor.canvas.viewport import Viewport
from studio.editor.canvas.zoom_bar import ZoomBar
from studio.editor.kit import theme
from studio.editor.kit.widgets import plain_tooltip
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.actions import ActionTable, Context
from studio.exchange.layout import Point

ZOOM_STEP = 1.2

_NOTCH = 120
_MOST_PATCHES = 12
_MOST_COMPARED = 1000


class Canvas(Viewport):
    """A plain widget and not a QGraphicsView, whose item for each node and edge would cost more than all the rest."""

    def __init__(self, workspace: Workspace, table: ActionTable) -> None:
        super().__init__(workspace)
        self._table = table
        self.menu_point: Point | None = None
        """Where the open context menu was asked for."""
        self._streamed: set[Card] = set()
        self.pointer = Pointer(self)
        self.drops = Drops(self)
        self.minimap = Minimap(self)
        self.zoom_bar = ZoomBar(self, table)
        self._moving.timeout.connect(self._rest)
        self.setAccessibleName("Canvas")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setAcceptDrops(True)
        self.setMinimumSize(240, 160)
        theme.changed.connect(self._start_afresh)
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.stage = stage = stage_of(session)
        self.listen(stage.changing, self._interrupt)
        self.listen(stage.changed, self._repaint_all)
        self.listen(stage.restyled, self._repaint_restyled)
        self.listen(stage.nodes_changed, self._repaint_nodes)
        self.listen(stage.streamed, self._repaint_text)
        self.listen(stage.refocused, self._start_afresh)
        self.listen(stage.picked_changed, self._show_picked)
        self.listen(session.revealed, lambda _: self.show_selection(closely=True))

    def refresh(self) -> None:
        self.pointer.cancel()
        if self.session is None and hasattr(self, "stage"):
            del self.stage
        self._start_afresh()

    def place(self, fragment: Tree) -> None:
        """Add a fragment in view, where it covers no node."""
        with self.keeping_all_in_view():
            commands.place(self.stage, fragment, self.spot())
        self.show_selection()

    def spot(self) -> Point:
        """Where something new goes: where the menu was opened, else at the pointer, else in the middle."""
        return self.menu_point or self._spot_in_frame(self.stage.lens.to_scene(self.pointer.position or self.middle))

    def _spot_in_frame(self, point: Point) -> Point:
        scene = self.stage.scene
        left, top, right, bottom = scene.box
        return ((left + right) / 2, (top + bottom) / 2) if scene.framed and not holds(scene.box, point) else point

    def edit_note(self, note: NoteItem) -> None:
        if self.detail is not Detail.FULL:
            self.fit(self.stage.level.to_canvas(note.box))
        self.show_selection()
        NoteEditor(self, note)

    def _shift_picture(self, across: int, down: int) -> None:
        if not self.stage.top.scene.contents.nodes or (self.pointer.gesture and self.pointer.gesture.hint):
            self.update()  # Captions stay where they are.
            return
        super()._shift_picture(across, down)
        for corner in (self.minimap, self.zoom_bar):
            if corner.isVisible():
                self.update(corner.geometry() | corner.geometry().translated(across, down))

    def _rest(self) -> None:
        """Mend what was drawn roughly, a frame's worth at a time."""
        if self.renderer.rough:
            self.renderer.rough = False
            self.update()

    # Painting

    def moment(self) -> Moment:
        moment, gesture = super().moment(), self.pointer.gesture or self.drops.gesture
        moment.hovered = gesture.target if gesture else self.pointer.hovered
        moment.hidden, moment.dragging = gesture.hidden if gesture else None, isinstance(gesture, Move)
        return moment

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        with QtGui.QPainter(self) as painter:
            if self.session is None:
                painter.fillRect(self.rect(), theme.color("canvas"))
                return
            sight, rest = self.sight(), event.region()
            streamed = [(sight.of(level), level.scene.nodes[name]) for level, name in self._streamed]
            self._streamed.clear()
            for own, node in streamed:
                rest = rest.subtracted(QtGui.QRegion(own.camera.rect_of(inside_of(node)).toRect()))
            for patch in _patches(rest, from_afar=sight.detail is Detail.BLOCKS):
                painter.resetTransform()
                painter.setClipRect(patch)
                self.renderer.paint(painter, QRectF(patch), sight)
            if streamed and sight.detail is not Detail.BLOCKS:
                began = perf_counter()
                for own, node in streamed:
                    self.renderer.paint_inside(painter, node, own)
                self.stage.spent_on_streams(perf_counter() - began)
            painter.setClipping(False)
            self._paint_over(painter)
        if not sight.hurried:
            self._rest()

    def _paint_over(self, painter: QtGui.QPainter) -> None:
        gesture, scene, area = self.pointer.gesture or self.drops.gesture, self.stage.top.scene, QRectF(self.rect())
        if gesture:
            lens = gesture.level.lens(self.stage.camera)
            painter.setTransform(lens.transform)
            gesture.paint(painter)
        painter.resetTransform()
        if gesture and gesture.hint:
            captions.paint_hint(painter, gesture.hint, lens.to_view(gesture.point), area)
        elif not (gesture or scene.contents.nodes or scene.edges or scene.notes):
            captions.paint_advice(painter, scene.contents, area)

    def _interrupt(self) -> None:
        if self.pointer.gesture or self.pointer.hovered or self.drops.gesture:
            self.update()
        self.pointer.cancel()
        self.pointer.hovered = self.drops.gesture = None

    def _start_afresh(self) -> None:
        self.renderer.pictures.clear()
        self.renderer.painted.clear()
        self._streamed.clear()
        self.pointer.hovered = None
        self.minimap.reset()
        self._frame_graph()
        self.zoom_bar.follow_view()
        self.update()

    def _repaint_restyled(self, all_looks: bool) -> None:
        """Most edits change a few items, and comparing takes a fraction of the time of painting them."""
        stirred = sum(len(level.scene.stirred) for level in self.stage.top.walk())
        if stirred + all_looks * len(self.renderer.painted) > _MOST_COMPARED or self.detail is Detail.BLOCKS:
            self._repaint_all()
            return
        self.minimap.invalidate()
        view = QRectF(self.rect())
        areas = [
            area & view for area in self.renderer.outdated(self.sight(), restyled=all_looks) if area.intersects(view)
        ]
        if areas:  # As one patch, since each takes a pass over the edges near it.
            self.update(reduce(QRectF.united, areas).toAlignedRect())

    def _repaint_all(self) -> None:
        for level in self.stage.top.walk():
            level.scene.stirred.clear()
        self.renderer.painted.clear()
        self._streamed.clear()
        self.minimap.invalidate()
        self.update()

    def _repaint_nodes(self, cards: Collection[Card]) -> None:
        self.minimap.invalidate()
        if len(cards) > _MOST_PATCHES or self.detail is Detail.BLOCKS:
            self.update()
            return
        for level, name in cards:
            if node := level.scene.nodes.get(name):
                reach = MARGIN + 4 / self.stage.camera.zoom
                area = level.lens(self.stage.camera).rect_of(grown(node.box, reach, reach)) & QRectF(self.rect())
                self.update(area.toAlignedRect())

    def _repaint_text(self, cards: Collection[Card]) -> None:
        if self.detail is Detail.BLOCKS or (self.detail is Detail.BRIEF and self._is_crowded):
            return
        for level, name in cards:
            node = level.scene.nodes.get(name)
            if node and not node.frame and self.stage.top.find(level.location) is level:
                area = level.lens(self.stage.camera).rect_of(inside_of(node)).toRect()
                if area.intersects(self.rect()):
                    self._streamed.add((level, name))
                    self.update(area)

    def _show_picked(self) -> None:
        self._repaint_all()
        self._table.refresh()
        self.setAccessibleDescription(words.describe_selection(self.stage))

    # Events

    def event(self, event: QEvent) -> bool:
        if self.session is None:
            return super().event(event)
        if (
            isinstance(event, QtGui.QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
        elif isinstance(event, QtGui.QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = words.describe_hit(self.pointer.hit(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
        elif event.type() == QEvent.Type.ShortcutOverride and self.pointer.gesture:
            event.accept()  # During a drag, Esc cancels it and no other key starts a command.
        else:
            return super().event(event)
        return True

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        if self.session and event.oldSize().isValid() and (bounds := self.stage.top.scene.bounds()):
            whole = self.stage.camera.rect_of(bounds)
            if QRectF(QPointF(), event.oldSize()).contains(whole):  # A panel that unfolds must not cover a part.
                self.stage.camera.include(bounds, self.clear_size)
        self._frame_graph()
        self.minimap.follow_view()
        self.zoom_bar.follow_view()

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self.setFocus()
        self.stage.camera.aimed = True
        self.pointer.press(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        self.pointer.move(event)

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self.pointer.release(event)

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        hit = self.pointer.hit(event.position())
        is_plain = event.button() == Qt.MouseButton.LeftButton and not (event.modifiers() or self.pointer.space_held)
        if hit.part == "toggle" or self.pointer.has_toggled:
            return  # The first click has moved things from under the pointer.
        if not is_plain or hit.part in BUTTONS:
            self.mousePressEvent(event)
        elif hit.item is None:
            self.workspace.attempt(lambda: pickers.offer_nodes(self, self.stage.lens.to_scene(event.position())))
        else:
            self.pointer.select_for_menu(hit)
            self._table.trigger("canvas.open")

    def leaveEvent(self, event: QEvent) -> None:
        if self.session:
            self.pointer.leave()

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        """A mouse wheel zooms and two fingers pan. With Ctrl both zoom, which is also how Windows reports a pinch."""
        angle, keys = event.angleDelta(), event.modifiers()
        fingers = event.deviceType() == QtGui.QInputDevice.DeviceType.TouchPad or angle.x() or angle.y() % _NOTCH
        shift = angle / 2 if event.pixelDelta().isNull() else event.pixelDelta()
        if keys & Qt.KeyboardModifier.ShiftModifier:
            self.pan(shift.x() or shift.y(), 0)
        elif fingers and not keys & Qt.KeyboardModifier.ControlModifier:
            self.pan(shift.x(), shift.y())
        else:
            self.zoom_by(ZOOM_STEP ** (angle.y() / _NOTCH), event.position())

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if self.pointer.gesture and event.key() == Qt.Key.Key_Escape:
            self.pointer.cancel()
        elif event.key() == Qt.Key.Key_Space:
            self.pointer.space_held = True
        elif not self.pointer.gesture and event.key() in keyboard.DIRECTIONS:
            self.workspace.attempt(lambda: keyboard.press_arrow(self, event))
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.pointer.space_held = False

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self.pointer.space_held = False

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        stage, position = self.stage, QPointF(event.pos())
        if event.reason() == QtGui.QContextMenuEvent.Reason.Mouse:
            self.pointer.select_for_menu(self.pointer.hit(position))
        elif stage.selected:
            self.show_selection()
            position = stage.lens.to_view(stage.selected[-1].centre)
        context: Context = "node" if stage.selected else "edge" if stage.edges else "canvas"
        menu = self._table.context_menu(context, self)
        self.menu_point = stage.lens.to_scene(position)
        menu.destroyed.connect(self._forget_menu)
        menu.popup(self.mapToGlobal(position.toPoint()))

    def _forget_menu(self) -> None:
        self.menu_point = None

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        self.drops.move(event)

    def dragMoveEvent(self, event: QtGui.QDragMoveEvent) -> None:
        self.drops.move(event)

    def dragLeaveEvent(self, event: QtGui.QDragLeaveEvent) -> None:
        self.drops.leave()

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        self.drops.drop(event)


def _patches(region: QtGui.QRegion, *, from_afar: bool) -> list[QRect]:
    """From afar, each patch wider than a strip would take a pass over the whole graph."""
    if region.rectCount() > _MOST_PATCHES:
        return [region.boundingRect()]
    patches = list(cast("Iterable[QRect]", region))  # Its stub does not say that it is iterable.
    return [region.boundingRect()] if from_afar and not all(map(is_strip, patches)) else patches

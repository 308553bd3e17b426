"""The canvas widget. It paints the current tab's stage and hands each input event to the part that deals with it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from time import perf_counter
from typing import cast

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QHelpEvent,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip

from studio.document.tree import Tree
from studio.editor.canvas import captions, commands, keyboard, pickers, tooltips as words
from studio.editor.canvas.cards import MARGIN
from studio.editor.canvas.drops import Drops
from studio.editor.canvas.gestures import Move
from studio.editor.canvas.items import NoteItem
from studio.editor.canvas.minimap import Minimap
from studio.editor.canvas.note_editor import NoteEditor
from studio.editor.canvas.pointer import Hit, Pointer
from studio.editor.canvas.renderer import Detail, Frame, Renderer, detail_for, inside_of, is_crowded, is_strip
from studio.editor.canvas.spatial import Box, grown, touches
from studio.editor.canvas.stage import stage_of
from studio.editor.kit import theme
from studio.editor.kit.widgets import plain_tooltip
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.actions import ActionTable, Context
from studio.editor.window.panel import SessionPanel
from studio.exchange.layout import Point

ZOOM_STEP = 1.2

_TITLES_ZOOM = 0.3
_REST_MS = 120
_NOTCH = 120
_MOST_PATCHES = 12


class Canvas(SessionPanel):
    """A plain widget and not a QGraphicsView, whose item for each node and edge would cost more than all the rest."""

    camera_moved = Signal()

    def __init__(self, workspace: Workspace, table: ActionTable) -> None:
        super().__init__(workspace)
        self._table = table
        self.snaps = True
        self.menu_point: Point | None = None
        """Where the open context menu was asked for."""
        self._streamed: set[str] = set()
        self.renderer = Renderer()
        self.pointer = Pointer(self)
        self.drops = Drops(self)
        self.minimap = Minimap(self)
        self._moving = QTimer(self, singleShot=True, interval=_REST_MS)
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
        self.listen(stage.nodes_changed, self._repaint_nodes)
        self.listen(stage.streamed, self._repaint_text)
        self.listen(session.location_changed, self._start_afresh)
        self.listen(stage.picked_changed, self._show_picked)
        self.listen(session.revealed, lambda _: self.show_selection(closely=True))

    def refresh(self) -> None:
        self.pointer.cancel()
        if self.session is None and hasattr(self, "stage"):
            del self.stage
        self._start_afresh()

    def offer_nodes(self, at: Point, attachment: commands.Attachment | None = None) -> None:
        pickers.offer_nodes(self, at, attachment)

    def place(self, fragment: Tree) -> None:
        """Add a fragment in view, where it covers no node."""
        commands.place(self.stage, fragment, self.spot())
        self.show_selection()

    def spot(self) -> Point:
        """Where something new goes: where the menu was opened, else at the pointer, else in the middle."""
        return self.menu_point or self.stage.camera.to_scene(self.pointer.position or self.middle)

    def edit_note(self, note: NoteItem) -> None:
        if self.detail is not Detail.FULL:
            self.fit(note.box)
        self.show_selection()
        NoteEditor(self, note)

    # The camera

    @property
    def detail(self) -> Detail:
        return detail_for(self.stage.camera.zoom, self.size(), len(self.stage.scene.nodes))

    @property
    def _is_crowded(self) -> bool:
        return is_crowded(self.stage.camera.zoom, self.size(), len(self.stage.scene.nodes))

    @property
    def visible_box(self) -> Box:
        return self.stage.camera.box_of(QRectF(self.rect()))

    @property
    def middle(self) -> QPointF:
        return QRectF(self.rect()).center()

    def pan(self, across: float, down: float) -> None:
        """By whole pixels, so that what stays in view is only shifted and not drawn again."""
        across, down = round(across), round(down)
        self.stage.camera.pan(across, down)
        has_captions = not self.stage.contents.nodes or (self.pointer.gesture and self.pointer.gesture.hint)
        if not has_captions:
            self.scroll(across, down, self.rect())
            if self.minimap.isVisible():
                self.update(self.minimap.geometry() | self.minimap.geometry().translated(across, down))
        self._camera_moved(hurried=True, repaint=bool(has_captions))

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        self.stage.camera.zoom_at(self.middle if anchor is None else anchor, factor)
        self._camera_moved(hurried=anchor is not None)

    def centre_on(self, point: Point) -> None:
        self.stage.camera.pin(point, self.middle)
        self._camera_moved(hurried=True)

    def fit(self, box: Box | None = None) -> None:
        """Show `box`, by default the whole graph."""
        if box := box or self.stage.scene.bounds():
            self.stage.camera.fit(grown(box, 20, 30), self.size())
            self._camera_moved(hurried=False)

    def show_selection(self, *, closely: bool = False) -> None:
        camera = self.stage.camera
        if box := self.stage.selection_bounds():
            if closely and (self.detail is Detail.BLOCKS or camera.zoom < _TITLES_ZOOM):
                camera.fit(box, self.size())
            camera.include(box, self.size())
            self._camera_moved(hurried=False)

    def _camera_moved(self, *, hurried: bool, repaint: bool = True) -> None:
        self.stage.camera.aimed = True
        if hurried:
            self._moving.start()
        self.camera_moved.emit()
        self.minimap.follow_view()
        if repaint:
            self.update()

    def _frame_graph(self) -> None:
        """Show it all. But of a graph that would only be a thin strip, show the start, where titles can be read."""
        if not self.session or (camera := self.stage.camera).aimed:
            return
        self.fit()
        box = self.stage.scene.bounds()
        if box and camera.zoom < _TITLES_ZOOM <= self.height() / (box[3] - box[1] + 100):
            camera.zoom = min(self.height() / (box[3] - box[1] + 100), 2 * _TITLES_ZOOM)
            camera.pin((box[0], (box[1] + box[3]) / 2), QPointF(24, self.middle.y()))
        camera.aimed = False

    def _rest(self) -> None:
        """Mend what was drawn roughly, a frame's worth at a time."""
        if self.renderer.rough:
            self.renderer.rough = False
            self.update()

    # Painting

    def frame(self) -> Frame:
        stage, gesture = self.stage, self.pointer.gesture or self.drops.gesture
        return Frame(
            stage.scene,
            stage.looks,
            stage.camera,
            self.detail,
            stage.picked,
            frozenset(stage.session.selection.edges),
            stage.picked_notes,
            hovered=gesture.target if gesture else self.pointer.hovered,
            hidden=gesture.hidden if gesture else None,
            hurried=self._moving.isActive(),
            crowded=self._is_crowded,
            dragging=isinstance(gesture, Move),
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.session is None:
                painter.fillRect(self.rect(), theme.color("canvas"))
                return
            frame = self.frame()
            streamed = list(filter(None, map(frame.scene.nodes.get, self._streamed)))
            self._streamed.clear()
            rest = event.region()
            for node in streamed:
                rest = rest.subtracted(QRegion(frame.camera.rect_of(inside_of(node)).toRect()))
            for patch in _patches(rest, from_afar=frame.detail is Detail.BLOCKS):
                painter.resetTransform()
                painter.setClipRect(patch)
                self.renderer.paint(painter, QRectF(patch), frame)
            if streamed and frame.detail is not Detail.BLOCKS:
                began = perf_counter()
                self.renderer.paint_insides(painter, streamed, frame)
                self.stage.spent_on_streams(perf_counter() - began)
            painter.setTransform(frame.camera.transform)
            painter.setClipping(False)
            self._paint_over(painter)
        if not frame.hurried:
            self._rest()

    def _paint_over(self, painter: QPainter) -> None:
        gesture, scene = self.pointer.gesture or self.drops.gesture, self.stage.scene
        if gesture:
            gesture.paint(painter)
        painter.resetTransform()
        if gesture and gesture.hint:
            captions.paint_hint(painter, gesture.hint, self.stage.camera.to_view(gesture.point), QRectF(self.rect()))
        elif not (gesture or scene.contents.nodes or scene.edges or scene.notes):
            captions.paint_advice(painter, scene.contents, QRectF(self.rect()))

    def _interrupt(self) -> None:
        self.pointer.cancel()
        self.pointer.hovered = self.drops.gesture = None

    def _start_afresh(self) -> None:
        self.renderer.pictures.clear()
        self.pointer.hovered = None
        self.minimap.reset()
        self._frame_graph()
        self.update()

    def _repaint_all(self) -> None:
        self.minimap.invalidate()
        self.update()

    def _repaint_nodes(self, names: Collection[str]) -> None:
        self.minimap.invalidate()
        if len(names) > _MOST_PATCHES or self.detail is Detail.BLOCKS:
            self.update()
            return
        for node in filter(None, map(self.stage.scene.nodes.get, names)):
            area = self.stage.camera.rect_of(grown(node.box, MARGIN, MARGIN)) & QRectF(self.rect())
            self.update(area.toAlignedRect())

    def _repaint_text(self, names: Collection[str]) -> None:
        if self.detail is Detail.BLOCKS or (self.detail is Detail.BRIEF and self._is_crowded):
            return
        for node in filter(None, map(self.stage.scene.nodes.get, names)):
            if touches(node.box, self.visible_box):
                self._streamed.add(node.name)
                self.update(self.stage.camera.rect_of(inside_of(node)).toRect())

    def _show_picked(self) -> None:
        self._repaint_all()
        self._table.refresh()
        self.setAccessibleDescription(words.describe_selection(self.stage))

    # Events

    def event(self, event: QEvent) -> bool:
        if self.session is None:
            return super().event(event)
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
        elif isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = words.describe(self.stage, self.pointer.hit(QPointF(event.pos())).item)
            QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
        elif event.type() == QEvent.Type.ShortcutOverride and self.pointer.gesture:
            event.accept()  # During a drag, Esc cancels it and no other key starts a command.
        else:
            return super().event(event)
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._frame_graph()
        self.minimap.follow_view()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        self.stage.camera.aimed = True
        self.pointer.press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointer.move(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.pointer.release(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        item = self.pointer.hit(event.position()).item
        if event.button() != Qt.MouseButton.LeftButton or event.modifiers() or self.pointer.space_held:
            self.mousePressEvent(event)
        elif item is None:
            self.workspace.attempt(lambda: self.offer_nodes(self.stage.camera.to_scene(event.position())))
        else:
            self.pointer.select_for_menu(Hit(item))
            self._table.trigger("canvas.open")

    def leaveEvent(self, event: QEvent) -> None:
        if self.session:
            self.pointer.leave()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A mouse wheel zooms and two fingers pan. With Ctrl both zoom, which is also how Windows reports a pinch."""
        angle, keys = event.angleDelta(), event.modifiers()
        fingers = event.deviceType() == QInputDevice.DeviceType.TouchPad or angle.x() or angle.y() % _NOTCH
        shift = angle / 2 if event.pixelDelta().isNull() else event.pixelDelta()
        if keys & Qt.KeyboardModifier.ShiftModifier:
            self.pan(shift.x() or shift.y(), 0)
        elif fingers and not keys & Qt.KeyboardModifier.ControlModifier:
            self.pan(shift.x(), shift.y())
        else:
            self.zoom_by(ZOOM_STEP ** (angle.y() / _NOTCH), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.pointer.gesture and event.key() == Qt.Key.Key_Escape:
            self.pointer.cancel()
        elif event.key() == Qt.Key.Key_Space:
            self.pointer.space_held = True
        elif not self.pointer.gesture and event.key() in keyboard.DIRECTIONS:
            self.workspace.attempt(lambda: keyboard.press_arrow(self, event))
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.pointer.space_held = False

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.pointer.space_held = False

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        stage, position = self.stage, QPointF(event.pos())
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            self.pointer.select_for_menu(Hit(self.pointer.hit(position).item))
        elif stage.selected:
            self.show_selection()
            position = stage.camera.to_view(stage.selected[-1].centre)
        context: Context = "node" if stage.selected else "edge" if stage.edges else "canvas"
        menu = self._table.context_menu(context, self)
        self.menu_point = stage.camera.to_scene(position)
        menu.destroyed.connect(self._forget_menu)
        menu.popup(self.mapToGlobal(position.toPoint()))

    def _forget_menu(self) -> None:
        self.menu_point = None

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.drops.move(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self.drops.move(event)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.drops.leave()

    def dropEvent(self, event: QDropEvent) -> None:
        self.drops.drop(event)


def _patches(region: QRegion, *, from_afar: bool) -> list[QRect]:
    """From afar, each patch wider than a strip would take a pass over the whole graph."""
    if region.rectCount() > _MOST_PATCHES:
        return [region.boundingRect()]
    patches = list(cast("Iterable[QRect]", region))  # Its stub does not say that it is iterable.
    return [region.boundingRect()] if from_afar and not all(map(is_strip, patches)) else patches

"""Turns presses, moves and releases of the mouse into selection and drags."""

from collections.abc import Callable
from functools import partial
from math import dist

from PySide6.QtCore import QObject, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent

from studio.editor.canvas.gestures import Band, Gesture, Keys, Pan, ResizeNote, Wire
from studio.editor.canvas.hits import BUTTONS, Hit, hit_at
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem
from studio.editor.canvas.moving import Move
from studio.editor.canvas.sight import Detail
from studio.editor.canvas.viewport import Viewport
from studio.exchange.layout import Point

_DRAG_PIXELS = 4
_BORDER_PIXELS = 8
_ADDING = Keys.ShiftModifier | Keys.ControlModifier


class Pointer(QObject):
    def __init__(self, view: Viewport) -> None:
        super().__init__(view)
        self._view = view
        self.gesture: Gesture | None = None
        self.hovered: object = None
        self.position: QPointF | None = None
        """In the view; None while the pointer is elsewhere."""
        self.space_held = self.has_toggled = False
        self._keys = Keys.NoModifier
        self._pressed_at = QPointF()
        self._on_drag: Callable[[], Gesture] | None = None
        self._on_click: Callable[[], None] | None = None
        self._scrolling = QTimer(self, interval=16)
        self._scrolling.timeout.connect(self._scroll)

    def hit(self, position: QPointF) -> Hit:
        return hit_at(position, self._view.sight(), self._view.renderer)

    def press(self, event: QMouseEvent) -> None:
        self.cancel()
        view, left = self._view, event.button() == Qt.MouseButton.LeftButton
        self.position = self._pressed_at = event.position()
        self.has_toggled = False
        if event.button() == Qt.MouseButton.MiddleButton or (left and self.space_held):
            self._begin(Pan(view, view.stage.lens.to_scene(event.position())))
        elif left and (hit := self.hit(event.position())).part in BUTTONS:
            self._on_click = partial(self._push, hit)
        elif left:
            self._select(hit, adding=bool(event.modifiers() & _ADDING))
            self._on_drag = self._drag_for(hit, view.stage.lens.to_scene(event.position()))

    def move(self, event: QMouseEvent) -> None:
        self.position, self._keys = event.position(), event.modifiers()
        if self._on_drag and (self.position - self._pressed_at).manhattanLength() >= _DRAG_PIXELS:
            begin, self._on_drag, self._on_click = self._on_drag, None, None
            self._begin(begin())
        if self.gesture:
            self._continue(self.gesture, self.position)
        elif not event.buttons():
            self._hover(self.hit(self.position))

    def release(self, event: QMouseEvent) -> None:
        self.move(event)
        gesture, on_click = self.gesture, self._on_click
        self._end()
        if gesture:
            self._view.workspace.attempt(gesture.finish)
        elif on_click:
            on_click()

    def leave(self) -> None:
        if not self.gesture:
            self.position = None
            self._hover(Hit(self._view.stage.level))

    def cancel(self) -> None:
        if self.gesture:
            self.gesture.cancel()
        self._end()

    def select_for_menu(self, hit: Hit) -> None:
        """A menu acts on the selection if it was opened on a part of it, and else on what it was opened on."""
        self._select(hit._replace(part="body"), adding=False)
        self._on_click = None

    def _push(self, hit: Hit) -> None:
        session, node = self._view.stage.session, hit.item
        if not isinstance(node, NodeItem) or (planned := hit.level.looks.planned(node.name)) is None:
            return
        if hit.part == "toggle":
            self._view.set_open(hit.level, [node.name], node.frame is None)
        elif hit.part == "focus":
            session.go(hit.level.location.inside(node.name), focus=True)
        else:
            session.overlay.step_pick(planned.path, {"previous": -1, "next": 1}.get(hit.part, 0))
        self.has_toggled = hit.part in ("toggle", "focus")

    def _select(self, hit: Hit, adding: bool) -> None:
        stage, item = self._view.stage, hit.item
        stage.session.go(hit.level.location)
        nodes = [item.name] if isinstance(item, NodeItem) else []
        edges = [item.index] if isinstance(item, EdgeItem) else []
        notes = [item.key] if isinstance(item, NoteItem) else []
        was_nodes, was_edges, was_notes = list(stage.picked), stage.session.selection.edges, stage.picked_notes
        is_selected = bool({*nodes} & {*was_nodes} or {*edges} & {*was_edges} or {*notes} & {*was_notes})
        if adding and is_selected:
            rest = [name for name in was_nodes if name not in nodes]
            self._on_click = partial(stage.select, rest, sorted({*was_edges} - {*edges}), {*was_notes} - {*notes})
        elif adding:
            stage.select([*was_nodes, *nodes], [*was_edges, *edges], [*was_notes, *notes])
        elif is_selected or (nodes and hit.part != "body"):
            # A drag may follow, which must not lose the rest of the selection.
            self._on_click = partial(stage.select, nodes, edges, notes)
        else:
            stage.select(nodes, edges, notes)

    def _drag_for(self, hit: Hit, point: Point) -> Callable[[], Gesture] | None:
        view, (_, item, part, way) = self._view, hit
        if item is None:
            return partial(Band, view, point)
        if isinstance(item, EdgeItem):
            forward = dist(point, item.tip) <= dist(point, item.start)
            fixed = item.source if forward else item.target
            return (
                None
                if item.is_memory
                else partial(Wire, view, point, fixed, forward, item, item.way if forward else None)
            )
        if part == "body" and isinstance(item, NodeItem) and item.docked:
            return partial(Wire, view, point, item, item.gives)
        if part == "body":
            return partial(Move, view, point, item)
        if isinstance(item, NoteItem):
            return partial(ResizeNote, view, point, item)
        return partial(Wire, view, point, item, part == "outlet", None, way)

    def _hover(self, hit: Hit) -> None:
        shapes = {"body": Gesture.cursor, "corner": ResizeNote.cursor} | dict.fromkeys(
            BUTTONS, Qt.CursorShape.PointingHandCursor
        )
        idle = Qt.CursorShape.OpenHandCursor if self.space_held else shapes.get(hit.part, Wire.cursor)
        self._view.setCursor(idle)
        if hit.item is not self.hovered:
            self.hovered = hit.item
            if self._view.detail is not Detail.BLOCKS:
                self._view.update()

    def _begin(self, gesture: Gesture) -> None:
        self.gesture, self.hovered = gesture, None
        self._view.setCursor(gesture.cursor)

    def _continue(self, gesture: Gesture, position: QPointF) -> None:
        gesture.move(gesture.level.lens(self._view.stage.camera).to_scene(position), self._keys)
        if not gesture.scrolls:
            return
        self._view.update()
        if any(self._overshoot(position)) and not self._scrolling.isActive():
            self._scrolling.start()

    def _end(self) -> None:
        self._on_drag = self._on_click = None
        self._scrolling.stop()
        if self.gesture:
            self.gesture = None
            self._view.unsetCursor()
            self._view.update()

    def _overshoot(self, position: QPointF) -> Point:
        def beyond(value: float, extent: int) -> float:
            return min(max(value - min(max(value, _BORDER_PIXELS), extent - _BORDER_PIXELS), -60), 60)

        return beyond(position.x(), self._view.width()), beyond(position.y(), self._view.height())

    def _scroll(self) -> None:
        if self.gesture and self.position is not None and any(over := self._overshoot(self.position)):
            self._view.pan(-over[0] / 3, -over[1] / 3)
            self._continue(self.gesture, self.position)
        else:
            self._scrolling.stop()

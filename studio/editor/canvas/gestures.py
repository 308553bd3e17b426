"""Drags: each begins with a press, shows what it would do, and changes the document only on release."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPen

from studio.editor.canvas import commands
from studio.editor.canvas.contents import SMALLEST_NOTE
from studio.editor.canvas.geometry import curve, rect_of
from studio.editor.canvas.hits import SOCKET_PIXELS, way_at
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem, Placed
from studio.editor.canvas.pens import ink, tinted
from studio.editor.canvas.pickers import offer_nodes
from studio.editor.canvas.renderer import paint_arrows
from studio.editor.canvas.spatial import grown, holds, spanning
from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.editor.kit.wording import capitalized
from studio.edits import Exit
from studio.exchange.layout import Point, snapped

Keys = Qt.KeyboardModifier


class Hint(NamedTuple):
    text: str
    refused: bool = False


class Gesture:
    """Points are in the coordinates of its level."""

    cursor = Qt.CursorShape.ArrowCursor
    scrolls = True
    """Whether the view follows when the pointer reaches its border."""

    def __init__(self, view: Viewport, start: Point) -> None:
        self.view, self.stage = view, view.stage
        self.level = self.stage.level
        self.start = self.point = start
        self.hint: Hint | None = None
        self.target: object = None
        """What a release would act on. It is drawn as if hovered."""
        self.hidden: EdgeItem | None = None

    def move(self, point: Point, keys: Keys) -> None:
        self.point = point

    def finish(self) -> None:
        """May raise `StudioError`."""

    def cancel(self) -> None:
        """Take back what `move` showed."""

    def paint(self, painter: QPainter) -> None:
        """Draw over the scene, in its coordinates."""


class Pan(Gesture):
    cursor = Qt.CursorShape.ClosedHandCursor
    scrolls = False

    def move(self, point: Point, keys: Keys) -> None:
        zoom = self.stage.camera.zoom
        self.view.pan((point[0] - self.start[0]) * zoom, (point[1] - self.start[1]) * zoom)


class Band(Gesture):
    """Selects what a rectangle touches. The session hears of it once, on release."""

    def __init__(self, view: Viewport, start: Point) -> None:
        super().__init__(view, start)
        self._nodes, self._notes = self.stage.picked, self.stage.picked_notes

    def move(self, point: Point, keys: Keys) -> None:
        self.point, scene = point, self.stage.scene
        box = spanning(*self.start, *point)
        within = (node for node in scene.node_index.within(box) if not node.docked)
        touched = sorted(within, key=lambda node: (node.x, node.y))
        notes = (key for key, note in scene.notes.items() if rect_of(box).contains(rect_of(note.box)))
        self.stage.picked = self._nodes | {node.name: None for node in touched}
        self.stage.picked_notes = tuple(dict.fromkeys((*self._notes, *notes)))

    def finish(self) -> None:
        self.stage.select(self.stage.picked, self.stage.session.selection.edges, self.stage.picked_notes)

    def cancel(self) -> None:
        self.stage.picked, self.stage.picked_notes = self._nodes, self._notes

    def paint(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        ink(painter, tinted("accent", 0.08), "accent", 0)
        painter.drawRect(rect_of(spanning(*self.start, *self.point)))


class ResizeNote(Gesture):
    cursor = Qt.CursorShape.SizeFDiagCursor

    def __init__(self, view: Viewport, start: Point, note: NoteItem) -> None:
        super().__init__(view, start)
        self._note = note

    def move(self, point: Point, keys: Keys) -> None:
        note = self._note
        note.width = max(snapped(point[0] - note.x), SMALLEST_NOTE[0])
        note.height = max(snapped(point[1] - note.y), SMALLEST_NOTE[1])

    def finish(self) -> None:
        self.cancel()
        commands.resize_note(self.stage, self._note.key, (self._note.width, self._note.height))

    def cancel(self) -> None:
        self.stage.scene.put_back([])


class Wire(Gesture):
    """Draws an edge from a socket, or moves one end of `replacing`. `forward` if the loose end is the target."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(
        self,
        view: Viewport,
        start: Point,
        fixed: NodeItem,
        forward: bool,
        replacing: EdgeItem | None = None,
        way: Exit | None = None,
    ) -> None:
        super().__init__(view, start)
        self._fixed, self._forward, self.hidden = fixed, forward, replacing
        self._way = way
        self._over: NodeItem | None = None
        self._has_left = False

    def move(self, point: Point, keys: Keys) -> None:
        self.point = point
        over = self.stage.scene.node_at(point) or self.stage.scene.node_at(point, SOCKET_PIXELS)
        # A slip of the hand on a socket is not a wish for an edge from the node to itself.
        self._has_left |= over is not self._fixed
        over = over if self._has_left else None
        if not (self._forward or self.hidden):
            self._way = way_at(over, point) if over and point[0] > over.box[2] - 2 * SOCKET_PIXELS else None
        if over is not self._over or over is None or not self._forward:
            self._over, self.hint = over, self._judge(over)
            self.target = None if self._forward else over

    def finish(self) -> None:
        if self.hint and self.hint.refused:
            return
        if self._over is not None and self.hidden is not None:
            commands.replug(self.stage, self.hidden, *self._ends(self._over))
        elif self._over is not None:
            commands.connect(self.stage, *self._ends(self._over), way=self._way)
        elif self.hidden is None and self._has_left:
            offer_nodes(self.view, self.point, commands.Attachment(self._fixed.name, self._forward, self._way))

    def paint(self, painter: QPainter) -> None:
        refused = bool(self.hint and self.hint.refused)
        color, loose = "error" if refused else "accent", self.point
        if self._over is not None:
            outline(painter, self._over, color)
            if not refused:
                loose = self._over.inlet if self._forward else self._over.socket(self._way)
        start, end = (self._fixed.socket(self._way), loose) if self._forward else (loose, self._fixed.inlet)
        dashes = Qt.PenStyle.SolidLine if self._over and not refused else Qt.PenStyle.DashLine
        painter.strokePath(curve(start, (end[0] - 12, end[1])), QPen(theme.color(color), 2, dashes))
        paint_arrows(painter, [end], color)

    def _ends(self, other: NodeItem) -> tuple[str, str]:
        return (self._fixed.name, other.name) if self._forward else (other.name, self._fixed.name)

    def _judge(self, over: NodeItem | None) -> Hint | None:
        if (
            over is None
            and (scene := self.level.scene).framed
            and scene.contents.ports
            and not holds(grown(scene.box, 20, 20), self.point)
        ):
            if self._forward and not scene.contents.ends:
                return Hint("A hand-off stays inside its team. Any member's answer is sent on.", refused=True)
            port = scene.contents.ends[0] if self._forward else scene.contents.start
            return Hint(f"An edge stays inside its container. Join it to {port}, on the frame's side.", refused=True)
        if over is None:
            return Hint("Let go here to add a node") if self.hidden is None and self._has_left else None
        source, target = self._ends(over)
        problem = commands.connection_problem(self.stage, source, target, self.hidden, self._way)
        if not problem:
            return Hint(f"{source}: {self._way.label} → {target}" if self._way else f"{source} → {target}")
        return Hint(problem if problem.startswith(f"{source} ") else capitalized(problem), refused=True)


def insertion_hint(edge: EdgeItem) -> Hint:
    return Hint(f"Insert between {edge.source.name} and {edge.target.name}")


def outline(painter: QPainter, item: Placed, color: str) -> None:
    radius = item.height / 2 + 5 if isinstance(item, NodeItem) and item.role == "port" else 12
    ink(painter, tinted(color, 0.1), color, 2)
    painter.drawRoundedRect(rect_of(grown(item.box, 5, 5)), radius, radius)

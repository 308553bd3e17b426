"""Takes what is dragged in from the palette."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QDragMoveEvent, QDropEvent, QPainter

from studio import edits
from studio.document.tree import Tree
from studio.editor.canvas import commands
from studio.editor.canvas.gestures import Gesture, Hint, Keys, insertion_hint
from studio.editor.canvas.items import EdgeItem
from studio.editor.canvas.moving import outline_destination
from studio.editor.canvas.pens import ink, tinted
from studio.editor.canvas.sight import Detail
from studio.editor.canvas.transfers import Destination, destination_at
from studio.editor.canvas.viewport import Viewport
from studio.editor.templates.catalog import MIME_TYPE
from studio.exchange.layout import NODE_SIZE, Point

_EDGE_REACH = 20


class Arrival(Gesture):
    """The outline of the node to come."""

    def __init__(self, view: Viewport, point: Point, keys: Keys) -> None:
        """`point` is on the canvas."""
        super().__init__(view, point)
        self.level, card = destination_at(self.stage.top, point)
        self.point, scene = self.level.from_canvas(point), self.level.scene
        under = card or scene.node_at(self.point)
        contents = scene.contents
        self._delegates = bool(under and edits.takes_delegates(contents.document, contents.key(under.name)))
        self._destination = Destination(self.level, card := under if self._delegates else card)
        inserts = view.detail is not Detail.BLOCKS and not keys & Keys.AltModifier and not card
        inserts &= not contents.hands_off
        self.target = edge = (
            scene.edge_at(self.point, _EDGE_REACH, view.sight().of(self.level).shows) if inserts else None
        )
        if scene.contents.locked and not card:
            self.hint = Hint(scene.contents.locked, refused=True)
        elif edge and scene.contents.nodes:
            self.hint = insertion_hint(edge)
        elif self._delegates or (scene.framed and not contents.ports and not card):
            self.hint = Hint(f"Add as a delegate of {self._destination.name}")
        elif card or scene.framed:
            self.hint = Hint(f"Add to {self._destination.name}")

    def add(self, fragment: Tree) -> None:
        level, card = self._destination
        location = level.location.inside(card.name) if card else level.location
        if card and not level.looks.of(card).stacked:
            self.stage.session.go(level.location)
            commands.add_delegate(self.stage, card.name, fragment)
            self.view.show_selection()
            return
        self.stage.session.go(location)
        if card:
            commands.append(self.stage, fragment)
            self.view.show_selection()
        else:
            edge = self.target if isinstance(self.target, EdgeItem) else None
            commands.place(self.stage, fragment, self.point, edge=edge)

    def paint(self, painter: QPainter) -> None:
        outline_destination(painter, self.level, self._destination)
        width, height = NODE_SIZE
        ink(painter, tinted("accent", 0.08), "accent", 1.2, Qt.PenStyle.DashLine)
        painter.drawRoundedRect(QRectF(self.point[0] - width / 2, self.point[1] - height / 2, width, height), 8, 8)


class Drops:
    """Anything else, such as a file, is left to the window."""

    def __init__(self, view: Viewport) -> None:
        self._view = view
        self.gesture: Arrival | None = None

    def move(self, event: QDragMoveEvent) -> None:
        self.gesture = self._arrival(event)
        self._view.update()

    def leave(self) -> None:
        self.gesture = None
        self._view.update()

    def drop(self, event: QDropEvent) -> None:
        self.leave()
        arrival = self._arrival(event)
        if arrival and (fragment := edits.parse_fragment(bytes(event.mimeData().data(MIME_TYPE).data()))):
            self._view.setFocus()
            with self._view.keeping_all_in_view():
                self._view.workspace.attempt(lambda: arrival.add(fragment))

    def _arrival(self, event: QDropEvent) -> Arrival | None:
        if not event.mimeData().hasFormat(MIME_TYPE):
            event.ignore()
            return None
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        return Arrival(self._view, self._view.stage.camera.to_scene(event.position()), event.modifiers())

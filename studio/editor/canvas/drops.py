"""Takes what is dragged in from the palette."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QDragMoveEvent, QDropEvent, QPainter, QPen

from studio import edits
from studio.editor.canvas import commands
from studio.editor.canvas.cards import tinted
from studio.editor.canvas.gestures import Gesture, Hint, Keys, insertion_hint
from studio.editor.canvas.items import EdgeItem
from studio.editor.canvas.renderer import Detail
from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.editor.templates.catalog import MIME_TYPE
from studio.exchange.layout import NODE_SIZE, Point

_EDGE_REACH = 20


class Arrival(Gesture):
    """The outline of the node to come."""

    def move(self, point: Point, keys: Keys) -> None:
        self.point = point
        inserts = self.view.detail is not Detail.BLOCKS and not keys & Keys.AltModifier
        self.target = edge = self.stage.scene.edge_at(point, _EDGE_REACH) if inserts else None
        locked = self.stage.contents.locked
        self.hint = Hint(locked, refused=True) if locked else insertion_hint(edge) if edge else None

    def paint(self, painter: QPainter) -> None:
        width, height = NODE_SIZE
        painter.setPen(QPen(theme.color("accent"), 1.2, Qt.PenStyle.DashLine))
        painter.setBrush(tinted("accent", 0.08))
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
            edge = arrival.target if isinstance(arrival.target, EdgeItem) else None
            self._view.setFocus()
            self._view.workspace.attempt(lambda: commands.place(arrival.stage, fragment, arrival.point, edge=edge))

    def _arrival(self, event: QDropEvent) -> Arrival | None:
        if not event.mimeData().hasFormat(MIME_TYPE):
            event.ignore()
            return None
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        arrival = Arrival(self._view, self._view.stage.camera.to_scene(event.position()))
        arrival.move(arrival.start, event.modifiers())
        return arrival

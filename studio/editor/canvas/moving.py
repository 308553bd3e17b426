"""The drag that moves the selection: within its container, into an edge, or into another container."""

from PySide6.QtCore import QLineF, Qt
from PySide6.QtGui import QPainter, QPen

from studio.editor.canvas import arranging, commands
from studio.editor.canvas.gestures import Gesture, Hint, Keys, insertion_hint, outline
from studio.editor.canvas.items import EdgeItem, Placed
from studio.editor.canvas.levels import Level
from studio.editor.canvas.sight import Detail
from studio.editor.canvas.spatial import grown, holds
from studio.editor.canvas.transfers import Destination, destination_at, transfer
from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.exchange.layout import Point, snapped

_GUIDE_PIXELS = 7
_GRACE = 60


class Move(Gesture):
    """Moves the selection. Let go over another container or an edge, it moves into that."""

    cursor = Qt.CursorShape.ClosedHandCursor

    def __init__(self, view: Viewport, start: Point, held: Placed) -> None:
        super().__init__(view, start)
        self._nodes, self._notes = [node for node in self.stage.nodes if not node.docked], self.stage.notes
        self._origins = {item: (item.x, item.y) for item in (*self._nodes, *self._notes)}
        self._held, self._held_from = held, (held.x, held.y)
        self._shift: Point = (0, 0)
        self._guides: list[QLineF] = []
        self._names = [node.name for node in self._nodes if node.role == "node"]

    def move(self, point: Point, keys: Keys) -> None:
        self.point, self._guides = point, []
        x, y = (self._held_from[axis] + point[axis] - self.start[axis] for axis in (0, 1))
        free = not self.view.snaps or keys & Keys.AltModifier
        x, y = (round(x), round(y)) if free else self._snap(x, y)
        across, down = self._shift = (x - self._held_from[0], y - self._held_from[1])
        moved = {item: (origin[0] + across, origin[1] + down) for item, origin in self._origins.items()}
        self.stage.scene.move({node.name: moved[node] for node in self._nodes})
        for note in self._notes:
            note.x, note.y = moved[note]
        self.target, self.hint = (None, None) if keys & Keys.AltModifier else self._find_target()

    def finish(self) -> None:
        corner = min(item.x for item in self._origins), min(item.y for item in self._origins)
        self.cancel()
        if isinstance(self.target, Destination):
            level, card = self.target
            at = (
                None
                if card
                else level.scene.room.stored(level.from_canvas(self.level.to_canvas((*corner, *corner))[:2]))
            )
            transfer(self.view.workspace, self.stage, self._names, self.target, at)
        elif isinstance(self.target, EdgeItem):
            x, y = self._held_from
            commands.insert(self.stage, self._names[0], self.target, (x + self._shift[0], y + self._shift[1]))
        else:
            arranging.shift(self.stage, *self._shift)

    def cancel(self) -> None:
        self.stage.scene.put_back([node.name for node in self._nodes])

    def paint(self, painter: QPainter) -> None:
        if isinstance(self.target, Destination):
            outline_destination(painter, self.level, self.target)
        elif self._guides:
            painter.setPen(QPen(theme.color("accent"), 0, Qt.PenStyle.DashLine))
            painter.drawLines(self._guides)

    def _snap(self, x: float, y: float) -> Point:
        """To the middle of a node nearby if one is almost in line, and else to the grid."""
        half = (self._held.width / 2, self._held.height / 2)
        centre, result = (x + half[0], y + half[1]), [float(snapped(x)), float(snapped(y))]
        nearby = self.stage.scene.node_index.within(grown((*centre, *centre), 700, 400))
        others = [node.centre for node in nearby if node not in self._origins and not (node.frame or node.docked)]
        lined_up = []
        for axis in (0, 1) if others and self.view.detail is not Detail.BLOCKS else ():
            _, _, other = min((abs(c[axis] - centre[axis]), abs(c[1 - axis] - centre[1 - axis]), c) for c in others)
            if abs(other[axis] - centre[axis]) * self.stage.camera.zoom <= _GUIDE_PIXELS:
                result[axis] = other[axis] - half[axis]
                lined_up.append(other)
        self._guides = [self._guide(other, (result[0] + half[0], result[1] + half[1])) for other in lined_up]
        return result[0], result[1]

    def _guide(self, other: Point, centre: Point) -> QLineF:
        """Runs through the gap between the two cards only."""
        line = QLineF(*other, *centre)
        inset = (self._held.width if line.dx() else self._held.height) / 2 / (line.length() or 1)
        return QLineF(line.pointAt(min(inset, 0.5)), line.pointAt(max(1 - inset, 0.5)))

    def _find_target(self) -> tuple[object, Hint | None]:
        scene = self.stage.scene
        if not self._names or self.view.detail is Detail.BLOCKS:
            return None, None
        point = self.level.to_canvas((*self.point, *self.point))[:2]
        destination = destination_at(self.stage.top, point, passing=self._origins.__contains__)
        # Just beyond its frame, a node makes the frame grow.
        leaves = self.level not in destination.level.outward()
        stays = leaves and holds(grown(scene.box, _GRACE, _GRACE), self.point)
        if destination != Destination(self.level) and not stays:
            outward = destination.card is None and destination.level in self.level.outward()
            words = f"out of {self.level.container.name}" if outward else f"into {destination.name}"
            return destination, Hint(f"Move {words}")
        is_loose = (
            len(self._origins) == 1
            and not self._nodes[0].frame
            and all(edge.is_memory for edge in self._nodes[0].edges)
        )
        edge = scene.edge_at(self._held.centre, self._held.height / 3) if is_loose else None
        return edge, insertion_hint(edge) if edge else None


def outline_destination(painter: QPainter, level: Level, destination: Destination) -> None:
    """The painter has the coordinates of `level`."""
    there, card = destination
    if card or there.scene.framed:
        left, top, right, bottom = there.to_canvas(card.box if card else there.scene.box)
        outline(painter, Placed(*level.from_canvas((left, top)), right - left, bottom - top), "accent")

"""Which part of the scene is in view."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize
from PySide6.QtGui import QTransform

from studio.editor.canvas.spatial import Box
from studio.exchange.layout import Point

MIN_ZOOM, MAX_ZOOM = 0.002, 3.0
_FIT_MARGIN = 24


@dataclass(slots=True)
class Camera:
    """A point of the scene appears at `point * zoom + (x, y)`."""

    zoom: float = 1.0
    x: float = 0.0
    y: float = 0.0
    aimed: bool = False
    """False until the user moves it or edits. Until then it keeps the whole graph in view."""

    @property
    def transform(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self.x, self.y)

    def from_origin(self, origin: Point) -> "Camera":
        """The same view, for coordinates that count from `origin`."""
        return Camera(self.zoom, self.x + origin[0] * self.zoom, self.y + origin[1] * self.zoom)

    def to_scene(self, point: QPointF) -> Point:
        return (point.x() - self.x) / self.zoom, (point.y() - self.y) / self.zoom

    def to_view(self, point: Point) -> QPointF:
        return QPointF(point[0] * self.zoom + self.x, point[1] * self.zoom + self.y)

    def box_of(self, rect: QRectF) -> Box:
        return *self.to_scene(rect.topLeft()), *self.to_scene(rect.bottomRight())

    def rect_of(self, box: Box) -> QRectF:
        return QRectF(self.to_view(box[:2]), self.to_view(box[2:]))

    def pan(self, across: float, down: float) -> None:
        self.x += across
        self.y += down

    def zoom_at(self, anchor: QPointF, factor: float) -> None:
        """Zoom so that what is under `anchor` stays there."""
        point = self.to_scene(anchor)
        self.zoom = min(max(self.zoom * factor, min(MIN_ZOOM, self.zoom)), MAX_ZOOM)
        self.pin(point, anchor)

    def pin(self, point: Point, at: QPointF) -> None:
        self.x, self.y = at.x() - point[0] * self.zoom, at.y() - point[1] * self.zoom

    def fit(self, box: Box, size: QSize, margin: float = _FIT_MARGIN) -> None:
        """Show all of `box`, but never larger than life."""
        across = (size.width() - 2 * margin) / max(box[2] - box[0], 1)
        down = (size.height() - 2 * margin) / max(box[3] - box[1], 1)
        self.zoom = max(min(across, down, 1.0), 1e-7)
        self.pin(((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), QPointF(size.width() / 2, size.height() / 2))

    def include(self, box: Box, size: QSize) -> None:
        """Pan no further than it takes to show `box`; zoom out only if it would not fit."""
        rect = self.rect_of(box)
        if rect.width() > size.width() or rect.height() > size.height():
            self.fit(box, size)
        else:
            self.pan(
                _shortfall(rect.left(), rect.right(), size.width()),
                _shortfall(rect.top(), rect.bottom(), size.height()),
            )


def _shortfall(low: float, high: float, extent: float) -> float:
    margin = min(_FIT_MARGIN, (extent - high + low) / 2)
    if low < 0:
        return margin - low
    return extent - margin - high if high > extent else 0

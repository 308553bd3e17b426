"""The whole graph in a corner, with the part that is in view. A click or a drag goes there."""

from dataclasses import replace

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from studio.editor.canvas.afar import paint_blocks
from studio.editor.canvas.camera import Camera
from studio.editor.canvas.geometry import rect_of
from studio.editor.canvas.pens import ink, tinted
from studio.editor.canvas.sight import Sight
from studio.editor.canvas.spatial import Box
from studio.editor.canvas.viewport import Viewport
from studio.editor.canvas.zoom_bar import BAR_ROOM
from studio.editor.kit.widgets import MINIMAP_SIZE

_PAUSE_MS = 200
_MOST_LINES = 270


class Minimap(QWidget):
    """Shows itself only while a part of the graph is out of view."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(view)
        self._view = view
        self.wanted = True
        self._camera = Camera()
        self._bounds: Box | None = None
        self._picture = QPixmap()
        self._dragging = False
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._redraw)
        view.camera_moved.connect(self.follow_view)
        self.setFixedSize(MINIMAP_SIZE)
        self.setAccessibleName("Minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()

    def reset(self) -> None:
        self._bounds = None
        self.hide()
        self.invalidate()

    def invalidate(self) -> None:
        """The picture takes a pass over every node, so it is drawn at most a few times a second."""
        if not self._pause.isActive():
            self._pause.start()

    def follow_view(self) -> None:
        view = self._view
        self.move(view.width() - self.width() - 10, view.height() - self.height() - 10 - BAR_ROOM)
        in_view = not view.session or not self._bounds or rect_of(view.visible_box).contains(rect_of(self._bounds))
        self.setVisible(self._dragging or (self.wanted and not in_view and view.height() > 2 * self.height()))

    def paintEvent(self, event: QPaintEvent) -> None:
        frame = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            ink(painter, "panel", "border")
            painter.drawRoundedRect(frame, 6, 6)
            painter.drawPixmap(0, 0, self._picture)
            ink(painter, tinted("accent", 0.1), "accent")
            painter.drawRoundedRect(self._camera.rect_of(self._view.visible_box) & frame.adjusted(2, 2, -2, -2), 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragging = True
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragging:
            self._view.centre_on(self._camera.to_scene(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragging = False
        self.follow_view()

    def _redraw(self) -> None:
        self._bounds = self._view.stage.top.scene.bounds() if self._view.session and self.wanted else None
        if self._bounds:
            self._camera.fit(self._bounds, MINIMAP_SIZE, margin=10)
            self._picture = QPixmap(MINIMAP_SIZE * self.devicePixelRatioF())
            self._picture.setDevicePixelRatio(self.devicePixelRatioF())
            self._picture.fill(Qt.GlobalColor.transparent)
            stage = self._view.stage
            sight = Sight(stage.top, replace(self._view.moment(), camera=self._camera))
            with QPainter(self._picture) as painter:
                paint_blocks(painter, sight, self._bounds, lines=stage.node_count <= _MOST_LINES)
        self.follow_view()
        self.update()

"""A widget that looks at a stage through its camera. It is all that the canvas's helpers know of the canvas."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSize, QTimer, Signal

from studio.editor.canvas.levels import Level
from studio.editor.canvas.renderer import Renderer
from studio.editor.canvas.sight import Detail, Moment, Sight, detail_for, is_crowded
from studio.editor.canvas.spatial import Box, grown, union
from studio.editor.canvas.stage import Stage
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.panel import SessionPanel
from studio.exchange.layout import Point

_TITLES_ZOOM = 0.3
_REST_MS, _FRAME_MS = 120, 16
_BUTTON_ROOM = QSize(0, 22)


class Viewport(SessionPanel):
    camera_moved = Signal()
    stage: Stage

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.snaps = self.data_edges = True
        self.renderer = Renderer()
        self._moving = QTimer(self, singleShot=True)

    @property
    def detail(self) -> Detail:
        return detail_for(self.stage.camera.zoom, self.size(), self.stage.node_count)

    @property
    def _is_crowded(self) -> bool:
        return is_crowded(self.stage.camera.zoom, self.size(), self.stage.node_count)

    @property
    def visible_box(self) -> Box:
        return self.stage.camera.box_of(QRectF(self.rect()))

    @property
    def middle(self) -> QPointF:
        return QRectF(self.rect()).center()

    @property
    def clear_size(self) -> QSize:
        """With a fit's margin, it leaves out the buttons in the corner."""
        return self.size() - _BUTTON_ROOM

    def moment(self) -> Moment:
        stage = self.stage
        return Moment(
            stage.camera,
            self.detail,
            stage.level,
            stage.picked,
            frozenset(stage.session.selection.edges),
            stage.picked_notes,
            data_edges=self.data_edges,
            hurried=self._moving.isActive(),
            sketchy=self._moving.isActive() and self._moving.interval() == _FRAME_MS,
            crowded=self._is_crowded,
        )

    def sight(self) -> Sight:
        return Sight(self.stage.top, self.moment())

    def set_open(self, level: Level, names: Sequence[str], is_open: bool) -> None:
        """Open or close containers in place. The first stays where it is, as far as it can without leaving the view."""
        stage, first = self.stage, level.scene.nodes[names[0]]
        at = level.lens(stage.camera).to_view(first.inlet)
        stage.session.set_open(map(level.location.inside, names), is_open)
        now = level.lens(stage.camera).to_view(first.inlet)
        stage.camera.pan(at.x() - now.x(), at.y() - now.y())
        stage.camera.include(level.to_canvas(first.box), self.size())
        self._camera_moved(hurried=True)
        self._moving.start(_FRAME_MS)  # No more movement follows, so the next frame brings what this one left out.

    def pan(self, across: float, down: float) -> None:
        """By whole pixels, so that what stays in view is only shifted and not drawn again."""
        across, down = round(across), round(down)
        self.stage.camera.pan(across, down)
        self._shift_picture(across, down)
        self._camera_moved(hurried=True, repaint=False)

    def _shift_picture(self, across: int, down: int) -> None:
        self.scroll(across, down, self.rect())

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        self.stage.camera.zoom_at(self.middle if anchor is None else anchor, factor)
        self._camera_moved(hurried=anchor is not None)

    def centre_on(self, point: Point) -> None:
        self.stage.camera.pin(point, self.middle)
        self._camera_moved(hurried=True)

    def fit(self, box: Box | None = None) -> None:
        """Show `box`, by default the whole graph."""
        top = self.stage.top
        captioned = (grown(around, 0, 50) for _, around in top.groups())
        if box := box or union(filter(None, [top.scene.bounds(), *top.ghosts().values(), *captioned])):
            self.stage.camera.fit(grown(box, 20, 10), self.clear_size)
            self._camera_moved(hurried=False)

    @contextmanager
    def keeping_all_in_view(self) -> Iterator[None]:
        """A graph that was wholly in view stays so as it grows, for as long as its cards can be read in full."""
        camera, before = self.stage.camera, self.stage.top.scene.bounds()
        was_in_view = before and QRectF(self.rect()).contains(camera.rect_of(before))
        yield
        if was_in_view and camera is self.stage.camera and (after := self.stage.top.scene.bounds()):
            (trial := replace(camera)).include(after, self.clear_size)
            if trial.zoom == camera.zoom or detail_for(trial.zoom, self.size(), self.stage.node_count) is Detail.FULL:
                camera.include(after, self.clear_size)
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
            self._moving.start(_REST_MS)
        self.camera_moved.emit()
        if repaint:
            self.update()

    def _frame_graph(self) -> None:
        """Show it all. But of a graph that would only be a thin strip, show the start, where titles can be read."""
        if not self.session or (camera := self.stage.camera).aimed:
            return
        self.fit()
        box = self.stage.top.scene.bounds()
        if box and camera.zoom < _TITLES_ZOOM <= self.height() / (box[3] - box[1] + 100):
            camera.zoom = min(self.height() / (box[3] - box[1] + 100), 2 * _TITLES_ZOOM)
            camera.pin((box[0], (box[1] + box[3]) / 2), QPointF(24, self.middle.y()))
        camera.aimed = False

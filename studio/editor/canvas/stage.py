"""One tab's canvas without its widget: the scene, the camera and the selection, all following the session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from studio.editor.canvas.camera import Camera
from studio.editor.canvas.contents import Contents, contents_of, file_of
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem, Placed
from studio.editor.canvas.looks import Looks
from studio.editor.canvas.scene import Scene
from studio.editor.canvas.spatial import Box, union
from studio.editor.sessions.builds import Location
from studio.editor.sessions.session import Session
from studio.exchange.layout import Point

_STREAM_MS = 30
_STREAM_SHARE = 0.1
_STREAM_CARDS = 4
"""However many nodes stream, only this many cards are redrawn at each tick, in turn."""


class Stage(QObject):
    changing = Signal()
    """The scene is about to follow an edit or be replaced, so a drag in it must end."""
    changed = Signal()
    picked_changed = Signal()
    nodes_changed = Signal(object)
    """The names of the only cards that need drawing again."""
    streamed = Signal(object)
    """The same, when only their text has grown."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self._implied: dict[tuple[Path | None, str], dict[str, Point]] = defaultdict(dict)
        self._cameras: dict[Location, Camera] = defaultdict(Camera)
        self._streaming: dict[str, None] = {}
        self._stream_timer = QTimer(self, singleShot=True, interval=_STREAM_MS)
        self._stream_timer.timeout.connect(self._show_streams)
        self._selecting = False
        self.picked: dict[str, None] = {}
        """The selected nodes in order, with ports and missing nodes, which the session does not know of."""
        self.picked_notes: tuple[str, ...] = ()
        self.pivot = ""
        """The node whose edges the keyboard is going round."""
        self._open(contents_of(session))
        session.location_changed.connect(self._follow_location)
        session.document_changed.connect(self._follow_document)
        session.plan_changed.connect(self._follow_plan)
        session.problems_changed.connect(self._renew_looks)
        session.highlight_changed.connect(self._renew_looks)
        session.selection_changed.connect(self._follow_selection)
        session.overlay.changed.connect(self._follow_run)

    @property
    def camera(self) -> Camera:
        return self._cameras[self.session.location]

    @property
    def contents(self) -> Contents:
        return self.scene.contents

    def spent_on_streams(self, seconds: float) -> None:
        """Slow the text down so that it takes only a small share of the window's time, however slow the machine."""
        self._stream_timer.setInterval(min(max(round(1000 * seconds / _STREAM_SHARE), _STREAM_MS), 1000))

    # Selection

    def select(self, nodes: Iterable[str] = (), edges: Iterable[int] = (), notes: Iterable[str] = ()) -> None:
        self.picked = {name: None for name in nodes if name in self.scene.nodes}
        self.picked_notes = tuple(notes)
        self._selecting = True
        try:
            self.session.select((node.name for node in self.nodes if node.role == "node"), edges)
        finally:
            self._selecting = False
        self.picked_changed.emit()

    @property
    def nodes(self) -> list[NodeItem]:
        return [self.scene.nodes[name] for name in self.picked if name in self.scene.nodes]

    @property
    def edges(self) -> list[EdgeItem]:
        return [self.scene.edges[index] for index in self.session.selection.edges if index < len(self.scene.edges)]

    @property
    def notes(self) -> list[NoteItem]:
        return [self.scene.notes[key] for key in self.picked_notes if key in self.scene.notes]

    @property
    def selected(self) -> list[Placed]:
        return [*self.nodes, *self.notes]

    def selection_bounds(self) -> Box | None:
        ends = (node for edge in self.edges for node in (edge.source, edge.target))
        return union(item.box for item in (*self.selected, *ends))

    # Following the session

    def _open(self, contents: Contents) -> None:
        self.scene = Scene(contents, self._implied[file_of(self.session, contents.place), contents.scope])
        self.looks = Looks(self.session)
        self._streaming.clear()

    def _follow_location(self) -> None:
        self.changing.emit()
        self.picked, self.picked_notes = {}, ()
        self._open(contents_of(self.session))
        self.picked_changed.emit()
        self.changed.emit()

    def _follow_document(self) -> None:
        self.changing.emit()
        self.camera.aimed = True
        contents, shown = contents_of(self.session), self.contents
        if (contents.place, contents.ports) == (shown.place, shown.ports):
            self.looks.forget(self.scene.follow(contents))
        else:
            self._open(contents)
        self.changed.emit()

    def _follow_plan(self) -> None:
        # A large file's plan arrives late, and must not interrupt a drag unless it changes what is shown.
        contents, shown = contents_of(self.session), self.contents
        if (contents.place, contents.ports, contents.nodes, contents.edges) != (
            shown.place,
            shown.ports,
            shown.nodes,
            shown.edges,
        ) or (contents.document is not shown.document and not contents.locked):
            self._follow_document()
        self._renew_looks()

    def _renew_looks(self) -> None:
        self.looks = Looks(self.session)
        self.changed.emit()

    def _follow_selection(self) -> None:
        if not self._selecting:
            self.picked, self.picked_notes = dict.fromkeys(self.session.selection.nodes), ()
            self.picked_changed.emit()

    def _follow_run(self, paths: set[str]) -> None:
        changed, streamed = self.looks.follow_run(paths)
        self.looks.forget(changed)
        if self.session.container.path in paths:
            self.looks.forget(self.contents.ports)
            self.changed.emit()
        elif changed:
            self.nodes_changed.emit(changed)
        self._streaming |= dict.fromkeys(streamed)
        if streamed and not self._stream_timer.isActive():
            self._stream_timer.start()

    def _show_streams(self) -> None:
        drawn = (name for name in self._streaming if self.looks.is_known(name))
        turn = list(islice(drawn, _STREAM_CARDS))
        self.looks.forget(turn)
        self._streaming = {name: None for name in self._streaming if self.looks.is_known(name)}
        self.streamed.emit(turn)
        if self._streaming:
            self._stream_timer.start()


def stage_of(session: Session) -> Stage:
    """Each tab has one, made when first needed and deleted with the tab."""
    return session.findChild(Stage, options=Qt.FindChildOption.FindDirectChildrenOnly) or Stage(session)

"""One tab's canvas without its widget: the levels, the camera and the selection, all following the session."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from studio.base.names import ENTRY
from studio.editor.canvas.camera import Camera
from studio.editor.canvas.contents import Contents
from studio.editor.canvas.frame_memory import FrameMemory
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem, Placed
from studio.editor.canvas.levels import Implied, Level, Update
from studio.editor.canvas.looks import Looks
from studio.editor.canvas.marks import Marks, by_container
from studio.editor.canvas.scene import Scene
from studio.editor.canvas.spatial import Box, union
from studio.editor.sessions.builds import Location
from studio.editor.sessions.session import Session
from studio.sdk.plan import PlannedNode

_STREAM_MS = 30
_STREAM_SHARE = 0.1
_STREAM_CARDS = 4
"""However many nodes stream, only this many cards are redrawn at each tick, in turn."""


Card = tuple[Level, str]


class Stage(QObject):
    changing = Signal()
    """The scene is about to follow an edit or be replaced, so a drag in it must end."""
    changed = Signal()
    restyled = Signal(bool)
    """Cards and edges may have come, gone, moved or changed, but nothing else has. True if all looks are new."""
    refocused = Signal()
    """Another container fills the canvas."""
    picked_changed = Signal()
    nodes_changed = Signal(object)
    """The only cards that need drawing again, each as its level and name."""
    streamed = Signal(object)
    """The same, when only their text has grown."""

    def __init__(self, session: Session, *, empty: bool = False) -> None:
        """An `empty` one is of no use before `open` and `listen` have been called."""
        super().__init__(session)
        self.session = session
        self._implied: Implied = {}
        self._cameras: dict[Location, Camera] = defaultdict(Camera)
        self._streaming: dict[Card, None] = {}
        self._stream_timer = QTimer(self, singleShot=True, interval=_STREAM_MS)
        self._stream_timer.timeout.connect(self._show_streams)
        self._clock = QTimer(self, interval=30_000)
        self._clock.timeout.connect(self._follow_clock)
        self._clock.start()
        self._selecting = self._is_behind = False
        self.picked: dict[str, None] = {}
        """The selected nodes in order, with ports and missing nodes, which the session does not know of."""
        self.picked_notes: tuple[str, ...] = ()
        self.pivot = ""
        """The node whose edges the keyboard is going round."""
        self._marks = Marks(session)
        FrameMemory(session)
        if not empty:
            self.open()
            self.listen()

    def listen(self) -> None:
        session = self.session
        session.frames_changed.connect(self._follow)
        session.field_changed.connect(self._renew_looks)
        session.location_changed.connect(self._follow_location)
        session.document_changed.connect(self._follow_document)
        session.file_changed.connect(self._follow_file)
        session.plan_changed.connect(self._follow_plan)
        session.problems_changed.connect(self._follow_plan)
        session.highlight_changed.connect(self._renew_looks)
        session.selection_changed.connect(self._follow_selection)
        session.overlay.changed.connect(self._follow_run)

    @property
    def camera(self) -> Camera:
        return self._cameras[self.top.location]

    @property
    def lens(self) -> Camera:
        """The camera for the coordinates of the level that is worked in. Moving it has no effect."""
        return self.level.lens(self.camera)

    @property
    def scene(self) -> Scene:
        return self.level.scene

    @property
    def looks(self) -> Looks:
        return self.level.looks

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
            names = (node.name for node in self.nodes if node.role == "node")
            self.session.select(names, edges, is_entry=list(self.picked) == [ENTRY])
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
        """In the canvas's coordinates."""
        ends = (node for edge in self.edges for node in (edge.source, edge.target))
        box = union(item.box for item in (*self.selected, *ends))
        return self.level.to_canvas(box) if box else None

    # Following the session

    def _update(self) -> tuple[Update, PlannedNode]:
        session, has_told = self.session, False

        def tell_once() -> None:
            nonlocal has_told
            if not has_told:
                has_told = True
                self.changing.emit()

        return Update(session, self._implied, self._marks, tell_once), session.trail[len(session.focus.names)]

    def open(self) -> None:
        """Make the levels anew. It touches no QObject, so it may run on a thread."""
        self._marks = Marks(self.session)
        update, container = self._update()
        self.top = Level(update, self.session.focus, container)
        """The container that fills the canvas."""
        self.level = self.top.find(self.session.location)
        """The one that is worked in."""
        self._count()
        self._streaming.clear()

    def _count(self) -> None:
        self.node_count = sum(len(level.scene.nodes) for level in self.top.walk())

    def _follow(self) -> None:
        self._catch_up()
        self.changed.emit()

    def _follow_edit(self) -> None:
        shape, looks = self._shape(), self.top.looks
        self._catch_up()
        is_plain = not (self.session.field or self.session.change_marks.inside)
        if is_plain and shape == self._shape():
            self.restyled.emit(self.top.looks is not looks)
        else:
            self.changed.emit()

    def _shape(self) -> list[object]:
        """All that is drawn and is no card or edge."""
        shape: list[object] = [self.level, len(self.scene.edges) if self.session.overlay.fired else None]
        for level in self.top.walk():
            scene, contents = level.scene, level.scene.contents
            shape += scene, scene.box, level.origin, contents.locked, [(n.box, n.text) for n in scene.notes.values()]
            shape += [level.groups()] if contents.ports and contents.nodes else [scene.revision]
        return shape

    def _catch_up(self) -> None:
        """A large file's plan arrives late, and interrupts a drag only if it changes what is shown."""
        self._is_behind = False
        if self.top.location != self.session.focus:
            self.changing.emit()
            self.open()
            self.refocused.emit()
        else:
            before, (x, y) = self.level, self.level.origin
            self.top.follow(*self._update())
            self.level = self.top.find(self.session.location)
            self._count()
            if self.level is before:  # What is worked on keeps its place while the frames around it grow.
                now, zoom = self.level.origin, self.camera.zoom
                self.camera.pan((x - now[0]) * zoom, (y - now[1]) * zoom)

    def _follow_location(self) -> None:
        self.changing.emit()
        self.picked, self.picked_notes = {}, ()
        if self.session.trail[len(self.session.focus.names)] is not self.top.container:
            self._marks = Marks(self.session)
        self._follow()
        self.picked_changed.emit()

    def _follow_document(self) -> None:
        self.camera.aimed = self._is_behind = True

    def _follow_file(self) -> None:
        """Unless the edit brought its plan along, which has been followed already."""
        if self._is_behind:
            self._follow_edit()

    def _follow_plan(self) -> None:
        self._marks = Marks(self.session)
        self._follow_edit()

    def _follow_clock(self) -> None:
        """The ENTRY card says when the next run comes."""
        now = time.time()
        if any(each.schedule and each.next_after(now - 60) <= now for each in self.session.plan.triggers):
            self._renew_looks()

    def _renew_looks(self) -> None:
        self._marks = Marks(self.session)
        self._follow()

    def _follow_selection(self) -> None:
        if not self._selecting:
            selection = self.session.selection
            self.picked, self.picked_notes = dict.fromkeys([ENTRY] if selection.is_entry else selection.nodes), ()
            self.picked_changed.emit()

    def _follow_run(self, paths: set[str]) -> None:
        vars(self._marks).pop("ran", None)
        below, everything = by_container(paths), False
        cards: list[Card] = []
        for level in self.top.walk():
            changed, streamed = level.looks.follow_run(below.get(level.container.path, ()))
            # A frame shows no text, but it shows which pass it is in.
            frames = {name for name in streamed & level.inner.keys() if level.inner[name].container.path in paths}
            level.looks.forget(changed | frames)
            cards += [(level, name) for name in changed]
            self._streaming |= {(level, name): None for name in streamed - level.inner.keys()}
            if level.container.path in paths:
                level.looks.forget(level.scene.contents.ports)
                everything = True
        if everything:
            self.changed.emit()
        elif cards:
            self.nodes_changed.emit(cards)
        if self._streaming and not self._stream_timer.isActive():
            self._stream_timer.start()

    def _show_streams(self) -> None:
        drawn = [(level, name) for level, name in self._streaming if level.looks.is_known(name)]
        turn, self._streaming = drawn[:_STREAM_CARDS], dict.fromkeys(drawn[_STREAM_CARDS:])
        for level, name in turn:
            level.looks.forget([name])
        self.streamed.emit(turn)
        if self._streaming:
            self._stream_timer.start()


def stage_of(session: Session) -> Stage:
    """Each tab has one, made when first needed and deleted with the tab."""
    return session.findChild(Stage, options=Qt.FindChildOption.FindDirectChildrenOnly) or Stage(session)


async def prepare_stage(session: Session) -> None:
    stage = Stage(session, empty=True)
    await asyncio.to_thread(stage.open)
    stage.listen()

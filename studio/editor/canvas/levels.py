"""The containers on the canvas as a tree: the one that fills it, and the frames that are open in each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from studio.editor.canvas.camera import Camera
from studio.editor.canvas.contents import Contents, Moves, contents_of, file_of
from studio.editor.canvas.frames import HEADER
from studio.editor.canvas.ghosts import ghost_boxes
from studio.editor.canvas.items import Extent, NodeItem
from studio.editor.canvas.looks import Looks
from studio.editor.canvas.marks import Marks
from studio.editor.canvas.scene import Scene
from studio.editor.canvas.spatial import Box, grown, holds, union
from studio.editor.sessions.builds import Location
from studio.editor.sessions.session import Session
from studio.edits import exits_of, kinds_with_exits
from studio.exchange.layout import Point
from studio.materialize.cycles import Cycle, cycles_in
from studio.sdk.plan import PlannedNode

Implied = dict[tuple[Path | None, str], dict[str, Point]]
"""By file and scope, the positions that the file does not give."""


@dataclass
class Update:
    """One pass that brings the levels up to date."""

    session: Session
    implied: Implied
    marks: Marks
    before_change: Callable[[], None]
    moves: Moves = field(default_factory=Moves)

    def scene(self, contents: Contents, *, framed: bool) -> Scene:
        implied = self.implied.setdefault((file_of(self.session, contents.place), contents.scope), {})
        return Scene(contents, implied, framed=framed)


class Level:
    """Each has coordinates of its own, so a frame moves with all that it holds at the cost of one card."""

    def __init__(self, update: Update, location: Location, container: PlannedNode, parent: Level | None = None) -> None:
        self.location, self.container, self.parent = location, container, parent
        self.scene = update.scene(contents_of(update.session, container), framed=parent is not None)
        self.looks = Looks(update.marks, container)
        self.inner: dict[str, Level] = {}
        self.extent: Extent | None = None
        self._read_plan()
        self.scene.show_exits(self._exits)
        self._follow_frames(update, changed=True)

    @property
    def item(self) -> NodeItem | None:
        """Its frame, in the level around it."""
        return self.parent.scene.nodes.get(self.location.names[-1]) if self.parent else None

    @property
    def origin(self) -> Point:
        """Where its own (0, 0) lies on the canvas."""
        if self.parent is None or (item := self.item) is None:
            return 0, 0
        (x, y), box = self.parent.origin, self.scene.box
        return x + item.x - box[0], y + item.y - box[1]

    def ghosts(self) -> dict[str, Box]:
        """Where the nodes are drawn that only the version it is compared with has."""
        return ghost_boxes(self.scene, self.looks.changes.gone_nodes.get(self.container.path, {}))

    def groups(self) -> list[tuple[Cycle, Box]]:
        """Each cycle, with the box around its nodes."""
        nodes = self.scene.nodes
        boxes = ((each, union(nodes[name].box for name in each.members if name in nodes)) for each in self._cycles)
        return [(each, grown(box, 30 - 9 * each.depth, 22 - 6 * each.depth)) for each, box in boxes if box]

    def lens(self, camera: Camera) -> Camera:
        return camera.from_origin(self.origin)

    def to_canvas(self, box: Box) -> Box:
        x, y = self.origin
        return box[0] + x, box[1] + y, box[2] + x, box[3] + y

    def from_canvas(self, point: Point) -> Point:
        x, y = self.origin
        return point[0] - x, point[1] - y

    def walk(self) -> Iterator[Level]:
        yield self
        for level in self.inner.values():
            yield from level.walk()

    def outward(self) -> Iterator[Level]:
        """Itself, and then each level around it."""
        yield self
        yield from self.parent.outward() if self.parent else ()

    def find(self, location: Location) -> Level:
        """The level of `location`, or the nearest around it that is shown."""
        level = self
        for name in location.names[len(self.location.names) :]:
            if name not in level.inner:
                break
            level = level.inner[name]
        return level

    def at(self, point: Point, *, rim: float = 0, passing: Callable[[NodeItem], bool] = lambda _: False) -> Level:
        """The innermost level at a point of the canvas. A frame's header and `rim` belong to the level around it."""
        x, y = self.from_canvas(point)
        for node in self.scene.node_index.within((x, y, x, y)) if self.inner else ():
            inside = holds(grown(node.box, -rim, -rim), (x, y)) and y > node.y + HEADER
            if inside and node.name in self.inner and not passing(node):
                return self.inner[node.name].at(point, rim=rim, passing=passing)
        return self

    def follow(self, update: Update, container: PlannedNode) -> None:
        if container is not self.container:
            self.container = container
            self._read_plan()
        contents, shown = contents_of(update.session, container), self.scene.contents
        scene, revision = self.scene, self.scene.revision
        if (contents.place, contents.ports) != (shown.place, shown.ports):
            update.before_change()
            self.scene = update.scene(contents, framed=self.parent is not None)
        elif not contents.is_like(shown):
            update.before_change()
            touched = self.scene.follow(contents, update.moves.between(shown, contents))
            self.looks.forget(touched)
        self.scene.show_exits(self._exits)
        if update.marks is not self.looks.marks:
            self.looks = Looks(update.marks, container)
        self._follow_frames(update, changed=self.scene is not scene or self.scene.revision != revision)

    def _follow_frames(self, update: Update, *, changed: bool) -> None:
        before, self.inner = self.inner, {}
        for name, container in self._containers.items():
            location, item = self.location.inside(name), self.scene.nodes.get(name)
            if not (item and item.role == "node" and update.session.frames.is_open(location)):
                continue
            if name in before:
                self.inner[name] = before[name]
                before[name].follow(update, container)
            else:
                self.inner[name] = Level(update, location, container, self)
        if before.keys() != self.inner.keys():
            update.before_change()
            self.looks.forget(before.keys() ^ self.inner.keys())
        changed |= self.scene.open_frames({name: each.extent for name, each in self.inner.items() if each.extent})
        if changed and self.parent:
            self.extent = self.scene.wrap()

    def _read_plan(self) -> None:
        nodes, kinds = self.container.body.nodes if self.container.body else {}, kinds_with_exits()
        self._containers = {name: node for name, node in nodes.items() if node.body}
        self._exits = {name: exits_of(node) for name, node in nodes.items() if node.kind in kinds}
        body = None if self.container.hands_off else self.container.body  # Hand-offs repeat nothing.
        self._cycles: list[Cycle] = cycles_in(body) if body else []

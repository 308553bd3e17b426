"""Moves nodes from one container to another, through any number of frames, as one undo step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from studio import edits
from studio.base.problems import StudioError
from studio.editor.canvas.commands import chosen_names, pinned, subject, with_ports_clear
from studio.editor.canvas.items import NodeItem
from studio.editor.canvas.levels import Level
from studio.editor.canvas.stage import Stage
from studio.editor.sessions.workspace import Workspace
from studio.editor.templates.consequences import apply_and_tell
from studio.exchange.layout import Point


class Destination(NamedTuple):
    level: Level
    card: NodeItem | None = None
    """A container in that level, if the way leads into it by its card or its header."""

    @property
    def name(self) -> str:
        return self.card.name if self.card else self.level.container.name


def destination_at(top: Level, point: Point, passing: Callable[[NodeItem], bool] = lambda _: False) -> Destination:
    level = top.at(point, passing=passing)
    x, y = level.from_canvas(point)
    nodes = level.scene.node_index.within((x, y, x, y))
    return Destination(
        level, next((each for each in nodes if not passing(each) and level.looks.of(each).stacked), None)
    )


def transfer(
    workspace: Workspace, stage: Stage, names: Sequence[str], destination: Destination, at: Point | None = None
) -> None:
    """Out to the container that holds both ends, and then in. `at` is where the nodes' top left corner is written."""
    source, (goal, card) = list(stage.level.outward()), destination
    way_out = [level for level in source if level not in goal.outward()]
    way_in = [(level.parent, level.container.name) for level in goal.outward() if level.parent and level not in source]
    way_in = [*reversed(way_in), *([(goal, card.name)] if card else [])]
    document, label, warnings = pinned(stage), subject(names), list[str]()
    last = goal.inner.get(card.name, goal) if card else goal
    for level in (*source[: len(way_out) + 1], *(around for around, _ in way_in), last):
        contents = level.scene.contents
        if contents.locked or contents.place.file != stage.contents.place.file:
            raise StudioError(contents.locked or _other_file(level.container.name))
        document = edits.move_nodes(document, {contents.key(name): at for name, at in level.scene.unplaced().items()})
    for level in way_out:
        result = edits.move_out(document, level.container.place.declaration, names, None if way_in else at)
        document, names, warnings = result.document, result.names, [*warnings, *result.warnings]
    for around, container in way_in:
        result = edits.move_into(document, around.scene.contents.owner, names, container, at)
        document, names, warnings = result.document, result.names, [*warnings, *result.warnings]
    words = f"into {destination.name}" if way_in else f"out of {way_out[-1].container.name}"
    document = document if card else with_ports_clear(goal.scene, document)
    apply_and_tell(workspace, stage.session, f"Move {label} {words}", document, warnings)
    if card and card.frame:
        stage.session.go(goal.location.inside(card.name))
    else:
        stage.session.go(goal.location)
    stage.select([card.name] if card and not card.frame else names)


def move_into(workspace: Workspace, stage: Stage, names: Sequence[str], container: str) -> None:
    transfer(workspace, stage, names, Destination(stage.level, stage.scene.nodes[container]))


def move_out(workspace: Workspace, stage: Stage) -> None:
    session, names = stage.session, chosen_names(stage)
    document, container = pinned(stage), session.container
    if container.place.file != stage.contents.place.file:
        raise StudioError(_other_file(container.name))
    result = edits.move_out(document, container.place.declaration, names)
    label = f"Move {subject(names)} out of {container.name}"
    apply_and_tell(workspace, session, label, result.document, result.warnings)
    session.leave()
    stage.select(result.names)


def _other_file(container: str) -> str:
    return f"'{container}' and these nodes are written in different files; cut and paste them, or inline the module"

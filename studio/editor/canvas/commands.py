"""The canvas's edits. Each is one undo step made of the document's own edits, and may raise `StudioError`."""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from studio import edits
from studio.base.names import child_key
from studio.base.problems import StudioError, counted
from studio.document.document import Document
from studio.document.tree import Tree
from studio.editor.canvas.frames import FIRST_PLACE
from studio.editor.canvas.items import EdgeItem, NodeItem
from studio.editor.canvas.scene import Scene
from studio.editor.canvas.spatial import grown, union
from studio.editor.canvas.stage import Stage
from studio.editor.templates import pasting
from studio.exchange.layout import COLUMN_GAP, NODE_SIZE, ROW_GAP, Point, Size, size_of, snapped
from studio.exchange.layout.measures import COLUMN_STEP, PORT_SIZE

_LEAST_GAP = 30


class Attachment(NamedTuple):
    """A node to which a new one is connected: after it if `forward`, else before."""

    name: str
    forward: bool
    way: edits.Exit | None = None


def editable(stage: Stage) -> Document:
    """The document to edit, once half-typed text in other panels has gone into it."""
    stage.session.commit_pending()
    if stage.contents.locked:
        raise StudioError(stage.contents.locked)
    return stage.contents.document


def pinned(stage: Stage) -> Document:
    """`editable`, with the positions that were only worked out now written, so that they stay as the user saw them."""
    document = editable(stage)
    return edits.move_nodes(document, {stage.contents.key(name): at for name, at in stage.scene.unplaced().items()})


def chosen_names(stage: Stage) -> list[str]:
    return [node.name for node in stage.nodes if node.role == "node"]


def subject(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else counted(len(names), "node")


# Adding and removing


def place(
    stage: Stage, fragment: Tree, at: Point, attachment: Attachment | None = None, edge: EdgeItem | None = None
) -> None:
    """Add something from the palette: centred on `at`, or with its socket there if it is attached to a node."""
    across = NODE_SIZE[0] / 2 if attachment is None else 0 if attachment.forward else NODE_SIZE[0]
    corner: Point = (snapped(at[0] - across), snapped(at[1] - NODE_SIZE[1] / 2))
    scene, scope = stage.scene, stage.contents.owner
    if starter := _starter(scene):  # A frame leaves no room to drop it where its hand-offs can be read.
        corner = max(corner[0], starter.outlet[0] + COLUMN_GAP), corner[1]
        corner = corner if len(scene.contents.nodes) > 1 or not scene.framed else (corner[0], starter.y)
    document, in_the_way = pinned(stage), _nodes_under(stage, corner, NODE_SIZE)
    is_first = scene.framed and not scene.contents.nodes
    if attachment and not edge and all(node.role == "port" and not node.gives for node in in_the_way):
        # A chain that grows towards EXIT pushes it along.
        aside = corner[0] + NODE_SIZE[0] + COLUMN_GAP
        moves = {stage.contents.key(port.name): scene.to_file(port, (aside, port.y)) for port in in_the_way}
        document = edits.move_nodes(document, moves)
    elif not edge:
        corner = free_spot(stage, corner)
    corner = FIRST_PLACE[:2] if is_first else scene.room.stored(corner)
    document, names = edits.paste_fragment(document, scope, fragment, corner)
    for name in names:
        document = edits.ready_for_use(document, stage.contents.key(name), name)
    if not scene.contents.nodes and len(names) == len(scene.edges) == 1:
        edge, attachment = scene.edges[0], None
    elif is_first and len(names) == 1 and scene.contents.ends and not scene.edges:
        document = edits.add_edge(document, scope, names[0], scene.contents.ends[0])
        attachment = Attachment(scene.contents.start, forward=True)
    if attachment and names:
        ends = (attachment.name, names[0]) if attachment.forward else (names[-1], attachment.name)
        document = edits.lead_exit(document, scope, *ends, attachment.way)
    if edge and len(names) == 1:
        document = _inserted(stage, document, names[0], edge, corner)
    document = with_ports_clear(scene, edits.welcome(document, scope, names))
    stage.session.frames.chosen.update(
        {
            stage.level.location.inside(name): True
            for name in names
            if edits.is_empty_container(document, stage.contents.key(name))
        }
    )
    stage.session.apply(f"Add {subject(names)}", document)
    stage.select(names)


def append(stage: Stage, fragment: Tree) -> None:
    """Add something as the last step of the container that is worked in; unwired if that has several last steps."""
    scene = stage.scene
    closing = [edge for edge in scene.edges if edge.target.name in scene.contents.ends[:1] and edge.triggers]
    last = max((node for node in scene.nodes.values() if node.role == "node"), key=lambda node: node.x, default=None)
    last = _starter(scene) or last
    x, y = last.outlet if last else FIRST_PLACE[:2]
    gap = COLUMN_GAP if scene.contents.ports else _LEAST_GAP
    place(stage, fragment, (x + gap + NODE_SIZE[0] / 2, y), edge=closing[0] if len(closing) == 1 else None)


def _starter(scene: Scene) -> NodeItem | None:
    """Of a team."""
    edges = scene.nodes[scene.contents.start].edges if scene.contents.hands_off else ()
    return next((edge.target for edge in edges), None)


def add_delegate(stage: Stage, agent: str, fragment: Tree) -> None:
    key, session = stage.contents.key(agent), stage.session
    if stage.looks.of(stage.scene.nodes[agent]).stacked:
        session.go(stage.level.location.inside(agent))
        append(stage, fragment)
        return
    document, names = edits.paste_fragment(pinned(stage), key, fragment, FIRST_PLACE[:2])
    for name in names:
        document = edits.ready_for_use(document, child_key(key, name), name)
    session.apply(f"Add {subject(names)} to {agent}", document)
    session.fresh_plan()
    session.go(stage.level.location.inside(agent))
    stage.select(names)


def with_ports_clear(scene: Scene, document: Document) -> Document:
    """A frame docks its ports, so nobody sees when a node comes to cover the place that they have in the file."""
    contents = scene.contents
    points = (
        [at for name in document.node_indexes(contents.scope) if (at := document.position(contents.key(name)))]
        if scene.framed
        else []
    )
    moves = {}
    for port in contents.ports if points else ():
        if at := document.position(contents.key(port)):
            left, right = min(x for x, _ in points) - PORT_SIZE[0], max(x for x, _ in points) + NODE_SIZE[0]
            if left - _LEAST_GAP < at[0] if port == contents.start else at[0] < right + _LEAST_GAP:
                moves[contents.key(port)] = (left - COLUMN_GAP if port == contents.start else right + COLUMN_GAP, at[1])
    return edits.move_nodes(document, moves)


def free_spot(stage: Stage, corner: Point, size: Size = NODE_SIZE) -> Point:
    """`corner`, or the nearest place below it where something of `size` covers no node."""
    x, y = snapped(corner[0]), snapped(corner[1])
    while blockers := _nodes_under(stage, (x, y), size):
        y = snapped(max(node.box[3] for node in blockers) + ROW_GAP)
    return x, y


def _nodes_under(stage: Stage, corner: Point, size: Size) -> list[NodeItem]:
    near = stage.scene.node_index.within(grown((*corner, corner[0] + size[0], corner[1] + size[1]), 10, 10))
    return [node for node in near if not node.docked]


def paste(stage: Stage, fragment: Tree, corner: Point, notify: Callable[[str], object], label: str = "Paste") -> None:
    document, notes_before = pinned(stage), set(stage.scene.notes)
    piece = Document(fragment)
    points = filter(None, map(piece.position, piece.node_indexes()))
    box = union((x, y, x + NODE_SIZE[0], y + NODE_SIZE[1]) for x, y in points) or (0, 0, *NODE_SIZE)
    corner = stage.scene.room.stored(free_spot(stage, corner, (box[2] - box[0], box[3] - box[1])))
    scope, container = stage.contents.owner, stage.level.container.path
    names = pasting.paste(stage.session, document, scope, fragment, corner, container, label, notify)
    stage.select(names, notes=[key for key in stage.scene.notes if key not in notes_before])


def delete(stage: Stage, label: str = "Delete") -> None:
    """Ports stay. Deleting a missing node deletes the edges that mention it."""
    document, scope, names = editable(stage), stage.contents.owner, chosen_names(stage)
    loose = {edge.index for node in stage.nodes if node.role == "missing" for edge in node.edges}
    indexes, notes = loose.union(edge.index for edge in stage.edges), [note.key for note in stage.notes]
    document = edits.remove_nodes(edits.remove_edges(document, scope, indexes), scope, names)
    document = edits.remove_notes(document, notes) if notes else document
    stage.session.apply(f"{label} {subject(names) if names else 'edge' if indexes else 'note'}", document)
    stage.select()


# Edges


def connection_problem(
    stage: Stage, source: str, target: str, replacing: EdgeItem | None, way: edits.Exit | None
) -> str | None:
    document, scope = stage.contents.document, stage.contents.owner
    if replacing or stage.contents.locked:
        return stage.contents.locked or edits.connection_problem(
            document, scope, source, target, ignore=replacing.index if replacing else None
        )
    try:
        edits.lead_exit(document, scope, source, target, way)
    except StudioError as error:
        return str(error)
    return None


def connect(stage: Stage, *names: str, way: edits.Exit | None = None) -> None:
    """An edge from each of `names` to the next."""
    document = editable(stage)
    for source, target in pairwise(names):
        document = edits.lead_exit(document, stage.contents.owner, source, target, way)
    stage.session.apply(f"Connect {' → '.join(names) if len(names) == 2 else subject(names)}", document)


def replug(stage: Stage, edge: EdgeItem, source: str, target: str) -> None:
    document = edits.update_edge(editable(stage), stage.contents.owner, edge.index, {"from": source, "to": target})
    stage.session.apply(f"Reconnect {source} → {target}", document)


def insert(stage: Stage, name: str, edge: EdgeItem, corner: Point) -> None:
    stage.session.apply(
        f"Insert {name}",
        with_ports_clear(stage.scene, _inserted(stage, pinned(stage), name, edge, stage.scene.room.stored(corner))),
    )


def _inserted(stage: Stage, document: Document, name: str, edge: EdgeItem, corner: Point) -> Document:
    """If the edge is too short for the node, all that follows it moves right."""
    scene, source, target = stage.scene, edge.source, edge.target
    moves = {name: corner}
    if source.docked and not target.docked:
        moves[name] = scene.stored(target.name)
        moves |= _pushed(scene, target, COLUMN_STEP)
    elif target.docked and not source.docked:
        x, y = scene.stored(source.name)
        taken = {scene.stored(node.name) for node in scene.nodes.values() if not node.docked}
        moves[name] = next(
            (x, y) for x in count(x + COLUMN_STEP, COLUMN_STEP) if not any(_crowds((x, y), at) for at in taken)
        )
    elif not source.docked:
        left, right = scene.stored(source.name)[0] + size_of(source.name)[0], scene.stored(target.name)[0]
        if 0 < right - left < NODE_SIZE[0] + 2 * _LEAST_GAP:
            moves = _pushed(scene, target, left + NODE_SIZE[0] + 2 * COLUMN_GAP - right)
            moves[name] = (left + COLUMN_GAP, corner[1])
        elif right > left:
            moves[name] = (min(max(corner[0], left + _LEAST_GAP), right - _LEAST_GAP - NODE_SIZE[0]), corner[1])
    document = edits.move_nodes(document, {stage.contents.key(moved): point for moved, point in moves.items()})
    return edits.insert_on_edge(document, stage.contents.owner, edge.index, name)


def _crowds(one: Point, other: Point) -> bool:
    return all(abs(one[axis] - other[axis]) < NODE_SIZE[axis] + _LEAST_GAP for axis in (0, 1))


def _pushed(scene: Scene, first: NodeItem, distance: float) -> dict[str, Point]:
    names = (node.name for node in _downstream(first) if node.role != "missing" and not node.docked)
    return {name: (scene.stored(name)[0] + distance, scene.stored(name)[1]) for name in names}


def _downstream(first: NodeItem) -> list[NodeItem]:
    found, seen = [first], {first}
    for node in found:
        following = {edge.target for edge in node.edges if edge.target.x >= first.x} - seen
        seen |= following
        found += sorted(following, key=lambda each: each.name)
    return found


# Notes


def add_note(stage: Stage, at: Point) -> None:
    document, key = edits.add_note(
        pinned(stage), stage.contents.scope, "", stage.scene.room.stored((snapped(at[0]), snapped(at[1])))
    )
    stage.session.apply("Add note", document)
    stage.select(notes=[key])


def write_note(stage: Stage, key: str, text: str) -> None:
    stage.session.apply("Edit note", edits.update_note(editable(stage), key, {"text": text}), merge=f"note {key}")


def resize_note(stage: Stage, key: str, size: Point) -> None:
    stage.session.apply("Resize note", edits.update_note(editable(stage), key, {"size": size}))

"""Groups and ungroups nodes, and moves them into and out of containers."""

from collections.abc import Sequence
from functools import partial

from studio.document import edits
from studio.document.problems import StudioError
from studio.editor import theme
from studio.editor.session import Session
from studio.editor.shell.picker import Choice, Picker
from studio.editor.shell.rows import Row
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import settle, shown_scope, the_node
from studio.editor.widgets import counted
from studio.editor.window import Window
from studio.editor.workspace import Workspace
from studio.engine.plan import PlannedNode

_NEXT_STEPS = {
    "loop": ["the loop makes 3 passes; set max_iterations or until in the inspector"],
    "map": ["the map runs over the field 'items'; set over in the inspector"],
}


def _selected(session: Session) -> list[str]:
    settle(session)
    return [node.name for node in session.selected_nodes]


def _subject(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else counted(len(names), "node")


def group(workspace: Workspace, session: Session, kind: str) -> None:
    names = _selected(session)
    result = edits.group(*shown_scope(session), names, kind)
    warnings = [*result.warnings, *_NEXT_STEPS.get(kind, ())]
    apply_and_tell(workspace, session, f"Group {_subject(names)}", result.document, warnings)
    session.select(result.names)


def ungroup(workspace: Workspace, session: Session) -> None:
    node = the_node(session)
    result = edits.ungroup(session.document_of(node.place), node.place.declaration)
    apply_and_tell(workspace, session, f"Ungroup {node.name}", result.document, result.warnings)
    session.select(result.names)


def move_into(workspace: Workspace, session: Session, names: Sequence[str], container: str) -> None:
    """Move nodes that are shown into the container of this name beside them."""
    result = edits.move_into(*shown_scope(session), names, container)
    apply_and_tell(workspace, session, f"Move {_subject(names)} into {container}", result.document, result.warnings)
    session.select([container])


def other_containers(session: Session) -> list[PlannedNode]:
    nodes, selected = session.container.body.nodes if session.container.body else {}, set(session.selection.nodes)
    return [node for node in nodes.values() if node.body and node.name not in selected]


def ask_to_move_into(window: Window, session: Session) -> None:
    names, containers = _selected(session), other_containers(session)

    def take(container: str) -> None:
        try:
            move_into(window.workspace, session, names, container)
        except StudioError as error:
            window.workspace.report(error)

    def search(text: str) -> list[Choice]:
        return [
            Choice(node_row(node, node.name), partial(take, node.name))
            for node in containers
            if text.casefold() in f"{node.name} {node.title}".casefold()
        ]

    Picker(window, f"Move {_subject(names)} into", search).drop_down()


def node_row(node: PlannedNode, text: str) -> Row:
    return Row(
        text, node.title or next(iter(node.templates), node.type_name), theme.icon(node.kind.icon if node.kind else "")
    )


def move_out(workspace: Workspace, session: Session) -> None:
    names, container = _selected(session), session.container
    if session.scope.file != container.place.file:
        raise StudioError(f"the inside of '{container.name}' is in another file; cut and paste the nodes, or inline it")
    result = edits.move_out(session.document_of(container.place), container.place.declaration, names)
    label = f"Move {_subject(names)} out of {container.name}"
    apply_and_tell(workspace, session, label, result.document, result.warnings)
    session.leave()
    session.select(result.names)

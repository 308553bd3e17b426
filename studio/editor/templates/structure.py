"""Groups and ungroups nodes."""

from studio import edits
from studio.base.names import RESERVED_NAMES, child_key, split_key
from studio.base.problems import counted
from studio.document.document import Document
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import shown_scope, the_node
from studio.exchange.layout import COLUMN_GAP, NODE_SIZE
from studio.sdk.container import Container


def group(workspace: Workspace, session: Session, kind: type[Container]) -> None:
    document, scope = shown_scope(session)
    names = [node.name for node in session.selected_nodes]
    result = edits.group(document, scope, names, kind.type_name)
    starts_with = ", ".join(f"{key} = {value}" for key, value in kind.initial_config("").items())
    next_step = f"the {kind.type_name} starts with {starts_with}; change that in the inspector"
    warnings = [*result.warnings, *([next_step] if starts_with else [])]
    apply_and_tell(workspace, session, f"Group {counted(len(names), 'node')}", result.document, warnings)
    session.select(result.names)


def ungroup(workspace: Workspace, session: Session) -> None:
    node = the_node(session)
    result = edits.ungroup(session.document_of(node.place), node.place.declaration)
    document = _with_room(result.document, split_key(node.place.declaration)[0], result.names)
    apply_and_tell(workspace, session, f"Ungroup {node.name}", document, result.warnings)
    session.select(result.names)


def _with_room(document: Document, scope: str, names: list[str]) -> Document:
    """Push what lies to the right aside, if the nodes that came out of a container would cover any of it."""
    keys = [child_key(scope, name) for name in (*document.node_indexes(scope), *RESERVED_NAMES)]
    others = {key: point for key in keys if (point := document.position(key))}
    points = [others.pop(key) for name in names if (key := child_key(scope, name)) in others]
    if not points:
        return document
    (left, right), (top, bottom) = ((min(values), max(values)) for values in zip(*points, strict=True))
    width, height = NODE_SIZE
    covered = [x for x, y in others.values() if left < x < right + width and top - height < y < bottom + height]
    if not covered:
        return document
    shift = right + width + COLUMN_GAP - min(covered)
    return edits.move_nodes(document, {key: (x + shift, y) for key, (x, y) in others.items() if x > left})

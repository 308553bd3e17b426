"""Groups and ungroups nodes."""

from studio.document import edits
from studio.editor.session import Session
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import shown_scope, the_node
from studio.editor.widgets import counted
from studio.editor.workspace import Workspace

_NEXT_STEPS = {
    "loop": ["the loop makes 3 passes; set max_iterations or until in the inspector"],
    "map": ["the map runs over the field 'items'; set over in the inspector"],
}


def group(workspace: Workspace, session: Session, kind: str) -> None:
    document, scope = shown_scope(session)
    names = [node.name for node in session.selected_nodes]
    result = edits.group(document, scope, names, kind)
    warnings = [*result.warnings, *_NEXT_STEPS.get(kind, ())]
    apply_and_tell(workspace, session, f"Group {counted(len(names), 'node')}", result.document, warnings)
    session.select(result.names)


def ungroup(workspace: Workspace, session: Session) -> None:
    node = the_node(session)
    result = edits.ungroup(session.document_of(node.place), node.place.declaration)
    apply_and_tell(workspace, session, f"Ungroup {node.name}", result.document, result.warnings)
    session.select(result.names)

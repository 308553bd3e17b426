"""Renames a node, a template or the graph, in one undo step."""

from dataclasses import replace

from studio import edits
from studio.base.names import child_key, is_template_key, split_key
from studio.base.problems import Place
from studio.document.document import Document
from studio.editor.kit import dialogs
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import only_node
from studio.editor.window.window import Window
from studio.edits.bodies import free_name
from studio.materialize.field_use import field_use
from studio.sdk.plan import Plan
from studio.sdk.registry import node_types


def rename(workspace: Workspace, session: Session, place: Place, name: str) -> None:
    """Rename what is declared at `place`, and stay on it. Warns if a rule with a wildcard now matches other nodes."""
    document, key, name = session.document_of(place), place.declaration, name.strip()
    location, selection = session.location, session.selection
    if is_template_key(key):
        old = key[1:]
        apply_and_tell(workspace, session, f"Rename {old} to {name}", edits.rename_template(document, old, name))
        location = replace(location, template=name) if location.template == old else location
        names = selection.nodes
    else:
        old = split_key(key)[1] or document.name
        trail = tuple(name if node.place == place else node.name for node in session.trail[1:])
        names = tuple(name if node.place == place else node.name for node in session.selected_nodes)
        renamed, notes = _with_own_field_renamed(session, edits.rename_node(document, key, name), key, name)
        apply_and_tell(workspace, session, f"Rename {old} to {name}", renamed, notes, {key: name})
        location = replace(location, names=trail)
    session.go(location)
    session.select(names, selection.edges)


def _with_own_field_renamed(
    session: Session, document: Document, old_key: str, name: str
) -> tuple[Document, list[str]]:
    """A new node writes a field named after it. While nothing reads that field, it follows the node's name."""
    scope, old = split_key(old_key)
    key = child_key(scope, name)
    kind = node_types().get(document.type_of(key)) if old_key else None
    before, after = (kind.initial_config(old), kind.initial_config(name)) if kind else ({}, {})
    untouched = [each for each, value in before.items() if document.config(key).get(each) == value != after.get(each)]
    if not untouched or _is_read(session.fresh_plan(), old):
        return document, []
    for setting in untouched:
        document = edits.set_config(document, key, setting, after[setting])
    return document, [f"the field that it writes is now '{name}' too"]


def _is_read(plan: Plan, field: str) -> bool:
    owners = (plan.root, *plan.nodes.values())
    edges = (edge for owner in owners if owner.body for edge in owner.body.edges)
    on_edge = any(field in (edge.keys or ()) or (edge.when and field in edge.when.text) for edge in edges)
    return on_edge or bool(field_use(plan, field).readers)


async def ask_to_rename(window: Window, session: Session, place: Place | None = None) -> None:
    """By default the selected node, or else the container that is shown."""
    session.fresh_plan()
    place = place or _shown_place(session)
    document, key = session.document_of(place), place.declaration
    scope, old = split_key(key)
    if is_template_key(key):
        what, old, taken = "template", key[1:], set(document.templates)
    else:
        what, old, taken = ("node", old, set(document.node_indexes(scope))) if key else ("graph", document.name, set())
    follows = "Its uses and rules follow." if what == "template" else "Edges, routes and rules that name it follow."
    name = await dialogs.ask_text(
        window,
        f"Rename {what.title()}",
        f"New name for {old}. {follows}",
        old,
        lambda text: free_name(text, taken - {old}, what),
    )
    if name and name != old:
        rename(window.workspace, session, place, name)


def _shown_place(session: Session) -> Place:
    if node := only_node(session):
        return node.place
    if session.location.template and not session.location.names:
        return Place(session.location.file or session.path, f"@{session.location.template}")
    return session.container.place

"""Makes templates, and finds, follows and cuts the links to them."""

from functools import partial

from studio import edits
from studio.base.names import as_name, camel_case, child_key, snake_case, unique_name
from studio.base.problems import Place, StudioError
from studio.document.document import Document
from studio.document.tree import declared
from studio.editor.kit import dialogs, theme
from studio.editor.kit.picker import Choice, Picker
from studio.editor.kit.rows import Row
from studio.editor.kit.wording import below_root, spaced
from studio.editor.sessions.builds import icon_of, located_templates
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.templates.catalog import shown_document
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import TemplateRef, resolve, shown_scope
from studio.editor.window.window import Window
from studio.edits.bodies import free_name
from studio.sdk.plan import PlannedNode


async def _ask_name(window: Window, document: Document, title: str, prompt: str, proposal: str) -> str | None:
    proposal = unique_name(proposal, document.templates)
    return await dialogs.ask_text(
        window, title, prompt, proposal, lambda text: free_name(text, document.templates, "template")
    )


async def save_as_template(window: Window, session: Session) -> None:
    """Several nodes are first grouped, so that the template is a graph."""
    document, _ = shown_scope(session)
    names = [node.name for node in session.selected_nodes]
    prompt = "Name of the template. The selection becomes its first use."
    name = await _ask_name(
        window, document, "Save as Template", prompt, camel_case(names[0]) if len(names) == 1 else "Team"
    )
    if name is None:
        return
    document, scope = shown_scope(session)
    warnings: list[str] = []
    if len(names) > 1:
        box = unique_name(as_name(snake_case(name)), document.node_indexes(session.scope.declaration))
        document, names, warnings = edits.group(document, scope, names, name=box)
    document = edits.save_as_template(document, child_key(session.scope.declaration, names[0]), name)
    apply_and_tell(window.workspace, session, f"Save as template {name}", document, warnings)
    session.select(names)


def edit(session: Session, template: TemplateRef) -> None:
    declared(session.document_of(template.place), template.place.declaration)
    session.fresh_plan()
    session.open_template(template.name, template.file)


async def derive(window: Window, session: Session, template: TemplateRef) -> None:
    """The new template goes into the file that is shown, linked to its base if that lies in another."""
    document = shown_document(session)
    prompt = f"Name of the new template. It follows {template.name} in all that it does not set itself."
    if name := await _ask_name(window, document, "Derive Template", prompt, template.name):
        document, base = shown_document(session), template.name
        if template.file and template.file != document.path:
            base = f"{edits.relative_path(template.file, document.folder)}#{base}"
        session.apply(f"Derive {name}", edits.derive_template(document, base, name))
        edit(session, TemplateRef(name, document.path))


async def describe(window: Window, session: Session, template: TemplateRef) -> None:
    key = template.place.declaration
    old = str(declared(session.document_of(template.place), key).get("description") or "")
    if text := await dialogs.ask_text(window, "Describe Template", f"What is {template.name} for?", old):
        described = edits.set_field(session.document_of(template.place), key, "description", text)
        session.apply(f"Describe {template.name}", described)


def delete(session: Session, template: TemplateRef) -> None:
    document = edits.remove_template(session.document_of(template.place), template.name)
    session.apply(f"Delete template {template.name}", document)


def detach(workspace: Workspace, session: Session) -> None:
    session.fresh_plan()
    nodes = [node for node in session.selected_nodes if node.templates]
    document = session.document_of(session.scope)
    for node in nodes:
        key = node.place.declaration
        base = declared(document, document.template_chain(key)[-1]).get("template", "")
        linked = session.document_of(resolve(base, document).place) if "#" in base else None
        document = edits.detach(document, key, linked)
    subject = nodes[0].name if len(nodes) == 1 else f"{len(nodes)} nodes"
    apply_and_tell(workspace, session, f"Detach {subject}", document)


def find_uses(window: Window, session: Session, template: TemplateRef) -> None:
    """List the nodes made from a template, then its uses in templates that no node shows."""
    session.fresh_plan()
    nodes = [node for node in session.plan.nodes.values() if _is_made_from(node.place, node.templates, template)]
    choices = [Choice(_row_of(node), partial(session.reveal, node.path)) for node in nodes]
    shown = {node.place.declaration for node in nodes}
    choices += [
        Choice(
            Row(spaced(key[1:]), "in a template" if ">" in key else "derived", theme.icon("shape-outline")),
            partial(session.reveal, Place(template.file, key)),
        )
        for key in edits.template_uses(session.document_of(template.place), template.name)
        if key.startswith("@") and key not in shown
    ]
    if not choices:
        raise StudioError(f"nothing uses {template.name} yet; drag it onto the canvas")
    picker = Picker(
        window,
        f"Uses of {template.name}",
        lambda text: [c for c in choices if text.casefold() in c.row.text.casefold()],
    )
    session.highlight(node.path for node in nodes)
    picker.destroyed.connect(lambda: session.highlight(()) if session in window.workspace.sessions else None)
    picker.drop_down()


def _row_of(node: PlannedNode) -> Row:
    return Row(below_root(node.path), node.title, theme.icon(icon_of(node)), node.templates[0])


def _is_made_from(place: Place, chain: tuple[str, ...], template: TemplateRef) -> bool:
    """A module may have a template of the same name, so the file counts too."""
    is_named = any(each.rpartition("#")[2] == template.name for each in chain)
    return is_named and (template.file, template.name) in located_templates(place.file, chain)

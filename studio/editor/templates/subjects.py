"""What a command is about: the selected nodes, and the template that they use or that is open."""

from pathlib import Path
from typing import NamedTuple

from studio.base.problems import Place, StudioError
from studio.document.document import Document
from studio.editor.sessions.builds import linked_file
from studio.editor.sessions.session import Session
from studio.sdk.plan import PlannedNode


class TemplateRef(NamedTuple):
    name: str
    file: Path | None

    @property
    def place(self) -> Place:
        return Place(self.file, f"@{self.name}")


def only_node(session: Session) -> PlannedNode | None:
    nodes = session.selected_nodes if len(session.selection.nodes) == 1 else []
    return nodes[0] if nodes else None


def the_node(session: Session) -> PlannedNode:
    """The selected node as it is now, with any half-typed text taken in."""
    session.fresh_plan()
    if node := only_node(session):
        return node
    raise StudioError("select one node first")


def shown_scope(session: Session) -> tuple[Document, str]:
    """The document and scope in which to edit the nodes on the canvas."""
    session.fresh_plan()
    place, body = session.scope, session.container.body
    document = session.document_of(place)
    if body and body.edges_place.file != place.file:
        raise StudioError("the nodes and the edges here are written in different files; detach the template first")
    wiring = body.edges_place.declaration if body else place.declaration
    return document, wiring if place.declaration in document.template_chain(wiring) else place.declaration


def has_template(session: Session) -> bool:
    node = only_node(session)
    return bool(node.templates if node else not session.selection and session.location.template)


def the_template(session: Session) -> TemplateRef:
    if (node := only_node(session)) and node.templates:
        return resolve(node.templates[0], session.document_of(node.place))
    return TemplateRef(session.location.template, session.location.file or session.path)


def resolve(reference: str, document: Document) -> TemplateRef:
    """The template that `Name` or `FILE#Name` means in `document`."""
    file, _, name = reference.rpartition("#")
    if not file:
        return TemplateRef(name, document.path)
    if found := linked_file(file, document.folder):
        return TemplateRef(name, found)
    raise StudioError(f"the file '{file}' is neither in {document.folder} nor in a library folder")

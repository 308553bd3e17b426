"""Everything that can be placed on the canvas, for the palette and for quick add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from studio import edits
from studio.base.names import as_name, snake_case
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree
from studio.editor.kit.wording import kind_title
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.plan import Plan
from studio.sdk.registry import node_types, plain_container
from studio.user.library import LibraryFile, library_files

if TYPE_CHECKING:
    from studio.editor.sessions.session import Session

MIME_TYPE = "application/x-studio-node"
THIS_FILE, NODE_TYPES, LIBRARY = "This file", "Node types", "Library"


@dataclass(frozen=True, slots=True)
class Entry:
    title: str
    section: str
    description: str
    icon: str
    """The name of a Material Design icon."""
    fragment: Callable[[], Tree]
    """Makes what `paste_fragment` takes."""
    detail: str = ""
    """A word or two beside the title."""
    uses: int | None = None
    """For a template of this file, how many nodes are made from it."""
    file: LibraryFile | None = None
    is_template: bool = False

    def matches(self, words: str) -> bool:
        text = f"{self.title} {self.detail} {self.description}".casefold()
        return all(word in text for word in words.casefold().split())


def entries(session: Session) -> list[Entry]:
    """In the order of `sections()`."""
    found = [*file_entries(session), *type_entries(session), *library_entries(library_files())]
    return sorted(found, key=lambda entry: sections().index(entry.section))


def shown_document(session: Session) -> Document:
    """The file whose nodes are on the canvas, which may be a module. Its templates are the ones in reach."""
    try:
        return session.document_of(session.scope)
    except StudioError:
        return session.document


def file_entries(session: Session) -> list[Entry]:
    document = shown_document(session)
    return [
        Entry(
            name,
            THIS_FILE,
            template_description(document, name),
            _icon(document, name),
            partial(_own_template, session, name),
            str(template.get("template") or ""),
            session.template_uses(document.path, name),
            is_template=True,
        )
        for name, template in document.templates.items()
    ]


def families() -> list[str]:
    """The sections that plugins' node types ask for."""
    return list(dict.fromkeys(kind.section for kind in node_types().values() if kind.section))


def sections() -> list[str]:
    return [THIS_FILE, NODE_TYPES, LIBRARY, *families()]


def _rank(kind: type[Node]) -> tuple[bool, bool]:
    """Agents and their teams come first, and the other containers last."""
    if issubclass(kind, Container):
        return not kind.hands_off, not kind.hands_off
    return False, not kind.kind_metadata.token_cost


def offered_types(plan: Plan | None) -> dict[str, type[Node]]:
    """A family is offered only to a graph that uses one of its types."""
    used = {node.kind.section for node in plan.nodes.values() if node.kind} if plan else set()
    return {name: kind for name, kind in node_types().items() if not kind.section or kind.section in used}


def type_entries(session: Session | None = None) -> list[Entry]:
    kinds = sorted(offered_types(session.plan if session else None).items(), key=lambda item: _rank(item[1]))
    return [
        Entry(
            kind_title(kind),
            kind.section or NODE_TYPES,
            f"{kind.summary.removesuffix('.')} ({name})",
            kind.icon,
            partial(node_fragment, name, {"type": name}),
        )
        for name, kind in kinds
    ]


def library_entries(files: Iterable[LibraryFile]) -> Iterator[Entry]:
    """Each file's templates and, if it has nodes of its own, the file as a module."""
    for file in files:
        if (document := file.document) is None:
            continue
        for name in document.templates:
            fragment = partial(_library_template, file, document, name)
            description, icon = template_description(document, name), _icon(document, name)
            yield Entry(name, LIBRARY, description, icon, fragment, document.name, file=file, is_template=True)
        if document.nodes():
            module = {
                "type": plain_container().type_name,
                "config": {"source": {"type": "file", "path": file.reference}},
            }
            fragment = partial(node_fragment, document.name, module)
            description = str(document.data.get("description") or "")
            yield Entry(document.name, LIBRARY, description, "file-link-outline", fragment, "module", file=file)


def node_fragment(name: str, declaration: Tree) -> Tree:
    return {"nodes": [{"name": as_name(snake_case(name)), **declaration}]}


def _own_template(session: Session, name: str) -> Tree:
    return edits.template_fragment(shown_document(session), name)


def _library_template(file: LibraryFile, document: Document, name: str) -> Tree:
    # Without a path nothing is rebased, so no graph ends up pointing into the installation.
    return edits.template_fragment(Document(document.data) if file.is_shipped else document, name)


def template_description(document: Document, name: str) -> str:
    written = (document.templates[key[1:]].get("description") for key in document.template_chain(f"@{name}"))
    return str(next(filter(None, written), ""))


def _icon(document: Document, name: str) -> str:
    kind = node_types().get(document.type_of(f"@{name}"))
    return kind.icon if kind else "link-variant"

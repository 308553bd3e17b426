"""Finds where a container's nodes and edges are written, which may be in one of its templates."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, NamedTuple

from studio.base.names import DELEGATES, RESERVED_NAMES, child_key, name_problem
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree, declared, with_config
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.registry import node_types


class Ports(NamedTuple):
    start: str
    ends: tuple[str, ...]


def kind_at(document: Document, key: str) -> type[Node]:
    """The class of a declaration; the plain `Node` if it is not installed, or written in another file."""
    return node_types().get(document.type_of(key), Node)


def ports_of_kind(kind: type[Node]) -> Ports:
    return Ports(kind.start, kind.ends) if issubclass(kind, Container) else ports_of_kind(Container)


def ports_of(document: Document, scope: str, new_edge: Tree | None = None) -> Ports:
    """A file may be the body of a loop elsewhere, so the root has the ports that its edges, or else a new one, use."""
    if scope:
        return ports_of_kind(kind_at(document, scope))
    plain = ports_of_kind(Container)
    known = [ports_of_kind(kind) for kind in node_types().values()]
    for edge in chain(document.edges(), [new_edge or {}]):
        for end in (edge.get("from"), edge.get("to")):
            if end in RESERVED_NAMES:
                return next((ports for ports in (plain, *known) if end in (ports.start, *ports.ends)), plain)
    return plain


def holder(document: Document, key: str, config_key: str) -> str | None:
    """The nearest of a declaration and its templates that gives `config_key`."""
    keys = (config_key, DELEGATES) if config_key == "nodes" else (config_key,)
    return next((each for each in document.template_chain(key) if document.config(each).keys() & keys), None)


def effective(document: Document, key: str, config_key: str) -> Any:
    """What a declaration or its templates give for `config_key`, or None."""
    found = holder(document, key, config_key)
    return None if found is None else document.config(found)[config_key]


def is_elsewhere(document: Document, scope: str) -> bool:
    """Whether the body of `scope` comes from a source, or from a template in another file."""
    if not scope:
        return False
    linked = "template" in declared(document, document.template_chain(scope)[-1])
    return bool(effective(document, scope, "source")) or (linked and holder(document, scope, "nodes") is None)


def node_scope(document: Document, scope: str) -> str:
    """The declaration in which the nodes of `scope` are written."""
    declared(document, scope)
    if is_elsewhere(document, scope):
        raise StudioError(f"the inside of '{scope}' is not in this file; open it, or inline it first")
    found = holder(document, scope, "nodes")
    return scope if found is None else found


def edge_scope(document: Document, scope: str) -> str:
    found = holder(document, scope, "edges")
    return node_scope(document, scope) if found is None else found


def takes_delegates(document: Document, key: str) -> bool:
    return DELEGATES in kind_at(document, key).Config.model_fields or bool(holder(document, key, DELEGATES))


def with_members(document: Document, scope: str, nodes: list[Tree]) -> Document:
    """Write the nodes of `scope`: a container's, or an agent's delegates."""
    return with_config(document, scope, {DELEGATES if takes_delegates(document, scope) else "nodes": nodes})


def is_container(document: Document, key: str) -> bool:
    if takes_delegates(document, key):
        return False
    return (
        issubclass(kind_at(document, key), Container)
        or is_elsewhere(document, key)
        or bool(holder(document, key, "nodes"))
    )


def wirings(document: Document, scope: str) -> list[str]:
    """Every declaration whose edges join the nodes written in `scope`: an instance may replace its template's."""
    found = [edge_scope(document, scope)]
    if scope.startswith("@") and ">" not in scope:
        found += [
            key
            for key, declaration in document.walk()
            if "template" in declaration and document.edges(key) and holder(document, key, "nodes") == scope
        ]
    return list(dict.fromkeys(found))


def chosen(document: Document, scope: str, names: Iterable[str]) -> list[Tree]:
    """The nodes of these names, in the file's order."""
    indexes, nodes = document.node_indexes(scope), document.nodes(scope)
    wanted = set(names)
    for name in sorted(wanted - indexes.keys()):
        raise StudioError(f"there is no node '{child_key(scope, name)}'")
    return [nodes[index] for index in sorted(indexes[name] for name in wanted)]


def with_body(document: Document, scope: str, nodes: list[Tree], edges: list[Tree]) -> Document:
    document = with_members(document, node_scope(document, scope), nodes)
    if takes_delegates(document, scope):
        if edges:
            raise StudioError("no edge can lead to a delegate; put nodes that work together in a graph first")
        return document
    return with_config(document, edge_scope(document, scope), {"edges": edges})


def free_name(name: str, taken: Collection[str], what: str = "node") -> str:
    """`name` without stray spaces, if it is valid and not taken."""
    name = name.strip()
    if problem := name_problem(name, allow_reserved=what != "node"):
        raise StudioError(problem)
    if name in taken:
        raise StudioError(f"there is already a {what} named '{name}'")
    return name

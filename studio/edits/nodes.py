"""Adds, removes and renames nodes."""

from collections.abc import Iterable, Mapping

from studio.base.names import child_key, is_template_key, split_key
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree, declared, with_config, with_fields, with_root
from studio.edits.bodies import chosen, free_name, node_scope, wirings, with_members
from studio.edits.places import move_keys
from studio.edits.routes import reroute, routers
from studio.edits.selectors import follow_rename
from studio.edits.teams import with_tool_renamed


def remove_nodes(document: Document, scope: str, names: Iterable[str]) -> Document:
    """Their edges, positions and the routes to them go too. Other instances' own edges stay, to be reported."""
    wiring, scope = wirings(document, scope)[0], node_scope(document, scope)
    gone: dict[str, str | None] = {node["name"]: None for node in chosen(document, scope, names)}
    if not gone:
        return document
    edges = document.edges(wiring)
    document = reroute(document, scope, routers(document, scope), gone)
    kept = [edge for edge in edges if edge["from"] not in gone and edge["to"] not in gone]
    if len(kept) < len(edges):
        document = with_config(document, wiring, {"edges": kept})
    document = with_members(document, scope, [n for n in document.nodes(scope) if n["name"] not in gone])
    return move_keys(document, scope, gone)


def rename_node(document: Document, key: str, name: str) -> Document:
    """Rename a node, or the root, along with its edges, routes, positions and the selectors that spell its name."""
    scope, old = split_key(key)
    if is_template_key(key):
        raise StudioError(f"'{key[1:]}' is a template, not a node")
    if name.strip() == declared(document, key)["name"]:
        return document
    if not key:
        name = free_name(name, (), "graph")
        return with_root(follow_rename(document, key, name), {"name": name})
    name = free_name(name, document.node_indexes(scope))
    document = reroute(follow_rename(document, key, name), scope, routers(document, scope), {old: name})
    document = with_tool_renamed(document, scope, old, name)
    for wiring in wirings(document, scope):
        if edges := document.edges(wiring):
            document = with_config(document, wiring, {"edges": renamed_edges(edges, {old: name})})
    return move_keys(with_fields(document, key, {"name": name}), scope, {old: child_key(scope, name)})


def renamed_edges(edges: Iterable[Tree], names: Mapping[str, str]) -> list[Tree]:
    return [
        {**edge, "from": names.get(edge["from"], edge["from"]), "to": names.get(edge["to"], edge["to"])}
        if edge["from"] in names or edge["to"] in names
        else edge
        for edge in edges
    ]

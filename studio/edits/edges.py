"""Adds, changes and removes edges."""

from collections.abc import Iterable, Mapping
from typing import Any

from studio.base.names import RESERVED_NAMES, endpoint
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import REMOVE, Tree, changed, with_config
from studio.edits.bodies import edge_scope, node_scope, ports_of, takes_delegates
from studio.edits.routes import reroute

_DEFAULTS = {"trigger": True, "break": False, "when": "", "on": ""}


def connection_problem(
    document: Document, scope: str, source: str, target: str, *, ignore: int | None = None
) -> str | None:
    """Why a plain edge cannot be drawn, or None. `ignore` is the index of an edge that is being re-plugged."""
    edges = document.edges(edge_scope(document, scope))
    options = edges[ignore] if ignore is not None and ignore < len(edges) else {}
    return _problem(document, scope, {**options, "from": endpoint(source), "to": endpoint(target)}, ignore)


def add_edge(
    document: Document, scope: str, source: str, target: str, options: Mapping[str, Any] | None = None
) -> Document:
    """The new edge is the last. `options` are an edge's other keys: `keys`, `when`, `on` and so on."""
    edge = _with_options({"from": endpoint(source), "to": endpoint(target)}, options or {})
    if problem := _problem(document, scope, edge, None):
        raise StudioError(problem)
    holder = edge_scope(document, scope)
    return with_config(document, holder, {"edges": [*document.edges(holder), edge]})


def update_edge(document: Document, scope: str, index: int, changes: Mapping[str, Any]) -> Document:
    """Change keys of an edge, `from` and `to` included. None takes a key out. A switch's route follows its edge."""
    holder = edge_scope(document, scope)
    edges, old = list(document.edges(holder)), _edge_at(document, holder, index)
    changes = {key: endpoint(value) if key in ("from", "to") else value for key, value in changes.items()}
    edges[index] = new = _with_options(old, changes)
    if new == old:
        return document
    replugged = (new.get("from"), new.get("to")) != (old["from"], old["to"])
    if replugged and (problem := _problem(document, scope, new, index)):
        raise StudioError(problem)
    document = with_config(document, holder, {"edges": edges})
    if replugged and not any(edge["from"] == old["from"] and edge["to"] == old["to"] for edge in edges):
        target = new["to"] if new["from"] == old["from"] else None
        document = reroute(document, node_scope(document, scope), [old["from"]], {old["to"]: target})
    return document


def remove_edges(document: Document, scope: str, indexes: Iterable[int]) -> Document:
    """A route goes with the last edge that it could take."""
    holder = edge_scope(document, scope)
    removed = {index: _edge_at(document, holder, index) for index in indexes}
    if not removed:
        return document
    kept = [edge for index, edge in enumerate(document.edges(holder)) if index not in removed]
    lost: dict[str, dict[str, str | None]] = {}
    for edge in removed.values():
        lost.setdefault(edge["from"], {})[edge["to"]] = None
    for edge in kept:
        if edge["from"] in lost:
            lost[edge["from"]].pop(edge["to"], None)
    document = with_config(document, holder, {"edges": kept})
    for source, targets in lost.items():
        document = reroute(document, node_scope(document, scope), [source], targets)
    return document


def insert_on_edge(document: Document, scope: str, index: int, name: str) -> Document:
    """Lead an edge through the node `name`. The first half keeps the edge's keys and condition."""
    edge = _edge_at(document, edge_scope(document, scope), index)
    if name in (edge["from"], edge["to"]):
        raise StudioError(f"'{name}' is already at an end of this edge")
    document = update_edge(document, scope, index, {"to": name, "trigger": None})
    options = {key: edge[key] for key in ("trigger",) if key in edge}
    joined = connection_problem(document, scope, name, edge["to"]) is not None
    return document if joined else add_edge(document, scope, name, edge["to"], options)


def _edge_at(document: Document, holder: str, index: int) -> Tree:
    edges = document.edges(holder)
    if not 0 <= index < len(edges):
        raise StudioError(f"there is no edge {index + 1}")
    return edges[index]


def _with_options(edge: Tree, options: Mapping[str, Any]) -> Tree:
    return changed(
        edge, {key: REMOVE if value in (None, _DEFAULTS.get(key)) else value for key, value in options.items()}
    )


def _problem(document: Document, scope: str, edge: Tree, ignore: int | None) -> str | None:
    source, target = edge.get("from"), edge.get("to")
    if takes_delegates(document, scope):
        return "no edge can lead to a delegate: its agent calls it"
    ports, names = ports_of(document, scope, edge), document.node_indexes(node_scope(document, scope))
    if source in RESERVED_NAMES and source != ports.start:
        return f"an edge cannot start at {source}; here the flow starts at {ports.start}"
    if target in RESERVED_NAMES and target not in ports.ends:
        return f"an edge cannot lead to {target}; here the flow ends at {' or '.join(ports.ends)}"
    for name in (source, target):
        if name not in names and name not in RESERVED_NAMES:
            return f"there is no node '{name}'"
    if source == target == ports.start:
        return f"{source} cannot lead straight back to itself"
    for index, other in enumerate(document.edges(edge_scope(document, scope))):
        same_ends = other["to"] == target and other["from"] == source and index != ignore
        if same_ends and all(other.get(key) == edge.get(key) for key in ("choice", "when", "on")):
            return f"{source} already leads to {target}"
    return None

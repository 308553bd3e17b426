"""The named ways out of a node: its routes, its choices and its error. An edge is drawn from one of them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from studio.base.names import child_key
from studio.document.document import Document
from studio.edits.bodies import edge_scope, node_scope
from studio.edits.edges import add_edge, remove_edges, update_edge
from studio.edits.routes import reroute
from studio.edits.settings import set_config
from studio.sdk.node import Node
from studio.sdk.plan import PlannedNode
from studio.sdk.registry import node_types


class Exit(NamedTuple):
    kind: Literal["choice", "route", "default", "error"]
    """`default` is the route that is taken otherwise, while it leads nowhere."""
    label: str
    target: str = ""


ERROR = Exit("error", "error")


def kinds_with_exits() -> set[type[Node]]:
    def overrides(kind: type[Node], hook: str) -> bool:
        return getattr(kind, hook).__func__ is not getattr(Node, hook).__func__

    return {kind for kind in node_types().values() if overrides(kind, "routes") or overrides(kind, "choices")}


def exits_of(node: PlannedNode) -> tuple[Exit, ...]:
    """All but `ERROR`, which any node has."""
    if not (kind := node.sound_kind):
        return ()
    asked, conditions = kind.choices(node), dict[str, list[str]]()
    for target, when in kind.routes(node):
        conditions.setdefault(target, []).append(" ".join(when.split()))
    lacks_default = "default" in kind.names_nodes and not node.settings.default
    return (
        *(Exit("choice", choice) for choice in dict.fromkeys(asked.options if asked else ())),
        *(Exit("route", " or ".join(whens), target) for target, whens in conditions.items()),
        *[Exit("default", "otherwise")] * lacks_default,
    )


def exit_taken(exits: Sequence[Exit], edge: Mapping[str, Any]) -> Exit | None:
    """The one from which this edge, as it is written, leaves."""
    if str(edge.get("on")).strip().lower() == "error":
        return ERROR
    for each in exits:
        if each.label == edge.get("choice") if each.kind == "choice" else each.target == edge.get("to"):
            return each
    return None


def lead_exit(document: Document, scope: str, source: str, target: str, way: Exit | None) -> Document:
    """A choice or the error gains an edge. A route has one target, so it moves there with its edge."""
    if way is None or way.kind in ("choice", "error"):
        options = None if way is None else {"on": "error"} if way == ERROR else {"choice": way.label}
        return add_edge(document, scope, source, target, options)
    edges = enumerate(document.edges(edge_scope(document, scope)))
    leaving = {edge["to"]: index for index, edge in edges if edge["from"] == source and not edge.get("on")}
    if way.kind == "default":
        document = set_config(document, child_key(node_scope(document, scope), source), "default", target)
    elif target == way.target and target in leaving:
        return document
    else:
        document = reroute(document, node_scope(document, scope), [source], {way.target: target})
    if way.target not in leaving:
        return document if target in leaving else add_edge(document, scope, source, target)
    old = leaving[way.target]
    return (
        remove_edges(document, scope, [old]) if target in leaving else update_edge(document, scope, old, {"to": target})
    )

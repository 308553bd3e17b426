"""Keeps the edges of a team what they must be: one from ENTRY, and hand-offs."""

from collections.abc import Collection
from string import digits

from studio.base.names import ENTRY, EXIT, child_key, split_key
from studio.document.document import Document
from studio.document.tree import REMOVE, with_config
from studio.edits.bodies import edge_scope, kind_at, node_scope
from studio.edits.rewiring import unique


def is_team(document: Document, key: str) -> bool:
    return bool(key) and getattr(kind_at(document, key), "hands_off", False)


def welcome(document: Document, key: str, names: Collection[str]) -> Document:
    """If `key` is a team, wire these new members: the one who starts can hand off to each, and get it back."""
    if not (names and is_team(document, key)):
        return document
    wiring = edge_scope(document, key)
    edges = [edge for edge in document.edges(wiring) if edge["to"] != EXIT]
    starter = next((edge["to"] for edge in edges if edge["from"] == ENTRY), next(iter(names)))
    handoffs = [
        {"from": edge["from"], "to": edge["to"]} if edge["from"] in names or edge["to"] in names else edge
        for edge in edges
        if edge["from"] not in (ENTRY, edge["to"])
    ]
    for name in (name for name in names if name != starter):
        for own, other in (("to", "from"), ("from", "to")):
            if all(edge[own] != name for edge in handoffs):
                handoffs.append(dict(sorted({own: name, other: starter}.items())))
    for member in (child_key(node_scope(document, key), name) for name in names):
        # A new agent writes a field of its own name, but in a team the reply is `message`. A clash renumbers it.
        match document.config(member).get("outputs"):
            case [str(field)] if field.rstrip(digits) == split_key(member)[1].rstrip(digits):
                document = with_config(document, member, {"outputs": REMOVE})
    return with_config(document, wiring, {"edges": unique([{"from": ENTRY, "to": starter}, *handoffs])})


def without_handoffs(document: Document, key: str, names: Collection[str]) -> Document:
    """For members that leave, whom such edges would run in circles. If all do, the starter stays in the flow."""
    if not is_team(document, key):
        return document
    edges = document.edges(wiring := edge_scope(document, key))
    kept = [edge for edge in edges if edge["from"] not in names and edge["to"] not in names]
    if set(names) >= document.node_indexes(node_scope(document, key)).keys():
        starters = (edge["to"] for edge in edges if edge["from"] == ENTRY)
        kept = [edge for name in starters for edge in ({"from": ENTRY, "to": name}, {"from": name, "to": EXIT})]
    return with_config(document, wiring, {"edges": kept})


def with_tool_renamed(document: Document, scope: str, old: str, new: str) -> Document:
    """A member or a delegate is a tool, and the agents that call it may name it among their approvals."""
    if is_team(document, scope):
        callers = [child_key(scope, name) for name in document.node_indexes(scope)]
        old, new = f"transfer_to_{old}", f"transfer_to_{new}"
    else:
        callers = [scope] if scope else []
    for key in callers:
        if isinstance(names := document.config(key).get("approve_tools"), list) and old in names:
            document = with_config(document, key, {"approve_tools": [new if each == old else each for each in names]})
    return document

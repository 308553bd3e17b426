"""Wraps nodes in a new container, and takes a container apart."""

from collections.abc import Iterable, Sequence

from studio.base.names import child_key, is_template_key, split_key, unique_name
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree, changed_declaration, declared, with_config, with_fields
from studio.edits.bodies import (
    chosen,
    edge_scope,
    effective,
    free_name,
    is_container,
    kind_at,
    node_scope,
    ports_of,
    ports_of_kind,
    with_body,
)
from studio.edits.crossing import (
    carry_places,
    make_room,
    route_through,
    select_inside,
    select_outside,
    with_answers_tested,
)
from studio.edits.fragments import free_names
from studio.edits.places import corner, move_keys, move_nodes
from studio.edits.rewiring import (
    Restructured,
    check_no_detour,
    grouped_by,
    join_incoming,
    join_outgoing,
    split_incoming,
    split_outgoing,
    unique,
)
from studio.edits.teams import is_team, welcome, without_handoffs
from studio.edits.templates import detach
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.registry import node_types, plain_container

_HANDED_UP = ("vars", "resources", "reducers")


def group(document: Document, scope: str, names: Iterable[str], type_name: str = "", name: str = "") -> Restructured:
    """Put nodes in a new container, by default a plain one, and lead their edges through its ports."""
    kind = node_types().get(type_name, Node) if type_name else plain_container()
    wiring, holder = edge_scope(document, scope), node_scope(document, scope)
    members = dict.fromkeys(node["name"] for node in chosen(document, holder, names))
    if not members or not issubclass(kind, Container):
        raise StudioError("select the nodes to put in a container")
    taken = document.node_indexes(holder)
    box = free_name(name, taken) if name else unique_name("group" if kind.runs_once else kind.type_name, taken)
    ports, edges = ports_of_kind(kind), document.edges(wiring)
    check_no_detour(edges, members)
    incoming = [edge for edge in edges if edge["to"] in members and edge["from"] not in members]
    outgoing = [edge for edge in edges if edge["from"] in members and edge["to"] not in members]
    # A choice alone is enough where the edges do not part again beyond the port.
    is_plain = kind.runs_once and len(grouped_by(outgoing, "to")) == 1
    entering = incoming if len(grouped_by(incoming, "to")) == 1 else with_answers_tested(document, holder, incoming)
    leaving = outgoing if is_plain else with_answers_tested(document, holder, outgoing)
    way_in = split_incoming(entering, box, ports.start)
    way_out = split_outgoing(leaving, box, ports.ends[0], len(members))
    document = route_through(document, holder, incoming + outgoing, way_in.outer + way_out.inner)
    document = select_inside(document, holder, members, box)

    within = [edge for edge in edges if edge["from"] in members and edge["to"] in members]
    body = {"nodes": chosen(document, holder, members), "edges": way_in.inner + within + way_out.inner}
    container = {"name": box, "type": kind.type_name, "config": {**kind.initial_config(box), **body}}
    nodes = [node for node in document.nodes(holder) if node["name"] not in members]
    nodes.insert(taken[next(iter(members))], container)
    outer = _spliced(edges, within + incoming + outgoing, incoming, way_in.outer, outgoing, way_out.outer)
    at = corner(document.layout.get(child_key(holder, member)) for member in members)
    document = carry_places(with_body(document, scope, nodes, outer), holder, members, child_key(holder, box), None)
    document = move_nodes(document, {child_key(holder, box): at} if at else {})
    if kind.hands_off:  # Its edges are new, so its members are laid out anew.
        document = move_keys(document, key := child_key(holder, box), dict.fromkeys(members))
        return Restructured(welcome(document, key, members), [box], [])
    warnings = way_in.warnings + way_out.warnings
    filtered_outside = {edge["from"] for edge in way_in.outer if _has_keys(edge)}
    filters = within + outgoing + [edge for edge in incoming if edge["from"] not in filtered_outside]
    if any(map(_has_keys, filters)) and not all(map(_has_keys, way_out.outer)):
        warnings.append(f"fields that reach '{box}' now travel on from it, even those that its edges leave out")
    return Restructured(document, [box], warnings)


def ungroup(document: Document, key: str) -> Restructured:
    """Replace a container with the nodes inside it, wired straight to its neighbours."""
    scope, box = split_key(key)
    if not box or is_template_key(key) or not is_container(document, key):
        raise StudioError(f"'{box}' is not a container")
    node_scope(document, key)
    if "template" in declared(document, key):
        document = detach(document, key)
    if any(edge["from"] == edge["to"] == box for edge in document.edges(edge_scope(document, scope))):
        raise StudioError(f"'{box}' has an edge to itself; remove that first")
    document = without_handoffs(document, key, document.node_indexes(key))
    document, names = make_room(
        document, key, list(document.node_indexes(key)), document.node_indexes(scope).keys() - {box}
    )
    document = select_outside(document, key, names, key)
    warnings = _lost_settings(document, key)
    document, edges = _bypassed(_hand_up(document, key, names), key, warnings)

    nodes, index = document.nodes(scope), document.node_indexes(scope)[box]
    members = [_with_attributes(document, key, node) for node in document.nodes(key)]
    notes = free_names((split_key(k)[1] for k in document.notes(key)), (split_key(k)[1] for k in document.notes(scope)))
    at = document.position(key)
    document = move_keys(document, key, {old: child_key(key, new) for old, new in notes.items()})
    # They are first put aside, as a member may be named as its box.
    moved = carry_places(document, key, [*names, *notes.values()], "@", at)
    moved = carry_places(move_keys(moved, scope, {box: None}), "@", [*names, *notes.values()], scope, None)
    return Restructured(
        with_body(moved, scope, [*nodes[:index], *members, *nodes[index + 1 :]], edges), names, warnings
    )


def _has_keys(edge: Tree) -> bool:
    return "keys" in edge


def _bypassed(document: Document, key: str, warnings: list[str]) -> tuple[Document, list[Tree]]:
    """The edges around the container at `key` once it is gone, and the document with its routes led along them."""
    scope, box = split_key(key)
    ports, edges, inner = ports_of(document, key), document.edges(edge_scope(document, scope)), document.edges(key)
    incoming = [edge for edge in edges if edge["to"] == box]
    outgoing = [edge for edge in edges if edge["from"] == box]
    onward = [edge for edge in outgoing if not edge.get("on")]
    starts = [edge for edge in inner if edge["from"] == ports.start]
    ends = [edge for edge in inner if edge["to"] in ports.ends and edge["from"] != ports.start]
    within = [edge for edge in inner if edge["from"] != ports.start and edge["to"] not in ports.ends]
    straight = [edge for edge in starts if edge["to"] in ports.ends]
    way_in = join_incoming(incoming, [edge for edge in starts if edge not in straight])
    way_in += join_outgoing(join_incoming(incoming, straight), onward)
    way_out = join_outgoing(ends, onward)
    way_out += [{**edge, "from": name} for edge in outgoing if edge.get("on") for name in document.node_indexes(key)]
    if any(map(_has_keys, inner)) and not all(map(_has_keys, onward)):
        warnings.append(f"fields that reached '{box}' but no edge inside it carried no longer travel on")
    document = route_through(route_through(document, scope, incoming, way_in), key, ends, way_out)
    return document, _spliced(edges, incoming + outgoing, incoming, unique(way_in) + within, outgoing, way_out)


def _spliced(
    edges: Sequence[Tree],
    removed: Sequence[Tree],
    incoming: Sequence[Tree],
    way_in: list[Tree],
    outgoing: Sequence[Tree],
    way_out: list[Tree],
) -> list[Tree]:
    """`edges` with the new ones where the old stood, since a join reduces in edge order."""
    gone = {id(edge) for edge in removed}
    first_out: dict[str, int] = {}
    for edge in outgoing:
        first_out.setdefault(edge["to"], id(edge))
    new = {place: [edge for edge in way_out if edge["to"] == target] for target, place in first_out.items()}
    new[id(incoming[0]) if incoming else 0] = way_in
    result = [each for edge in edges for each in new.pop(id(edge), [] if id(edge) in gone else [edge])]
    return result + new.get(0, [])


def _lost_settings(document: Document, key: str) -> list[str]:
    box, kind = split_key(key)[1], kind_at(document, key)
    if is_team(document, key):
        return [f"the hand-offs of '{box}' went with it, so only the member that started is still wired"]
    if issubclass(kind, Container) and not kind.runs_once:
        return [f"the nodes of the {kind.type_name} '{box}' now run once"]
    lost = [name for name in document.config(key) if name not in ("nodes", "edges", "attributes", *_HANDED_UP)]
    return [f"'{box}' had {', '.join(lost)}, which went with it"] if lost else []


def _hand_up(document: Document, key: str, names: list[str]) -> Document:
    """Give a container's vars, resources, reducers and rules to the one around it."""
    scope, box = split_key(key)
    for section in _HANDED_UP:
        own, around = document.config(key).get(section) or {}, effective(document, scope, section) or {}
        for name in own:
            if around.get(name, own[name]) != own[name]:
                raise StudioError(
                    f"'{box}' and the graph around it give '{name}' different {section}; settle that first"
                )
        if own:
            document = with_config(document, scope, {section: {**around, **own}})
    rules = [_confined(rule, names) for rule in document.rules(key)]
    return with_fields(document, scope, {"rules": rules + document.rules(scope)}) if rules else document


def _confined(rule: Tree, names: list[str]) -> Tree:
    """A container's rule, made to reach only the nodes that were inside it."""
    selector = rule.get("select") or {}
    if selector.get("exact") and str(selector.get("path")).split(">")[0].strip() in names:
        return rule
    inside = f"""matches(">({"|".join(names)})(>|$)", path)"""
    where = f"({selector['where']}) and {inside}" if selector.get("where") else inside
    return {**rule, "select": {**selector, "where": where}}


def _with_attributes(document: Document, key: str, node: Tree) -> Tree:
    if not (around := document.config(key).get("attributes")):
        return node
    attributes = {**around, **(effective(document, child_key(key, node["name"]), "attributes") or {})}
    return changed_declaration(node, {"config": {**(node.get("config") or {}), "attributes": attributes}})

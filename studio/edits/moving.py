"""Moves nodes into a container beside them, and out of the one around them."""

from collections.abc import Collection, Iterable, Sequence

from studio.base.names import child_key, is_template_key, split_key
from studio.base.problems import StudioError
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.tree import Tree, with_config
from studio.edits.bodies import chosen, edge_scope, is_container, node_scope, ports_of, with_body
from studio.edits.crossing import (
    carry_places,
    make_room,
    route_through,
    select_inside,
    select_outside,
    with_answers_tested,
)
from studio.edits.places import Point, corner, places_in
from studio.edits.references import needed_templates, resource_names, template_names, visible
from studio.edits.rewiring import (
    Restructured,
    check_no_detour,
    flow_changes,
    flows,
    join_incoming,
    join_outgoing,
    split_incoming,
    split_outgoing,
    unique,
)
from studio.edits.settings import check_not_recursive, set_resource, set_var
from studio.edits.teams import is_team, welcome, without_handoffs

_ROW, _COLUMN = 140, 310
"""How far from its new neighbours a moved node lands."""


def move_into(
    document: Document, scope: str, names: Iterable[str], container: str, position: Point | None = None
) -> Restructured:
    """Move nodes into their sibling `container`. Those that fed it come first inside, those that it fed last."""
    holder = node_scope(document, scope)
    members, key = [node["name"] for node in chosen(document, holder, names)], child_key(holder, container)
    if container in members or not is_container(document, key):
        raise StudioError(f"'{container}' is not another container")
    inside, ports = node_scope(document, key), ports_of(document, key)
    check_not_recursive(
        document, inside, [n for node in chosen(document, holder, members) for n in template_names(node)]
    )
    check_no_detour(document.edges(edge_scope(document, scope)), {*members, container})
    document, members = make_room(document, holder, members, document.node_indexes(inside))
    edges, inner = document.edges(edge_scope(document, scope)), document.edges(edge_scope(document, key))
    rest = _ends(edges) - {*members, container}
    feeding, fed = _between(edges, members, [container]), _between(edges, [container], members)
    incoming, outgoing = _between(edges, rest, members), _between(edges, members, rest)
    starts = [edge for edge in inner if edge["from"] == ports.start]
    ends = [edge for edge in inner if edge["to"] in ports.ends]
    still_fed, still_feeds = _between(edges, rest, [container]), _between(edges, [container], rest)

    way_in = split_incoming(with_answers_tested(document, holder, incoming), container, ports.start)
    way_out = split_outgoing(
        with_answers_tested(document, holder, outgoing), container, ports.ends[0], len(members) + 1
    )
    firsts = join_incoming(feeding, starts or [{"from": ports.start, "to": ports.ends[0]}])
    lasts = join_outgoing(ends or [{"from": ports.start, "to": ports.ends[0]}], fed)
    replaced = (starts if feeding and not still_fed else []) + (ends if fed and not still_feeds else [])
    document = route_through(document, holder, incoming + outgoing + feeding, way_in.outer + way_out.inner + firsts)
    document = route_through(document, inside, ends if fed and not still_feeds else [], lasts)
    document = select_inside(document, holder, members, container)

    new_inner = [*way_in.inner, *_between(edges, members, members), *firsts, *_without(inner, replaced), *lasts]
    moved = chosen(document, holder, members)
    document = with_body(document, key, document.nodes(inside) + moved, unique(new_inner + way_out.inner))
    kept = [edge for edge in edges if edge["from"] not in members and edge["to"] not in members]
    nodes = [node for node in document.nodes(holder) if node["name"] not in members]
    document = with_body(document, scope, nodes, unique(kept + way_in.outer + way_out.outer))
    if is_team(document, key) and starts:
        position = _beside(document, inside, starts[0]["to"]) or position
    document = carry_places(document, holder, members, inside, position or _below_all(document, inside))
    warnings = flow_changes(flows(edges, inner, container, ports), _flows_at(document, scope, container))
    if is_team(document, key):  # Whoever started still does.
        document = with_config(
            document, edge_scope(document, key), {"edges": inner + _between(edges, members, members)}
        )
        document, warnings = welcome(document, key, members), []
    if inside != key:
        warnings.append(f"the nodes are now in every use of the template '{inside[1:]}'")
    return Restructured(document, members, warnings)


def move_out(document: Document, scope: str, names: Iterable[str], position: Point | None = None) -> Restructured:
    """Move nodes of the container `scope` to just before or after it."""
    if not scope or is_template_key(scope):
        raise StudioError("there is no graph around these nodes")
    around, box = split_key(scope)
    inside, ports = node_scope(document, scope), ports_of(document, scope)
    members = [node["name"] for node in chosen(document, inside, names)]
    document = without_handoffs(document, scope, members)
    document, members = make_room(document, inside, members, document.node_indexes(around))
    edges, inner = document.edges(edge_scope(document, around)), document.edges(edge_scope(document, scope))
    rest = _ends(inner) - {*members, ports.start, *ports.ends}
    starts, ends = _between(inner, [ports.start], members), _between(inner, members, ports.ends)
    feeding, fed = _between(inner, members, rest), _between(inner, rest, members)
    if feeding and fed:
        raise StudioError(
            f"the flow would leave '{box}' and come back; take '{fed[0]['from']}' or '{feeding[0]['to']}' along"
        )
    incoming = [edge for edge in edges if edge["to"] == box]
    outgoing = [edge for edge in edges if edge["from"] == box and not edge.get("on")]

    way_in = split_incoming(with_answers_tested(document, inside, feeding), box, ports.start)
    way_out = split_outgoing(with_answers_tested(document, inside, fed), box, ports.ends[0], len(members) + 1)
    firsts, lasts = join_incoming(incoming, starts), join_outgoing(ends, outgoing)
    kept = [edge for edge in inner if edge["from"] not in members and edge["to"] not in members]
    replaced = incoming if starts and not any(edge["from"] == ports.start for edge in kept) else []
    replaced = replaced + (outgoing if ends and not any(edge["to"] in ports.ends for edge in kept) else [])
    document = route_through(document, inside, feeding + fed + ends, way_in.outer + way_out.inner + lasts)
    document = route_through(document, around, [edge for edge in replaced if edge["to"] == box], firsts)
    document = _take_along(select_outside(document, inside, members, scope), inside, around, members)

    moved = chosen(document, inside, members)
    nodes = [node for node in document.nodes(inside) if node["name"] not in members]
    document = with_body(document, scope, nodes, unique(way_in.inner + kept + way_out.inner))
    new_edges = [*firsts, *_between(inner, members, members), *way_in.outer, *way_out.outer, *lasts]
    document = with_body(
        document, around, document.nodes(around) + moved, unique(_without(edges, replaced) + new_edges)
    )
    document = carry_places(document, inside, members, around, position or _below_all(document, around))
    warnings = flow_changes(flows(edges, inner, box, ports), _flows_at(document, around, box))
    if ends and any("keys" in edge for edge in _without(outgoing, replaced)):
        warnings.append(f"check the keys on the edges out of '{box}', as the moved nodes no longer write inside it")
    if inside != scope:
        warnings.append(f"the nodes are gone from every use of the template '{inside[1:]}'")
    return Restructured(document, members, warnings)


def _flows_at(document: Document, scope: str, box: str) -> set[tuple[str, str, str]]:
    key = child_key(node_scope(document, scope), box)
    outer, inner = (document.edges(edge_scope(document, each)) for each in (scope, key))
    return flows(outer, inner, box, ports_of(document, key))


def _ends(edges: Sequence[Tree]) -> set[str]:
    return {edge[end] for edge in edges for end in ("from", "to")}


def _between(edges: Sequence[Tree], sources: Collection[str], targets: Collection[str]) -> list[Tree]:
    return [edge for edge in edges if edge["from"] in sources and edge["to"] in targets]


def _without(edges: Sequence[Tree], removed: Sequence[Tree]) -> list[Tree]:
    gone = {id(edge) for edge in removed}
    return [edge for edge in edges if id(edge) not in gone]


def _below_all(document: Document, scope: str) -> Point | None:
    keys = [child_key(scope, name) for name in places_in(document.data, scope)["layout"] if ">" not in name]
    points = [point for key in keys if (point := document.position(key))]
    left = corner(points)
    return (left[0] + 2 * _ROW, max(y for _, y in points) + _ROW) if left else None


def _beside(document: Document, scope: str, starter: str) -> Point | None:
    """At the foot of the column after a team's starter, where hand-offs can be read."""
    if not (first := document.position(child_key(scope, starter))):
        return None
    points = filter(None, (document.position(child_key(scope, name)) for name in document.node_indexes(scope)))
    return first[0] + _COLUMN, max((y + _ROW for x, y in points if x > first[0]), default=first[1])


def _take_along(document: Document, inside: str, around: str, names: list[str]) -> Document:
    """Declare outside those of the container's resources and vars that the nodes use."""
    nodes = chosen(document, inside, names)
    used = [nodes, needed_templates(document.templates, nodes)]
    resources, variables = document.resources(inside), document.vars(inside)
    for name in resource_names(used):
        if name in resources and name not in visible(document, around, "resources"):
            document = set_resource(document, around, name, resources[name])
    for name in variable_names(used):
        if name in variables and name not in visible(document, around, "vars"):
            document = set_var(document, around, name, variables[name])
    return document

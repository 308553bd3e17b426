"""What else must follow nodes across a container's boundary: routes, selectors and positions."""

from collections.abc import Collection, Mapping, Sequence

from studio.base.names import child_key, is_template_key, split_key
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree
from studio.edits.bodies import effective
from studio.edits.fragments import free_names
from studio.edits.nodes import rename_node
from studio.edits.places import Point, add_places, move_keys, places_in, shifted
from studio.edits.rewiring import grouped_by
from studio.edits.routes import reroute, routed_targets
from studio.edits.selectors import follow_move


def route_through(document: Document, scope: str, edges: Sequence[Tree], new_edges: Sequence[Tree]) -> Document:
    """Lead the routes that chose one of `edges` to where that source's `new_edges` go."""
    replacements = grouped_by(new_edges, "from")
    for source, own in grouped_by(edges, "from").items():
        if source not in document.node_indexes(scope):
            continue
        routed = routed_targets(document, child_key(scope, source)) & {edge["to"] for edge in own}
        targets = list(grouped_by(replacements.get(source, ()), "to"))
        if routed and (len(routed) > 1 or len(targets) > 1):
            between = " and ".join(f"'{name}'" for name in sorted(routed if len(routed) > 1 else targets))
            raise StudioError(f"'{source}' could no longer choose between {between}; keep it with them")
        if routed:
            document = reroute(document, scope, [source], dict.fromkeys(routed, targets[0] if targets else None))
    return document


def with_answers_tested(document: Document, scope: str, edges: Sequence[Tree]) -> list[Tree]:
    """Each `choice` as a condition too, which can stand on the half of an edge that starts at no barrier."""

    def tested(edge: Tree) -> Tree:
        field = str(effective(document, child_key(scope, edge["from"]), "output") or "answer")
        test = f"{field if field.isidentifier() else f'get({field!r})'} == {edge['choice']!r}"
        when = edge.get("when") or test
        return {**edge, "when": when if test in when else f"{test} and ({when})"}

    return [tested(edge) if "choice" in edge else edge for edge in edges]


def make_room(
    document: Document, scope: str, names: Sequence[str], taken: Collection[str]
) -> tuple[Document, list[str]]:
    """Rename those of `names` that are `taken` where they are going."""
    others = document.node_indexes(scope).keys() - set(names)
    new_names = free_names(names, {*taken, *others})
    for old, new in new_names.items():
        document = rename_node(document, child_key(scope, old), new)
    return document, list(new_names.values())


def select_inside(document: Document, scope: str, names: Collection[str], box: str) -> Document:
    """Put `box` into the path filters that lead straight to these nodes."""

    def respell(parts: list[str], at: int, exact: bool) -> list[str]:
        is_loose = parts[at - 1] == "**" if at else not exact
        return parts if is_loose else [*parts[:at], box, *parts[at:]]

    return follow_move(document, {child_key(scope, name) for name in names}, respell)


def select_outside(document: Document, scope: str, names: Collection[str], container: str) -> Document:
    """Take the container at this key out of the path filters that lead through it to these nodes."""
    around, box = split_key(container)
    # Without a segment before it, `box>critic` would become a filter for every critic.
    anchor = [] if is_template_key(around) else [split_key(around)[1] or document.name]

    def respell(parts: list[str], at: int, exact: bool) -> list[str]:
        if not at or parts[at - 1] != box:
            return parts
        before = parts[: at - 1]
        is_loose = not exact and before in ([], ["**"])
        return [*(anchor if is_loose else before), *parts[at:]]

    return follow_move(document, {child_key(scope, name) for name in names}, respell)


def carry_places(document: Document, scope: str, names: Collection[str], to_scope: str, at: Point | None) -> Document:
    """Move the positions and notes of these nodes to another scope, with their top left at `at`."""
    places: Mapping[str, Tree] = shifted(places_in(document.data, scope, set(names)), at)
    return add_places(move_keys(document, scope, dict.fromkeys(names)), to_scope, places)

"""Copy and paste. A fragment is shaped like a graph file, and holds the templates, resources and vars it needs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from studio.base.names import as_name, snake_case, split_key, unique_name
from studio.base.problems import GraphError
from studio.base.variables import variable_names
from studio.document.document import FORMAT, Document
from studio.document.secrets import without_secrets
from studio.document.storage import dump_document, parse_document
from studio.document.tree import Tree, declared, with_root
from studio.edits.bodies import chosen, edge_scope, node_scope, with_body
from studio.edits.nodes import renamed_edges
from studio.edits.paths import rebased
from studio.edits.places import Point, add_places, move_keys, places_in, section_of, shifted
from studio.edits.references import (
    needed_templates,
    resource_names,
    template_names,
    visible,
    with_resources_renamed,
    with_templates_renamed,
)
from studio.edits.routes import rerouted, routed_targets
from studio.edits.settings import check_not_recursive

ORIGIN = "x-copied-from"
"""The file that a fragment's relative paths are relative to."""


def copy_fragment(
    document: Document, scope: str, names: Iterable[str], notes: Iterable[str] = (), rules: Sequence[Tree] = ()
) -> Tree:
    """These nodes, the edges between them, the notes of these keys, `rules`, and all that they need. Never a secret."""
    wiring, scope = edge_scope(document, scope), node_scope(document, scope)
    nodes = chosen(document, scope, names)
    inside = {node["name"] for node in nodes}
    edges = [edge for edge in document.edges(wiring) if edge["from"] in inside and edge["to"] in inside]
    places = places_in(document.data, scope, inside | {split_key(key)[1] for key in notes})
    return without_secrets(Document(packed(document, scope, nodes, edges, places, rules)))[0].data


def template_fragment(document: Document, template: str) -> Tree:
    """A fragment of one new use of a template."""
    declared(document, f"@{template}")
    name = as_name(snake_case(template))
    return without_secrets(Document(packed(document, "", [{"name": name, "template": template}], [], {})))[0].data


def dump_fragment(fragment: Tree) -> str:
    return dump_document(Document(fragment))


def parse_fragment(text: str | bytes) -> Tree | None:
    """The fragment or whole graph in `text`, or None if it is neither."""
    try:
        data = parse_document(text).data
    except GraphError:
        return None
    return data if data.get("nodes") or data.get("notes") else None


def paste_fragment(
    document: Document, scope: str, fragment: Tree, position: Point | None = None
) -> tuple[Document, list[str]]:
    """Add a fragment with its top left at `position`. Returns the names that its nodes got too."""
    document, fragment = adopt(document, scope, fragment)
    wiring, scope = edge_scope(document, scope), node_scope(document, scope)
    piece = Document(fragment)
    check_not_recursive(document, scope, [name for node in piece.nodes() for name in template_names(node)])
    names = free_names(piece.node_indexes(), document.node_indexes(scope))
    # Routes are looked up with the templates as they now are in this file.
    lookup = Document({**fragment, "templates": document.templates})
    nodes = [
        {
            **rerouted(lookup, name, declared(piece, name), {**dict.fromkeys(routed_targets(lookup, name)), **names}),
            "name": new,
        }
        for name, new in names.items()
    ]
    edges = renamed_edges((edge for edge in piece.edges() if edge["from"] in names and edge["to"] in names), names)
    if nodes:
        document = with_body(document, scope, document.nodes(scope) + nodes, document.edges(wiring) + edges)
    return _place(document, scope, piece, names, position), list(names.values())


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """A name for each of `wanted` that none of `taken` has. Those that are free keep theirs."""
    names = {name: name for name in wanted}
    used = {*taken}
    clashing = [name for name in names if name in used]
    used.update(names)
    last: dict[str, str] = {}  # Counting on from the last keeps pasting thousands of `n1`, `n2`, … linear.
    for name in clashing:
        stem = name.rstrip("0123456789")
        names[name] = last[stem] = unique_name(last.get(stem, name), used)
        used.add(names[name])
    return names


def packed(
    document: Document,
    scope: str,
    nodes: list[Tree],
    edges: list[Tree],
    places: Mapping[str, Tree],
    rules: Sequence[Tree] = (),
) -> Tree:
    templates = needed_templates(document.templates, nodes)
    known_resources, known_vars = (visible(document, scope, section) for section in ("resources", "vars"))
    resources = {
        name: known_resources[name]
        for name in resource_names([nodes, templates, list(rules)])
        if name in known_resources
    }
    used_vars = variable_names([nodes, edges, templates, resources, list(rules)])
    fragment = {
        "format": FORMAT,
        "name": document.name,
        **({ORIGIN: str(document.path)} if document.path else {}),
        "vars": {name: known_vars[name] for name in used_vars if name in known_vars},
        "resources": resources,
        "templates": templates,
        "nodes": nodes,
        "edges": edges,
        "rules": list(rules),
    }
    piece = add_places(Document({key: value for key, value in fragment.items() if value}), "", places)
    for name in templates:
        piece = add_places(piece, f"@{name}", places_in(document.data, f"@{name}"))
    return piece.data


def adopt(document: Document, scope: str, fragment: Tree) -> tuple[Document, Tree]:
    """Give the document what a fragment needs, and return the fragment as it must then read.

    A template or resource that is already there, alike, is reused; one that differs comes under a new name.
    """
    origin = Path(fragment[ORIGIN]) if isinstance(fragment.get(ORIGIN), str) else None
    if origin and origin != document.path:
        fragment = rebased(fragment, origin.parent, document.folder)
    is_from_here = origin is not None and origin == document.path  # Then a name means the same, even if edited since.
    known_vars = visible(document, scope, "vars")
    new_vars = {name: value for name, value in section_of(fragment, "vars").items() if name not in known_vars}
    resources = _Merge(visible(document, scope, "resources"), section_of(fragment, "resources"), is_from_here)
    for name, resource in resources.incoming.items():
        resources.add(name, resource)
    fragment = with_resources_renamed(fragment, resources.renamed)
    templates = _Merge(document.templates, section_of(fragment, "templates"), is_from_here)
    for name, item in needed_templates(templates.incoming, [{"template": n} for n in templates.incoming]).items():
        if added := templates.add(name, with_templates_renamed(item, templates.renamed)):
            document = add_places(document, f"@{added}", places_in(fragment, f"@{name}"))
    additions = {"vars": new_vars, "resources": resources.added, "templates": templates.added}
    document = with_root(
        document, {key: {**section_of(document.data, key), **new} for key, new in additions.items() if new}
    )
    body = with_templates_renamed({"config": fragment, "rules": fragment.get("rules")}, templates.renamed)
    return document, {**body["config"], "rules": body["rules"]}


class _Merge:
    def __init__(self, existing: Tree, incoming: Tree, trusts_names: bool) -> None:
        self.existing, self.incoming, self.trusts_names = existing, incoming, trusts_names
        self.added: Tree = {}
        self.renamed: dict[str, str] = {}

    def add(self, name: str, value: Any) -> str | None:
        """The name under which `value` was added, or None if it was there."""
        free, tried = name, {*self.incoming, *self.added}
        while free in self.existing and not (self.trusts_names or self.existing[free] == value):
            free = unique_name(free, tried)
            tried.add(free)
        if free != name:
            self.renamed[name] = free
        if free in self.existing:
            return None
        self.added[free] = value
        return free


def _place(
    document: Document, scope: str, piece: Document, names: Mapping[str, str], position: Point | None
) -> Document:
    notes = free_names(piece.notes(), (split_key(key)[1] for key in document.notes(scope)))
    moves = {**names, **notes}
    piece = move_keys(Document(places_in(piece.data, "", moves)), "", moves)
    places = shifted(piece.data, position)
    unplaced = [name for name in names.values() if name not in places["layout"]]
    if position and len(names) == len(unplaced) == 1:
        places["layout"][unplaced[0]] = [round(position[0]), round(position[1])]
    return add_places(document, scope, places)

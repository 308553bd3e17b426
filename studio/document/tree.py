"""Changes a document's tree by copying only the path to what changes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, TypeAlias

from studio.base.names import child_key, is_template_key, split_key
from studio.base.problems import StudioError
from studio.document.document import Document, is_node, members_key

Tree: TypeAlias = dict[str, Any]
REMOVE: Final[Any] = object()
"""As a new value: take the key out."""

_ROOT_ORDER = (
    "format", "name", "id", "description", "inputs", "keep", "triggers", "vars", "attributes", "reducers",
    "max_rounds", "resources", "templates", "nodes", "edges", "rules", "notes", "layout",
)  # fmt: skip
_DECLARATION_ORDER = ("name", "type", "template", "title", "description", "sealed", "config", "rules")


def declared(document: Document, key: str) -> Tree:
    declaration = document.declaration(key)
    if declaration is None:
        raise StudioError(f"there is no template '{key[1:]}'" if is_template_key(key) else f"there is no node '{key}'")
    return declaration


def changed(tree: Tree, changes: Mapping[str, Any], order: Sequence[str] = ()) -> Tree:
    """A copy of `tree` with `changes`. Old keys keep their place; new ones go where `order` has them, else last."""
    result = dict(tree)
    for key, value in changes.items():
        if value is REMOVE:
            result.pop(key, None)
        elif key in result or key not in order:
            result[key] = value
        else:
            later = order[order.index(key) + 1 :]
            items = list(result.items())
            items.insert(next((i for i, (other, _) in enumerate(items) if other in later), len(items)), (key, value))
            result = dict(items)
    return result


def changed_declaration(declaration: Tree, changes: Mapping[str, Any]) -> Tree:
    return changed(declaration, changes, _DECLARATION_ORDER)


def with_root(document: Document, changes: Mapping[str, Any]) -> Document:
    order: Sequence[str] = _ROOT_ORDER
    if "rules" in changes and not {"notes", "layout"} & (document.data.keys() | changes.keys()):
        # As the last key, it would add a comma to the line before.
        order = (*_ROOT_ORDER[: _ROOT_ORDER.index("nodes")], "rules", "nodes", "edges")
    return document.edited(changed(document.data, changes, order))


def with_declaration(document: Document, key: str, declaration: Tree) -> Document:
    """The document with a node or template replaced."""
    declared(document, key)
    same_names = {}
    while key and not is_template_key(key):
        key, name = split_key(key)
        nodes = list(document.nodes(key))
        nodes[document.node_indexes(key)[name]] = declaration
        if declaration.get("name") == name:
            same_names[key] = nodes
        body = {**document.config(key), members_key(document.config(key)): nodes}
        declaration = {**declared(document, key), "config": body} if key else body
    if key:
        declaration = {**document.data, "templates": {**document.templates, key[1:]: declaration}}
    return document.edited(declaration, same_names)


def with_fields(document: Document, key: str, changes: Mapping[str, Any]) -> Document:
    """The document with keys of a declaration, or of the root, changed."""
    if not key:
        return with_root(document, changes)
    return with_declaration(document, key, changed_declaration(declared(document, key), changes))


def with_config(document: Document, key: str, changes: Mapping[str, Any]) -> Document:
    """The document with config keys changed. The root's config is its top level."""
    if not key:
        return with_root(document, changes)
    return with_fields(document, key, {"config": changed(document.config(key), changes) or REMOVE})


def map_declaration(declaration: Tree, key: str, change: Callable[[str, Tree], Tree]) -> Tree:
    """Apply `change(key, declaration)` to a declaration and all inside it, inner ones first."""
    body = declaration.get("config") if key else declaration
    if isinstance(body, dict) and isinstance(old := body.get(members_key(body)), list):
        new = list(old)
        for index, node in enumerate(old):
            if is_node(node):
                new[index] = map_declaration(node, child_key(key, node["name"]), change)
        if any(a is not b for a, b in zip(old, new, strict=True)):
            body = {**body, members_key(body): new}
            declaration = {**declaration, "config": body} if key else body
    return change(key, declaration)


def map_document(document: Document, change: Callable[[str, Tree], Tree]) -> Document:
    """Apply `change(key, declaration)` to every node and template, and to the root."""
    data = map_declaration(document.data, "", change)
    templates = {name: map_declaration(item, f"@{name}", change) for name, item in document.templates.items()}
    if any(item is not document.templates[name] for name, item in templates.items()):
        data = {**data, "templates": templates}
    return document if data is document.data else document.edited(data)


def differ_only_in_edges(old: Any, new: Any) -> bool:
    """Of two versions of a document's data. It goes by identity, as an edit shares all that it leaves alone."""
    if old is new:
        return True
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return all(key == "edges" or differ_only_in_edges(old[key], new[key]) for key in old)
    is_alike = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    return is_alike and all(map(differ_only_in_edges, old, new))

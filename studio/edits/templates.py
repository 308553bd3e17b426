"""Makes, derives, renames, removes and detaches templates."""

from studio.base.names import is_template_key, is_within
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import (
    REMOVE,
    Tree,
    changed,
    changed_declaration,
    declared,
    map_document,
    with_declaration,
    with_root,
)
from studio.edits.bodies import free_name, holder
from studio.edits.fragments import adopt, template_fragment
from studio.edits.places import add_places, below, places_in, rekey
from studio.edits.references import naming_templates

_STAYS_ON_THE_NODE = ("name", "title")


def save_as_template(document: Document, key: str, name: str) -> Document:
    """Move a node's settings and body into a new template, and make the node its first use."""
    node = declared(document, key)
    if not key or is_template_key(key):
        raise StudioError("select a node to save as a template")
    name = free_name(name, document.templates, "template")
    own = {field: value for field, value in node.items() if field in _STAYS_ON_THE_NODE or field.startswith("x-")}
    template = {field: value for field, value in node.items() if field not in own}
    document = with_declaration(document, key, changed_declaration(own, {"template": name}))
    document = with_root(document, {"templates": {**document.templates, name: template}})
    return rekey(document, lambda old: f"@{name}>{rest}" if (rest := below(old, key)) else old)


def derive_template(document: Document, base: str, name: str) -> Document:
    """Add a template that follows `base` in all that it does not set itself."""
    if "#" not in base:
        declared(document, f"@{base}")
    name = free_name(name, document.templates, "template")
    return with_root(document, {"templates": {**document.templates, name: {"template": base}}})


def rename_template(document: Document, old: str, new: str) -> Document:
    """Rename a template, with its uses, the rules that select it and its positions."""
    declared(document, f"@{old}")
    if new.strip() == old:
        return document
    new = free_name(new, document.templates, "template")
    document = map_document(document, lambda _, declaration: naming_templates(declaration, {old: new}))
    templates = {new if name == old else name: item for name, item in document.templates.items()}
    document = with_root(document, {"templates": templates})
    return rekey(document, lambda key: f"@{new}{key[len(old) + 1 :]}" if is_within(key, f"@{old}") else key)


def template_uses(document: Document, name: str) -> list[str]:
    """The keys of the nodes and templates that name this template."""
    return [key for key, declaration in document.walk() if key and declaration.get("template") == name]


def remove_template(document: Document, name: str) -> Document:
    declared(document, f"@{name}")
    if uses := [key for key in template_uses(document, name) if not is_within(key, f"@{name}")]:
        listing = ", ".join(uses[:5]) + (", …" if len(uses) > 5 else "")
        raise StudioError(f"the template '{name}' is still used by {listing}; detach or delete those first")
    document = with_root(document, {"templates": changed(document.templates, {name: REMOVE}) or REMOVE})
    return rekey(document, lambda key: None if is_within(key, f"@{name}") else key)


def detach(document: Document, key: str, linked: Document | None = None) -> Document:
    """Copy into a node all that its templates give it, and cut the link.

    If the chain ends in `FILE#Name`, `linked` is that file. Without it the node is left linked to that template.
    """
    if "template" not in declared(document, key):
        raise StudioError(f"'{key}' does not use a template")
    chain = document.template_chain(key)
    base = declared(document, chain[-1]).get("template")
    if base is not None and "#" not in base:
        raise StudioError(f"the template '{base}' is missing, or derives from itself")
    flat = _flattened([declared(document, each) for each in chain])
    body = holder(document, key, "nodes")
    places = places_in(document.data, body) if body not in (None, key) and body else {}
    document = add_places(with_declaration(document, key, flat), key, places)
    return _detach_linked(document, key, linked) if base and linked else document


def _flattened(chain: list[Tree]) -> Tree:
    config: Tree = {}
    for layer in reversed(chain):
        own = layer.get("config") or {}
        # A whole key replaces the entries that dotted keys further up had set.
        config = {name: value for name, value in config.items() if name in own or name.partition(".")[0] not in own}
        config |= own
    sealed = next((layer["sealed"] for layer in chain if "sealed" in layer), False)
    return changed_declaration(
        chain[0],
        {
            "template": chain[-1].get("template", REMOVE),
            "type": chain[-1].get("type", REMOVE),
            "sealed": sealed or REMOVE,
            "config": config or REMOVE,
            "rules": [rule for layer in reversed(chain) for rule in layer.get("rules") or ()] or REMOVE,
        },
    )


def _detach_linked(document: Document, key: str, linked: Document) -> Document:
    before, node = document.templates, declared(document, key)
    document, fragment = adopt(document, "", template_fragment(linked, node["template"].rpartition("#")[2]))
    document = with_declaration(document, key, {**node, "template": fragment["nodes"][0]["template"]})
    borrowed = [each[1:] for each in document.template_chain(key)[1:] if each[1:] not in before]
    document = detach(document, key)
    for name in borrowed:
        if not template_uses(document, name):
            document = remove_template(document, name)
    return document

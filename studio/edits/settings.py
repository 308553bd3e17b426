"""Changes the settings of a declaration, and the vars and resources of the root (`""`) or a container."""

from collections.abc import Mapping
from typing import Any

from studio.base.names import is_within
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import REMOVE, changed, declared, with_config, with_declaration, with_fields
from studio.edits.bodies import effective, free_name, is_container
from studio.edits.nodes import rename_node
from studio.edits.references import template_names, with_resources_renamed


def set_config(document: Document, key: str, name: str, value: Any) -> Document:
    """Give the node or template at `key` a setting. `name` may be dotted."""
    if is_container(document, key) or "template" in declared(document, key):
        _check_vars(name, value)
    config = document.config(key)
    is_same = name in config and repr(config[name]) == repr(value)  # To `==`, 1 and true are the same.
    return document if is_same else with_config(document, key, {name: value})


def set_field(document: Document, key: str, name: str, value: Any) -> Document:
    """Set a key beside `config`, such as `title`, `sealed` or `template`, or a key of the root. Empty takes it out."""
    declaration = declared(document, key)
    if name == "name":
        return rename_node(document, key, value)
    is_empty = value is None or value is False or value in ("", {}, [])
    if is_empty and name in ("type", "template"):
        raise StudioError("a node needs a type or a template")
    if (name not in declaration) if is_empty else declaration.get(name) == value:
        return document
    _check_vars(name, None if is_empty else value)
    changes = {name: REMOVE if is_empty else value}
    if key and name == "template":
        check_not_recursive(document, key, [value])
    if key and name in ("type", "template"):
        changes["type" if name == "template" else "template"] = REMOVE
    return with_fields(document, key, changes)


def _check_vars(name: str, value: Any) -> None:
    """With any other shape, the file could not be opened again."""
    if name == "vars" and not isinstance(value, Mapping | None):
        raise StudioError("vars must be a table of names and values")


def check_not_recursive(document: Document, key: str, templates: list[str]) -> None:
    """Refuse to use `templates` at `key` if that is inside one of them."""
    pending, seen = list(templates) if key.startswith("@") else [], set()
    while pending:
        if is_within(key, f"@{(name := pending.pop())}"):
            raise StudioError(f"the template '{name}' cannot contain itself")
        if name not in seen:
            seen.add(name)
            pending += template_names(document.templates.get(name, {}))


def set_var(document: Document, scope: str, name: str, value: Any) -> Document:
    return _set_entry(document, scope, "vars", name, value)


def set_resource(document: Document, scope: str, name: str, resource: Mapping[str, Any]) -> Document:
    """`resource` is `{"type", …config}`."""
    return _set_entry(document, scope, "resources", name, dict(resource))


def remove_resource(document: Document, scope: str, name: str) -> Document:
    return _set_entry(document, scope, "resources", name, REMOVE)


def rename_resource(document: Document, scope: str, old: str, new: str) -> Document:
    """Rename a resource, and the references to it in its scope."""
    resources = document.resources(scope)
    if new.strip() == old:
        return document
    if old not in resources:
        raise StudioError(f"there is no resource '{old}'")
    new = free_name(new, resources, "resource")
    renamed = {new if name == old else name: item for name, item in resources.items()}
    document = with_config(document, scope, {"resources": renamed})
    return with_declaration(document, scope, with_resources_renamed(declared(document, scope), {old: new}))


def _set_entry(document: Document, scope: str, section: str, name: str, value: Any) -> Document:
    # A config key replaces the template's whole, so the template's other entries are taken along.
    entries = effective(document, scope, section) or {}
    if value is not REMOVE and name not in entries:
        name = free_name(name, (), section.removesuffix("s"))
    return with_config(document, scope, {section: changed(entries, {name: value}) or REMOVE})

"""Finds and renames what declarations refer to by name: templates and resources."""

from collections.abc import Iterator, Mapping
from typing import Any

from studio.base.names import LIFECYCLES, split_key
from studio.document.document import Document
from studio.document.tree import Tree, map_declaration


def resource_names(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from (item[key] for key in LIFECYCLES if isinstance(item.get(key), str))
        if isinstance(item, dict | list):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))


def with_resources_renamed(value: Any, names: Mapping[str, str]) -> Any:
    if not names or not isinstance(value, dict | list):
        return value
    result = value.copy()
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        is_reference = key in LIFECYCLES and isinstance(item, str)
        result[key] = names.get(item, item) if is_reference else with_resources_renamed(item, names)
    return value if result == value else result


def template_names(declaration: Tree) -> list[str]:
    """The templates that a declaration and the nodes inside it name."""
    found: list[str] = []

    def note(_: str, each: Tree) -> Tree:
        if isinstance(each.get("template"), str):
            found.append(each["template"])
        return each

    map_declaration(declaration, "@", note)
    return found


def needed_templates(templates: Mapping[str, Tree], declarations: list[Tree]) -> dict[str, Tree]:
    """Those of `templates` that the declarations depend on, each after the ones that it needs itself."""
    needed: dict[str, Tree] = {}
    seen: set[str] = set()
    pending = [(name, False) for each in declarations for name in template_names(each)][::-1]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            needed[name] = templates[name]
        elif name in templates and name not in seen:
            seen.add(name)
            pending += [(name, True), *((inner, False) for inner in template_names(templates[name]))]
    return needed


def naming_templates(declaration: Tree, names: Mapping[str, str]) -> Tree:
    """One declaration with its own `template`, and those that its rules select, renamed."""

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        return names.get(value, value) if isinstance(value, str) else value

    def renamed_in(owner: Tree) -> Tree:
        return {**owner, "template": renamed(owner["template"])} if "template" in owner else owner

    result = renamed_in(declaration)
    if rules := declaration.get("rules"):
        rules = [{**rule, "select": renamed_in(rule["select"])} if rule.get("select") else rule for rule in rules]
        result = {**result, "rules": rules}
    return declaration if result == declaration else result


def with_templates_renamed(declaration: Tree, names: Mapping[str, str]) -> Tree:
    return map_declaration(declaration, "@", lambda _, each: naming_templates(each, names)) if names else declaration


def visible(document: Document, scope: str, section: str) -> Tree:
    """The `resources` or `vars` that can be named inside `scope`."""
    scopes = [scope]
    while scopes[-1]:
        scopes.append(split_key(scopes[-1])[0])
    own = document.resources if section == "resources" else document.vars
    return {name: value for each in reversed(scopes) for name, value in own(each).items()}

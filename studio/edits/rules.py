"""Adds, changes, orders and removes the rules of the root (`""`) or of a container."""

from collections.abc import Mapping
from typing import Any

from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import REMOVE, Tree, changed, with_fields

_ORDER = ("title", "enabled", "mode", "select", "set")


def add_rule(document: Document, owner: str, rule: Mapping[str, Any], index: int | None = None) -> Document:
    """Add `rule` at `index`, by default last, where it is strongest."""
    rules = list(document.rules(owner))
    rules.insert(len(rules) if index is None else index, dict(rule))
    return _with_rules(document, owner, rules)


def update_rule(document: Document, owner: str, index: int, changes: Mapping[str, Any]) -> Document:
    """Change keys of a rule, such as `select` or `enabled`. None takes a key out."""
    rules = _rules_with(document, owner, index)
    rules[index] = changed(rules[index], {k: REMOVE if v is None else v for k, v in changes.items()}, _ORDER)
    return _with_rules(document, owner, rules)


def move_rule(document: Document, owner: str, index: int, to: int) -> Document:
    rules = _rules_with(document, owner, index)
    rules.insert(max(to, 0), rules.pop(index))
    return _with_rules(document, owner, rules) if to != index else document


def remove_rule(document: Document, owner: str, index: int) -> Document:
    rules = _rules_with(document, owner, index)
    del rules[index]
    return _with_rules(document, owner, rules)


def set_only_here(document: Document, owner: str, path: str, key: str, value: Any) -> Document:
    """Override a setting of the one node at `path` below the container `owner`, reusing its rule if it has one."""
    selector = {"path": path, "exact": True}
    for index, rule in reversed(list(enumerate(document.rules(owner)))):
        if rule.get("select") == selector and rule.get("mode") == "override" and rule.get("enabled", True):
            return update_rule(document, owner, index, {"set": {**(rule.get("set") or {}), key: value}})
    return add_rule(document, owner, {"mode": "override", "select": selector, "set": {key: value}})


def _rules_with(document: Document, owner: str, index: int) -> list[Tree]:
    rules = list(document.rules(owner))
    if not 0 <= index < len(rules):
        raise StudioError(f"there is no rule {index + 1}")
    return rules


def _with_rules(document: Document, owner: str, rules: list[Tree]) -> Document:
    return with_fields(document, owner, {"rules": rules or REMOVE})

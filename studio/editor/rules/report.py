"""What the rules of a tab do, in the terms that the panel shows. Uses no Qt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from studio.base.names import child_key
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.base.variables import substitute
from studio.document.document import Document, is_node, members_key
from studio.editor.forms.notation import same, summary
from studio.editor.forms.schema import UNSET, settings_of
from studio.editor.inspector.destinations import read_setting
from studio.editor.inspector.provenance import describe, offers
from studio.editor.kit.wording import in_words
from studio.materialize.selectors import listed, select_paths
from studio.materialize.validation import takes_key
from studio.sdk.node import Node
from studio.sdk.plan import Plan, PlannedNode

Rule = Mapping[str, Json]


class RuleFinder:
    """Lists a file's rules. It searches the nodes for owners again only when they have changed."""

    def __init__(self) -> None:
        self._known: dict[Path | None, tuple[Document, list[str]]] = {}

    def rules_in(self, document: Document) -> Iterator[tuple[Place, Rule]]:
        """Those of the root first, then those of containers and templates."""
        earlier, owners = self._known.get(document.path, (None, []))
        if earlier is None or any(
            earlier.data.get(key) is not document.data.get(key) for key in ("nodes", "templates")
        ):
            owners = _owners_in(document)
        self._known[document.path] = document, owners
        for key in owners:
            yield from ((Place(document.path, key, rule=index), rule) for index, rule in enumerate(document.rules(key)))


def owners_of(plan: Plan, place: Place) -> list[PlannedNode]:
    """Every placement of the container whose rule is at `place`."""
    owner = Place(place.file, place.declaration)
    if owner == plan.root.place:
        return [plan.root]
    containers = (node for node in plan.nodes.values() if node.body)
    if not owner.declaration:
        return [node for node in containers if node.body and node.body.nodes_place == owner]
    name = owner.declaration.removeprefix("@")
    return [node for node in containers if node.place == owner or (name != owner.declaration and _uses(node, name))]


def _uses(node: PlannedNode, template: str) -> bool:
    return any(each.rpartition("#")[2] == template for each in node.templates)


def matches_of(plan: Plan, selector: Rule, owners: Sequence[PlannedNode]) -> list[str]:
    """Raises `StudioError` if the selector cannot be used."""
    for key, value in selector.items():
        if key != "exact" and not all(isinstance(each, str) for each in listed(value)):
            raise StudioError(f"{key} must be text")
    found: dict[str, None] = {}
    for owner in owners:
        bound = substitute(dict(selector), owner.body.vars if owner.body else {})
        found |= dict.fromkeys(select_paths(plan, bound, owner.path))
    return list(found)


def able_to_take(plan: Plan, paths: Sequence[str], rule: Rule) -> Sequence[str]:
    """Those of `paths` whose type has one of the rule's settings; all of them while it sets nothing."""
    if not rule.get("set"):
        return paths
    kinds = [plan.nodes[path].kind for path in paths]
    able = {kind for kind in set(kinds) if _taken(kind, rule)}
    return [path for path, kind in zip(paths, kinds, strict=True) if kind in able]


def _taken(kind: type[Node] | None, rule: Rule) -> list[str]:
    return [key for key in rule.get("set") or () if kind and takes_key(kind.Config, key.partition(".")[0])]


def describe_selector(selector: Rule) -> str:
    """Such as `every agent named critic in coding`."""

    def given(key: str) -> str:
        return " or ".join(map(str, listed(selector[key]))) if selector.get(key) else ""

    path = " › ".join(part.strip() for part in given("path").split(">"))
    phrases = {
        "made from": given("template"),
        "named": given("name"),
        "named like": given("name_regex"),
        "at" if selector.get("exact") else "in": path,
        "where": given("where"),
    }
    article = "the" if selector.get("exact") and path and "*" not in path else "every"
    return " ".join([article, given("type") or "node", *(f"{word} {text}" for word, text in phrases.items() if text)])


def describe_settings(rule: Rule) -> str:
    """Such as `set temperature to 0`."""
    verb = "set" if rule.get("mode") == "override" else "default"
    settings = (rule.get("set") or {}).items()
    parts = [f"{in_words(key.rpartition('.')[2]).lower()} to {_quoted(value)}" for key, value in settings]
    return f"{verb} {' and '.join(parts) or 'nothing yet'}"


def _quoted(value: Json) -> str:
    return f"“{summary(value, 30)}”" if isinstance(value, str) else summary(value, 30)


@dataclass(frozen=True)
class Effect:
    text: str
    changes: bool


def effects_on(node: PlannedNode, rule: Rule, place: Place) -> list[Effect]:
    """Before → after for each key. If the plan does not hold the rule, it tells what the rule would do."""
    if node.sealed:
        return [Effect("sealed, so rules pass it over", False)]
    return [_effect(node, key, rule, place) for key in _taken(node.kind, rule)] or [Effect(node.type_name, False)]


def _effect(node: PlannedNode, key: str, rule: Rule, place: Place) -> Effect:
    stack = offers(node, key)
    others = [origin for origin in stack if replace(origin.place, key="") != place]
    if len(others) < len(stack):
        wins = not others or others[0] is not stack[0]
    else:
        wins = rule.get("mode") == "override" or all(origin.kind == "default" for origin in others)
    if not wins:
        by = describe(others[0], Place(place.file)).replace("this node", "its own value")
        return Effect(f"{key} stays {summary(others[0].value, 24)}: overruled by {by}", False)
    before, after = others[0].value if others else _default(node, key), rule["set"][key]
    if same(before, after):
        return Effect(f"{key} is {summary(after, 30)} already", False)
    return Effect(f"{key}: {summary(before, 18)} → {summary(after, 40)}", True)


def _default(node: PlannedNode, key: str) -> Json:
    defaults = {setting.key: setting.default for setting in settings_of(node.kind.Config)} if node.kind else {}
    value = read_setting(defaults, key)
    return UNSET if value in ("", [], {}) else value


def _owners_in(document: Document) -> list[str]:
    """As `Document.walk` would find them, but without a step for each of thousands of plain nodes."""
    owners, pending = [], [*(f"@{name}" for name in reversed(document.templates)), ""]
    while pending:
        key = pending.pop()
        if not key or "rules" in (document.declaration(key) or {}):
            owners.append(key)
        nodes = (node for node in reversed(document.nodes(key)) if is_node(node))
        pending += [child_key(key, node["name"]) for node in nodes if "rules" in node or _holds_nodes(node)]
    return owners


def _holds_nodes(node: Mapping[str, Any]) -> bool:
    return isinstance(config := node.get("config"), dict) and members_key(config) in config

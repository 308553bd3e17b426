"""Finds out why a rule matches nothing, and what its author may have meant."""

import difflib
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from studio.base.problems import StudioError, suggestion
from studio.materialize.paths import ANY, ONE, parse_path_filter
from studio.materialize.rules import Rule
from studio.materialize.selectors import listed, select_paths
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.registry import node_types, type_names

_NAMES_COMPARED = 150
_Index = dict[str, list[PlannedNode]]


class Diagnosis:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._indexes: dict[str, _Index] = {}

    def why_unmatched(self, rule: Rule, owner: str) -> str:
        index = self._by_name(owner)
        if hint := _unknown_word(rule.selector, index):
            return f"it matches no node; {hint}"
        path = rule.selector.get("path")
        names = [segment for segment in parse_path_filter(path) if segment not in (ONE, ANY)] if path else []
        outer = owner.split(">")
        try:
            possible = all(name in index or name in outer for name in names)
            selected = select_paths(self._plan, rule.selector, owner) if possible else []
        except StudioError as error:
            return str(error)
        if not selected:
            nearest = _nearest_path(names, index)
            return (
                f"it matches no node{f' at {path!r}' if path else ''}{nearest and f'; the nearest path is {nearest}'}"
            )
        if all(self._plan.nodes[path].sealed for path in selected):
            return f"it matches only sealed nodes, such as {selected[0]}"
        return f"no node that it matches has the setting {' or '.join(repr(offer.key) for offer in rule.offers)}"

    def _by_name(self, owner: str) -> _Index:
        if owner not in self._indexes:
            index = self._indexes[owner] = {}
            for node in self._plan.nodes.get(owner, self._plan.root).walk():
                index.setdefault(node.name, []).append(node)
        return self._indexes[owner]


def _unknown_word(selector: Mapping[str, Any], index: _Index) -> str:
    for key in ("type", "template", "name"):
        words = [word for word in listed(selector.get(key)) if isinstance(word, str)]
        choices = _choices(key, index) if words else ()
        spelled = [word.lower() if key == "type" else word.rpartition("#")[2] for word in words]
        if words and not any(word in choices for word in spelled):
            return f"none has the {key} '{words[0]}'{suggestion(words[0], _comparable(words[0], choices))}"
    return ""


def _choices(key: str, index: _Index) -> Collection[str]:
    if key == "name":
        return index
    if key == "type":
        return {name for kind in node_types().values() for name in type_names(kind)}
    return {name.rpartition("#")[2] for nodes in index.values() for node in nodes for name in node.templates}


def _nearest_path(names: Sequence[str], index: _Index) -> str:
    """The path that holds most of `names`, each mended to the nearest that exists."""
    wanted = []
    for name in names:
        wanted += [name] if name in index else difflib.get_close_matches(name, _comparable(name, index), 1, 0.5)

    def closeness(node: PlannedNode) -> tuple[int, int]:
        segments = node.path.split(">")
        return sum(name in segments for name in wanted), -len(segments)

    best = max((node for name in wanted for node in index[name]), key=closeness, default=None)
    return best.path if best else ""


def _comparable(word: str, names: Collection[str]) -> list[str]:
    """Few enough names to compare closely. A slip leaves either the start or the end of a name as it was."""
    if len(names) <= _NAMES_COMPARED:
        return list(names)
    half = max(len(word) // 2, 1)
    start, end = word[:half], word[-half:]
    return list(
        itertools.islice((name for name in names if name.startswith(start) or name.endswith(end)), _NAMES_COMPARED)
    )

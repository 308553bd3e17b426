"""Where an edit to a node's settings can be written, and the writing itself. Uses no Qt."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from studio import edits
from studio.base.names import is_within
from studio.base.problems import Place
from studio.base.values import Json
from studio.document.document import Document
from studio.document.tree import REMOVE, changed, with_config
from studio.editor.forms.schema import UNSET
from studio.editor.sessions.buffers import is_editable
from studio.sdk.plan import Plan, PlannedNode

ONLY_HERE = "Only here"


def read_setting(settings: Mapping[str, Json], key: str) -> Json:
    """The value of `key`. A dotted one may be written as such, or as an entry of the whole."""
    head, dot, entry = key.partition(".")
    if key in settings or not dot:
        return settings.get(key, UNSET)
    whole = settings.get(head)
    return read_setting(whole, entry) if isinstance(whole, Mapping) else UNSET


def changes_for(settings: Mapping[str, Json], key: str, value: Json) -> dict[str, Any]:
    """What to change in `settings` to set or remove `key`. An entry stays in the whole that holds it."""
    head, dot, entry = key.partition(".")
    if dot and key not in settings and read_setting(settings, key) is not UNSET:
        return {head: changed(settings[head], changes_for(settings[head], entry, value)) or REMOVE}
    return {key: REMOVE if value is UNSET else value}


def write_to_rule(document: Document, rule: Place, key: str, value: Json) -> Document:
    """Set or remove one key of what the rule at `rule` sets."""
    assert rule.rule is not None
    settings = document.rules(rule.declaration)[rule.rule].get("set") or {}
    if value is UNSET and read_setting(settings, key) is UNSET:
        return document
    settings = changed(settings, changes_for(settings, key, value))
    return edits.update_rule(document, rule.declaration, rule.rule, {"set": settings})


@dataclass(frozen=True)
class Spot:
    """A declaration's config or a rule; or, with a `path`, the rule by which a declaration sets one node inside it."""

    place: Place
    path: str = ""

    def written(self, document: Document) -> Mapping[str, Json]:
        if self.place.rule is not None:
            rules = document.rules(self.place.declaration)
            return rules[self.place.rule].get("set", {}) if self.place.rule < len(rules) else {}
        if not self.path:
            return document.config(self.place.declaration)
        index = self.rule_index(document)
        return {} if index is None else document.rules(self.place.declaration)[index].get("set", {})

    def holds(self, document: Document, origin: Place) -> bool:
        index = self.rule_index(document) if self.path else self.place.rule
        return (index is not None or not self.path) and replace(origin, key="") == replace(self.place, rule=index)

    def rule_index(self, document: Document) -> int | None:
        rules = document.rules(self.place.declaration)
        return next((index for index in reversed(range(len(rules))) if self._is_own(rules[index])), None)

    def write(self, document: Document, key: str, value: Json) -> Document:
        if self.place.rule is not None:
            return write_to_rule(document, self.place, key, value)
        before, owner = self.written(document), self.place.declaration
        if value is UNSET and read_setting(before, key) is UNSET:
            return document
        changes = changes_for(before, key, value)
        if not self.path:
            ((name, new),) = changes.items()
            return (
                with_config(document, owner, changes) if new is REMOVE else edits.set_config(document, owner, name, new)
            )
        index = self.rule_index(document)
        if index is None:
            return edits.set_only_here(document, owner, self.path, key, value)
        document = write_to_rule(document, replace(self.place, rule=index), key, value)
        return document if self.written(document) else edits.remove_rule(document, owner, index)

    def write_last(self, document: Document, key: str, value: Json) -> Document:
        """Write, and put the rule after all others of its owner."""
        document = self.write(document, key, value)
        index, owner = self.rule_index(document), self.place.declaration
        assert index is not None
        return edits.move_rule(document, owner, index, len(document.rules(owner)) - 1)

    def _is_own(self, rule: Mapping[str, Json]) -> bool:
        select = rule.get("select") or {}
        return (
            select.keys() == {"path", "exact"}
            and select["exact"] is True
            and "".join(str(select["path"]).split()) == self.path
            and rule.get("mode") == "override"
            and rule.get("enabled", True) is True
        )


@dataclass(frozen=True)
class Destination:
    label: str
    about: str
    spot: Callable[[PlannedNode], Spot]


@dataclass(frozen=True)
class View:
    """The containers that lead to what is inspected, from the file's root or from an open template."""

    plan: Plan
    trail: Sequence[PlannedNode]
    home: Place
    """The declaration that the first of `trail` stands for."""

    def place_of(self, node: PlannedNode) -> Place:
        return self.home if node.path == self.trail[0].path else node.place

    def is_local(self, node: PlannedNode) -> bool:
        """Whether its declaration is its alone, and not that of a template or module around it."""
        place = self.place_of(node)
        return place.file == self.home.file and is_within(place.declaration, self.home.declaration)

    def holders(self, node: PlannedNode) -> list[PlannedNode]:
        return [each for each in self.trail if node.path.startswith(f"{each.path}>")]

    def parent(self, node: PlannedNode) -> PlannedNode:
        return [self.plan.root, *self.holders(node)][-1]

    def only_here(self, node: PlannedNode) -> Spot:
        if self.is_local(node):
            return Spot(self.place_of(node))
        return self.exact(list(takewhile(self.is_local, self.holders(node)))[-1], node)

    def exact(self, owner: PlannedNode, node: PlannedNode) -> Spot:
        return Spot(self.place_of(owner), node.path.removeprefix(f"{owner.path}>"))

    def destinations(self, nodes: Sequence[PlannedNode], templates: Container[str]) -> list[Destination]:
        """The usual one first. `templates` are those of the home file."""
        first = nodes[0]
        if not self.is_local(first):
            about = f"Writes a rule with the exact path on {self.only_here(first).place.declaration or 'the graph'}"
            here = Destination(ONLY_HERE, about, self.only_here)
            if not is_editable(first.place):
                return [here]
            kind, name = shared_source(first.place)
            return [Destination(f"In the {kind}", f"Changes every use of {name}", lambda node: Spot(node.place)), here]
        here = Destination(ONLY_HERE, "Leaves its template as it is", self.only_here)
        used = {node.templates[0] if node.templates else "" for node in nodes}
        if len(used) > 1 or first.path == self.trail[0].path or (name := used.pop()) not in templates:
            return [here]
        spot = Spot(Place(self.home.file, f"@{name}"))
        return [here, Destination("In the template", f"Changes every use of {name}", lambda _node: spot)]


def shared_source(place: Place) -> tuple[str, str]:
    """`template` or `module`, and the name of the one in which `place` lies."""
    if place.declaration.startswith("@"):
        return "template", place.declaration[1:].partition(">")[0]
    return "module", place.file.name if place.file else ""

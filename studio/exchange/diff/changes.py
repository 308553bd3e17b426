"""Lists what was added, removed and changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Final, Literal

from studio.base.values import Json
from studio.exchange.diff.facts import Facts, Settings, canonical
from studio.exchange.diff.renames import with_new_names
from studio.sdk.plan import Origin, PlannedNode

NOT_SET: Final[Json] = object()
Verb = Literal["added", "removed", "changed"]


@dataclass(frozen=True, slots=True)
class Difference:
    key: str
    """Dotted, where only a part of a setting differs."""
    before: Json
    after: Json
    cause: str = ""
    """The rule, template or module that gives the new value, or that gave the old one."""
    is_by_rule: bool = False

    def as_json(self) -> dict[str, Json]:
        sides = {"before": self.before, "after": self.after, "cause": self.cause or NOT_SET}
        return {"key": self.key, **{name: value for name, value in sides.items() if value is not NOT_SET}}


@dataclass(frozen=True, slots=True)
class Change:
    verb: Verb
    path: str
    """Of the node, or of the container that holds the edge, without the root's name."""
    edge: tuple[str, str] | None = None
    differences: Sequence[Difference] = ()
    """What was added has all its settings here, and what was removed had them."""

    @property
    def title(self) -> str:
        if self.edge:
            return " → ".join(self.edge) + f" in {self.path}" * bool(self.path)
        return self.path or "the graph"

    @property
    def is_by_rule(self) -> bool:
        return self.verb == "changed" and all(each.is_by_rule for each in self.differences)

    def as_json(self) -> dict[str, Json]:
        edge = {"from": self.edge[0], "to": self.edge[1]} if self.edge else {}
        return {"change": self.verb, "path": self.path, **edge, "settings": [d.as_json() for d in self.differences]}


def changes_between(before: Facts, after: Facts) -> list[Change]:
    """Nodes in the order of `after`, then those that are gone, then edges. What went with its container is left out."""
    changes, before = [], with_new_names(before, after)
    for path, settings in after.nodes.items():
        if (old := before.nodes.get(path)) is None:
            changes.append(Change("added", path, None, _explained({}, settings, None, after.node(path))))
            continue
        was, now = before.node(path), after.node(path)
        renamed = [Difference("name", was.name, now.name)] if path and was.name != now.name else []
        if found := renamed + _explained(old, settings, was, now):
            changes.append(Change("changed", path, None, found))
    for path, settings in before.nodes.items():
        if path not in after.nodes and path.rpartition(">")[0] in after.nodes:
            changes.append(Change("removed", path, None, _explained(settings, {}, None, None)))
    for key in {**after.edges, **before.edges}:
        if key[0] in after.nodes:
            changes += _edge_changes(key, before.edges.get(key, []), after.edges.get(key, []))
    return changes


def _edge_changes(key: tuple[str, str, str], before: list[Settings], after: list[Settings]) -> Iterator[Change]:
    """Two nodes may have several edges between them."""
    gone, new = sorted(before, key=canonical), []
    for each in sorted(after, key=canonical):
        if each in gone:
            gone.remove(each)
        else:
            new.append(each)
    for old, now in zip_longest(gone, new):
        verb: Verb = "added" if old is None else "removed" if now is None else "changed"
        yield Change(verb, key[0], key[1:], _explained(old or {}, now or {}, None, None))


def _explained(old: Settings, new: Settings, was: PlannedNode | None, now: PlannedNode | None) -> list[Difference]:
    found = []
    for names, before, after in _differing((), old, new):
        giver, giver_before = _giver(now, names), _giver(was, names)
        if giver_before and giver_before.place.rule is not None and not (giver and giver.place.rule is not None):
            cause, is_by_rule = f"no longer {giver_before.label}", True
        else:
            cause = giver.label if giver and giver.kind != "node" else ""
            is_by_rule = giver is not None and giver.place.rule is not None
        if giver and giver_before and isinstance(giver.value, dict | list) and giver.value == giver_before.value:
            cause, is_by_rule = "", False  # It names the same resource or file, and that is what changed.
        found.append(Difference(".".join(names), before, after, cause, is_by_rule))
    return found


def _giver(node: PlannedNode | None, names: tuple[str, ...]) -> Origin | None:
    keys = (".".join(names[:length]) for length in range(len(names), 0, -1))
    return next((node.origins[key][0] for key in keys if node and node.origins.get(key)), None)


def _differing(names: tuple[str, ...], old: Json, new: Json) -> Iterator[tuple[tuple[str, ...], Json, Json]]:
    if old is new:
        return
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and dict in map(type, new):
        old, new = ({str(number): item for number, item in enumerate(side, 1)} for side in (old, new))
    sides: list[Json] = [{} if side is NOT_SET and other else side for side, other in ((old, new), (new, old))]
    if all(isinstance(side, dict) for side in sides):
        for key in {**sides[1], **sides[0]}:
            yield from _differing((*names, key), *(side.get(key, NOT_SET) for side in sides))
    elif canonical(old) != canonical(new):
        yield names, old, new

"""Splits edges where they cross a container's boundary, and joins them where a boundary goes away."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.base.names import RESERVED_NAMES
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.tree import Tree
from studio.edits.bodies import Ports


class Restructured(NamedTuple):
    document: Document
    names: list[str]
    """The nodes to select afterwards."""
    warnings: list[str]
    """Where the graph may now behave differently."""


@dataclass(slots=True)
class Split:
    outer: list[Tree] = field(default_factory=list)
    inner: list[Tree] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def unique(edges: Iterable[Tree]) -> list[Tree]:
    return list({json.dumps(edge, sort_keys=True): edge for edge in edges}.values())


def grouped_by(edges: Iterable[Tree], end: str) -> dict[str, list[Tree]]:
    groups: dict[str, list[Tree]] = {}
    for edge in edges:
        groups.setdefault(edge[end], []).append(edge)
    return groups


def split_incoming(edges: Sequence[Tree], box: str, start: str) -> Split:
    """Edges into nodes that move inside `box`. What a source's edges have in common stays outside."""
    split = Split()
    sources = grouped_by(edges, "from")
    for source, own in sources.items():
        for kind in ([edge for edge in own if bool(edge.get("on")) is on_error] for on_error in (False, True)):
            common = _common(kind)
            choices = dict.fromkeys(edge.get("choice") for edge in kind)
            halves = [{}] if None in choices else [{"choice": choice} for choice in choices]
            split.outer += [{"from": source, "to": box, **common, **half} for half in halves]
            for edge in kind:
                # Keys stand on both halves, as an agent's outputs follow from them. With several sources, the one
                # that brings a key may be skipped.
                keep = ["keys"] if len(sources) == 1 else []
                keep += [key for key in ("when", "trigger") if key not in common]
                split.inner.append({"from": start, "to": edge["to"], **_only(edge, keep)})
    split.inner = unique(split.inner)
    if not _is_complete(edges) or (len({bool(edge.get("on")) for edge in edges}) > 1 and len(split.inner) > 1):
        split.warnings.append(f"{_listed(grouped_by(edges, 'to'))} now wait for, and get, all that reaches '{box}'")
    return split


def split_outgoing(edges: Sequence[Tree], box: str, end: str, member_count: int) -> Split:
    """Edges out of nodes that move inside `box`."""
    failures = [edge for edge in edges if edge.get("on")]
    edges = [edge for edge in edges if not edge.get("on")]
    split = Split(outer=[{**edge, "from": box} for edge in failures])
    targets = grouped_by(edges, "to")
    for target, own in targets.items():
        common = _common(own)
        if len(targets) == 1 and "choice" not in own[0]:
            common.pop("when", None)  # It is tested inside: a graph in which nothing reaches EXIT fires no edge.
        elif "when" not in common and all("when" in edge for edge in own):
            common["when"] = " or ".join(dict.fromkeys(f"({edge['when']})" for edge in own))
        common.pop("choice", None)
        split.outer.append({"from": box, "to": target, **common})
    for edge in edges:
        split.inner.append({"from": edge["from"], "to": end, **_only(edge, ("keys", "choice", "when"))})
        # The condition may read fields beyond the keys.
        if (len(targets) > 1 or "choice" in edge) and "keys" in edge and "when" in edge:
            split.inner.append({"from": edge["from"], "to": end, **_only(edge, ("choice",))})
    split.inner = unique(split.inner)
    if not _is_complete(edges):
        split.warnings.append(f"{_listed(targets)} now wait for, and get, all that leaves '{box}'")
    if failures and member_count > 1:
        split.warnings.append(
            f"the error edge to {_listed(grouped_by(failures, 'to'))} now fires when any node in '{box}' fails"
        )
    return split


def join_incoming(outer: Sequence[Tree], inner: Sequence[Tree]) -> list[Tree]:
    """Direct edges for those into a container and those from its start."""
    return unique(_joined(first, second, len(outer) == 1) for first in outer for second in inner)


def join_outgoing(inner: Sequence[Tree], outer: Sequence[Tree]) -> list[Tree]:
    """Direct edges for those to a container's end and those out of it."""
    sources = grouped_by(inner, "from")
    joined = []
    for second in outer:
        for own in sources.values():
            # Where both halves of a split edge are still there, they belong together.
            twins = [edge for edge in own if _only(edge, ("keys", "when")) == _only(second, ("keys", "when"))]
            joined += [_joined(first, second, len(sources) == 1) for first in twins or own]
    return unique(joined)


def flows(outer: Sequence[Tree], inner: Sequence[Tree], box: str, ports: Ports) -> set[tuple[str, str, str]]:
    """Which node feeds which, and on what terms, looking through the boundary of `box`."""
    incoming = [edge for edge in outer if edge["to"] == box]
    outgoing = [edge for edge in outer if edge["from"] == box]
    found = set()
    for edge in inner:
        for first in incoming if edge["from"] == ports.start else [edge]:
            for last in outgoing if edge["to"] in ports.ends else [edge]:
                found.add((first["from"], last["to"], _terms(first, edge, last)))
    return found | {(e["from"], e["to"], _terms(e)) for e in outer if box not in (e["from"], e["to"])}


def flow_changes(before: set[tuple[str, str, str]], after: set[tuple[str, str, str]]) -> list[str]:
    pairs = sorted({f"{source} → {target}" for source, target, _ in before ^ after})
    return [f"the flow is no longer the same for {', '.join(pairs[:6])}{', …' * (len(pairs) > 6)}"] if pairs else []


def _terms(*edges: Tree) -> str:
    options = {str(edge[key]) for edge in edges for key in ("choice", "when", "on", "trigger", "keys") if key in edge}
    restated = tuple(f" == {edge['choice']!r}" for edge in edges if "choice" in edge)
    return " and ".join(sorted(each for each in options if not each.endswith(restated)))


def check_no_detour(edges: Sequence[Tree], members: Collection[str]) -> None:
    """Refuse to box `members` if the flow leaves them and comes back, which would make a cycle of a line."""
    outgoing = grouped_by((edge for edge in edges if edge["to"] not in RESERVED_NAMES), "from")

    def reached(start: str, inside: bool) -> set[str]:
        seen, pending = {start}, [start]
        while pending:
            for edge in outgoing.get(pending.pop(), ()):
                if edge["to"] not in seen and (edge["to"] in members) is inside:
                    seen.add(edge["to"])
                    pending.append(edge["to"])
        return seen

    entering = [edge for edge in edges if edge["to"] in members and edge["from"] not in members]
    entering = [edge for edge in entering if edge["from"] not in RESERVED_NAMES]
    for leaving in (edge for name in members for edge in outgoing.get(name, ()) if edge["to"] not in members):
        outside = reached(leaving["to"], inside=False) if entering else set()
        for back in entering:
            if back["from"] in outside and leaving["from"] not in reached(back["to"], inside=True):
                raise StudioError(
                    f"'{leaving['to']}' lies between '{leaving['from']}' and '{back['to']}', so it must go in with them"
                )


def _joined(first: Tree, second: Tree, is_only_source: bool) -> Tree:
    edge = {**second, **first, "from": first["from"], "to": second["to"]}
    if "keys" in second and (is_only_source or "keys" in first):
        offered = first.get("keys") or ()
        edge["keys"] = second["keys"] if is_only_source else _pick(second["keys"], offered)
    elif "keys" not in first:
        edge.pop("keys", None)
    if "when" in first and "when" in second and first["when"] != second["when"]:
        edge["when"] = f"({first['when']}) and ({second['when']})"
    if second.get("trigger") is False:
        edge["trigger"] = False
    return edge


def _pick(keys: Tree | list[str], offered: Collection[str]) -> Tree | list[str]:
    if isinstance(keys, dict):
        return {key: text for key, text in keys.items() if key in offered}
    return [key for key in keys if key in offered]


def _common(edges: Sequence[Tree]) -> Tree:
    """The options that all of `edges` share."""
    options = {key: value for edge in edges[:1] for key, value in edge.items() if key not in ("from", "to")}
    common = {key: value for key, value in options.items() if all(edge.get(key) == value for edge in edges)}
    if "when" not in common and any("when" in edge for edge in edges):
        common.pop("keys", None)  # A condition that is tested later needs the other fields too.
    return common


def _only(edge: Tree, keys: Collection[str]) -> Tree:
    return {key: value for key, value in edge.items() if key in keys}


def _is_complete(edges: Sequence[Tree]) -> bool:
    """Whether every source leads to every target, so that passing through one port changes nothing."""
    sources, targets = grouped_by(edges, "from"), grouped_by(edges, "to")
    if len(sources) <= 1 or len(targets) <= 1:
        return True
    is_plain = all(edge.keys() <= {"from", "to"} for edge in edges)
    return is_plain and len({(edge["from"], edge["to"]) for edge in edges}) == len(sources) * len(targets)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)

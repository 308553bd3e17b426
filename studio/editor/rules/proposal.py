"""Finds the simplest selector that matches just some nodes. Uses no Qt."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

from studio.materialize.selectors import listed, select_paths
from studio.sdk.plan import Plan, PlannedNode

Selector = dict[str, Any]
_SHORTEST_PREFIX = 3
# The small differences break ties towards what reads best and survives a rename.
_COSTS = {"type": 1.0, "template": 1.01, "name": 0.99, "name_regex": 2.5, "path": 1.1, "exact": 0.9}


def propose_selector(plan: Plan, paths: Collection[str], owner_path: str = "") -> Selector:
    """A selector that, in a rule of the container at `owner_path`, matches `paths` and nothing else."""
    owner_path = owner_path or plan.root.path
    wanted, nodes = set(paths), [plan.nodes[path] for path in paths]
    below = [node.path.removeprefix(f"{owner_path}>").split(">") for node in nodes]
    best: Selector = {"where": f"path in {json.dumps(sorted(wanted), ensure_ascii=False)}"}
    lowest = float("inf")
    choices = [
        [({}, None), *_with_extras(plan, owner_path, parts, wanted)]
        for parts in (_kinds(nodes), _names(nodes), _paths(below))
    ]
    for combination in product(*choices):
        extras = [extra for _, extra in combination if extra is not None]
        selector = {key: value for part, _ in combination for key, value in part.items()}
        if extras and cost(selector) < lowest and not set.intersection(*extras):
            best, lowest = selector, cost(selector)
    return best


def cost(selector: Selector) -> float:
    """Roughly how much there is to read."""
    return sum(
        _COSTS[key] * (1 + 0.6 * value.count(">") if key == "path" else len(listed(value)))
        for key, value in selector.items()
    )


def _with_extras(
    plan: Plan, owner_path: str, parts: Iterator[Selector], wanted: set[str]
) -> Iterator[tuple[Selector, set[str]]]:
    """The parts that match all that is wanted, each with what else it matches."""
    for part in {repr(part): part for part in parts}.values():
        matched = set(select_paths(plan, part, owner_path))
        if wanted <= matched:
            yield part, matched - wanted


def _one_or_list(values: Iterator[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(values))
    return distinct[0] if len(distinct) == 1 else distinct


def _kinds(nodes: Sequence[PlannedNode]) -> Iterator[Selector]:
    yield {"type": _one_or_list(node.type_name for node in nodes)}
    if all(node.templates for node in nodes):
        yield {"template": _one_or_list(node.templates[0] for node in nodes)}
        yield from ({"template": name} for name in nodes[0].templates)


def _names(nodes: Sequence[PlannedNode]) -> Iterator[Selector]:
    yield {"name": _one_or_list(node.name for node in nodes)}
    prefix = os.path.commonprefix([node.name for node in nodes])  # noqa: RUF071 - by character is what is meant
    if len(prefix) >= _SHORTEST_PREFIX:
        yield {"name_regex": prefix}  # A name holds nothing that is special in a pattern.


def _paths(below: Sequence[Sequence[str]]) -> Iterator[Selector]:
    *around, last = below[0]
    for index, name in enumerate(around):
        yield {"path": name}
        yield {"path": f"{name} > *"}
        yield {"path": " > ".join(below[0][index : index + 2])}
    if around:
        yield {"path": f"{around[0]} > ** > {last}"}
    if len({len(segments) for segments in below}) == 1:
        shared = [column[0] if len(set(column)) == 1 else "*" for column in zip(*below, strict=True)]
        yield {"path": " > ".join(shared)}
        yield {"path": " > ".join(shared), "exact": True}

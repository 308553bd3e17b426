"""Warns of a shared memory that parallel nodes use, since timing then decides what each of them remembers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from studio.base.problems import Problem
from studio.materialize.order import running_order, start_of
from studio.materialize.resolution import Resolved
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedBody, PlannedNode, PlannedResource

_PAIRS_EXAMINED = 100


def memory_warnings(plan: Plan, uses: Mapping[Resolved, Sequence[PlannedNode]]) -> Iterator[Problem]:
    users: dict[PlannedResource, list[PlannedNode]] = {}
    for resolved, nodes in uses.items():
        for memory in resolved.shared_memories:
            users.setdefault(memory, []).extend(nodes)
    orders: dict[PlannedBody, dict[str, int]] = {}
    for memory, nodes in users.items():
        if found := _parallel_users(plan, nodes, orders):
            node, other = found
            message = (
                f"the shared memory '{memory.name}' may be used here in parallel with {other}, so timing decides "
                'what is remembered; put the nodes in a row, or give each its own with {"$factory": …}'
            )
            yield node.problem(message, severity="warning")


def _parallel_users(
    plan: Plan, users: Sequence[PlannedNode], orders: dict[PlannedBody, dict[str, int]]
) -> tuple[PlannedNode, str] | None:
    holders: dict[str, dict[str, PlannedNode]] = {}
    """Container path → each child that is or holds a user → that user."""
    for user in users:
        path = user.path
        while ">" in path:
            path, _, name = path.rpartition(">")
            known = path in holders
            holders.setdefault(path, {}).setdefault(name, user)
            if known:
                break
    for path, children in holders.items():
        owner = plan.nodes.get(path, plan.root)
        if len(children) > 1 and owner.delegates:
            first, second, *_ = children.values()
            return first, second.path
        if (kind := owner.sound_kind) and issubclass(kind, Container) and kind.runs_in_parallel(owner):
            return next(iter(children.values())), f"the other items of {path}"
        if owner.body and len(children) > 1:
            if owner.body not in orders:
                orders[owner.body] = running_order(owner.body, start_of(owner))
            if pair := _parallel_pair(owner.body, orders[owner.body], list(children)):
                return children[pair[0]], children[pair[1]].path
    return None


def _parallel_pair(body: PlannedBody, rank: Mapping[str, int], names: Sequence[str]) -> tuple[str, str] | None:
    ordered = sorted((name for name in names if name in rank), key=rank.__getitem__)
    unordered = (
        (first, second)
        for first, second in itertools.pairwise(ordered)
        if first not in _ancestors(body, rank, second, rank[first])
    )
    return next((pair for pair in itertools.islice(unordered, _PAIRS_EXAMINED) if _forks(body, rank, *pair)), None)


def _ancestors(body: PlannedBody, rank: Mapping[str, int], name: str, lowest: int = 0) -> set[str]:
    """`name` and the nodes from rank `lowest` on that lead to it within one round."""
    found, pending = {name}, [name]
    while pending:
        target = pending.pop()
        for edge in body.nodes[target].incoming:
            if edge.source not in found and lowest <= rank.get(edge.source, -1) < rank[target]:
                found.add(edge.source)
                pending.append(edge.source)
    return found


def _forks(body: PlannedBody, rank: Mapping[str, int], first: str, second: str) -> bool:
    """Whether some node can start both branches. A switch that takes one route cannot, nor can a failure."""
    left, right = _ancestors(body, rank, first), _ancestors(body, rank, second)
    sides = [
        {(edge.source, edge.on_error) for name in own - other for edge in body.nodes[name].incoming if edge.trigger}
        for own, other in ((left, right), (right, left))
    ]
    forks = sides[0] & sides[1]
    if not forks:
        return {source for source, _ in sides[0]}.isdisjoint(source for source, _ in sides[1])
    return not all(_takes_one_route(body.nodes.get(source)) for source, _ in forks)


def _takes_one_route(node: PlannedNode | None) -> bool:
    return bool(node and node.sound_kind and node.sound_kind.fires_one_edge(node))

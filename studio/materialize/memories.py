"""Warns of a shared memory that parallel nodes use, since timing then decides what each of them remembers."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence

from studio.base.problems import Problem
from studio.materialize.order import running_order, start_of
from studio.materialize.resolution import Resolved
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedBody, PlannedEdge, PlannedNode, PlannedResource

_PAIRS_EXAMINED = 100
_OPPOSITES = {(ast.Eq, ast.NotEq), (ast.In, ast.NotIn), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.Lt, ast.Gt)}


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
        if owner.body and len(children) > 1 and not owner.hands_off:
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
    """Whether some node can start both branches."""
    left, right = _ancestors(body, rank, first), _ancestors(body, rank, second)
    ours, theirs = (
        [edge for name in own - other for edge in body.nodes[name].incoming if edge.trigger]
        for own, other in ((left, right), (right, left))
    )
    sources: dict[str, list[PlannedEdge]] = {}
    for edge in theirs:
        sources.setdefault(edge.source, []).append(edge)
    pairs = [(one, other) for one in ours for other in sources.get(one.source, ())]
    return not pairs or not all(_exclude_each_other(body.nodes.get(one.source), one, other) for one, other in pairs)


def _exclude_each_other(source: PlannedNode | None, one: PlannedEdge, other: PlannedEdge) -> bool:
    if one.on_error != other.on_error or (one.choice and other.choice and one.choice != other.choice):
        return True
    if one.when and other.when and _contradict(one.when.text, other.when.text):
        return True
    if source is None or source.kind is None or one.on_error:
        return False
    if source.settings is None:  # A switch that is half filled in has its own error.
        return bool(source.kind.names_nodes)
    if source.kind.fires_one_edge(source):
        return True
    routes = list(source.kind.routes(source))
    ours, theirs = ([when for target, when in routes if target == edge.target] for edge in (one, other))
    return bool(ours and theirs) and all(
        "otherwise" in pair or _contradict(*pair) for pair in itertools.product(ours, theirs)
    )


def _contradict(first: str, second: str) -> bool:
    """Whether two conditions plainly cannot both hold, as `x == 1` and `x == 2`, or `x > 1` and `x <= 1`."""
    try:
        one, other = (ast.parse(text.strip(), mode="eval").body for text in (first, second))
    except (SyntaxError, ValueError):  # A route in plain words.
        return False
    for a, b in ((one, other), (other, one)):
        match a, b:
            case ast.UnaryOp(ast.Not(), negated), _ if ast.dump(negated) == ast.dump(b):
                return True
            case ast.Compare(x, [op], [p]), ast.Compare(y, [other_op], [q]) if ast.dump(x) == ast.dump(y):
                if ast.dump(p) == ast.dump(q) and (type(op), type(other_op)) in _OPPOSITES:
                    return True
                if isinstance(p, ast.Constant) and isinstance(q, ast.Constant) and type(op) is type(other_op) is ast.Eq:
                    return p.value != q.value
    return False

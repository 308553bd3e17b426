"""Recognises the nodes of one plan in the next, after a rename, a grouping or the undoing of one. Uses no Qt."""

from collections.abc import Callable, Hashable, Iterable

from studio.sdk.plan import Plan, PlannedNode


def moved_paths(before: Plan, after: Plan) -> dict[str, str | None]:
    """Old path → new path, for each node that is no longer at its own. None if it is gone."""
    if before.nodes.keys() == after.nodes.keys():
        return {}
    old, new = dict(before.nodes), dict(after.nodes)
    moved: dict[str, str | None] = {}
    for likeness in _LIKENESSES:
        candidates = _grouped(new.values(), likeness)
        for key, nodes in _grouped(old.values(), likeness).items():
            if len(nodes) == len(candidates.get(key, ())):  # Namesakes keep their order.
                for node, twin in zip(nodes, candidates[key], strict=True):
                    del old[node.path], new[twin.path]
                    moved[node.path] = twin.path
    return {path: to for path, to in moved.items() if path != to} | dict.fromkeys(old)


def _grouped(nodes: Iterable[PlannedNode], key: Callable[[PlannedNode], Hashable]) -> dict[Hashable, list[PlannedNode]]:
    groups: dict[Hashable, list[PlannedNode]] = {}
    for node in nodes:
        groups.setdefault(key(node), []).append(node)
    return groups


def _nature(node: PlannedNode) -> Hashable:
    """What no change of structure touches."""
    leaves = sum(each.body is None for each in node.walk())
    return node.type_name, leaves, repr([each for each in node.config.items() if each[0] != "attributes"])


_LIKENESSES: tuple[Callable[[PlannedNode], Hashable], ...] = (
    lambda node: (node.path, _nature(node)),
    lambda node: (node.name, _nature(node)),
    lambda node: (node.path, node.type_name),
    lambda node: (node.name, node.type_name),
    _nature,
    lambda node: (node.path.rpartition(">")[0], node.type_name),
    lambda node: (node.type_name, node.body is None),
)
"""From the surest sign that two nodes are one to the weakest."""

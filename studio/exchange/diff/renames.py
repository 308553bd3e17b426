"""Tells a renamed node from one that was replaced."""

from collections import defaultdict

from studio.base.names import child_key, split_key
from studio.exchange.diff.facts import Facts, canonical


def with_new_names(before: Facts, after: Facts) -> Facts:
    """A node was renamed if it is gone, and one with just its settings is new beside it, and no other is like them."""
    new, gone = _by_settings(after, before), _by_settings(before, after)
    now = {"": ""}
    for path, settings in before.nodes.items():
        if path:
            holder, name = split_key(path)
            if (kept := child_key(now[holder], name)) not in after.nodes:
                likeness = canonical(settings)
                twins = new[now[holder], likeness]
                kept = twins[0] if len(twins) == len(gone[holder, likeness]) == 1 else kept
            now[path] = kept
    if all(old == path for old, path in now.items()) or len(set(now.values())) < len(now):
        return before

    def end(holder: str, name: str) -> str:
        return split_key(now.get(child_key(holder, name), name))[1]

    edges = {(now[holder], end(holder, a), end(holder, b)): each for (holder, a, b), each in before.edges.items()}
    nodes = {now[path]: settings for path, settings in before.nodes.items()}
    return Facts(before.plan, nodes, edges, {path: old for old, path in now.items()})


def _by_settings(own: Facts, other: Facts) -> defaultdict[tuple[str, str], list[str]]:
    """The paths that only `own` has, by their container and settings."""
    found = defaultdict(list)
    for path in own.nodes.keys() - other.nodes.keys():
        found[split_key(path)[0], canonical(own.nodes[path])].append(path)
    return found

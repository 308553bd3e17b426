"""Logical time, which puts messages in the order that lock-step layers would, whatever the real timing.

A time is a layer of the graph, followed by a round and a layer for each cycle around the node.
"""

from collections.abc import Sequence

Time = tuple[int, ...]


def next_time(layer: Sequence[int], after: Time) -> Time:
    """The first turn of a node at `layer` that is later than `after`."""
    # A node that was added or rewired by hand has no such turn. It simply follows what it received.
    return (_next(layer, after) if layer else None) or (after[0] + 1 if after else 0,)


def share_a_cycle(first: Time, second: Time) -> bool:
    return len(first) > 1 and len(second) > 1 and first[0] == second[0]


def later_in_same_round(time: Time, other: Time) -> bool:
    for index, (mine, theirs) in enumerate(zip(time, other, strict=False)):
        if mine != theirs:
            return index % 2 == 0 and mine > theirs
    return False


def rounds_before(time: Time) -> int:
    """How many rounds the innermost cycle has finished."""
    return time[-2] if len(time) > 1 else 0


def _next(layer: Sequence[int], after: Time) -> Time | None:
    if not after or after[0] < layer[0]:
        return _first(layer)
    if after[0] > layer[0] or len(layer) == 1 or len(after) == 1:
        return None
    inner = _next(layer[1:], after[2:])
    return (layer[0], after[1], *inner) if inner else (layer[0], after[1] + 1, *_first(layer[1:]))


def _first(layer: Sequence[int]) -> Time:
    return (layer[0], *(part for inner in layer[1:] for part in (0, inner)))

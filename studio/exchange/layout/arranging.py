"""Arranges a whole graph: left to right in layers, with few crossings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import ceil, sqrt

from studio.base.names import RESERVED_NAMES
from studio.exchange.layout.layers import Layers, forward_links, ranks
from studio.exchange.layout.measures import (
    COLUMN_GAP,
    COLUMN_STEP,
    ENDS,
    NODE_SIZE,
    PORT_SIZE,
    ROW_GAP,
    ROW_STEP,
    STARTS,
    Pair,
    Point,
    Size,
    size_of,
    snapped,
)

_LANE = 40
_WRAP_FROM = 40
_EMPTY_WIDTH = 680
"""Room for two nodes, yet narrow enough for a small window to show them nearly life-size."""


def arrange(names: Iterable[str], edges: Iterable[Pair], sizes: Mapping[str, Size] | None = None) -> dict[str, Point]:
    """A position for each of `names`, which may include ports. Edges to other names are passed over."""
    known = {name: (sizes or {}).get(name) or size_of(name) for name in names}
    links = [(a, b) for a, b in dict.fromkeys(edges) if a != b and a in known and b in known]
    linked = {name for link in links for name in link}.union(RESERVED_NAMES)
    loose = {name: size for name, size in known.items() if name not in linked}
    joined = {name: size for name, size in known.items() if name in linked}
    if not links:
        return _unconnected(loose, joined)
    positions = _layered(joined, links)
    below = snapped(max(y + known[name][1] for name, (_, y) in positions.items())) + 2 * ROW_GAP
    return positions | _in_grid(loose, (0, below))


def _layered(sizes: Mapping[str, Size], edges: Iterable[Pair]) -> dict[str, Point]:
    names = sorted(sizes, key=lambda name: name not in STARTS)
    number = {name: index for index, name in enumerate(names)}
    links = [(number[a], number[b]) for a, b in edges if b not in STARTS and a not in ENDS]
    links, order = forward_links(len(names), links)
    first, last = ({number[port] for port in ports if port in number} for ports in (STARTS, ENDS))
    rank = ranks(links, order, first, last)
    layers = Layers(rank, links)
    layers.untangle()
    centres = layers.centres([max(sizes[name][1] + ROW_GAP, ROW_STEP) for name in names], _LANE)
    return dict(zip(names, _in_bands([sizes[name] for name in names], rank, centres), strict=True))


def _in_bands(sizes: Sequence[Size], rank: Sequence[int], centres: Sequence[float]) -> Iterator[Point]:
    """A very long graph wraps like text, since no screen shows a strip a thousand times wider than high."""
    steps = [0.0] * (max(rank) + 1)
    for (width, _), layer in zip(sizes, rank, strict=True):
        steps[layer] = max(steps[layer], width + COLUMN_GAP)
    lefts = [0, *accumulate(steps)]
    tops = [centre - height / 2 for (_, height), centre in zip(sizes, centres, strict=True)]
    top = min(tops)
    band_height = (
        snapped(max(y + height for (_, height), y in zip(sizes, tops, strict=True)) - top) + ROW_STEP + ROW_GAP
    )
    per_band = max(_WRAP_FROM, ceil(sqrt(2 * len(steps) * band_height / COLUMN_STEP)))
    for layer, y in zip(rank, tops, strict=True):
        band, column = divmod(layer, per_band)
        yield snapped(lefts[layer] - lefts[layer - column]), snapped(y - top) + band * band_height


def _in_grid(sizes: Mapping[str, Size], corner: Point) -> dict[str, Point]:
    across = ceil(sqrt(len(sizes)))
    width, height = (snapped(max((size[axis] for size in sizes.values()), default=0)) for axis in (0, 1))
    return {
        name: (corner[0] + index % across * (width + COLUMN_GAP), corner[1] + index // across * (height + ROW_GAP))
        for index, name in enumerate(sizes)
    }


def _unconnected(nodes: Mapping[str, Size], ports: Mapping[str, Size]) -> dict[str, Point]:
    """Ports stand wide apart, to leave room for what will be drawn between them."""
    left = PORT_SIZE[0] + COLUMN_GAP
    positions = _in_grid(nodes, (left, 0))
    right = max([_EMPTY_WIDTH, *(x + nodes[name][0] + COLUMN_GAP for name, (x, _) in positions.items())])
    inset = (NODE_SIZE[1] - PORT_SIZE[1]) // 2
    for x, side in ((0, STARTS), (right, ENDS)):
        positions |= {port: (x, inset + row * ROW_STEP) for row, port in enumerate(p for p in ports if p in side)}
    return positions

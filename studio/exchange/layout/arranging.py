"""Arranges a whole graph: left to right in layers, with few crossings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import ceil, sqrt

from studio.base.names import RESERVED_NAMES
from studio.exchange.layout.layers import Layers, Link, forward_links, ranks
from studio.exchange.layout.measures import (
    COLUMN_GAP,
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
from studio.exchange.layout.wrapping import rows_of

_LANE = 40
_SCREEN = 1.6
_EMPTY_WIDTH = 680
"""Room for two nodes, yet narrow enough for a small window to show them nearly life-size."""


def arrange(
    names: Iterable[str],
    edges: Iterable[Pair],
    sizes: Mapping[str, Size] | None = None,
    *,
    aspect: float = _SCREEN,
    opened: Mapping[str, Size] | None = None,
) -> dict[str, Point]:
    """A position for each of `names`, which may include ports. Edges to other names are passed over.

    A long flow wraps to suit a view `aspect` times as wide as high, in which some nodes have grown to be `opened`.
    """
    known = {name: (sizes or {}).get(name) or size_of(name) for name in names}
    links = [(a, b) for a, b in dict.fromkeys(edges) if a != b and a in known and b in known]
    linked = {name for link in links for name in link}.union(RESERVED_NAMES)
    loose = {name: size for name, size in known.items() if name not in linked}
    joined = {name: size for name, size in known.items() if name in linked}
    if not links:
        return _unconnected(loose, joined)
    positions = _layered(joined, links, aspect, opened or {})
    below = snapped(max(y + known[name][1] for name, (_, y) in positions.items())) + 2 * ROW_GAP
    return positions | _in_grid(loose, (0, below))


def in_flow_order(names: Iterable[str], edges: Iterable[Pair]) -> list[str]:
    """`names` from the first that runs to the last, and then those that no edge touches."""
    names, edges = list(names), list(edges)
    linked = {end for edge in edges for end in edge}
    ordered = [*(port for port in STARTS if port in linked), *(name for name in names if name in linked)]
    known = set(ordered)
    rank = dict(zip(ordered, _ranked(ordered, (edge for edge in edges if known.issuperset(edge)))[0], strict=True))
    return sorted(names, key=lambda name: rank.get(name, len(ordered) + 1))


def _ranked(names: Sequence[str], edges: Iterable[Pair]) -> tuple[list[int], list[Link], set[Link]]:
    """The layer of each name, the links that lead on, and those that close a cycle."""
    number = {name: index for index, name in enumerate(names)}
    links = [(number[a], number[b]) for a, b in edges if b not in STARTS and a not in ENDS]
    forward, order = forward_links(len(names), links)
    first, last = ({number[port] for port in ports if port in number} for ports in (STARTS, ENDS))
    return ranks(forward, order, first, last), forward, set(links).difference(forward)


def _layered(
    sizes: Mapping[str, Size], edges: Iterable[Pair], aspect: float, opened: Mapping[str, Size]
) -> dict[str, Point]:
    names = sorted(sizes, key=lambda name: name not in STARTS)
    rank, links, back = _ranked(names, edges)
    columns: list[list[int]] = [[] for _ in range(max(rank) + 1)]
    for vertex, layer in enumerate(rank):
        columns[layer].append(vertex)
    shown = [[opened.get(names[vertex]) or sizes[names[vertex]] for vertex in column] for column in columns]
    rows = rows_of(shown, [(rank[target], rank[source]) for source, target in back], aspect)
    row_of = {layer: number for number, row in enumerate(rows) for layer in row}
    inside: list[list[Link]] = [[] for _ in rows]
    for source, target in links:
        if row_of[rank[source]] == row_of[rank[target]]:
            inside[row_of[rank[source]]].append((source, target))

    positions: dict[str, Point] = {}
    # Later rows begin under the first node, not under the port, so that columns and the gaps between them line up.
    indent, top = sizes[names[0]][0] + COLUMN_GAP if names[0] in STARTS else 0, 0.0
    for row, own_links in zip(rows, inside, strict=True):
        members = {vertex: index for index, vertex in enumerate(sorted(v for layer in row for v in columns[layer]))}
        if not members:
            continue
        own_sizes = [sizes[names[vertex]] for vertex in members]
        layers = Layers([rank[v] - row.start for v in members], [(members[a], members[b]) for a, b in own_links])
        points = list(_in_row(layers, own_sizes, (indent if row.start else 0, top)))
        positions.update(zip((names[vertex] for vertex in members), points, strict=True))
        top = snapped(max(y + height for (_, y), (_, height) in zip(points, own_sizes, strict=True))) + 2 * ROW_GAP
    return positions


def _in_row(layers: Layers, sizes: Sequence[Size], corner: Point) -> Iterator[Point]:
    layers.untangle()
    centres = layers.centres([max(height + ROW_GAP, ROW_STEP) for _, height in sizes], _LANE)
    steps = [0.0] * len(layers.layers)
    for (width, _), layer in zip(sizes, layers.rank, strict=False):
        steps[layer] = max(steps[layer], width + COLUMN_GAP)
    lefts = [corner[0], *(corner[0] + left for left in accumulate(steps))]
    tops = [centre - height / 2 for (_, height), centre in zip(sizes, centres, strict=True)]
    shift = corner[1] - min(tops)
    for layer, y in zip(layers.rank, tops, strict=False):
        yield snapped(lefts[layer]), snapped(y + shift)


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

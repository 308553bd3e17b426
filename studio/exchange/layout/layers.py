"""The steps of a layered drawing (Sugiyama's method) on numbered vertices. None recurses or is quadratic."""

from bisect import bisect_right, insort
from collections.abc import Collection, Iterable, Sequence
from statistics import median

Link = tuple[int, int]

_ORDER_SWEEPS = 8
_ALIGN_SWEEPS = 4
_LANES_PER_VERTEX = 3
_LANE_WEIGHT = 0.001


def forward_links(count: int, links: Iterable[Link]) -> tuple[list[Link], list[int]]:
    """The links without those that close a cycle, searching from vertex 0 on, and a topological order."""
    successors: list[list[int]] = [[] for _ in range(count)]
    entered = set()
    for source, target in links:
        successors[source].append(target)
        entered.add(target)
    kept: list[Link] = []
    finished: list[int] = []
    is_open: dict[int, bool] = {}
    for root in sorted(range(count), key=entered.__contains__):
        if root in is_open:
            continue
        is_open[root] = True
        trail = [(root, iter(successors[root]))]
        while trail:
            vertex, rest = trail[-1]
            following = next(rest, None)
            if following is None:
                is_open[vertex] = False
                finished.append(trail.pop()[0])
            elif not is_open.get(following):
                kept.append((vertex, following))
                if following not in is_open:
                    is_open[following] = True
                    trail.append((following, iter(successors[following])))
    return kept, finished[::-1]


def ranks(links: Iterable[Link], order: Sequence[int], first: Collection[int], last: Collection[int]) -> list[int]:
    """A layer for each vertex such that every link points right, and `first` and `last` have their own."""
    successors: list[list[int]] = [[] for _ in order]
    fed = [0] * len(order)
    for source, target in links:
        successors[source].append(target)
        fed[target] += 1
    rank = [int(bool(first) and vertex not in first) for vertex in range(len(order))]
    for vertex in order:
        for target in successors[vertex]:
            rank[target] = max(rank[target], rank[vertex] + 1)
    end = max((layer for vertex, layer in enumerate(rank) if vertex not in last), default=-1) + 1
    for vertex in last:
        rank[vertex] = end
    # Moving right shortens more links than it stretches.
    for vertex in reversed(order):
        if vertex not in first and len(successors[vertex]) > fed[vertex]:
            rank[vertex] = min(rank[target] for target in successors[vertex]) - 1
    return rank


class Layers:
    """Vertices in layers. A link that skips layers gets a lane: a filler vertex in each that it crosses."""

    def __init__(self, rank: Sequence[int], links: Iterable[Link]) -> None:
        self.rank = list(rank)
        self.before: list[list[int]] = [[] for _ in rank]
        self.after: list[list[int]] = [[] for _ in rank]
        spare = 500 + _LANES_PER_VERTEX * len(rank)
        for source, target in sorted(links, key=lambda link: rank[link[1]] - rank[link[0]]):
            spare -= rank[target] - rank[source] - 1
            if spare < 0:
                break
            self._join(source, target)
        self.layers: list[list[int]] = [[] for _ in range(max(rank) + 1)]
        self._fill_depth_first()

    def untangle(self) -> None:
        """Sort each layer by where its neighbours are, and keep the order with the fewest crossings."""
        slot = [0] * len(self.rank)
        for layer in self.layers:
            _number(layer, slot)
        best, fewest = [list(layer) for layer in self.layers], self._crossings(slot)
        for sweep in range(_ORDER_SWEEPS):
            if not fewest:
                break
            layers, neighbours = self._direction(sweep)
            for layer in layers:
                _sort_by_neighbours(layer, neighbours, slot)
            if (crossings := self._crossings(slot)) < fewest:
                best, fewest = [list(layer) for layer in self.layers], crossings
        self.layers = best

    def centres(self, heights: Sequence[float], lane_height: float) -> list[float]:
        """The middle of each vertex: as near to its neighbours as the order and the heights allow.

        Lanes give way to nodes, which keeps a chain straight beside an edge that skips it.
        """
        height = [*heights, *[lane_height] * (len(self.rank) - len(heights))]
        weight = [*[1.0] * len(heights), *[_LANE_WEIGHT] * (len(self.rank) - len(heights))]
        centre = [0.0] * len(height)
        for layer in self.layers:
            _pack(layer, [0.0] * len(layer), height, weight, centre)
        for sweep in range(_ALIGN_SWEEPS + 1):
            layers, neighbours = self._direction(sweep)
            for layer in layers:
                wishes = [_wish(vertex, neighbours[vertex], centre, len(heights)) for vertex in layer]
                _pack(layer, wishes, height, weight, centre)
        return centre[: len(heights)]

    def _direction(self, sweep: int) -> tuple[list[list[int]], list[list[int]]]:
        return (self.layers[::-1], self.after) if sweep % 2 else (self.layers, self.before)

    def _join(self, source: int, target: int) -> None:
        for layer in range(self.rank[source] + 1, self.rank[target]):
            self.after[source].append(len(self.rank))
            self.before.append([source])
            self.after.append([])
            source = len(self.rank)
            self.rank.append(layer)
        self.after[source].append(target)
        self.before[target].append(source)

    def _fill_depth_first(self) -> None:
        """A search from a loose end keeps neighbours together, which leaves the sweeps little to undo."""
        seen = set()
        pending = sorted(range(len(self.rank)), key=lambda v: (len(self.before[v]) + len(self.after[v]), self.rank[v]))
        pending.reverse()
        while pending:
            vertex = pending.pop()
            if vertex not in seen:
                seen.add(vertex)
                self.layers[self.rank[vertex]].append(vertex)
                pending.extend(reversed(self.before[vertex]))
                pending.extend(sorted(self.after[vertex], reverse=True))

    def _crossings(self, slot: Sequence[int]) -> int:
        total = 0
        for layer in self.layers:
            ends: list[int] = []
            for vertex in layer:
                for end in sorted([slot[target] for target in self.after[vertex]]):
                    total += len(ends) - bisect_right(ends, end)
                    insort(ends, end)
        return total


def _number(layer: Sequence[int], slot: list[int]) -> None:
    for index, vertex in enumerate(layer):
        slot[vertex] = index


def _sort_by_neighbours(layer: list[int], neighbours: Sequence[Sequence[int]], slot: list[int]) -> None:
    """Vertices without neighbours on that side keep their slots."""
    mean = {v: sum(map(slot.__getitem__, neighbours[v])) / len(neighbours[v]) for v in layer if neighbours[v]}
    moved = iter(sorted(mean, key=mean.__getitem__))
    layer[:] = [next(moved) if vertex in mean else vertex for vertex in layer]
    _number(layer, slot)


def _wish(vertex: int, neighbours: Sequence[int], centre: Sequence[float], first_lane: int) -> float:
    if len(neighbours) > 1:
        return median(centre[other] for other in [v for v in neighbours if v < first_lane] or neighbours)
    return centre[neighbours[0] if neighbours else vertex]


def _pack(
    layer: Sequence[int], wishes: Sequence[float], height: Sequence[float], weight: Sequence[float], centre: list[float]
) -> None:
    """The least-squares fit to `wishes` without overlap: neighbours that collide move as one block."""
    offsets: list[float] = []
    blocks: list[tuple[float, float, int]] = []
    stacked = 0.0
    for vertex, wish in zip(layer, wishes, strict=True):
        offsets.append(stacked + height[vertex] / 2)
        stacked += height[vertex]
        pull, mass, size = (wish - offsets[-1]) * weight[vertex], weight[vertex], 1
        while blocks and blocks[-1][0] * mass > pull * blocks[-1][1]:
            above = blocks.pop()
            pull, mass, size = pull + above[0], mass + above[1], size + above[2]
        blocks.append((pull, mass, size))
    shifts = (pull / mass for pull, mass, size in blocks for _ in range(size))
    for vertex, offset, shift in zip(layer, offsets, shifts, strict=True):
        centre[vertex] = offset + shift

import random
from itertools import combinations, pairwise

import pytest

from studio.document.document import Document
from studio.exchange.layout import arrange, laid_out, place_missing, size_of


def overlapping(positions):
    return [
        (a, b)
        for (a, p), (b, q) in combinations(positions.items(), 2)
        if all(-size_of(b)[axis] < q[axis] - p[axis] < size_of(a)[axis] for axis in (0, 1))
    ]


def crossings(positions, edges):
    return sum(
        positions[a][0] == positions[c][0]
        and (positions[a][1] - positions[c][1]) * (positions[b][1] - positions[d][1]) < 0
        for (a, b), (c, d) in combinations(edges, 2)
    )


def random_graph(rng):
    names = ["ENTRY", *(f"n{i}" for i in range(rng.randint(0, 30))), "EXIT"]
    return names, [(rng.choice(names), rng.choice([*names, "gone"])) for _ in range(rng.randint(0, 50))]


def test_a_chain_is_one_straight_row_from_left_to_right():
    names = ["ENTRY", "a", "b", "EXIT"]
    positions = arrange(reversed(names), pairwise(names))
    assert sorted(names, key=positions.get) == names
    assert len({positions[name][1] + size_of(name)[1] / 2 for name in names}) == 1


def test_a_cycle_starts_where_the_flow_enters_it():
    edges = [("critic", "writer"), ("writer", "critic"), ("ENTRY", "writer"), ("critic", "EXIT"), ("critic", "critic")]
    positions = arrange(["critic", "writer", "EXIT", "ENTRY"], edges)
    assert sorted(positions, key=positions.get) == ["ENTRY", "writer", "critic", "EXIT"]


@pytest.mark.parametrize("seed", range(10))
def test_a_shuffled_zigzag_is_drawn_without_crossings(seed):
    edges = [(f"a{i}", f"b{j}") for i in range(8) for j in (i, i + 1)]
    names = sorted({name for edge in edges for name in edge})
    random.Random(seed).shuffle(names)
    assert crossings(arrange(names, edges), edges) == 0


@pytest.mark.parametrize("seed", range(60))
def test_any_graph_is_placed_without_overlap_between_its_ports(seed):
    names, edges = random_graph(random.Random(seed))
    positions = arrange(names, edges)
    assert set(positions) == set(names)
    assert not overlapping(positions)
    for a, b in edges:
        if a != b and b != "gone":
            assert all(positions["ENTRY"][0] <= positions[end][0] for end in (a, b))
            assert not any(
                x > positions["EXIT"][0] and y >= positions["EXIT"][1] for x, y in map(positions.get, (a, b))
            )


@pytest.mark.parametrize("seed", range(60))
def test_only_missing_nodes_are_placed_and_they_cover_nothing(seed):
    rng = random.Random(seed)
    names, edges = random_graph(rng)
    share = rng.random()
    known = {name: point for name, point in arrange(names, edges).items() if rng.random() < share}
    added = place_missing(names, edges, known)
    assert set(added) == set(names) - set(known)
    assert not overlapping(known | added)


def test_a_chain_of_thousands_wraps_into_rows():
    names = [f"n{i}" for i in range(5000)]
    xs, ys = zip(*arrange(names, pairwise(names)).values(), strict=True)
    assert 1 < max(xs) / max(ys) < 4


@pytest.mark.parametrize("aspect", [0.6, 1.6, 3])
def test_a_long_flow_wraps_to_suit_the_view_and_keeps_each_cycle_in_one_row(aspect):
    names = [f"n{i}" for i in range(48)]
    cycles = [(names[i + 2], names[i]) for i in range(0, 48, 3)]
    positions = arrange(["ENTRY", *names, "EXIT"], [*pairwise(["ENTRY", *names, "EXIT"]), *cycles], aspect=aspect)
    xs, ys = zip(*positions.values(), strict=True)
    assert 0.6 < (max(xs) + 200) / (max(ys) + 90) / aspect < 1.7
    assert all(positions[last][1] == positions[first][1] for last, first in cycles)


def test_laying_out_a_document_covers_containers_and_templates_and_keeps_what_is_there():
    body = {"nodes": [{"name": "x", "type": "set"}], "edges": [{"from": "controller", "to": "x"}]}
    document = Document(
        {
            "format": 1,
            "name": "demo",
            "templates": {"T": {"type": "loop", "config": body}},
            "nodes": [{"name": "sub", "type": "loop", "config": body}, {"name": "t", "template": "T"}],
            "edges": [{"from": "ENTRY", "to": "sub"}],
            "layout": {"sub": [7, 9]},
        }
    )
    result = laid_out(document)
    assert set(result.data["layout"]) == {"sub", "t", "ENTRY", "sub>x", "sub>CONTROLLER", "@T>x", "@T>CONTROLLER"}
    assert result.data["layout"]["sub"] == [7, 9]
    assert laid_out(result) is result

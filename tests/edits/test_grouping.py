import json
import random

import pytest

from studio import edits
from studio.base.problems import StudioError
from studio.document.storage import dump_document
from studio.materialize.build import materialize
from tests.support.documents import box, calc, document, edge, ends, in_a_row, line, result_of, setting

ROW = in_a_row(
    calc("a", n="n + 1"),
    calc("b", n="n * 2"),
    calc("c", n="n - 3"),
    layout={"a": [0, 0], "b": [200, 10], "c": [400, 0]},
)


def test_a_group_takes_the_place_of_its_nodes_and_ungrouping_restores_the_file():
    grouped, names, warnings = edits.group(ROW, "", ["c", "b"])
    assert (names, warnings, grouped.position("group")) == (["group"], [], (200, 0))
    assert ends(grouped) == [("ENTRY", "a"), ("a", "group"), ("group", "EXIT")]
    assert ends(grouped, "group") == [("ENTRY", "b"), ("b", "c"), ("c", "EXIT")]
    assert json.dumps(edits.ungroup(grouped, "group").document.data) == json.dumps(ROW.data)


def test_a_loop_repeats_and_a_map_spreads_what_was_grouped():
    assert result_of(edits.group(ROW, "", ["b"], "loop").document, n=0) == {"n": 5}
    graph = edits.group(in_a_row(calc("a", twice="item * 2")), "", ["a"], "map").document
    assert result_of(graph, items=[1, 2])["twice"] == [2, 4]


def test_a_drawn_cycle_keeps_its_conditions_whichever_part_is_grouped():
    edges = [*line("ENTRY", "write", "judge"), edge("judge", "write", when="n < 3", keys=["note"])]
    edges.append(edge("judge", "EXIT", when="n >= 3", keys=["n"]))
    graph = document([calc("write", n="n + 1"), calc("judge", note="n")], edges)
    for names in (["write"], ["judge"], ["write", "judge"]):
        grouped = edits.group(graph, "", names).document
        assert result_of(grouped, n=0) == result_of(edits.ungroup(grouped, "group").document, n=0) == {"n": 3}


def test_a_switch_is_led_to_the_group_but_not_cut_off_from_its_choices():
    switch = {"name": "s", "type": "switch", "config": {"routes": [{"to": "a", "when": "n"}], "default": "b"}}
    graph = document(
        [switch, calc("a", r="1"), calc("b", r="2")], [*line("ENTRY", "s", "a", "EXIT"), *line("s", "b", "EXIT")]
    )
    grouped = edits.group(graph, "", ["a"]).document
    assert [result_of(grouped, n=n)["r"] for n in (1, 0)] == [1, 2]
    assert edits.ungroup(grouped, "group").document.config("s") == switch["config"]
    for names in (["a", "b"], ["s"]):
        with pytest.raises(StudioError, match="'s' could no longer choose between 'a' and 'b'"):
            edits.group(graph, "", names)


def test_an_error_edge_still_catches_the_failure():
    graph = document(
        [calc("a", n="1 / n"), calc("mend", n="-1")],
        [*line("ENTRY", "a", "EXIT"), edge("a", "mend", on="error"), edge("mend", "EXIT")],
    )
    assert [result_of(edits.group(graph, "", ["a"]).document, n=n)["n"] for n in (2, 0)] == [0.5, -1]


def test_a_gap_in_the_selection_is_named():
    with pytest.raises(StudioError, match="'b' lies between 'a' and 'c'"):
        edits.group(ROW, "", ["a", "c"])


def test_path_filters_follow_nodes_to_their_new_level():
    rule = {"mode": "override", "select": {"path": "outer>b"}, "set": {"retries": 1}}
    graph = edits.set_only_here(
        in_a_row(box("outer", [calc("a"), calc("b")]), rules=[rule]), "outer", "a", "retries", 2
    )
    grouped = edits.group(graph, "outer", ["a", "b"]).document
    assert setting(grouped, "retries") == {"outer>group>a": 2, "outer>group>b": 1}
    assert edits.ungroup(grouped, "outer>group").document.data == graph.data


@pytest.mark.parametrize("path", ["a>critic", "**>a>critic", "g>a>critic"])
def test_a_filter_that_loses_its_container_matches_no_namesake(path):
    rule = {"mode": "override", "select": {"path": path}, "set": {"retries": 1}}
    graph = in_a_row(box("a", [calc("writer"), calc("critic")]), box("b", [calc("critic")]), rules=[rule])
    for result in (edits.ungroup(graph, "a"), edits.move_out(graph, "a", ["critic"])):
        assert setting(result.document, "retries") == {"critic": 1}


def test_ungrouping_hands_on_what_the_container_gave_its_nodes():
    inner = box("a", [calc("a", n="n + k + ${V}"), calc("z")], attributes={"k": 10}, vars={"V": 100})
    graph = in_a_row({**inner, "rules": [{"mode": "default", "set": {"retries": 1}}]}, calc("z"))
    flat, names, _ = edits.ungroup(graph, "a")
    assert (names, result_of(flat, n=1), setting(flat, "retries")) == (["a", "z2"], {"n": 111}, {"a": 1, "z2": 1})


@pytest.mark.parametrize("name", ["a", "c"])
def test_a_neighbour_moves_in_and_out_again(name):
    graph = edits.group(ROW, "", ["b"]).document
    inside, _, warnings = edits.move_into(graph, "", [name], "group")
    assert (set(inside.node_indexes("group")), warnings, result_of(inside, n=4)) == ({name, "b"}, [], {"n": 7})
    outside = edits.move_out(inside, "group", [name]).document
    assert (set(ends(outside)), ends(outside, "group")) == (set(ends(graph)), ends(graph, "group"))


def test_a_node_that_moves_out_takes_its_resources_along():
    agent = {"name": "a", "type": "agent", "config": {"memories": [{"$shared": "m"}]}}
    graph = in_a_row(box("sub", [agent, calc("b")], resources={"m": {"type": "history_memory"}}))
    assert materialize(edits.move_out(graph, "sub", ["a"]).document).errors == []


def random_graph(rng):
    names = [f"n{index}" for index in range(rng.randint(2, 6))]
    nodes, edges = [], []
    for index, name in enumerate(names):
        sources = rng.sample(["ENTRY", *names[:index]], min(index + 1, rng.choice([1, 1, 2])))
        # It records what it saw, so a field that arrives by a new way changes the result.
        nodes.append(calc(name, **{name: f"[n for n in {names} if has(n)]"}))
        for source in sources:
            keys = {"keys": ["x"] if source == "ENTRY" else ["x", source]}
            edges.append(edge(source, name, **rng.choice([{}, {}, {}, {"when": "x > 0"}, {"when": "x < 2"}, keys])))
    leaves = [name for name in names if all(each["from"] != name for each in edges)]
    return document(nodes, [*edges, *(edge(name, "EXIT") for name in leaves)])


def behaviour(graph):
    assert materialize(graph).errors == []
    found = []
    for x in range(3):
        try:
            found.append(result_of(graph, x=x))
        except StudioError:
            found.append("nothing reached EXIT")
    return found


def random_step(rng, graph):
    scope = rng.choice([key for key, _ in graph.walk() if graph.nodes(key)])
    names = list(graph.node_indexes(scope))
    some, other = rng.sample(names, rng.randint(1, min(3, len(names)))), rng.choice(names)
    key = f"{scope}>{other}" if scope else other
    return rng.choice([
        lambda: edits.group(graph, scope, some), lambda: edits.ungroup(graph, key),
        lambda: edits.move_into(graph, scope, some[:1], other), lambda: edits.move_out(graph, scope, some[:1]),
    ])()  # fmt: skip


@pytest.mark.parametrize("seed", range(2))
def test_random_restructuring_keeps_the_behaviour_or_warns(seed):
    rng, kept = random.Random(seed), 0
    for _ in range(40):
        graph = random_graph(rng)
        before = behaviour(graph)
        for _ in range(8):
            try:
                new, _, warnings = random_step(rng, graph)
            except StudioError:
                continue
            after = behaviour(new)
            assert warnings or after == before, dump_document(graph) + dump_document(new)
            graph, before, kept = new, after, kept + (not warnings)
    assert kept > 50

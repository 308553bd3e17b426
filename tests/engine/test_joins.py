import pytest

from studio.sdk.output import Delta, NodeOutput
from tests.support.graphs import box, calc, call, edge, failure, graph, node, output, put, wires


def adds(name):
    return node(name, "set", append={"log": repr(name)})


def drops(name, key):
    return call(name, lambda state: NodeOutput([Delta.delete(key)]))


def rivals(reducer, *values):
    nodes = [put(f"n{index}", v=value) for index, value in enumerate(values)]
    return graph(nodes, ",".join(f"ENTRY {each['name']} EXIT" for each in nodes), reducers={"v": reducer})


@pytest.mark.parametrize(
    ("reducer", "values", "joined"),
    [
        ("collect", [1, [2], 1], [1, [2], 1]),
        ("replace", [1, 2], 2),
        ("concat", ["a", "b"], "ab"),
        ("concat", [[1], [2]], [1, 2]),
        ("merge", [{"a": 1, "b": 1}, {"b": 2}], {"a": 1, "b": 2}),
        ("sum", [1, 2.5], 3.5),
        ("min", [3, 2], 2),
    ],
)
def test_a_reducer_takes_rivals_in_edge_order(reducer, values, joined):
    assert output(rivals(reducer, *values)) == {"v": joined}


@pytest.mark.parametrize("reducer", ["error", "sum", "merge", "max"])
def test_a_reducer_that_cannot_join_names_itself_and_the_field(reducer):
    assert f"the reducer '{reducer}' could not join the field 'v'" in failure(rivals(reducer, 1, "x"))


@pytest.mark.parametrize(
    "source", ["def f(values): return max(values, key=len)", "def f(a, b): return max(a, b, key=len)"]
)
def test_a_reducer_may_be_a_function_of_a_list_or_of_two(tmp_path, source):
    (tmp_path / "r.py").write_text(source)
    assert output(rivals(f"{tmp_path / 'r.py'}:f", "a", "long", "bb")) == {"v": "long"}


def test_a_write_inside_a_container_replaces_what_the_container_received():
    inner = box("sub", "graph", [put("p", v="new")], [edge("ENTRY", "p", keys=[]), edge("p", "EXIT")])
    assert output(graph([inner], "ENTRY sub EXIT, ENTRY EXIT"), {"v": "old"}) == {"v": "new"}


def test_a_field_that_passes_through_a_container_is_still_the_same_write():
    nodes = [box("a", "graph", [put("p")]), box("b", "loop", [put("p")], max_iterations=2)]
    assert output(graph(nodes, "ENTRY a EXIT, ENTRY b EXIT"), {"v": 1}) == {"v": 1}


def test_a_containers_own_reduction_survives_an_outer_join():
    inner = box("sub", "graph", [put("a", v=1), put("b", v=2)], "ENTRY a EXIT, ENTRY b EXIT", reducers={"v": "sum"})
    assert output(graph([inner], "ENTRY sub EXIT, ENTRY EXIT"), {"v": 0}) == {"v": 3}


def test_a_reduced_value_stands_for_its_rivals_at_a_later_join():
    nodes = [put("a", v=1), put("b", v=2), put("both"), calc("a2", v="v * 10")]
    assert output(graph(nodes, "ENTRY a both EXIT, ENTRY b both, a a2 EXIT")) == {"v": [2, 10]}


def test_a_delete_beats_a_stale_copy_and_loses_to_a_rival_value():
    assert output(graph([drops("d", "v")], "ENTRY d EXIT, ENTRY EXIT"), {"v": 1}) == {}
    assert output(graph([drops("d", "v"), put("p", v=2)], "ENTRY d EXIT, ENTRY p EXIT"), {"v": 1}) == {"v": 2}


def test_appends_merge_once_each_over_crossed_joins():
    edges = "ENTRY a c EXIT, ENTRY b d EXIT, a d, b c"
    assert output(graph([adds(name) for name in "abcd"], edges), {"log": [0]}) == {"log": [0, "a", "b", "c", "d"]}


def test_a_branch_that_never_received_a_list_still_adds_to_it():
    edges = [edge("ENTRY", "a", keys=[]), *wires("a EXIT, ENTRY b EXIT")]
    assert output(graph([adds("a"), adds("b")], edges), {"log": [0]}) == {"log": [0, "a", "b"]}


def test_an_append_and_a_put_are_rivals():
    document = graph([adds("a"), put("p", log=["new"])], "ENTRY a EXIT, ENTRY p EXIT")
    assert output(document, {"log": [0]}) == {"log": [[0, "a"], ["new"]]}


def test_an_attribute_travels_only_by_name_and_is_one_write():
    edges = [*wires("ENTRY a, ENTRY b"), edge("a", "EXIT", keys=["tone"]), edge("b", "EXIT", keys=["tone"])]
    assert output(graph([put("a"), put("b")], edges, attributes={"tone": "dry", "unsent": 1})) == {"tone": "dry"}


def test_arrivals_keep_what_each_edge_brought():
    look = call("look", lambda state: {"seen": [[each.source, each["v"]] for each in state.arrivals]})
    document = graph([put("a", v=1), put("b", v=2), look], "ENTRY b look EXIT, ENTRY a look")
    assert output(document)["seen"] == [["b", 2], ["a", 1]]

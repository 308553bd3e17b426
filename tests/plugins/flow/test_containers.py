import pytest

from tests.support.agents import agent
from tests.support.graphs import box, calc, edge, failure, graph, node, output, play, put, wires
from tests.support.model_server import error


@pytest.mark.parametrize(
    ("config", "edges", "reason"),
    [
        ({"max_iterations": 2}, None, "reached max_iterations (2)"),
        ({"until": "iteration == 3"}, None, "until held after pass 3"),
        ({}, "CONTROLLER p TERMINATE", "reached TERMINATE in pass 1"),
        ({}, "CONTROLLER p", "nothing returned to CONTROLLER in pass 1"),
    ],
)
def test_a_loops_last_event_says_why_it_ended(config, edges, reason):
    assert play(graph([box("l", "loop", [put("p")], edges, **config)])).spans["g>l"].end["reason"] == reason


def test_a_key_that_the_controller_lacks_so_far_is_left_out():
    edges = [edge("CONTROLLER", "p", keys=["note"]), edge("p", "CONTROLLER")]
    assert output(graph([box("l", "loop", [put("p", note="{note?}x")], edges, max_iterations=2)])) == {"note": "xx"}


def test_item_and_iteration_hide_fields_of_the_same_name():
    inner = box("l", "loop", [calc("p", seen="[item, iteration]")], max_iterations=1)
    result = output(graph([box("m", "map", [inner], over="[7]")]), {"item": "field", "iteration": "field"})
    assert result == {"item": "field", "iteration": "field", "seen": [[7, 1]]}


def test_a_map_leaves_null_where_an_item_wrote_nothing():
    edges = [edge("ENTRY", "p", when="n > 1"), *wires("p EXIT")]
    assert output(graph([box("m", "map", [calc("p", v="n")], edges, over="[1, 2]", **{"as": "n"})])) == {"v": [None, 2]}


def test_an_empty_map_gives_empty_lists():
    assert output(graph([box("m", "map", [calc("p", v="item")], over="[]")])) == {"v": []}


def test_a_map_over_something_else_says_what_it_got():
    assert "'xs' gave text" in failure(graph([box("m", "map", [put("p")], over="xs")]), {"xs": "abc"})


def test_a_subgraph_in_which_nothing_reaches_exit_fires_no_edges():
    trace = play(graph([box("sub", "graph", [put("p")], "ENTRY p"), put("after")], "ENTRY sub after EXIT, ENTRY EXIT"))
    assert trace.spans["g>after"].status == "skipped"


@pytest.mark.parametrize(("mode", "n", "taken"), [(" First", 9, "a"), ("all", 9, ["a", "b"]), ("all", 0, "c")])
def test_a_switch_takes_the_first_route_all_routes_or_its_default(mode, n, taken):
    switch = node(
        "s", "switch", mode=mode, routes=[{"to": "a", "when": "n > 5"}, {"to": "b", "when": "n"}], default="c"
    )
    nodes = [switch, *(put(name, way=name) for name in "abc")]
    assert output(graph(nodes, "ENTRY s a EXIT, s b EXIT, s c EXIT"), {"n": n})["way"] == taken


def test_text_from_a_var_is_not_scanned_for_placeholders():
    document = graph([put("p", v="${TEXT} {x}")], vars={"TEXT": "{x}"})
    assert output(document, {"x": 1})["v"] == "{x} 1"


@pytest.mark.parametrize(("mode", "expected"), [("null", [[0, 4], None, [2, 3]]), ("skip", [[0, 4], [2, 3]])])
def test_a_map_can_go_on_past_an_item_that_fails(mode, expected):
    def sharing(**config):
        inner = [calc("share", part="[n, 12 // item]")]
        return graph([box("each", "map", inner, over="items", index="n", failed_items=mode, **config)])

    assert output(sharing(), {"items": [3, 0, 4]})["part"] == expected
    assert output(sharing(flatten=True), {"items": [3, 0, 4]})["part"] == [0, 4, 2, 3]
    assert output(sharing(), {"items": [0]})["part"] == expected[1:-1]


async def test_a_resume_does_not_try_again_an_item_that_the_map_went_past(bench, server):
    each = box(
        "each", "map", [agent(outputs=["text"], max_retries=0)], over="[1, 2]", failed_items="null", max_parallel=1
    )
    plan = bench.plan(each, agent("last", max_retries=0))
    server.script = [error(400, "no"), "two", error(400, "no"), "done"]
    first = await bench.run(plan)
    again = await bench.run(plan, past=first.trace)
    assert (again.output["text"], again.output["message"], len(server.requests)) == ([None, "two"], "done", 4)

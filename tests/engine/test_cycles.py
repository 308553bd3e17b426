from studio.sdk.output import Next, NodeOutput
from tests.support.graphs import box, calc, call, edge, failure, graph, output, play, put, runs_of, wires


def breaking(source, target, **options):
    return edge(source, target, **options, **{"break": True})


def counter(name):
    return call(name, lambda state: {name: state.get(name, 0) + 1})


def test_a_cycle_entered_at_two_members_fails_naming_both():
    error = failure(graph([put("a"), put("b")], "ENTRY a b a, ENTRY b EXIT"))
    assert "'a' and 'b'" in error


def test_a_cycle_starts_at_whichever_member_was_reached():
    edges = [edge("ENTRY", "a", when="False"), *wires("ENTRY b a EXIT"), edge("a", "b", when="False")]
    assert output(graph([calc("a", v="v + 'a'"), calc("b", v="v + 'b'")], edges), {"v": ""}) == {"v": "ba"}


def test_an_edge_that_leaves_a_cycle_delivers_its_latest_message_once():
    edges = [*wires("ENTRY a, after EXIT"), edge("a", "a", when="n < 5"), edge("a", "after", when="n < 3")]
    trace = play(graph([calc("a", n="n + 1"), put("after")], edges), {"n": 0})
    assert (trace.output, runs_of(trace, "g>after")) == ({"n": 2}, 1)


def test_max_rounds_allows_exactly_that_many():
    edges = [*wires("ENTRY a EXIT"), edge("a", "a", when="n < 4")]
    assert output(graph([calc("a", n="n + 1")], edges, max_rounds=4), {"n": 0}) == {"n": 4}
    assert "max_rounds (3)" in failure(graph([calc("a", n="n + 1")], edges, max_rounds=3), {"n": 0})


def test_nested_cycles_number_their_rounds_in_spans():
    nodes = [calc("outer", i="i + 1", j="0"), calc("inner", j="j + 1"), put("tail")]
    edges = [
        *wires("ENTRY outer inner tail EXIT"),
        edge("inner", "inner", when="j < 2"),
        edge("tail", "outer", when="i < 2"),
    ]
    spans = [record.span for record in play(graph(nodes, edges), {"i": 0}).by_path["g>inner"]]
    assert spans == ["g>inner@1.1", "g>inner@1.2", "g>inner@2.1", "g>inner@2.2"]


def test_a_data_edge_to_itself_gives_a_node_a_memory_across_passes():
    edges = [edge("CONTROLLER", "c", keys=[]), edge("c", "c", trigger=False), edge("c", "CONTROLLER")]
    assert output(graph([box("l", "loop", [counter("c")], edges, max_iterations=3)])) == {"c": 3}


def test_a_break_starts_nothing_inside_but_its_data_waits_for_the_next_entry():
    edges = [
        edge("CONTROLLER", "head", keys=[]),
        *wires("head c head"),
        breaking("c", "CONTROLLER"),
    ]
    trace = play(graph([box("l", "loop", [put("head"), counter("c")], edges, max_iterations=3)]))
    assert (trace.output, runs_of(trace, "g>l>head")) == ({"c": 3}, 3)


def test_a_break_ends_every_cycle_that_it_leaves():
    edges = [*wires("ENTRY outer inner inner, inner tail outer"), breaking("inner", "EXIT", when="inner == 2")]
    trace = play(graph([put("outer"), counter("inner"), put("tail")], edges))
    assert (trace.output, runs_of(trace, "g>outer"), runs_of(trace, "g>tail")) == ({"inner": 2}, 1, 0)


def test_ending_the_container_cancels_nothing():
    ends = call("ends", lambda state: NodeOutput({"ended": True}, Next.END))
    edges = "CONTROLLER ends after CONTROLLER, CONTROLLER other more CONTROLLER"
    trace = play(graph([box("l", "loop", [ends, put("after"), put("other"), counter("more")], edges)]))
    assert (trace.output, runs_of(trace, "g>l>after")) == ({"more": 1, "ended": True}, 0)


def test_a_run_in_which_nothing_reaches_exit_says_where_it_stopped():
    error = failure(graph([put("a"), put("b")], [*wires("ENTRY a, b EXIT"), edge("a", "b", when="False")]))
    assert error.endswith("the flow stopped at g>a")

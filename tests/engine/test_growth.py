"""Wide states and long histories: the same results as by plain copying, for work that grows in line with the run."""

import cProfile
import pstats
import random
import tracemalloc

import pytest

from studio.engine.state import overlay
from studio.engine.state.appends import Appended
from studio.runs.stores import run_store
from studio.sdk.output import Delta, NodeOutput
from tests.support.graphs import box, calc, call, graph, node, output, put, stored, wires
from tests.support.random_graphs import random_graph


def live_and_read_back(data, fields):
    run_id, live = stored(data, fields)
    return live, run_store().reader(run_id).trace()


def in_order(trace):
    spans = {span: (r.status, list(r.input.items()), list(r.output.items())) for span, r in trace.spans.items()}
    return list((trace.output or {}).items()), spans


@pytest.mark.parametrize("top_factor", [1, 100])
def test_overlays_give_what_copies_give(top_factor, monkeypatch):
    fields = {"x": "old", "turns": 0, "log": [], **dict.fromkeys("abcdef")}
    monkeypatch.setattr(overlay, "_TOP_FACTOR", top_factor)
    for seed in range(60):
        data = random_graph(random.Random(seed))
        monkeypatch.setattr(overlay, "_WIDE", 1000)
        copied, _ = live_and_read_back(data, fields)
        monkeypatch.setattr(overlay, "_WIDE", 0)
        live, read = live_and_read_back(data, fields)
        assert in_order(live) == in_order(read) == in_order(copied), f"seed {seed}"


def names(count):
    return [f"n{index}" for index in range(count)]


def a_field_for_each_node(count):
    return graph([put(name, **{name: 1}) for name in names(count)]), {}


def a_loop_over_a_wide_state(count):
    branches = [calc("a", n0="iteration"), box("b", "graph", [put("c", n1=2)]), put("j")]
    loop = box("l", "loop", branches, "CONTROLLER a j CONTROLLER, CONTROLLER b j", max_iterations=count // 5)
    return graph([loop]), dict.fromkeys(names(count))


def a_stale_copy_at_every_node(count):
    edges = wires(", ".join([" ".join(["ENTRY", *names(count), "EXIT"]), *(f"ENTRY {n}" for n in names(count)[1:])]))
    return graph([calc(name, n="n + 1") for name in names(count)], edges), {"n": 0}


def parallel_appends(count):
    branches = [node(name, "set", append={"log": "iteration"}) for name in "ab"]
    edges = "CONTROLLER a CONTROLLER, CONTROLLER b CONTROLLER"
    return graph([box("l", "loop", branches, edges, max_iterations=count // 2)]), {"log": []}


def appends_inside_a_container(count):
    inner = box("g", "graph", [node("a", "set", append={"log": "len(log)"})])
    return graph([box("l", "loop", [inner], max_iterations=count)]), {"log": []}


def a_list_written_anew(count):
    return graph([box("l", "loop", [calc("a", log="log + [iteration]")], max_iterations=count)]), {"log": []}


def calls_for(data, fields):
    with cProfile.Profile() as profile:
        _, read = live_and_read_back(data, fields)
        assert read.status == "done"
        assert sum(len(record.deltas) for record in read.spans.values())
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "shape",
    [
        a_field_for_each_node,
        a_loop_over_a_wide_state,
        a_stale_copy_at_every_node,
        parallel_appends,
        a_list_written_anew,
    ],
)
def test_four_times_the_run_takes_about_four_times_the_calls(shape):
    calls_for(*shape(10))  # Pays for the imports.
    assert calls_for(*shape(1200)) < 5 * calls_for(*shape(300))


def peak_memory(data, fields):
    """Copies are made in C, so they show here and not among the calls."""
    tracemalloc.start()
    try:
        assert stored(data, fields)[1].status == "done"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [a_field_for_each_node, parallel_appends, appends_inside_a_container])
def test_four_times_a_traced_run_takes_about_four_times_the_memory(shape):
    peak_memory(*shape(10))
    assert peak_memory(*shape(2000)) < 5 * peak_memory(*shape(500))


@pytest.mark.parametrize("item", [1, [1, 2]])
def test_a_list_that_is_only_appended_to_is_not_built_in_each_round(item, monkeypatch):
    lengths, build = set(), Appended.built
    monkeypatch.setattr(Appended, "built", lambda version: lengths.add(len(version)) or build(version))
    adder = call("a", lambda state: NodeOutput([Delta.append("log", item)]))
    assert output(graph([box("l", "loop", [adder], max_iterations=20)]), {"log": []})["log"] == [item] * 20
    assert lengths == {20}

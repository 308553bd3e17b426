import asyncio
import sys
import threading

import pytest

from studio.document.document import Document
from tests.support.graphs import (
    box,
    calc,
    call,
    edge,
    failure,
    graph,
    new_run,
    output,
    play,
    put,
    runs_of,
    traced,
    wires,
)


async def forever(state):
    await asyncio.Event().wait()


def boom(state):
    raise ValueError("no stock")


def test_a_timeout_is_a_failure_that_an_error_edge_can_take():
    edges = [*wires("ENTRY slow EXIT"), edge("slow", "EXIT", on="error")]
    assert "timed out after 0.01 s" in output(graph([call("slow", forever, timeout=0.01)], edges))["error"]


def test_a_containers_timeout_cancels_what_runs_inside():
    trace = play(graph([box("sub", "graph", [call("slow", forever)], timeout=0.01)]))
    assert (trace.spans["g>sub"].status, trace.spans["g>sub>slow"].status) == ("failed", "cancelled")


def test_retries_run_a_node_or_a_whole_container_again():
    attempts = iter([0, 0, 1, 0, 1])
    flaky = call("flaky", lambda state: {"v": 1 // next(attempts)})
    assert output(graph([{**flaky, "config": {**flaky["config"], "retries": 2}}])) == {"v": 1}
    assert "g>sub~2>flaky" in play(graph([box("sub", "graph", [flaky], retries=1)])).spans


def test_a_containers_error_edge_is_told_which_node_failed():
    edges = [*wires("ENTRY sub EXIT"), edge("sub", "EXIT", on="error")]
    result = output(graph([box("sub", "graph", [call("bad", boom)])], edges), {"x": 1})
    assert result == {"x": 1, "error": "g>sub>bad: ValueError: no stock"}


def test_a_failed_item_lets_the_others_finish():
    trace = play(graph([box("m", "map", [calc("half", v="1 // item")], over="[1, 0, 1]", max_parallel=1)]))
    assert (trace.status, runs_of(trace, "g>m>half")) == ("failed", 2)


def test_after_a_failure_running_nodes_finish_and_nothing_new_starts():
    async def slow(state):
        await asyncio.sleep(0.05)

    trace = play(graph([call("slow", slow), put("late"), calc("bad", v="v")], "ENTRY slow late EXIT, ENTRY bad EXIT"))
    assert (runs_of(trace, "g>slow"), "g>late" in trace.spans) == (1, False)


async def cancels_itself(state):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda state: {"v": {1, 2}}, "cannot write the field 'v': a value of type set is not JSON"),
        (lambda state: {"v": float("nan")}, "not a JSON number"),
        (lambda state: "text", "must return a dict"),
        (lambda state: state["mesage"], "did you mean 'message'"),
        (lambda state: sys.exit(3), "SystemExit"),
        (cancels_itself, "CancelledError"),
    ],
)
def test_whatever_goes_wrong_in_a_function_names_its_node(function, words):
    error = failure(graph([call("f", function)]), {"message": ""})
    assert error.startswith("g>f: ")
    assert words in error


def test_a_value_that_doubles_is_refused_at_the_limit():
    assert "limit" in failure(graph([box("l", "loop", [calc("grow", v="[v, v]")], max_iterations=99)]), {"v": 1})


def test_blocking_functions_block_no_other_node():
    everyone = threading.Barrier(60, timeout=20)
    assert (
        len(
            output(
                graph([box("m", "map", [call("meet", lambda s: {"v": everyone.wait()})], over="xs", max_parallel=60)]),
                {"xs": [0] * 60},
            )["v"]
        )
        == 60
    )


async def test_a_stop_reaches_a_loop_that_never_waits():
    run = new_run(Document(graph([box("l", "loop", [put("p")], max_iterations=10**9)])), {})
    asyncio.get_running_loop().call_later(0.02, run.stop)
    assert (await run.execute()).status == "stopped"


async def test_cancelling_the_caller_stops_the_run():
    run = new_run(Document(graph([call("slow", forever)])), {})
    trace = traced(run)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run.execute(), 0.05)
    assert (trace.status, trace.spans["g>slow"].status) == ("stopped", "cancelled")


def test_the_deepest_allowed_nesting_runs():
    inner = put("p", v=1)
    for level in range(99):
        inner = box(f"b{level}", "graph", [inner])
    assert output(graph([inner])) == {"v": 1}

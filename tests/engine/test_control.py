import asyncio

import pytest

from studio.runs.debugger import Debugger
from tests.support.graphs import box, calc, execute, graph, node, put

INNER = box("sub", "graph", [calc("x", n="n + 1"), put("y")])
NESTED = graph([put("a"), box("l", "loop", [INNER, put("z")], max_iterations=3), put("b")])


async def started(document, debugger, fields=None):
    task = asyncio.create_task(execute(document, fields or {"n": 0}, debugger=debugger))
    return task, await debugger.wait()


@pytest.mark.parametrize(
    ("commands", "spans"),
    [
        (["over", "over"], ["g>l", "g>b"]),
        (["into", "into", "over", "over"], ["g>l", "g>l#1>sub", "g>l#1>z", "g>l#2>sub"]),
        (["into", "into", "into", "out", "out"], ["g>l", "g>l#1>sub", "g>l#1>sub>x", "g>l#1>z", "g>b"]),
    ],
)
async def test_steps_go_over_into_and_out_of_containers(commands, spans):
    debugger = Debugger()
    debugger.pause()
    task, _ = await started(NESTED, debugger)
    seen = []
    for command in commands:
        getattr(debugger, f"step_{command}")()
        seen.append((await debugger.wait()).span)
    debugger.resume()
    assert (seen, (await task).output) == (spans, {"n": 3})


async def test_a_conditional_breakpoint_shows_its_stack_and_an_edit_travels_on():
    debugger = Debugger()
    debugger.break_at("sub>x", condition="iteration == 3")
    task, stop = await started(NESTED, debugger)
    assert [str(frame) for frame in stop.stack] == ["g", "l (pass 3)", "sub", "x"]
    stop.edit("n", 40)
    debugger.resume()
    trace = await task
    assert (trace.output, trace.spans[stop.span].edited_from) == ({"n": 41}, {"n": 2})


async def test_a_step_runs_one_parallel_branch_and_holds_the_other():
    debugger = Debugger()
    debugger.break_at(name=["a", "b"])
    task, _ = await started(graph([put(n) for n in ("a", "a2", "b")], "ENTRY a a2 EXIT, ENTRY b EXIT"), debugger)
    while len(debugger.stops) < 2:
        await asyncio.sleep(0)
    debugger.step_over(next(stop for stop in debugger.stops if stop.path == "g>a"))
    while len(debugger.stops) < 2:
        await asyncio.sleep(0)
    assert ([stop.path for stop in debugger.stops], debugger.current.path) == (["g>b", "g>a2"], "g>a2")
    debugger.resume()
    await task


async def test_run_to_stops_once():
    debugger = Debugger()
    debugger.run_to("g>l>z")
    task, stop = await started(NESTED, debugger)
    debugger.resume()
    assert (stop.span, await debugger.wait(), (await task).status) == ("g>l#1>z", None, "done")


async def test_a_failure_can_be_mended_where_it_happened():
    debugger = Debugger(break_on_failure=True)
    task, stop = await started(graph([calc("half", v="1 // n")]), debugger)
    assert stop.reason == "failure"
    stop.edit("n", 1)
    debugger.resume()
    assert (await task).output == {"n": 1, "v": 1}


async def test_time_in_the_debugger_does_not_count_against_a_timeout():
    debugger = Debugger()
    debugger.break_at("p")
    task, _ = await started(graph([box("sub", "graph", [put("p")], timeout=0.5)]), debugger)
    await asyncio.sleep(0.6)
    debugger.resume()
    assert (await task).status == "done"


async def test_the_preview_is_the_request_that_is_then_sent(server, default_model):
    debugger = Debugger()
    debugger.break_at(type="agent")
    task, stop = await started(graph([node("a", "agent", prompt_template="Say {n}")]), debugger)
    stop.edit("n", 5)
    preview = await stop.preview()
    assert server.requests == []
    debugger.resume()
    await task
    assert [preview] == server.requests

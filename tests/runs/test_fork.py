import asyncio

import pytest

from studio.base.problems import StudioError
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.reuse import Pin
from studio.engine.log.trace import compare
from studio.runs.debugger import Debugger
from studio.runs.spec import ForkPoint
from studio.runs.stores import run_store
from studio.user.plans import plan_of
from tests.support.graphs import box, call, execute, graph, node, play, resume_run, stored, stored_ids
from tests.support.model_server import calls, error

pytestmark = pytest.mark.usefixtures("default_model")


def team(critic="Judge.", **extra):
    agents = [node("writer", "agent", instructions="Write."), node("critic", "agent", instructions=critic)]
    return graph([node("planner", "agent", instructions="Plan."), box("l", "loop", agents, max_iterations=2)], **extra)


async def original(server, document=None, **options):
    trace = await execute(document or team(), {"message": "tides"}, journal=True, **options)
    server.requests.clear()
    return stored_ids()[0], trace


def asked(server):
    return [server.said(index, "system") for index in range(len(server.requests))]


async def test_a_fork_calls_only_what_had_to_be_new(server):
    run_id, first = await original(server)
    second = await execute(team("Be harsh."), first.input, fork=ForkPoint(run_id))
    assert asked(server) == ["Be harsh.", "Write.", "Be harsh."]
    assert [span for span, record in second.spans.items() if record.reused] == ["g>planner", "g>l#1>writer"]
    assert [each.span for each in compare(first, second) if each.verdict == "same"] == ["g>planner", "g>l#1>writer"]


async def test_a_fork_from_a_step_runs_that_step_again(server):
    run_id, first = await original(server)
    await execute(team(), first.input, fork=ForkPoint(run_id, rerun=["g>l#2>writer"]))
    assert asked(server) == ["Write."]


async def test_a_fork_keeps_a_value_that_was_corrected_in_the_original(server):
    debugger = Debugger(lambda stop: (stop.edit("message", "moons"), debugger.resume()))
    debugger.break_at("writer", condition="iteration == 2")
    run_id, first = await original(server, debugger=debugger)
    assert (await execute(team(), first.input, fork=ForkPoint(run_id))).output == first.output
    assert asked(server) == []


async def test_a_real_run_reuses_nothing_of_a_dry_one(server):
    run_id, first = await original(server, dry_run=True)
    await execute(team(), first.input, fork=ForkPoint(run_id))
    assert len(server.requests) == 5


async def test_changed_code_is_run_again(server, tmp_path):
    code = tmp_path / "f.py"
    code.write_text("def f(state): return {'v': 1}")
    document = graph([node("f", "function", call=f"{code}:f")])
    run_id, first = await original(server, document)
    assert (await execute(document, first.input, fork=ForkPoint(run_id))).spans["g>f"].reused
    code.write_text("def f(state): return {'v': 2}")
    assert (await execute(document, first.input, fork=ForkPoint(run_id))).output["v"] == 2


async def test_one_node_runs_alone_on_its_remembered_input(server):
    run_id, _ = await original(server)
    record = run_store().reader(run_id).trace().spans["g>l#2>critic"]
    alone = await execute(team(), only=record)
    assert (asked(server), alone.output) == (["Judge."], record.output)


async def test_a_pin_stands_in_goes_stale_and_never_reaches_a_headless_run(server):
    _, first = await original(server)
    pin = Pin.of(first.spans["g>l#1>critic"])
    assert not pin.is_stale(plan_of(Document(team())).nodes["g>l>critic"])
    assert pin.is_stale(plan_of(Document(team("Other."))).nodes["g>l>critic"])
    await execute(team(), first.input, pins={"g>l>critic": pin}, journal=True, budget=Budget(tokens=20))
    assert asked(server) == ["Plan.", "Write."]
    with pytest.raises(StudioError, match="pinned"):
        resume_run(stored_ids()[0])


async def test_a_budget_stops_a_run_so_that_it_can_be_resumed(server):
    trace = await execute(team(), {"message": "x"}, journal=True, budget=Budget(tokens=25))
    assert (trace.status, len(server.requests), trace.spans["g>l"].usage.tokens) == ("over_budget", 3, 20)
    outcome = await resume_run(stored_ids()[0]).execute()
    assert (outcome.status, len(server.requests), outcome.usage.tokens) == ("done", 5, 50)


async def test_a_fork_goes_on_from_the_finished_steps_of_a_failed_agent(server, tmp_path):
    (tmp_path / "t.py").write_text("def mark() -> str:\n    open(__file__ + '.marks', 'a').write('x')\n    return ''\n")
    document = graph([node("a", "agent", tools=[f"{tmp_path / 't.py'}:mark"])])
    server.script = [calls(("mark", {})), error(401, "no")]
    run_id, first = await original(server, document)
    assert (await execute(document, first.input, fork=ForkPoint(run_id))).status == "done"
    assert (len(server.requests), (tmp_path / "t.py.marks").read_text()) == (1, "x")


async def test_a_fork_asks_before_it_repeats_interrupted_side_effects(server):
    async def hang(state):
        await asyncio.Event().wait()

    document = graph([box("sub", "graph", [call("pay", hang, side_effects=True)], timeout=0.2)])
    run_id, first = await original(server, document)
    assert "Run it again?" in (await execute(document, first.input, fork=ForkPoint(run_id))).error


@pytest.mark.parametrize("changed", [{"b": 2, "a": {"x": 1, "y": 2}}, {"a": {"y": 2, "x": 1}, "b": 2}])
def test_another_order_of_keys_is_another_prompt(server, changed):
    data, fields = graph([node("ask", "agent")]), {"a": {"x": 1, "y": 2}, "b": 2}
    run_id, _ = stored(data, fields)
    for given, asked in ((fields, 1), (changed, 2)):
        play(data, given, fork=ForkPoint(run_id))
        assert len(server.requests) == asked

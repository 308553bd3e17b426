import pytest

from studio.engine.log.reuse import Fork
from tests.support.agents import agent, answering
from tests.support.model_server import Stream, calls, error

TOOLS = '''
from pathlib import Path

def pay(amount: int) -> str:
    """Pay someone."""
    with Path(__file__).with_name("paid").open("a") as file:
        file.write(f"{amount};")
    return "paid"

async def look(what: str):
    if what == "fail":
        raise LookupError("nothing there")
    return {"found": what * 200_000 if what == "!" else what}

look.read_only = True
'''
BOTH = ["t.py:pay", "t.py:look"]


@pytest.fixture(autouse=True)
def paid(bench):
    bench.write("t.py", TOOLS)
    return bench.write("paid", "").read_text


async def test_calls_run_in_order_and_their_results_go_back(bench, server, paid):
    server.script = [calls(("pay", {"amount": 1}), ("look", {"what": "é"})), calls(("pay", {"amount": "2"})), "done"]
    result = await bench.ask(tools=BOTH, model_settings={"tool_choice": "required"})
    assert (result.output, paid()) == ({"message": "done"}, "1;2;")
    assert server.said(2, "tool") == 'paid\n{"found": "é"}\npaid'
    assert [request.get("tool_choice") for request in server.requests] == ["required", None, None]
    assert [note["name"] for note in result.notes("tool_call")] == ["pay", "look", "pay"]
    guarded = [event.data["name"] for event in result.events if event.event == "step_started"]
    assert guarded == ["turn 1, tool 1: pay", "turn 2, tool 1: pay"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (calls(("look", {"what": "fail"})), "Error: LookupError: nothing there"),
        (calls(("lok", {})), "did you mean 'look'"),
        (calls(("pay", {"amount": "lots", "to": 1})), "amount: Input should be a valid integer"),
        (calls(("pay", [1])), "not a valid JSON object"),
        (calls(("look", {"what": "!"})), "more characters were left out"),
    ],
)
async def test_what_went_wrong_goes_back_to_the_model(bench, server, paid, call, told):
    server.script = [call, "sorry"]
    assert (await bench.ask(tools=BOTH)).output == {"message": "sorry"}
    assert told in server.said(1, "tool")
    assert paid() == ""


async def test_reasoning_and_extra_content_go_back_with_a_call(bench, server):
    call = {"id": "c", "function": {"name": "look", "arguments": "{broken"}, "extra_content": {"google": "sig"}}
    server.script = [Stream([{"reasoning_content": "Let me "}, {"reasoning_content": "see", "tool_calls": [call]}])]
    await bench.ask(tools=BOTH)
    sent = server.requests[1]["messages"][1]
    assert sent["reasoning_content"] == "Let me see"
    assert sent["tool_calls"] == [call | {"type": "function", "function": {"name": "look", "arguments": "{}"}}]


async def test_the_loop_is_bounded(bench, server, paid):
    server.answer = calls(("pay", {"amount": 1}))
    assert "max_tool_rounds" in (await bench.ask(tools=BOTH, max_tool_rounds=2)).error
    assert paid() == "1;1;"
    assert [request.get("tool_choice") for request in server.requests] == [None, None, "none"]


async def test_a_resume_repeats_no_finished_turn_or_call(bench, server, paid):
    server.script = [calls(("pay", {"amount": 5})), error(400, "no"), "done"]
    plan = bench.plan(agent(tools=BOTH))
    failed = await bench.run(plan)
    assert (await bench.run(plan, past=failed.trace)).output == {"message": "done"}
    assert (paid(), len(server.requests)) == ("5;", 3)
    assert server.requests[1] == server.requests[2]


async def test_a_tool_waits_for_approval_even_across_a_resume(bench, server, paid):
    server.script = [calls(("look", {"what": "a"}), ("pay", {"amount": 1}), ("pay", {"amount": 2})), "done"]
    plan = bench.plan(agent(tools=BOTH, approve_tools=["pay"]))
    waiting = await bench.run(plan)
    assert (waiting.outcome.status, paid()) == ("waiting", "")
    person = answering("reject", "approve")
    assert (await bench.run(plan, past=waiting.trace, responder=person)).output == {"message": "done"}
    assert paid() == "2;"
    assert '"amount": 1' in person.asked[0].prompt
    assert "rejected" in server.said(1, "tool")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"tools": BOTH, "approve_tools": ["pya"]}, "approve_tools names 'pya'"),
        ({"tools": ["t.py:pay", "t.py:pay"]}, "two tools are called 'pay'"),
        ({"tools": ["broken.py:f"]}, "broken.py:f could not be loaded: ModuleNotFoundError"),
    ],
)
async def test_tools_that_are_set_up_wrongly_fail_before_any_call(bench, server, config, words):
    bench.write("broken.py", "from no_such_module import f")
    assert words in (await bench.ask(**config)).error
    assert server.requests == []


async def test_a_fork_asks_again_when_a_tool_s_code_changed(bench, server):
    plan = bench.plan(agent(tools=BOTH))
    fork = Fork((await bench.run(plan)).trace)
    await bench.run(plan, fork=fork)
    assert len(server.requests) == 1
    bench.write("t.py", TOOLS.replace('return "paid"', 'return "sent"'))
    await bench.run(plan, fork=fork)
    assert len(server.requests) == 2

"""What a provider refuses, stops or cuts, on every protocol."""

import json

import pytest

from tests.support import protocols
from tests.support.model_server import ModelServer, Raw, Stream, calls, error

ROUTES = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
TYPES = {
    "chat": {"type": "openai"},
    "responses": {"type": "openai", "api": "responses"},
    "messages": {"type": "anthropic"},
}
DOUBLE = ("double", {"n": 2})


class Api:
    def __init__(self, name, bench, server):
        self.name, self.bench, self.server = name, bench, server
        server.route = ROUTES[name]
        self.model = {**TYPES[name], "model_name": "mock", "base_url": server.url}
        bench.write("t.py", "def double(n: int) -> int:\n    return 2 * n\n")

    def reply(self, text="", wanted=(), thinking=""):
        if self.name == "chat":
            return calls(*wanted) if wanted else text
        return getattr(protocols, self.name)(text, wanted, thinking)

    async def ask(self, others=(), **config):
        return await self.bench.ask(None, {"m": self.model, **dict(others)}, model={"$shared": "m"}, **config)


@pytest.fixture(params=ROUTES)
def api(request, bench, server):
    return Api(request.param, bench, server)


@pytest.fixture
def claude(bench, server):
    return Api("messages", bench, server)


@pytest.mark.parametrize(
    ("setting", "sent", "refusal"),
    [
        ({"temperature": 0}, "temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ({"seed": 1}, "seed", "seed: Extra inputs are not permitted"),
        ({"top_p": 0.5, "temperature": 0}, "top_p", "`temperature` and `top_p` cannot both be specified"),
        ({"reasoning_effort": "high"}, "effort", "This model does not support the effort parameter."),
    ],
)
async def test_a_setting_that_the_model_does_not_take_is_left_out(api, server, setting, sent, refusal):
    server.answer = lambda request: error(400, refusal) if sent in json.dumps(request) else api.reply("fine")
    assert (await api.ask(model_settings=setting, max_retries=0)).output == {"message": "fine"}
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("setting", "refusal"),
    [({"temprature": 0}, "Unknown parameter: temprature"), ({"temperature": 9}, "temperature must be at most 2")],
)
async def test_a_mistaken_setting_still_fails(api, server, setting, refusal):
    server.script = [error(400, refusal)]
    assert refusal in (await api.ask(model_settings=setting)).outcome.error


async def test_a_forced_tool_and_stop_hold_where_the_server_takes_neither(api, server):
    refusals = [
        error(400, f"{name} is not supported") for name in ("tool_choice", "stop")[: 1 + (api.name != "messages")]
    ]
    last = "4" if api.name == "messages" else "4 END 5"
    server.script = [*refusals, api.reply("5"), api.reply(wanted=[DOUBLE]), api.reply(last)]
    result = await api.ask(tools=["t.py:double"], model_settings={"tool_choice": "required", "stop": " END"})
    assert result.output == {"message": "4"}
    assert all("must be called first" in json.dumps(request) for request in server.requests[-2:])


async def test_silence_after_a_tool_is_not_asked_for_again_unchanged(api, server):
    server.script = [api.reply(wanted=[DOUBLE]), api.reply(""), api.reply("4")]
    assert (await api.ask(tools=["t.py:double"])).output == {"message": "4"}
    assert "Now give your answer" in json.dumps(server.requests[-1])


@pytest.mark.parametrize("status", [200, 403, 500])
async def test_a_stopped_conversation_is_tried_by_nobody(api, server, status):
    server.answer = lambda _: error(status, "Stopped for review.", code="misalignment_policy_violation")
    spare, api.model["fallback"] = dict(api.model), {"$shared": "spare"}
    result = await api.ask({"spare": spare}, retries=2)
    assert "stopped this conversation" in result.outcome.error and len(server.requests) == 1


async def test_a_cap_on_spending_is_not_waited_for(api, server):
    server.script = [
        error(429, "Used up.", type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"})
    ]
    assert "limit on spending" in (await api.ask()).outcome.error


async def test_a_model_takes_over_calls_whose_ids_repeat(api, server):
    with ModelServer([calls(DOUBLE), calls(DOUBLE), error(401, "no")]) as first:
        server.script = [error(400, "Duplicate tool call id")] * (api.name == "chat") + [api.reply("done")]
        taker, api.model = api.model, {"type": "openai", "model_name": "m", "base_url": first.url}
        api.model["fallback"] = {"$shared": "taker"}
        assert (await api.ask({"taker": taker}, tools=["t.py:double"])).output == {"message": "done"}
    assert json.dumps(server.requests[-1]).count('"call0"') <= 2


@pytest.mark.parametrize(
    ("refusal", "added"),
    [
        ("Function call is missing a thought_signature", "skip_thought"),
        ("Missing `reasoning_content`", "reasoning_content"),
    ],
)
async def test_another_models_call_gets_what_the_server_misses(bench, server, refusal, added):
    server.script = [calls(DOUBLE), error(400, refusal), "4"]
    assert (await Api("chat", bench, server).ask(tools=["t.py:double"])).output == {"message": "4"}
    assert added in json.dumps(server.requests[-1])


async def test_thinking_whose_signature_no_longer_holds_is_left_out(claude, server):
    server.script = [claude.reply("", [DOUBLE], "Hm."), error(400, "Invalid `signature` in block"), claude.reply("4")]
    assert (await claude.ask(tools=["t.py:double"])).output == {"message": "4"}
    assert ["sealed" in json.dumps(request) for request in server.requests] == [False, True, False]


async def test_settings_are_fitted_to_claude(claude, server):
    server.script, claude.model["thinking_budget"] = [claude.reply("ok")], 2000
    await claude.ask(model_settings={"max_tokens": 50, "temperature": 1.4, "reasoning_effort": "minimal"})
    (sent,) = server.requests
    assert (sent["max_tokens"], sent["temperature"], sent["output_config"]) == (2050, 1, {"effort": "low"})


async def test_a_parameter_is_respelled_for_claude_and_reaches_the_tool_as_it_was(claude, server):
    claude.bench.write("u.py", "def twice(größe: int) -> int:\n    return 2 * größe\n")

    def call_it(request):
        (name,) = request["tools"][0]["input_schema"]["required"]
        return claude.reply("", [("twice", {name: 4})]) if name.isascii() else error(400, "bad name")

    server.script = [call_it, claude.reply("ok")]
    assert (await claude.ask(tools=["u.py:twice"])).notes("tool_result")[0]["result"] == "8"


@pytest.mark.parametrize("is_announced", [False, True])
async def test_commentary_is_thinking(bench, server, is_announced):
    sent, output = [], []
    for text, phase in (("ACCEPT? ", "commentary"), ("REJECT", "final_answer")):
        output.append({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]})
        sent.append({"type": "response.output_item.added", "item": output[-1] if is_announced else {}})
        sent.append({"type": "response.output_text.delta", "delta": text})
    server.script = [
        protocols.events(*sent, {"type": "response.completed", "response": {"status": "completed", "output": output}})
    ]
    result = await Api("responses", bench, server).ask()
    assert (result.output, result.notes("reply")[0]["thinking"]) == ({"message": "REJECT"}, "ACCEPT?")


async def test_an_incomplete_response_is_no_answer(bench, server):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "First,"}]}]
    server.script = [
        Raw(json.dumps({"status": "incomplete", "incomplete_details": {"reason": "steered"}, "output": output}))
    ]
    assert "steered" in (await Api("responses", bench, server).ask(max_retries=0)).outcome.error


async def test_a_full_context_is_not_taken_for_the_users_limit(bench, server):
    server.script = [Stream(["The rep"], finish="model_context_window_exceeded")]
    assert "context was full" in (await bench.ask(model_settings={"max_tokens": 900})).outcome.error

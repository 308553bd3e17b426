"""The Responses API and Anthropic's Messages API do all that Chat Completions does. Fallbacks cross between them."""

import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.support import protocols
from tests.support.model_server import ModelServer, Raw, calls, error

TYPES = {"responses": {"type": "openai", "api": "responses"}, "messages": {"type": "anthropic"}}
IMAGE = "data:image/png;base64,AAAA"
TOOLS = "def double(n: int) -> int:\n    return 2 * n\n"


class Api:
    def __init__(self, name, bench, server):
        server.route = f"/{name}"
        self.name, self.bench, self.reply = name, bench, getattr(protocols, name)
        self.model = {**TYPES[name], "model_name": "mock", "base_url": server.url}
        bench.write("t.py", TOOLS)

    async def ask(self, input=None, **config):
        return await self.bench.ask(input, {"m": self.model}, model={"$shared": "m"}, **config)


@pytest.fixture(params=TYPES)
def api(request, bench, server):
    return Api(request.param, bench, server)


@pytest.fixture
def claude(bench, server):
    return Api("messages", bench, server)


@pytest.mark.parametrize("whole", [False, True])
async def test_thinking_stays_apart_and_cached_tokens_have_their_price(api, server, whole):
    api.model |= {"input_price": 10, "cached_input_price": 1, "output_price": 100, "stream": not whole}
    server.script = [api.reply("REJECT", thinking="ACCEPT?", whole=whole)]
    result = await api.ask()
    assert result.output == {"message": "REJECT"} and result.notes("reply")[0]["thinking"] == "ACCEPT?"
    pieces = [event.data["text"] for event in result.events if event.event == "text" and event.data["text"]]
    assert pieces == (["REJECT"] if whole else ["REJ", "ECT"])
    usage = result.outcome.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost) == (100, 10, pytest.approx(1460e-6))


@pytest.mark.parametrize("whole", [False, True])
async def test_calls_are_answered_and_their_thinking_goes_back(api, server, whole):
    wanted = [("double", {"n": 2}), ("double", {"n": 5})]
    server.script = [api.reply("Wait.", wanted, "Hm.", whole=whole), api.reply("4 and 10")]
    settings = {"tool_choice": "required", "max_tokens": 50, "reasoning_effort": "low"}
    assert (await api.ask(tools=["t.py:double"], model_settings=settings)).output == {"message": "4 and 10"}
    first, second = server.requests
    if api.name == "responses":
        _, thought, _, *rest = second["input"]
        assert thought["encrypted_content"] == "sealed" and not second["store"]
        found = [(each["call_id"], each.get("arguments") or each["output"]) for each in rest]
        assert found == [("c0", '{"n": 2}'), ("c1", '{"n": 5}'), ("c0", "4"), ("c1", "10")]
        assert (first["tool_choice"], first["max_output_tokens"]) == ("required", 50)
        assert first.keys() <= ResponseCreateParamsStreaming.__annotations__.keys()
    else:
        _, (thought, _, *uses), results = (turn["content"] for turn in second["messages"])
        assert thought == {"type": "thinking", "thinking": "Hm.", "signature": "sealed"}
        assert [each["input"] for each in uses] == [{"n": 2}, {"n": 5}]
        assert [(each["tool_use_id"], each["content"]) for each in results] == [("c0", "4"), ("c1", "10")]
        assert (first["tool_choice"], first["max_tokens"]) == ({"type": "any"}, 50) and "cache_control" in results[-1]
        assert first.keys() <= MessageCreateParamsStreaming.__annotations__.keys()


async def test_a_schema_is_sent_until_the_server_refuses_it(api, server):
    server.script = [error(400, "this model does not support a schema"), api.reply('{"n": 3}')]
    assert (await api.ask(outputs={"n": "integer"}, max_retries=0)).output["n"] == 3
    assert ["json_schema" in json.dumps(each) for each in server.requests] == [True, False]


async def test_an_image_is_sent_in_the_form_of_the_protocol(api, server):
    server.script = [api.reply("a cat")]
    await api.ask({"message": "What is it?", "photo": IMAGE})
    [turn] = server.requests[0].get("input") or server.requests[0]["messages"]
    assert turn["content"][-1] in (
        {"type": "input_image", "image_url": IMAGE, "detail": "auto"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
    )


async def test_no_part_of_a_faulty_reply_becomes_the_answer(api, server):
    faults = [api.reply("bad", end="cut"), api.reply("bad", end="error"), error(529, "busy"), Raw("<html>"), Raw("{}")]
    server.script = [*faults, error(429, "slow", {"retry-after": "0"}), api.reply("good")]
    assert (await api.ask(max_retries=5)).output == {"message": "good"}


@pytest.mark.parametrize(("end", "words"), [("refused", "the model refused"), ("length", "cut off")])
async def test_a_refusal_or_a_cut_reply_fails(api, server, end, words):
    server.answer = lambda _: api.reply("No", end=end)
    assert words in (await api.ask()).error


async def test_the_key_of_the_provider_goes_only_to_the_server_that_the_user_named(claude, bench, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-marker")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: marker")
    server.answer = lambda _: claude.reply("hi")
    await claude.ask()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    await claude.ask()
    assert "marker" not in str(server.headers[0]) and server.headers[0]["anthropic-version"]
    assert server.headers[1]["x-api-key"] == "sk-ant-marker"


async def test_instructions_are_cached_and_a_lone_prompt_is_not(claude, server):
    claude.model |= {"thinking": True, "input_price": 8, "output_price": 0}
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 1000, "output_tokens": 1}
    server.script = [
        Raw(json.dumps({"content": [{"type": "text", "text": "a"}], "stop_reason": "end_turn", "usage": usage}))
    ]
    assert (await claude.ask(instructions="Be brief.")).outcome.usage.cost == pytest.approx(0.01)
    [request] = server.requests
    assert request["system"] == [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    assert "cache_control" not in str(request["messages"]) and request["thinking"]["type"] == "adaptive"


async def test_an_object_with_free_keys_is_not_forced_to_be_empty(claude, server):
    server.script = [claude.reply('{"counts": {"a": 1}}')]
    assert (await claude.ask(outputs={"counts": {"type": "object"}})).output["counts"] == {"a": 1}
    assert "output_config" not in server.requests[0]


async def test_a_fallback_takes_over_in_the_middle_of_a_conversation(api, bench, server):
    server.script = [api.reply(calls=[("double", {"n": 2})], thinking="Hm."), error(401, "expired")]
    with ModelServer([calls(("double", {"n": 4})), "8"]) as other:
        spare = {"type": "openai", "model_name": "spare", "base_url": other.url}
        resources = {"m": api.model | {"fallback": {"$shared": "spare"}}, "spare": spare}
        result = await bench.ask(None, resources, model={"$shared": "m"}, tools=["t.py:double"])
    assert result.output == {"message": "8"} and len(server.requests) == 2
    assert other.said(0, "tool") == "4" and "sealed" not in json.dumps(other.requests)
    assert [each["answered_by"] for each in result.notes("reply")] == ["mock", "spare", "spare"]
    assert "spare takes over" in result.notes("log")[0]["message"]


async def test_a_fallback_is_given_the_calls_of_another_protocol(api, bench, server):
    server.script = [api.reply("4")]
    with ModelServer([calls(("double", {"n": 2})), error(401, "expired")]) as other:
        first = {"type": "openai", "model_name": "first", "base_url": other.url, "fallback": {"$shared": "m"}}
        result = await bench.ask(
            None, {"m": api.model, "first": first}, model={"$shared": "first"}, tools=["t.py:double"]
        )
    assert result.output == {"message": "4"} and json.dumps(server.requests[0]).count('"call0"') == 2


async def test_when_the_fallback_fails_too_both_causes_are_told(bench, server):
    model = {"type": "openai", "base_url": server.url}
    resources = {"a": model | {"model_name": "small", "fallback": {"$shared": "b"}}, "b": model | {"model_name": "big"}}
    server.script = ["no JSON", error(402, "pay up")]
    result = await bench.ask(None, resources, model={"$shared": "a"}, outputs={"n": "integer"}, max_retries=0)
    assert all(words in result.error for words in ("small failed", "does not fit", "big failed", "pay up"))
    assert server.requests[0]["messages"] == server.requests[1]["messages"]

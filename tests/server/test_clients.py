import contextlib
import http.client
import itertools
import json
import os
import random
import re
import sys

import openai
import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters

from studio.runs.stores import run_store
from tests.support.command import FILE
from tests.support.graphs import box, calc, graph, node
from tests.support.model_server import Stream, calls, endless, error

WRITER = node("writer", "agent", memories=[{"$factory": "chat"}], max_retries=0)
BOT = graph([node("draft", "agent"), box("inner", "graph", [WRITER])], resources={"chat": {"type": "history_memory"}})
ASKS = graph([node("ok", "barrier", prompt="Send it?")])
HI = [{"role": "user", "content": "hi"}]


def completions(served):
    return openai.OpenAI(base_url=served.url + "/v1", api_key="none").chat.completions


def test_only_the_last_agent_streams_and_it_gets_the_history(serve, server):
    server.script = ["draft", Stream(["fi", "nal"], delay=0.1)]
    earlier = [{"role": "system", "content": "Obey."}, *HI, {"role": "assistant", "content": "hello"}]
    messages = [*earlier, {"role": "user", "content": [{"type": "text", "text": "go"}]}]
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = completions(serve(BOT)).create(model="g", messages=messages, **options)
    assert [text for each in chunks if (text := each.choices[0].delta.content)] == ["fi", "nal"]
    assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("stop", 20)
    assert [each["content"] for each in server.requests[1]["messages"]] == ["hi", "hello", "draft"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_is_not_tried_again_and_a_question_does_not_hang(serve, server, stream):
    server.script = ["draft", error(400, "no such luck")]
    for data, words in ((BOT, "no such luck"), (ASKS, "Send it")):
        with pytest.raises(openai.APIError, match=words):
            list(completions(serve(data)).create(model="g", messages=HI, stream=stream))
    assert len(server.requests) == 2


async def test_mcp_over_http_and_stdio_with_code_that_prints(serve, tmp_path):
    code = "def run(state):\n    print('noise')\n    return {'twice': state['count'] * 2}"
    served = serve(graph([node("a", "function", code=code)], inputs={"count": "integer"}))
    words = ["-m", "studio", "serve", str(tmp_path / FILE), "--stdio"]
    for address in (served.url + "/mcp", StdioServerParameters(command=sys.executable, args=words, env={**os.environ})):
        async with Client(address) as client:
            assert (await client.call_tool("g", {"count": 4})).structured_content["twice"] == 8
            refused = await client.call_tool("g", {"count": "x"})
            assert (refused.is_error, "count" in refused.content[0].text) == (True, True)


@pytest.mark.real_model
async def test_a_real_model_answers_both_clients(serve):
    agent = node("bot", "agent", model_settings={"max_tokens": 24, "temperature": 0})
    served = serve(graph([agent]), OPENAI_BASE_URL=os.environ["STUDIO_TEST_REAL_MODEL"])
    chunks = completions(served).create(model="g", messages=HI, stream=True)
    streamed = "".join(each.choices[0].delta.content or "" for each in chunks)
    async with Client(served.url + "/mcp") as client:
        called = await client.call_tool("g", {"message": "hi"})
    assert streamed.strip()
    assert called.structured_content["message"].strip()


@contextlib.contextmanager
def posting(served, path, body, headers=None):
    with contextlib.closing(http.client.HTTPConnection(served.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json", **(headers or {})})
        yield


def statuses():
    return [each.status for each in run_store().find()]


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_caller_that_leaves_stops_its_run(serve, server, stream):
    server.script = [endless("dra")]
    served = serve(BOT)
    with posting(served, "/v1/chat/completions", {"model": "g", "messages": HI, "stream": stream}):
        served.until(lambda: server.requests)
    served.until(lambda: statuses() == ["stopped"])
    assert len(server.requests) == 1


def test_a_retry_after_a_timeout_repeats_no_finished_step(serve, server):
    server.script = ["draft", endless("fi"), "final"]
    served, body = serve(BOT), {"model": "g", "messages": HI}
    with posting(served, "/v1/chat/completions", body):
        served.until(lambda: len(server.requests) == 2)
    served.until(lambda: any("stopped" in line for line in served.log))
    reply = served.http.post("/v1/chat/completions", json=body, headers={"x-stainless-retry-count": "1"})
    assert (reply.json()["choices"][0]["message"]["content"], statuses()) == ("final", ["done"])


@pytest.mark.parametrize("by_notice", [False, True])
def test_an_mcp_caller_that_leaves_or_cancels_stops_its_run(serve, server, by_notice):
    server.script = [endless("dra")]
    served, rpc = serve(BOT), {"jsonrpc": "2.0"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    greeted = served.http.post("/mcp", json={**rpc, "id": 0, "method": "initialize", "params": hello})
    headers = {"mcp-session-id": greeted.headers["mcp-session-id"], "Accept": "application/json"}
    call = {**rpc, "id": 1, "method": "tools/call", "params": {"name": "g", "arguments": {"message": "hi"}}}
    with posting(served, "/mcp", call, headers):
        served.until(lambda: server.requests)
        if by_notice:
            notice = {**rpc, "method": "notifications/cancelled", "params": {"requestId": 1}}
            served.http.post("/mcp", json=notice, headers=headers)
            served.until(lambda: statuses() == ["stopped"])
    served.until(lambda: statuses() == ["stopped"])


async def test_a_tool_has_an_allowed_name_and_references_that_hold(serve):
    tree = {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/N"}]}, "$defs": {"N": {"minimum": 1}}}
    tree["$defs"]["N"]["type"] = "integer"
    served = serve({**graph([calc("a", size="len(tree)")], inputs={"tree": tree}), "name": "größe"})
    async with Client(served.url + "/mcp") as client:
        (tool,) = (await client.list_tools()).tools
        assert (await client.call_tool(tool.name, {"tree": [1, [2]]})).structured_content["size"] == 2
    assert (tool.name.isascii(), tool.title) == (True, "größe")
    assert [Draft202012Validator(tool.input_schema).is_valid({"tree": [[n]]}) for n in (1, 0)] == [True, False]
    document = served.http.get("/openapi.json").json()
    body = document["paths"]["/graphs/größe/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert [Draft202012Validator(document | body).is_valid({"input": {"tree": [[n]]}}) for n in (1, 0)] == [True, False]


def test_only_the_last_message_must_be_text_and_an_ended_feed_says_so(serve, server):
    seen = {"role": "user", "content": [{"type": "text", "text": "See?"}, {"type": "image_url", "image_url": {}}]}
    served = serve(BOT)
    for refused in (seen, {"role": "user", "content": "### Task:\nName it.\n<chat_history>hi</chat_history>"}):
        with pytest.raises(openai.UnprocessableEntityError):
            completions(served).create(model="g", messages=[refused])
    path = f"/runs/{completions(served).create(model='g', messages=[seen, *HI]).id}/events"
    assert server.requests[1]["messages"][0]["content"] == "See?"
    *_, before, last = re.findall(r"^id: (\d+)$", served.http.get(path).text, re.M)
    assert [served.http.get(path, headers={"Last-Event-ID": n}).status_code for n in (before, last)] == [200, 204]


def events_of(served, run):
    return [
        json.loads(line[6:])
        for line in served.http.get(f"/runs/{run['id']}/events").text.splitlines()
        if line[:6] == "data: "
    ]


def test_a_tool_loops_events_hold_each_message_once(serve, server, tmp_path):
    (tmp_path / "t.py").write_text("def get() -> str:\n    return 'page'\n")
    served, server.script = serve(graph([node("a", "agent", tools=["t.py:get"])])), [calls(("get", {}))] * 3
    events = events_of(served, served.run(input={"message": "hi"}).json())
    whole = []
    for details, sent in zip(
        (e["details"] for e in events if e.get("kind") == "request"), server.requests, strict=True
    ):
        whole = whole[: details.get("repeats", 0)] + details["body"]["messages"]
        assert whole == sent["messages"] and len(details["body"]["messages"]) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_a_stream_is_masked_wherever_its_pieces_end(serve, server, seed):
    text, chance = " use sk-abcdef123456  or sk-ab, yes \n", random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(1, len(text)), 12)), len(text)]
    server.answer = lambda _: Stream([text[start:end] for start, end in itertools.pairwise(cuts)], delay=0.03)
    served = serve(graph([node("a", "agent")]), OPENAI_API_KEY="sk-abcdef123456")
    chunks = completions(served).create(model="g", messages=HI, stream=True)
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == " use [secret]  or sk-ab, yes \n"
    events = events_of(served, served.run(input={"message": "hi"}, wait=False).json())
    assert "".join(each["text"] for each in events if each["event"] == "text") == " use [secret]  or sk-ab, yes \n"


def test_the_speaker_of_a_team_streams_and_what_triage_said_does_not(serve, server):
    server.script = [Stream(["Wait.", *calls(("transfer_to_b", {})).pieces]), Stream(["fi", "nal"], delay=0.1)]
    desk = graph([box("desk", "team", [node("a", "agent"), node("b", "agent")], "ENTRY a b a")])
    chunks = completions(serve(desk)).create(model="g", messages=HI, stream=True)
    assert [text for each in chunks if (text := each.choices[0].delta.content)] == ["fi", "nal"]

"""Filters, token counts, wrapped errors and streams that outlast their reply."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from studio.plugins.openai import client
from studio.plugins.openai.tool_calls import ToolCalls
from tests.support.model_server import Raw, Stream, error


def events(*chunks):
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), content_type="text/event-stream")


def ended(reason="stop", **more):
    return {"choices": [{"delta": {"content": "text"}, "finish_reason": reason, **more}]}


def wrapped(status, inner, **details):
    raw = json.dumps({"error": {"message": inner, **details}})
    return error(status, "Provider returned error", code=status, metadata={"raw": raw})


@pytest.mark.parametrize(
    "reply",
    [
        *(events(ended(reason)) for reason in ("content_filter: RECITATION", "SAFETY", "guardrail_intervened")),
        events(ended("error", native_finish_reason="PROHIBITED_CONTENT")),
        events(ended("content_filter"), ended()),
        events(ended(content_filter_results={"hate": {"filtered": True}})),
        Raw(json.dumps({"choices": [{"finish_reason": "content_filter"}]})),
        Raw(json.dumps({"choices": [], "promptFeedback": {"blockReason": "OTHER"}})),
        error(400, "The response was filtered", code="content_filter"),
        error(403, "This model requires moderation, and your input was flagged"),
    ],
)
async def test_every_kind_of_filter_fails_at_once(bench, server, reply):
    server.script = [reply]
    assert "content filter" in (await bench.ask()).error
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "more",
    [
        {"total_tokens": 125},
        {"completion_tokens_details": {"reasoning_tokens": 100}},
        {"total_tokens": 125, "completion_tokens_details": {"reasoning_tokens": 100}},
        {"completion_tokens": 105, "total_tokens": 125, "completion_tokens_details": {"reasoning_tokens": 100}},
    ],
)
async def test_thinking_is_billed_once_however_it_is_reported(bench, server, more):
    server.script = [Stream(["hi"], usage={"prompt_tokens": 20, "completion_tokens": 5} | more)]
    usage = (await bench.ask()).outcome.usage
    assert (usage.input_tokens, usage.output_tokens) == (20, 105)


@pytest.mark.parametrize(
    "fault",
    [
        wrapped(400, "top_p is wrong"),
        wrapped(502, "top_p is wrong", code=400),
        error(400, "Provider returned error", metadata={"raw": "top_p is wrong"}),
        error(400, json.dumps({"error": {"message": "top_p is wrong"}})),
        events({"error": {"code": 400, "message": "Failed", "metadata": {"raw": {"message": "top_p is wrong"}}}}),
    ],
)
async def test_a_wrapped_error_shows_its_cause(bench, server, fault):
    server.script = [fault]
    assert ": top_p is wrong." in (await bench.ask()).error


async def test_a_wrapped_error_is_treated_as_its_cause(bench, server):
    server.script = [
        wrapped(400, "stream_options is unknown"),
        wrapped(400, "too long", code="context_length_exceeded"),
    ]
    assert "larger context" in (await bench.ask()).error
    assert "stream_options" not in server.requests[1]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    "pieces",
    [
        ["{}", '{"n"', ": {}", "}"],
        ["{}", '{"n": {}}'],
        ['{"n": ', "{}", "}"],
        ['{"n": {}}', "{}"],
        ['{"n"', ": {}}", '{"n":{}}'],
        ['{"n', '{"n": {', '{"n": {}}'],
    ],
)
def test_streamed_arguments_are_joined(pieces, named):
    made = ToolCalls()
    for number, text in enumerate(pieces):
        has_head = named or not number
        function = {"arguments": text, "name": "f" if has_head else None}
        made.take({"index": 0, "id": "a" if has_head else None, "function": function})
    assert [json.loads(call["function"]["arguments"]) for call in made.finish()] == [{"n": {}}]


def test_arguments_are_the_same_wherever_they_are_cut():
    text = json.dumps({"a": {}, "b": ["{}", None, ""], "c": {"a": {}}})
    for seed in range(100):
        cuts, made, at = random.Random(seed), ToolCalls(), 0
        made.take({"index": 0, "id": "a", "function": {"name": "f", "arguments": cuts.choice(["", "{}"])}})
        while at < len(text):
            made.take({"index": 0, "function": {"arguments": text[at : (at := at + cuts.randint(1, 5))]}})
        assert made.finish()[0]["function"]["arguments"] == text


@pytest.mark.parametrize(("linger", "timeout"), [(0.05, 600), (600, 0.5)])
async def test_a_finished_reply_is_kept_though_its_stream_stays_open(bench, server, monkeypatch, linger, timeout):
    monkeypatch.setattr(client, "LINGER_SECONDS", linger)
    await bench.ask()  # The first call of a process also loads the client.
    bench.model["timeout"] = timeout
    server.script = [Stream(["whole"], stays_open=True)]
    result = await bench.ask(max_retries=0)
    assert (result.output, result.outcome.usage.tokens) == ({"message": "whole"}, 10)


async def test_an_error_after_a_finished_reply_does_not_lose_it(bench, server):
    server.script = [events(ended(), {"error": {"message": "upstream closed"}})]
    assert (await bench.ask(max_retries=0)).output == {"message": "text"}


@pytest.mark.parametrize(
    ("text", "counted", "verdict"),
    [
        ("tide " * 5000, 1500, "warns"),
        ("潮汐" * 5000, 2000, "fails"),
        ("tides " * 4000, 4096, "fails"),
        ("tides " * 4000, 4010, ""),
        ("-" * 50_000, 2048, ""),
        ("tide " * 5000, 0, ""),
    ],
    ids=["perhaps cached", "no spaces", "a full context", "whole", "few words", "no count"],
)
async def test_a_prompt_that_the_server_cut_is_no_answer(bench, server, text, counted, verdict):
    server.script = [Stream(["ok"], usage={"prompt_tokens": counted, "completion_tokens": 1})]
    result = await bench.ask({"message": text})
    assert any("cut the prompt" in note["message"] for note in result.notes("log")) == (verdict == "warns")
    assert ("cut the prompt" in result.outcome.error) == (verdict == "fails")


def test_parallel_first_calls_build_one_ssl_context(monkeypatch):
    build = httpx2.create_ssl_context
    monkeypatch.setattr(httpx2, "create_ssl_context", lambda: time.sleep(0.05) or build())
    client._made_context.cache_clear()
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: client._ssl_context(), range(8)))) == 1

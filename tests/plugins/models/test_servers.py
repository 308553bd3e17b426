"""What servers really do: faults, odd streams and refusals."""

import asyncio
import json
import random
from email.utils import formatdate

import pytest

from studio.plugins.openai.faults import refusal
from studio.plugins.openai.response import ResponseReader
from studio.sdk.output import Usage
from tests.support.agents import Watching, agent
from tests.support.model_server import ModelServer, Raw, Stream, endless, error

SSE = "text/event-stream"
HALF = 'data: {"choices": [{"delta": {"content": "half"}}]}\n\n'
PASSING = {
    "cut-off stream": Stream(["half a sen"], finish=None),
    "end marker without a finish reason": Raw(HALF + "data: [DONE]\n\n", content_type=SSE),
    "body shorter than promised": Raw(HALF, content_type=SSE, headers={"Content-Length": 9999}),
    "no chunks": Raw("", content_type=SSE),
    "html with 200": Raw("<html><title>Sign in</title></html>", content_type="text/html"),
    "error body with 200": Raw('{"error": {"message": "overloaded"}}'),
    "error inside a stream": Raw(HALF + 'data: {"error": {"message": "overloaded"}}\n\n', content_type=SSE),
    "null choices": Raw('{"choices": null}'),
    "a json string": Raw('"fine"'),
    "malformed json": Raw('{"choices": [{'),
    "malformed chunk": Raw("data: {oops\n\n", content_type=SSE),
    "dropped connection": Raw(status=None),
    "aborted generation": Stream(["half"], finish="error"),
    "out of tokens": Stream(["half"], finish="length"),
    "empty reply": Stream([]),
    "bad gateway": Raw("<html><title>502 Bad Gateway</title></html>", 502, "text/html"),
    **{str(status): error(status, "later") for status in (408, 409, 429, 500, 503)},
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
async def test_a_passing_fault_is_retried_and_is_never_an_answer(bench, server, fault):
    server.script = [fault, "whole"]
    result = await bench.ask()
    assert result.output == {"message": "whole"}
    assert result.trace.spans["g>a"].text == "whole"
    assert len(result.notes("retry")) == 1

    server.script = [fault]
    assert (await bench.ask(max_retries=0)).error.startswith("g>a: the ")


async def test_there_is_one_retry_layer(bench, server):
    server.answer = error(500, "broken")
    said = (await bench.ask(max_retries=2)).error
    assert len(server.requests) == 3
    assert "500: broken" in said and "Tried 3 times" in said


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (error(401, "Incorrect API key"), "No key was sent"),
        (error(429, "You exceeded your quota", type="insufficient_quota"), "no credit"),
        (error(400, "too many tokens", code="context_length_exceeded"), "larger context"),
        (error(500, "the request is too big", type="exceed_context_size_error"), "larger context"),
        (Raw('error: {"message": "big", "type": "exceed_context_size_error"}\n\n', content_type=SSE), "larger context"),
        (error(404, "The model `mock` does not exist"), "does not exist. Check model_name"),
        (error(400, "temperature is out of range"), "temperature is out of range"),
        (error(429, "slow down", {"Retry-After": "86400"}), "86400 s"),
        (Raw("", 307, headers={"Location": "/elsewhere"}), "Redirects are not followed"),
        (Stream(["so"], finish="content_filter"), "content filter"),
        (Stream([{"refusal": "I will not"}]), "refused: I will not"),
    ],
)
async def test_a_lasting_fault_fails_at_once_and_says_what_to_do(bench, server, fault, advice):
    server.script = [fault]
    assert advice in (await bench.ask()).error
    assert len(server.requests) == 1


async def test_retry_after_is_honoured(bench, server):
    server.script = [error(429, "slow down", {"Retry-After": "0.2"}), "fine"]
    events = (await bench.ask()).events
    first, second = (each.time for each in events if each.data.get("kind") == "request")
    assert second - first >= 0.2


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry-after-ms": "1500"}, 1.5), ({"retry-after": formatdate(0, usegmt=True)}, 0), ({"retry-after": "?"}, None)],
)
def test_retry_after_in_its_other_forms(headers, seconds):
    assert refusal(429, "later", headers, "").retry_after == seconds


async def test_a_server_that_is_not_running_is_named(bench):
    with ModelServer() as gone:
        bench.model["base_url"] = gone.url
    said = (await bench.ask(max_retries=0)).error
    assert gone.url in said and "Is it running?" in said


async def test_keep_alive_pings_do_not_defeat_the_deadline(bench, server):
    await bench.ask()  # The first call of a process also loads the client.
    bench.model["timeout"] = 0.3
    server.script = [endless("thinking")]
    assert "did not finish within 0.3 s" in (await bench.ask(max_retries=0)).error


async def test_stopping_closes_the_connection(bench, server):
    server.script = [endless("so far")]
    run = bench.prepare(bench.plan(agent()))
    run.subscribe(lambda event: event.data.get("text") and run.stop())
    assert (await run.execute()).status == "stopped"
    assert server.client_left.wait(5)  # Blocks the loop, so nothing but the stop itself can have closed it.


async def test_a_limit_that_the_user_set_may_cut_text_but_not_json(bench, server):
    server.answer = Stream(['{"a": "so f'], finish="length")
    limited = {"model_settings": {"max_tokens": 5}}
    result = await bench.ask(**limited)
    assert result.output == {"message": '{"a": "so f'}
    assert "max_tokens = 5" in result.notes("log")[0]["message"]
    assert "Raise that" in (await bench.ask(outputs=["a", "b"], **limited)).error


@pytest.mark.parametrize(
    ("part", "complaint"),
    [
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("response_format", "This response_format type is unavailable now"),
        ("max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
    ],
)
async def test_a_refused_option_is_left_out_from_then_on(bench, server, part, complaint):
    server.answer = lambda request: error(400, complaint) if part in request else '{"n": 1}'
    config = {"outputs": {"n": "integer"}, "max_retries": 0, "model_settings": {"max_tokens": 9}}
    assert (await bench.run(bench.plan(agent("a", **config), agent("b", **config)))).output["n"] == 1
    assert [part in request for request in server.requests] == [True, False, False]
    assert server.requests[-1].get("max_tokens", server.requests[-1].get("max_completion_tokens")) == 9


async def test_a_model_can_do_without_streaming(bench, server):
    bench.model["stream"] = False
    server.script = ["at once"]
    result = await bench.ask()
    assert (result.output, result.outcome.usage.tokens) == ({"message": "at once"}, 10)
    assert server.requests[0].keys() == {"model", "messages"}


async def test_usage_is_priced_and_what_is_missing_is_unknown(bench, server):
    assert (await bench.ask()).outcome.usage == Usage(7, 3, None, 1)
    bench.model |= {"input_price": 2_000_000, "output_price": 1_000_000}
    server.script = ["not JSON"]
    assert (await bench.ask(outputs=["a", "b"])).outcome.usage == Usage(14, 6, 34, 2)
    server.script = [Stream(["hi"], usage=None)]
    assert (await bench.ask()).outcome.usage == Usage(None, None, None, 1)


async def test_runs_on_one_loop_share_the_limit_on_calls(bench, server):
    bench.model["max_concurrent"] = 3
    server.answer = Stream(["a", "b"], delay=0.1)
    results = await asyncio.gather(*(bench.ask() for _ in range(9)))
    assert [result.output for result in results] == [{"message": "ab"}] * 9
    assert server.most_at_once == 3


def read(*deltas, cuts=None):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"finish_reason": "stop"}]}]
    body = "".join(
        f": ping\r\n\r\ndata:{json.dumps(chunk, ensure_ascii=not cuts)}\r\n\r\n" for chunk in chunks
    ).encode()
    reader = ResponseReader(Watching(), "")
    while body:
        size = cuts.randint(1, 40) if cuts else len(body)
        reader.feed(body[:size])
        body = body[size:]
    return reader.finish().message


def piece(name=None, arguments=None, **head):
    function = {key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None}
    return {"tool_calls": [{**head, "function": function}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [
            piece("f", '{"n"', index=0, id="a"),
            piece("g", "{", index=1, id="b"),
            piece(None, ": 1}", index=0),
            piece(None, "}", index=1),
        ],
        [piece("f", '{"n": 1}', index=0, id="a"), piece("g", "{}", index=0, id="b")],
        [piece("f", '{"n": 1}', index=0, id="a"), piece("g", "{}", index=0, id="a")],
        [piece("f", '{"n": 1}'), piece("g", "{}")],
        [piece("f", '{"n"', id="a"), piece(None, ": 1}"), piece("g", id="b")],
        [piece("f", {"n": 1}, index=0, id="a"), piece("g", "", index=1, id="b")],
        [
            piece("f", '{"n"', index=0, id="a"),
            piece("f", ": 1}", index=0, id="a"),
            piece("f", "", index=0, id="a"),
            piece("g", index=1),
        ],
    ],
    ids=["interleaved", "one index", "one id", "no index or id", "no arguments", "object arguments", "repeated name"],
)
def test_tool_calls_are_told_apart_however_they_are_sent(deltas):
    made = read(*deltas)["tool_calls"]
    assert [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in made] == [
        ("f", {"n": 1}),
        ("g", {}),
    ]
    assert len({call["id"] for call in made} - {""}) == 2


def test_a_stream_reads_the_same_wherever_the_network_cuts_it():
    pieces = ["潮汐\u2028", "data: x\n\n", "🌊\x85"]
    for seed in range(50):
        assert read(*({"content": each} for each in pieces), cuts=random.Random(seed))["content"] == "".join(pieces)


def test_a_character_split_across_chunks_is_joined():
    assert read({"content": "\ud83c"}, {"content": "\udf0a"})["content"] == "🌊"

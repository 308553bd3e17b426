"""Thinking is no part of an answer, and goes back to the server with a tool call."""

import json
import random

import pytest

from studio.plugins.openai.thinking import ThinkingStream, split_thinking
from tests.support.agents import Watching, agent
from tests.support.model_server import Stream, calls, error

PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "ACCEPT?"}]}]
FORMS = {
    "tags": ["<thi", "nk>\nACCEPT?\n</th", "ink>\n\nREJECT"],
    "two blocks": [" <think>ACCEPT?</think>\n<think></think>REJECT"],
    "thought": ["<thought>ACCEPT?</thought>REJECT"],
    "brackets": ["[THINK]ACCEPT?[/THINK]REJECT"],
    "reasoning": [{"reasoning": "ACCEPT?"}, "REJECT"],
    "two forms": [{"reasoning": "ACCEPT?", "reasoning_details": [{"text": "ACCEPT?"}]}, "REJECT"],
    "parts": [{"content": PARTS}, {"content": [{"type": "text", "text": "REJECT"}]}],
}
DOUBLE = "def double(n: int) -> int:\n    return 2 * n\n"
CALL = calls(("double", {"n": 4})).pieces


def streamed(result, key="text"):
    return "".join(each.data.get(key, "") for each in result.events if each.event == "text")


@pytest.mark.parametrize("pieces", FORMS.values(), ids=FORMS)
async def test_thinking_is_neither_written_nor_streamed_as_text_nor_remembered(bench, server, pieces):
    server.answer = Stream(pieces)
    agents = [agent(name, memories=[{"$shared": "m"}]) for name in "ab"]
    result = await bench.run(bench.plan(*agents, resources={"m": {"type": "history_memory"}}))
    assert (result.output, streamed(result)) == ({"message": "REJECT"}, "REJECT" * 2)
    assert streamed(result, "thinking").split() in (["ACCEPT?"] * 2, ["ACCEPT?" * 2])
    assert result.notes("reply")[0]["thinking"] == "ACCEPT?"
    assert "ACCEPT" not in json.dumps(server.requests)


async def test_a_model_that_sends_only_the_closing_tag_is_learned(bench, server):
    server.script = [Stream(["one?", "\n</think>\n\n", "A"]), Stream(["two?", "</think>", "B"]), "at once"]
    result = await bench.run(bench.plan(*(agent(name, outputs=[name]) for name in "abc")))
    assert [result.output[name] for name in "abc"] == ["A", "B", "at once"]
    assert [result.trace.spans[f"g>{name}"].text for name in "abc"] == ["A", "B", "at once"]
    assert "two?" not in streamed(result)


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in <think> and </think>.",
        "End it with `</think>`, then answer.",
        "The tag </think> closes it.",
        '{"tag": "a</think>b"}',
        "```xml\n</think>\n```",
        "  <b>indented</b>",
    ],
)
def test_an_answer_that_speaks_of_the_tags_is_whole(text):
    assert split_thinking(text) == ("", text)


async def test_a_draft_in_the_thinking_is_no_answer(bench, server):
    server.script = [
        '{"n": 1}?\n</think>\nI cannot say.',
        '<think>{"n": 2}',
        '<think>`</think>` {"n": 3}</think>{"n": 4}',
    ]
    assert (await bench.ask(outputs={"n": "integer"})).output["n"] == 4
    server.script = [Stream(["<think>hm"], finish="length")]
    assert "still thinking" in (await bench.ask(model_settings={"max_tokens": 2})).error


def test_a_stream_splits_the_same_wherever_it_is_cut():
    text = "\n<think>a < b </thin k></think>\n<thinking>[x]</thinking>\n\n  so <b> it is"
    for seed in range(100):
        cuts, watching, at = random.Random(seed), Watching(), 0
        stream = ThinkingStream(watching)
        while at < len(text):
            stream.add(text[at : (at := at + cuts.randint(1, 9))])
        assert (watching.ever_said, watching.thought) == ("  so <b> it is", "a < b </thin k>[x]")


def block(**rest):
    return {"type": "reasoning.text", "index": 0, **rest}


@pytest.mark.parametrize(
    ("pieces", "back"),
    [
        ([{"reasoning": "a"}, {"reasoning": "b"}], {"reasoning": "ab"}),
        ([{"reasoning_content": ""}], {"reasoning_content": ""}),
        (["<think>a</think>"], {"content": "<think>a</think>"}),
        ([{"content": PARTS}], {"content": PARTS}),
        (
            [{"reasoning_details": [each]} for each in (block(text="a"), block(text="b"), block(signature="s"))]
            + [{"reasoning_details": [{"type": "reasoning.encrypted", "index": 0, "data": "x"}]}],
            {
                "reasoning_details": [
                    block(text="ab", signature="s"),
                    {"type": "reasoning.encrypted", "index": 0, "data": "x"},
                ]
            },
        ),
    ],
)
async def test_thinking_goes_back_with_a_tool_call_as_it_came(bench, server, pieces, back):
    bench.write("t.py", DOUBLE)
    server.script = [Stream([*pieces, *CALL], finish="tool_calls"), "8"]
    assert (await bench.ask(tools=["t.py:double"])).output == {"message": "8"}
    assert back.items() <= server.requests[1]["messages"][1].items()


async def test_a_server_that_refuses_its_own_thinking_is_spared_it(bench, server):
    bench.write("t.py", DOUBLE)
    server.script = [Stream([{"reasoning": "a"}, *CALL]), error(400, "property 'reasoning' is unsupported"), "8"]
    assert (await bench.ask(tools=["t.py:double"], max_retries=0)).output == {"message": "8"}
    assert "reasoning" not in server.requests[2]["messages"][1]

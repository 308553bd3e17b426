import os
import sys

import openai
import pytest
from mcp import Client, StdioServerParameters

from tests.support.command import FILE
from tests.support.graphs import box, graph, node
from tests.support.model_server import Stream, error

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

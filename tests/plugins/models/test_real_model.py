"""Against a real llama.cpp server, whose base URL is in STUDIO_TEST_REAL_MODEL. The model may be tiny."""

import os
import re

import pytest

from studio.plugins.anthropic import AnthropicModel
from studio.plugins.openai.model import OpenAIModel

pytestmark = pytest.mark.real_model


@pytest.fixture(autouse=True, params=["chat", "responses", "messages"])
async def protocol(bench, request):
    url = os.environ["STUDIO_TEST_REAL_MODEL"]
    bench.kind = AnthropicModel if request.param == "messages" else OpenAIModel
    probe = await bench.kind(model_name="any", base_url=url).open(bench.host(), bench.folder)
    bench.model = {"model_name": (await probe.model_names())[0], "base_url": url}
    bench.model |= {"api": "responses"} if request.param == "responses" else {}
    await probe.close()
    return request.param


async def test_a_reply_streams_in_pieces_and_is_counted(bench):
    result = await bench.ask({"message": "Describe the sea."}, model_settings={"temperature": 0, "max_tokens": 20})
    pieces = [event.data["text"] for event in result.events if event.event == "text"]
    assert len(pieces) > 3
    assert "".join(pieces) == result.output["message"]
    assert result.outcome.usage.input_tokens > 0 and result.outcome.usage.output_tokens > 3


async def test_a_typed_output_fits(bench, protocol):
    outputs = {"mood": {"enum": ["happy", "sad"]}, "score": {"type": "integer", "minimum": 1, "maximum": 5}}
    settings = {"temperature": 0, "max_tokens": 100}
    if protocol == "responses":  # Here llama.cpp enforces only a schema that is given under a key of its own.
        settings["json_schema"] = {"type": "object", "properties": outputs, "required": list(outputs)}
    result = await bench.ask({"message": "I won a prize!"}, outputs=outputs, model_settings=settings, max_retries=0)
    if protocol == "messages" and result.outcome.status == "failed":  # There it takes the schema, and enforces none.
        assert result.notes("reply") and re.search("does not fit|cut off", result.error)
        return
    output = result.output
    assert output["mood"] in ("happy", "sad") and output["score"] in range(1, 6)


async def test_a_tool_is_called_and_its_result_is_sent_back(bench, protocol):
    bench.write("t.py", 'def double(n: int) -> int:\n    """Double a number."""\n    return 2 * n\n')
    settings = {"temperature": 0, "max_tokens": 80, "tool_choice": "required"}
    result = await bench.ask(
        {"message": "Double the number 21."}, tools=["t.py:double"], model_settings=settings, max_tool_rounds=1
    )
    call, answer = result.notes("tool_call")[0], result.notes("tool_result")[0]
    assert answer["result"] == str(2 * call["arguments"]["n"])
    body = result.notes("request")[1]["body"]
    assert f"'{answer['result']}'" in str((body.get("messages") or body["input"])[-1])
    assert len(result.notes("reply")) == 2
    assert protocol == "messages" or result.output["message"]  # There llama.cpp cannot be told to call no more.


async def test_a_full_context_fails_at_once_with_advice(bench):
    result = await bench.ask({"message": "tide " * 40_000})
    assert "does not fit the model's context" in result.error
    assert len(result.notes("request")) == 1

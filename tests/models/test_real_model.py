"""Against a real llama.cpp server, whose base URL is in STUDIO_TEST_REAL_MODEL. The model may be tiny."""

import os

import pytest

from studio.plugins.openai.model import OpenAIModel

pytestmark = pytest.mark.real_model


@pytest.fixture(autouse=True)
async def real_model(bench):
    url = os.environ["STUDIO_TEST_REAL_MODEL"]
    probe = await OpenAIModel(model_name="any", base_url=url).open(bench.host(), bench.folder)
    bench.model = {"model_name": (await probe.model_names())[0], "base_url": url}
    await probe.close()


async def test_a_reply_streams_in_pieces_and_is_counted(bench):
    result = await bench.ask({"message": "Describe the sea."}, model_settings={"temperature": 0, "max_tokens": 20})
    pieces = [event.data["text"] for event in result.events if event.event == "text"]
    assert len(pieces) > 3
    assert "".join(pieces) == result.output["message"]
    assert result.outcome.usage.input_tokens > 0 and result.outcome.usage.output_tokens > 3


async def test_a_typed_output_fits(bench):
    outputs = {"mood": {"enum": ["happy", "sad"]}, "score": {"type": "integer", "minimum": 1, "maximum": 5}}
    settings = {"temperature": 0, "max_tokens": 100}
    output = (await bench.ask({"message": "I won a prize!"}, outputs=outputs, model_settings=settings)).output
    assert output["mood"] in ("happy", "sad") and output["score"] in range(1, 6)


async def test_a_tool_is_called_and_its_result_is_sent_back(bench):
    bench.write("t.py", 'def double(n: int) -> int:\n    """Double a number."""\n    return 2 * n\n')
    settings = {"temperature": 0, "max_tokens": 80, "tool_choice": "required"}
    result = await bench.ask(
        {"message": "Double the number 21."}, tools=["t.py:double"], model_settings=settings, max_tool_rounds=1
    )
    call, answer = result.notes("tool_call")[0], result.notes("tool_result")[0]
    assert answer["result"] == str(2 * call["arguments"]["n"])
    assert result.notes("request")[1]["body"]["messages"][-1]["content"] == answer["result"]
    assert result.output["message"]


async def test_a_full_context_fails_at_once_with_advice(bench):
    result = await bench.ask({"message": "tide " * 40_000})
    assert "does not fit the model's context" in result.error
    assert len(result.notes("request")) == 1

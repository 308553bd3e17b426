import hashlib
import json
import random

import pytest

import studio
from studio.editor.steps.page import Page
from studio.editor.steps.pages import write_calls
from studio.plugins.anthropic import AnthropicModel
from tests.support import protocols
from tests.support.agents import agent
from tests.support.graphs import graph
from tests.support.model_server import Raw, Stream, calls, error

FULL = error(400, "prompt is too long")
TOOLS = """
def log(n: int = 3000) -> str:
    return "START\\n" + "test passed\\n" * n + "FAILED: refund"

log.read_only = True
"""
TYPES = {
    "chat/completions": {"type": "openai"},
    "responses": {"type": "openai", "api": "responses"},
    "messages": {"type": "anthropic"},
}


def is_summary(request):
    return "<transcript>" in json.dumps(request)


def small(answer, reply=str, size=8000):
    """A model with a small context, whose summaries keep the word heron."""

    def respond(request):
        text = json.dumps(request)
        if len(text) > size:
            return FULL
        return reply("SUMMARY heron" if "heron" in text else "SUMMARY") if is_summary(request) else answer(text)

    return respond


@pytest.fixture
def chat(bench, server):
    def make(of="conversation", lifecycle="$shared", **model):
        resources = {
            "m": {"type": "openai", "model_name": "mock", "base_url": server.url, **model},
            "chat": {"type": "history_memory", "of": of, "top_k": 1000},
        }
        bot = agent(model={"$shared": "m"}, memories=[{lifecycle: "chat"}], instructions="Be kind.")
        loaded = studio.load(bench.write("bot.graph.json", json.dumps(graph([bot], resources=resources))))

        async def say(message):
            return (await loaded.ainvoke({"message": message}, thread="t"))["message"]

        return say

    return make


@pytest.mark.parametrize(
    ("route", "of", "lifecycle"),
    [
        ("chat/completions", "conversation", "$shared"),
        ("responses", "agents", "$factory"),
        ("messages", "conversation", "$factory"),
    ],
)
async def test_a_thread_goes_on_and_keeps_its_summary(chat, server, route, of, lifecycle):
    server.route, reply = f"/{route}", getattr(protocols, route, str)
    server.answer = small(lambda _: reply("word " * 120), reply)
    say = chat(of, lifecycle, **TYPES[route])
    for message in ["I saw a heron.", *(f"Question {n}." for n in range(24))]:
        assert (await say(message)).startswith("word")
    last = json.dumps(server.requests[-1])
    assert all(each in last for each in ("SUMMARY heron", "Be kind.", "Question 22.", "Question 23."))
    assert last.count("SUMMARY") == last.count("Question 22.") == 1
    assert 1 < sum(map(is_summary, server.requests)) < 5


async def test_a_known_size_is_never_passed(chat, server):
    lengths = random.Random(1)
    server.answer = small(lambda _: "word " * lengths.randint(1, 500), size=10**6)
    say = chat(context_tokens=2000)
    for message in ["I saw a heron.", *["More."] * 15]:
        await say(message)
    assert max(len(json.dumps(each["messages"])) for each in server.requests) < 8000
    assert "SUMMARY heron" in server.said(-1, "user")


@pytest.mark.parametrize("model", [{}, {"context_tokens": 2000}])
async def test_a_message_that_cannot_fit_fails_and_the_thread_is_as_it_was(chat, server, model):
    server.answer, say = small(lambda _: "word " * 200), chat(**model)
    await say("I saw a heron.")
    with pytest.raises(Exception, match="not fit the model's context"):
        await say("long " * 5000)
    await say("Hi.")
    assert server.said(-1, "user") == "I saw a heron.\nHi."


async def test_a_reply_that_ran_into_the_end_of_the_context_is_asked_for_with_more_room(chat, server):
    cut = Stream(["Half"], finish="length", usage={"prompt_tokens": 4000, "completion_tokens": 96})
    server.script, server.answer, say = ["word " * 500, cut], small(lambda _: "Whole."), chat()
    await say("Hi.")
    assert await say("More.") == "Whole." and "SUMMARY" in server.said(-1, "user")


NO_SUMMARIES = ["", "<think>Let me think</think>", Stream(["The user saw a"], finish="length"), calls(("log", {}))]


@pytest.mark.parametrize("bad", NO_SUMMARIES)
async def test_a_summary_that_is_empty_or_cut_off_is_asked_for_again(chat, server, bad):
    server.script, server.answer, say = ["word " * 500, FULL, bad], small(lambda _: "Fine."), chat()
    for message in ("I saw a heron.", "More.", "And?"):
        await say(message)
    assert server.said(-1, "user") == "A summary of our conversation so far:\n\nSUMMARY heron\nMore.\nAnd?"


@pytest.mark.parametrize("bad", [*NO_SUMMARIES, Stream(["The user"], finish="content_filter")])
async def test_without_a_summary_the_turn_fails_and_no_turn_is_lost(chat, server, bad):
    server.script, say = ["word " * 500, FULL], chat()
    server.answer = lambda request: bad if is_summary(request) else "Fine."
    await say("I saw a heron.")
    with pytest.raises(studio.StudioError, match="no summary could be made"):
        await say("More.")
    await say("And?")
    assert server.said(-1, "user") == "I saw a heron.\nAnd?"


async def test_a_summary_that_runs_on_until_it_is_cut_off_is_shortened(chat, server):
    server.script, say = ["word " * 500, FULL], chat()
    server.answer = lambda request: Stream(["heron " * 500], finish="length") if is_summary(request) else "Fine."
    await say("I saw a heron.")
    assert await say("More.") == "Fine." and 0 < server.said(-1, "user").count("heron") < 100


@pytest.mark.parametrize("n", [3000, 30_000])
async def test_a_long_result_keeps_its_start_and_end(bench, server, n):
    bench.write("t.py", TOOLS)
    server.answer = small(lambda text: "done" if "FAILED" in text else calls(("log", {"n": n})))
    result = await bench.ask(tools=["t.py:log"], max_retries=0)
    sent = server.said(-1, "tool")
    assert result.output == {"message": "done"} and not any(map(is_summary, server.requests))
    assert sent.startswith("START") and sent.endswith("FAILED: refund") and len(sent) > 2000
    assert "shortens the longest tool results" in result.notes("log")[0]["message"]


async def test_a_long_tool_loop_is_summarised_unseen_and_resumed_as_it_was(bench, server):
    bench.write("t.py", TOOLS)
    bench.model["context_tokens"] = 1500
    replies = [calls(("log", {"n": 60}))] * 16 + [error(400, "no"), "done"]
    server.answer = small(lambda _: replies.pop(0), size=10**6)
    plan = bench.plan(agent(tools=["t.py:log"]))
    failed = await bench.run(plan, {"message": "Mend it."})
    made = len(server.requests)
    assert "SUMMARY" in json.dumps(server.requests[-1]) and server.said(-1, "user").startswith("Mend it.")
    assert not any("SUMM" in event.data["text"] for event in failed.events if event.event == "text")
    assert failed.outcome.usage.calls == made - 1 and failed.notes("reply")[0]["context_tokens"] == 1500
    for request in server.requests:
        called = [call["id"] for each in request["messages"] for call in each.get("tool_calls", ())]
        assert called == [each["tool_call_id"] for each in request["messages"] if each["role"] == "tool"]
    assert (await bench.run(plan, {"message": "Mend it."}, past=failed.trace)).output == {"message": "done"}
    assert server.requests[made:] == [server.requests[made - 1]]


async def test_a_call_whose_arguments_fill_the_context_is_summarised(bench, server):
    bench.write("t.py", "def save(text: str) -> str:\n    return 'saved'\n\nsave.read_only = True\n")
    server.answer = small(lambda text: "done" if "SUMMARY" in text else calls(("save", {"text": "line " * 4000})))
    assert (await bench.ask(tools=["t.py:save"])).output == {"message": "done"}


@pytest.mark.parametrize("seed", range(8))
async def test_any_loop_fits_any_context(bench, server, seed):
    bench.write("t.py", TOOLS)
    chance = random.Random(seed)
    size = chance.randint(4000, 20_000)
    bench.model |= {"context_tokens": size // 4} if seed % 2 else {}
    logs = [[("log", {"n": chance.choice([0, 30, 300, 3000])}) for _ in range(chance.randint(1, 3))] for _ in range(12)]
    replies = [*(calls(*each) for each in logs), "done"]
    server.answer = small(lambda _: replies.pop(0), size=size)
    result = await bench.ask({"message": "Mend it."}, tools=["t.py:log"], instructions="Be kind.")
    assert result.output == {"message": "done"} and server.said(-1, "system") == "Be kind."
    assert server.said(-1, "user").startswith("Mend it.") and server.said(-1, "tool").endswith("FAILED: refund")


def signature(turns):
    """Of all that came before, but for thinking and marks for the cache."""
    said = [{**block, "cache_control": None} for turn in turns for block in turn["content"] if "signature" not in block]
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()


def on_messages(request, **reply):
    turns = request["messages"]
    for at, turn in enumerate(turns):
        used = [block["id"] for block in turn["content"] if block["type"] == "tool_use"]
        assert used == [block["tool_use_id"] for block in turns[at + 1]["content"]] if used else True
        if any(block.get("signature", signature(turns[:at])) != signature(turns[:at]) for block in turn["content"]):
            return error(400, f"messages.{at}.content.0: Invalid `signature` in `thinking` block")
    return Raw(protocols.messages(**reply, whole=True).body.replace("sealed", signature(turns)))


def on_responses(request, **reply):
    kinds = " ".join(each.get("type", "message") for each in request["input"])
    assert kinds.count("reasoning function_call function_call_output") * 2 == kinds.count("function_call")
    assert all(each["encrypted_content"] == "sealed" for each in request["input"] if each.get("type") == "reasoning")
    return protocols.responses(**reply, whole=True)


@pytest.mark.parametrize("lines", [60, 3000])
@pytest.mark.parametrize("size", [{}, {"context_tokens": 1500}])
@pytest.mark.parametrize("route", ["responses", "messages"])
async def test_a_loop_with_signed_thinking_outgrows_the_context_and_resumes(bench, server, route, size, lines):
    bench.write("t.py", TOOLS)
    server.route, speak = f"/{route}", on_messages if route == "messages" else on_responses
    bench.kind = AnthropicModel if route == "messages" else bench.kind
    bench.model |= {"stream": False, **size, **({"thinking": True} if route == "messages" else {"api": route})}
    answered, outages = [], [error(400, "not now")]

    def answer(request):
        if len(json.dumps(request)) > 9000:
            return FULL
        if is_summary(request):
            return speak(request, text="SUMMARY")
        step = {"calls": [("log", {"n": lines})]} if len(answered) < 16 else {"text": "done"}
        if (reply := speak(request, thinking="Hm.", **step)).status != 200:
            return reply
        if len(answered) == 14 and outages:
            return outages.pop()
        answered.append(request)
        return reply

    server.answer, plan = answer, bench.plan(agent(tools=["t.py:log"]))
    failed = await bench.run(plan, {"message": "Mend it."})
    assert "not now" in failed.error and any(each.get("makes_room") for each in failed.notes("log"))
    refused = server.requests[-1]
    done = await bench.run(plan, {"message": "Mend it."}, past=failed.trace)
    assert done.output == {"message": "done"} and answered[14] == refused and len(done.notes("tool_call")) == 2
    assert all("Mend it." in json.dumps(each) and "FAILED: refund" in json.dumps(each) for each in answered[1:])


async def test_the_debugger_says_first_how_full_it_was_and_what_was_cut(bench, server):
    bench.write("t.py", TOOLS)
    bench.model["context_tokens"] = 2000
    server.script = [calls(("log", {})), Stream(["done"], usage={"prompt_tokens": 1300, "completion_tokens": 1})]
    write_calls(page := Page(), (await bench.ask(tools=["t.py:log"])).trace.spans["g>a"], raw=False)
    first, second = ("".join(piece.text for piece in line) for line in page.lines[:2])
    assert "up to 65% full" in first and "shortens the longest tool results" in second

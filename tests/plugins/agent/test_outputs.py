import json
import random

import pytest

from studio.plugins.agent import Agent
from studio.plugins.agent.outputs import MisfitError, ObjectFormat
from tests.support.agents import agent

TOPICS = {"topics": {"type": "array", "items": {"type": "string"}, "minItems": 2}}


@pytest.mark.parametrize(
    ("incoming", "outgoing", "written"),
    [(["x"], ["x", "draft"], ["draft"]), (["x", "y"], ["x"], ["x"]), (["x"], None, ["message"])],
)
def test_by_default_an_agent_writes_what_its_edges_ask_for(bench, incoming, outgoing, written):
    edges = [
        {"from": "ENTRY", "to": "a", "keys": incoming},
        {"from": "a", "to": "EXIT", **({"keys": outgoing} if outgoing else {})},
        {"from": "a", "to": "EXIT", "on": "error", "keys": ["error"]},
    ]
    assert Agent.writes(bench.plan(agent(), edges=edges).nodes["g>a"]) == written


@pytest.mark.parametrize("outputs", [["draft"], {"draft": {"type": "string", "description": "a text"}}])
async def test_one_text_output_is_the_reply_itself(bench, server, outputs):
    server.script = [' {"draft": "x"}\n']
    assert (await bench.ask(outputs=outputs)).output["draft"] == ' {"draft": "x"}\n'
    assert "response_format" not in server.requests[0]


@pytest.mark.parametrize(
    "wrap",
    [
        "@",
        "```json\n@\n```",
        'Use {braces} and {"unfinished": like so.\n@\nAnything else? {}',
        'For example {"code": "", "score": 0}, so: @',
        "[@]",
    ],
)
def test_json_is_found_wherever_it_stands(wrap):
    fields = {"code": '```py\nprint({"a": 1})\n```', "score": 8}
    assert ObjectFormat({"code": {}, "score": {}}).read(wrap.replace("@", json.dumps({**fields, "x": 1}))) == fields


@pytest.mark.parametrize(
    "text", ['{"n": NaN}', '{"n": 1e999}', '{"n": "\\ud83c"}', '{"a": {"n": 1}, "b', '{"n":' * 9000]
)
def test_what_is_not_whole_json_does_not_fit(text):
    with pytest.raises(MisfitError):
        ObjectFormat({"n": {}}).read(text)


def test_any_reply_gives_values_or_a_misfit():
    rng = random.Random(3)
    pieces = ['{"n":', "{", "}", "[", "]", '"', "1", ",", "\\", "```", "null", " ", "\n"]
    fitted = 0
    for _ in range(3000):
        try:
            values = ObjectFormat({"n": {"type": "integer"}}).read('{"n":' + "".join(rng.choices(pieces, k=5)))
        except MisfitError:
            continue
        fitted += 1
        assert type(values["n"]) is int
    assert fitted


async def test_a_reply_that_does_not_fit_is_asked_for_again_with_the_reason(bench, server):
    server.script = ["no idea", '{"topics": ["a", 2]}', '{"topics": ["a", "b"]}']
    assert (await bench.ask(outputs=TOPICS)).output["topics"] == ["a", "b"]
    first, _, last = (request["messages"] for request in server.requests)
    assert '"topics"' in first[-1]["content"]
    assert last[-2] == {"role": "assistant", "content": '{"topics": ["a", 2]}'}
    assert "\"topics.1\": 2 is not of type 'string'" in last[-1]["content"]


async def test_a_resume_never_replays_a_bad_reply(bench, server):
    server.script = ["no idea", "still none", '{"topics": ["a", "b"]}']
    plan = bench.plan(agent(outputs=TOPICS, max_retries=1))
    failed = await bench.run(plan)
    assert "no valid JSON object" in failed.error and "still none" in failed.error
    assert (await bench.run(plan, past=failed.trace)).output["topics"] == ["a", "b"]


async def test_a_dry_run_fits_the_outputs_and_touches_nothing(bench, server):
    bench.write("t.py", "raise SystemExit('ran')\ndef f(): ...")
    resources = {
        "m": {"type": "openai", "model_name": "${UNSET}", "base_url": server.url},
        "s": {"type": "mcp", "command": "no-such-program"},
    }
    outputs = TOPICS | {"score": {"type": "integer", "maximum": 10}, "note": "a remark"}
    typed = agent("a", model={"$shared": "m"}, tools=["t.py:f", {"$shared": "s"}], outputs=outputs)
    result = await bench.run(bench.plan(typed, agent("b"), resources=resources), dry_run=True)
    assert (result.output["score"], len(result.output["topics"])) == (10, 2)
    assert all(text.startswith("[dry run]") for text in (result.output["note"], result.output["message"]))
    assert len([event for event in result.events if event.event == "text" and event.path == "g>b"]) > 2
    assert server.paths == []


async def route(bench, **config):
    names = ["billing", "tech", "other"]
    routes = [{"to": "billing", "when": "it is about money"}, {"to": "tech", "when": "it is broken"}]
    nodes = [agent(name, "set", values={name: True}) for name in names]
    pairs = [("ENTRY", "s"), *(("s", name) for name in names), *((name, "EXIT") for name in names)]
    switch = agent("s", "agent_switch", routes=routes, default="other", **config)
    plan = bench.plan(switch, *nodes, edges=[{"from": source, "to": target} for source, target in pairs])
    return set((await bench.run(plan)).output) - {"message"}


@pytest.mark.parametrize(
    ("mode", "replies", "taken"),
    [
        ("first", ['{"route": "tech"}'], {"tech"}),
        ("first", ["Billing."], {"billing"}),
        ("first", ['{"route": null}'], {"other"}),
        ("first", ['{"route": "sales"}', "not billing", "billing, tech", "other"], {"other"}),
        ("all", ['{"routes": ["tech", "other", "billing"]}'], {"billing", "tech"}),
        ("all", ['{"routes": []}'], {"other"}),
    ],
)
async def test_a_model_chooses_the_routes(bench, server, mode, replies, taken):
    server.script = list(replies)
    assert await route(bench, mode=mode) == taken
    assert len(server.requests) == len(replies)
    assert "billing: it is about money" in server.said(0, "user")

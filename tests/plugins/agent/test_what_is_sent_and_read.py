"""A map's list, a history's start, formats, and values that come as JSON text."""

import json

import pytest

from studio.base.schemas import schema_fault
from studio.plugins.agent.outputs import MisfitError, ObjectFormat
from studio.plugins.agent.samples import FORMAT_EXAMPLES, sample
from tests.support.agents import agent
from tests.support.graphs import graph, node

BIRDS = ["wren", "rook"]


def box(name, kind, *nodes, **config):
    inside = graph(list(nodes))
    return node(name, kind, nodes=inside["nodes"], edges=inside["edges"], **config)


@pytest.mark.parametrize("template", [None, "Describe {item}."])
@pytest.mark.parametrize(
    ("over", "given"),
    [
        ("birds", {"birds": BIRDS, "tone": "dry"}),
        ("sorted(birds)[::-1]", {"birds": BIRDS, "tone": "dry"}),
        ("[b for b in birds if b != tone]", {"birds": BIRDS, "tone": "dry"}),
        ("book.birds", {"book": {"birds": BIRDS, "tone": "dry"}}),
        ("text.split()", {"text": "wren rook", "tone": "dry"}),
    ],
)
async def test_an_agent_anywhere_in_a_map_gets_its_item_and_not_the_list(bench, server, over, given, template):
    inner = box("inner", "graph", agent(prompt_template=template))
    await bench.run(bench.plan(box("each", "map", inner, over=over, max_parallel=1)), given)
    assert [word in server.said(0, "user") for word in ("wren", "dry", "rook")] == [True, True, False]


async def test_the_list_is_sent_when_named_rewritten_or_outside_the_map(bench, server):
    server.script = ["its own", "x"]
    body = [agent("a", prompt_template="Of {birds}", outputs=["birds"]), agent("b")]
    await bench.run(bench.plan(box("each", "map", *body, over="birds", max_parallel=1), agent("c")), {"birds": BIRDS})
    assert "rook" in server.said(0, "user") and "birds: its own" in server.said(1, "user")
    assert "its own" in server.said(-1, "user")


@pytest.mark.parametrize("size", [{"top_k": 1}, {"top_k": 3}, {"memory_size": 3}])
async def test_a_history_starts_with_a_user_message(bench, server, size):
    agents = [agent(name, memories=[{"$shared": "m"}]) for name in "abc"]
    await bench.run(bench.plan(*agents, resources={"m": {"type": "history_memory", **size}}))
    assert [request["messages"][0]["role"] for request in server.requests] == ["user"] * 3


@pytest.mark.parametrize("name", sorted(FORMAT_EXAMPLES.keys() - {"iri", "iri-reference"}))
def test_a_format_is_checked_and_a_dry_run_meets_it(name):
    schema = {"type": "string", "format": name}
    assert name in schema_fault("x", schema, "ask me @ {noon")
    assert schema_fault("x", schema, sample(schema, "x")) == ""


def test_json_text_is_decoded_only_where_a_list_or_object_is_wanted():
    row = {"type": "object", "properties": {"tags": {"anyOf": [{"type": "array"}, {"type": "null"}]}}}
    wanted = ObjectFormat({"rows": {"type": "array", "items": row}, "code": {"type": "string"}, "free": {}})
    rows = json.dumps([json.dumps({"tags": "[1]"})])
    reply = json.dumps({"rows": rows, "code": "[1]", "free": "{}"})
    assert (
        wanted.read(reply) == wanted.read(json.dumps(reply)) == {"rows": [{"tags": [1]}], "code": "[1]", "free": "{}"}
    )
    for bad in ("{}", "[NaN]", "[1]"):
        with pytest.raises(MisfitError):
            wanted.read(json.dumps({"rows": bad, "code": "", "free": ""}))

import json
import random

import pytest

from studio.plugins.agent.tool_names import by_wire_name
from studio.plugins.agent.tool_schemas import acceptable, decoded
from studio.sdk.functions import function_tool
from tests.support.model_server import calls

LIST = {"type": "array"}
MENDED = {"type": "array", "items": {}}


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ({}, taking()),
        (taking(items=LIST), taking(items=MENDED)),
        (taking(a={"anyOf": [taking(b=LIST)]}), taking(a={"anyOf": [taking(b=MENDED)]})),
        (taking(a={"type": ["array", "null"]}), taking(a={"type": ["array", "null"], "items": {}})),
        (taking(a={"default": LIST}), taking(a={"default": LIST})),
        ({"$ref": "#/$defs/a", "$defs": {"a": taking(b=LIST)}}, taking(b=MENDED) | {"$defs": {"a": taking(b=MENDED)}}),
        ({"oneOf": [taking(a={}) | {"required": ["a"]}, taking(b={})]}, taking(a={}, b={})),
        (taking(a=True) | {"required": ["a", "gone"]}, taking(a={}) | {"required": ["a"]}),
    ],
)
def test_a_schema_is_offered_in_a_form_that_servers_accept(given, offered):
    before = json.dumps(given)
    assert acceptable(given) == offered
    assert json.dumps(given) == before


@pytest.mark.parametrize(
    ("schema", "written", "meant"),
    [
        (LIST, "[1]", [1]),
        ({"anyOf": [{"type": "object"}, {"type": "null"}]}, '{"b": 1}', {"b": 1}),
        ({"type": "array", "items": {"$ref": "#"}}, ['{"a": "[]"}'], [{"a": []}]),
        ({"type": ["array", "string"]}, "[1]", "[1]"),
        ({}, "[1]", "[1]"),
        (LIST, "[1", "[1"),
        (LIST, "[NaN]", "[NaN]"),
    ],
)
def test_json_text_is_decoded_only_where_text_does_not_fit(schema, written, meant):
    assert decoded({"a": written}, taking(a=schema)) == {"a": meant}


async def test_an_agent_decodes_the_arguments_of_its_tools(bench, server):
    bench.write("t.py", "def total(weights: dict[str, list[int]]) -> int:\n    return sum(weights['a'])\n")
    server.script = [calls(("total", {"weights": '{"a": "[3, 4]"}'})), "done"]
    assert (await bench.ask(tools=["t.py:total"])).notes("tool_result")[0]["result"] == "7"


def test_different_names_stay_apart():
    rng = random.Random(3)
    names = {"".join(rng.choices(["a", ".", "_", "/", "é", "x" * 40], k=rng.randint(1, 5))) for _ in range(120)}
    named = by_wire_name(function_tool(lambda: None, name) for name in names)
    assert len(named) == len(names)
    assert all(len(name) <= 64 and name.isascii() and "." not in name for name in named)


def test_a_description_keeps_what_a_function_returns():
    def look(city: str):
        """Args:
            city: Where.

        Returns:
            Degrees Celsius.
        """

    tool = function_tool(look)
    assert "Degrees Celsius" in tool.description and tool.parameters["properties"]["city"]["description"] == "Where."

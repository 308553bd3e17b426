import functools
import socket
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from studio.base.problems import StudioError
from studio.plugins.agent.tool_names import by_wire_name
from studio.sdk.functions import function_tool


class Trip(BaseModel):
    day: date


def book(trip: "Trip", /, schema: Literal["a", "b"], seats: Annotated[int, Field(ge=1, description="How many")] = 1):
    return {"year": trip.day.year, "schema": schema, "seats": seats, "trip": trip}


async def test_hints_make_the_schema_and_arguments_are_converted():
    tool = function_tool(book)
    assert tool.parameters["required"] == ["trip", "schema"]
    assert tool.parameters["properties"]["seats"] == {
        "type": "integer",
        "minimum": 1,
        "default": 1,
        "description": "How many",
    }
    result = await tool.call({"trip": {"day": "2020-02-03"}, "schema": "a"})
    assert result == '{"year": 2020, "schema": "a", "seats": 1, "trip": {"day": "2020-02-03"}}'


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city (str): Where\n        to look.\n    days: How long.",
        "Parameters\n----------\ncity : str\n    Where\n    to look.\ndays\n    How long.",
        ":param str city: Where\n    to look.\n:param days: How long.",
    ],
)
def test_the_docstring_describes_the_tool_and_its_parameters(section):
    def forecast(city: str, days=1, *rest, **more): ...

    forecast.__doc__ = f"Tell the weather.\n\n{section}"
    tool = function_tool(forecast)
    assert tool.description == "Tell the weather."
    described = {name: each["description"] for name, each in tool.parameters["properties"].items()}
    assert described == {"city": "Where to look.", "days": "How long."}


async def test_what_a_partial_fixes_is_not_offered_to_the_model():
    def greet(name: str, greeting: str):
        return f"{greeting}, {name}"

    tool = function_tool(functools.partial(greet, greeting="Hi"))
    assert (tool.name, list(tool.parameters["properties"])) == ("greet", ["name"])
    assert await tool.call({"name": "you"}) == "Hi, you"


def test_a_parameter_that_json_cannot_hold_is_refused_by_name():
    def send(over: socket.socket): ...

    with pytest.raises(StudioError, match="'send' cannot be described"):
        function_tool(send)


def test_names_in_any_script_are_spelled_as_servers_require():
    names = by_wire_name(function_tool(lambda: None, name) for name in ("查找", "写入", "a.b"))
    assert len(names) == 3 and all(name.isascii() and name.isidentifier() for name in names)

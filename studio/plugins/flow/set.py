"""Writes fields without code."""

import contextlib
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from studio.sdk import Delta, ExpressionText, Node, NodeConfig, NodeOutput, PlannedNode, State, StudioError, folded
from studio.sdk.helpers import parse_expression, render_value, required_fields


class SetConfig(NodeConfig):
    values: dict[str, Any] = Field(
        {},
        description="Field → value. Text may hold {field} placeholders.",
        json_schema_extra={"x-fields": "writes", "x-placeholders": True},
    )
    compute: dict[str, ExpressionText] = Field(
        {}, title="Computed values", description="Field → expression.", json_schema_extra={"x-fields": "writes"}
    )
    append: dict[str, ExpressionText] = Field(
        {},
        title="Add to lists",
        description="List field → expression for the item to add.",
        json_schema_extra={"x-fields": "changes"},
    )
    first_of: dict[str, list[ExpressionText]] = folded(
        {},
        title="First that arrives",
        description="Field → the fields to take it from, as after a switch. If none arrives, it is not written.",
        json_schema_extra={"x-fields": "writes"},
    )


class Set(Node):
    type_name = "set"
    label = "Set fields"
    summary = "Writes fixed or computed values. Every entry reads the incoming state."
    icon = "variable"
    Config = SetConfig
    config: SetConfig

    async def execute(self, state: State) -> NodeOutput:
        config = self.config
        return NodeOutput(
            [Delta.put(key, render_value(value, state)) for key, value in config.values.items()]
            + [Delta.put(key, parse_expression(text).evaluate(state)) for key, text in config.compute.items()]
            + [Delta.append(key, parse_expression(text).evaluate(state)) for key, text in config.append.items()]
            + [delta for key, texts in config.first_of.items() for delta in _first(key, texts, state)]
        )

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        config: SetConfig = node.settings
        yield from required_fields(config.values)
        for text in (*config.compute.values(), *config.append.values()):
            yield from sorted(parse_expression(text).names)

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str]:
        config: SetConfig = node.settings
        return list({**config.values, **config.compute, **config.append, **config.first_of})


def _first(key: str, texts: list[str], state: State) -> list[Delta]:
    for text in texts:
        with contextlib.suppress(StudioError):  # The field is missing, or a key in it.
            return [Delta.put(key, parse_expression(text).evaluate(state))]
    return []

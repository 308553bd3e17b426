"""Writes fields without code."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from studio.sdk import Delta, ExpressionText, Node, NodeConfig, NodeOutput, PlannedNode, State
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
        return list({**config.values, **config.compute, **config.append})

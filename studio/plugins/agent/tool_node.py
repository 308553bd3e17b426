"""The `tool` node: calls one tool, without a model."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from studio import sdk
from studio.plugins.agent.tools import Toolbox, may_act, tools_of
from studio.sdk.helpers import choices_hint, render_value, required_fields


class CallToolConfig(sdk.NodeConfig):
    tools: Annotated[sdk.ResourceRef, sdk.resource_of(sdk.ToolSource.role)] | None = Field(
        None, title="Tools", description="Where the tool is: an MCP server, the web, or other tools."
    )
    tool: str = Field("", description="Its name. There is no need to give it if there is only one.")
    arguments: dict[str, Any] = Field(
        {}, description="Name → value. Text may hold {field} placeholders.", json_schema_extra={"x-placeholders": True}
    )
    output: str = Field(
        "result", min_length=1, description="The field that takes its text.", json_schema_extra={"x-fields": "writes"}
    )


class CallTool(sdk.Node):
    type_name = "tool"
    label = "Call a tool"
    summary = "Calls one tool, such as an MCP server's or a web search, without a model."
    icon = "wrench-outline"
    colour = "green"
    Config = CallToolConfig
    config: CallToolConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        config, arguments = self.config, json.dumps(render_value(self.config.arguments, state))
        assert config.tools is not None
        if sink.host.dry_run:
            return sdk.Continue(sdk.NodeOutput({config.output: f"[dry run] the result of {config.tool or 'the tool'}"}))
        source = config.tools.resource.name
        tools = {each.name: each for each in await tools_of(await sink.resource(config.tools), source, sink)}
        name = config.tool or (next(iter(tools)) if len(tools) == 1 else "")
        if name not in tools:
            raise sdk.StudioError(f"{source} has no tool '{name}'{choices_hint(name, tools)}")
        box = Toolbox([tools[name]])
        call = {"id": name, "function": {"name": box.definitions()[0]["function"]["name"], "arguments": arguments}}
        text = (await box.answers([call], "call", sink, fails=True))[0]["content"]
        return sdk.Continue(sdk.NodeOutput({config.output: text}))

    async def fingerprint(self, sink: sdk.Sink) -> sdk.Json:
        return (
            None if sink.host.dry_run or not self.config.tools else (await sink.resource(self.config.tools)).version()
        )

    async def preview(self, state: sdk.State, sink: sdk.Sink) -> sdk.Json:
        return {"tool": self.config.tool, "arguments": render_value(self.config.arguments, state)}

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        if node.settings.tools is None and not any(each.blocks for each in node.settings.not_imported):
            yield node.problem("choose where the tool is, such as an MCP server", "tools")

    @classmethod
    def acts(cls, node: sdk.PlannedNode) -> bool:
        return node.settings.tools is not None and may_act(node.settings.tools, node.folder_of("tools"))

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return required_fields(node.settings.arguments)

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        return [sdk.Badge("wrench-outline", node.settings.tool)] if node.settings.tool else []

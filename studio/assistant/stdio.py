"""Offers the tools to a coding agent, over MCP."""

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from studio.assistant.tools import Tools
from studio.assistant.trying import Trials
from studio.base.encoding import well_formed
from studio.base.problems import missing_name
from studio.sdk.tool import ToolError

_INSTRUCTIONS = "Builds and debugs Agent Graph Studio graphs (*.graph.json). Call describe first."


async def serve(trials: Trials) -> None:
    tools = {tool.name: tool for tool in Tools(trials).all()}

    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.parameters,
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for name, tool in tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in tools:
                raise ToolError(missing_name("tool", call.name, tools))
            text, failed = await tools[call.name].call(call.arguments or {}, None), False  # type: ignore[arg-type]
        except ToolError as error:
            text, failed = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=well_formed(text))], is_error=failed)

    server: Server[Any] = Server(
        "Agent Graph Studio",
        version=version("agent-graph-studio"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())

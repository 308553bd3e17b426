"""Each graph as an MCP tool."""

import json
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from studio.server.errors import RequestError
from studio.server.service import Service
from studio.server.views import output_of


def tool_server(service: Service) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        graphs = service.graphs.by_name.values()
        tools = [types.Tool(name=each.name, description=each.description, input_schema=each.schema) for each in graphs]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            output = output_of(await service.view(await service.start(call.name, call.arguments or {}), wait=True))
        except RequestError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = json.dumps(output, ensure_ascii=False)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=output)

    return Server(
        "Agent Graph Studio", version=version("agent-graph-studio"), on_list_tools=list_tools, on_call_tool=call_tool
    )

"""Each graph as an MCP tool."""

import asyncio
import json
import re
import secrets
import unicodedata
import zlib
from importlib.metadata import version
from typing import Any
from weakref import WeakValueDictionary

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from studio.server.caller import Caller
from studio.server.errors import RequestError, as_told
from studio.server.service import Service
from studio.server.views import output_of
from studio.server.visitors import visitor_of
from studio.user.guests import is_guest

_SESSION = "mcp-session-id"


def tool_name(graph: str) -> str:
    """MCP allows fewer names than a graph may have. A checksum keeps those apart that are respelled alike."""
    spelled = re.sub(r"[^A-Za-z0-9._-]", "_", unicodedata.normalize("NFKD", graph).encode("ascii", "ignore").decode())
    return graph if spelled[:128] == graph else f"{spelled[:55]}_{zlib.crc32(graph.encode()):08x}"


def tool_server(service: Service) -> Server[Any]:
    graph_of = {tool_name(name): name for name in service.graphs.by_name}
    callers: WeakValueDictionary[object, Caller] = WeakValueDictionary()

    async def list_tools(context: ServerRequestContext, _: object) -> types.ListToolsResult:
        visitor = visitor_of(context.request)
        tools = [
            types.Tool(
                name=tool_name(name), title=name, description=each.description, input_schema=each.schema_for(visitor)
            )
            for name, each in service.graphs.by_name.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: ServerRequestContext, call: types.CallToolRequestParams) -> types.CallToolResult:
        caller = callers[_session_of(context), context.request_id] = Caller()
        graph, visitor = graph_of.get(call.name, call.name), visitor_of(context.request)
        try:
            if context.request and is_guest(visitor):
                service.rates.take_run(context.request)
            async with caller.connected_by(context.request):
                starting = service.start(graph, call.arguments or {}, visitor=visitor, prepare=caller.waits_for)
                # A run that was half made would stay locked.
                output = output_of(await service.view(await asyncio.shield(starting), True, visitor))
        except RequestError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(as_told(error, visitor)))], is_error=True)
        text = json.dumps(output, ensure_ascii=False)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=output)

    async def cancel(context: ServerRequestContext, notice: types.CancelledNotificationParams) -> None:
        if (session := _session_of(context)) and (caller := callers.get((session, notice.request_id))):
            caller.leave()

    server: Server[Any] = Server(
        "Agent Graph Studio", version=version("agent-graph-studio"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, cancel)
    return server


def _session_of(context: ServerRequestContext) -> str | None:
    return context.request.headers.get(_SESSION) if context.request else None


class NamedSessions:
    """A cancellation comes in a request of its own. Only a session's name says whose call it means; nothing is kept."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_named(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[_SESSION] = secrets.token_hex(16)
            await send(message)

        is_greeting = {_SESSION, "mcp-protocol-version"}.isdisjoint(Headers(scope=scope))
        await self._app(scope, receive, send_named if is_greeting else send)

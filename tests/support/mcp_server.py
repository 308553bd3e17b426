"""A real MCP server for tests. With the argument `http` it serves streamable HTTP, and prints its port."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def refuse() -> str:
    raise ToolError("out of stock")


@server.tool()
async def hang() -> None:
    await asyncio.sleep(60)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def stall() -> None:
    await asyncio.sleep(60)


@server.tool()
def crash() -> None:
    print("the disk is gone", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def variable(name: str) -> str:
    return str(os.getpid()) if name == "pid" else os.environ.get(name, "unset")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def picture(size: int) -> Image:
    return Image(data=b"\x89PNG".ljust(size, b"."), format="png")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


if __name__ == "__main__":
    if "http" in sys.argv:
        listening = socket.create_server(("127.0.0.1", 0))
        print(listening.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listening])
    else:
        server.run()

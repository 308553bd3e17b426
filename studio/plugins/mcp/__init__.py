"""The tools of MCP servers."""

from studio import sdk
from studio.plugins.mcp.source import McpServer


def register() -> None:
    sdk.register(McpServer)

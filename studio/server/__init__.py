"""Serves graphs over HTTP, as OpenAI-compatible models and as MCP tools."""

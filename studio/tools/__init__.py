"""Tools that agents call: Python functions, MCP servers and files."""

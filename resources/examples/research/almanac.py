"""A small MCP server over stdio: an almanac of the sea. Put your own search in its place."""

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

ENTRIES = {
    "tides": "The Moon and the Sun raise the tides. Most coasts see two high tides in about 24 hours and 50 minutes.",
    "currents": "Wind drives the surface currents. Differences in temperature and salt drive the deep ones.",
    "waves": "Wind raises waves. They grow with its speed, how long it blows, and the distance over which it does.",
    "salt": "A kilogram of seawater holds about 35 grams of salts, mostly sodium chloride.",
    "coral": "Reef corals live with algae that feed them. In water that is too warm they expel the algae and bleach.",
    "depth": "The ocean is about 3,700 metres deep on average, and nearly 11,000 in the Challenger Deep.",
}
READ_ONLY = ToolAnnotations(read_only_hint=True)

server = MCPServer("almanac")


@server.tool(annotations=READ_ONLY)
def look_up(topic: str) -> str:
    """Find what the almanac says about a topic."""
    found = [text for name, text in ENTRIES.items() if name.removesuffix("s") in topic.lower()]
    return "\n".join(found) or f"The almanac has nothing on that. It covers: {', '.join(ENTRIES)}."


if __name__ == "__main__":
    server.run()

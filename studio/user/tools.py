"""Asks a tool resource what it offers."""

from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Host
from studio.user.host import opened


async def list_tools(resource: PlannedResource, host: Host) -> list[tuple[str, str]]:
    """The name and description of every tool of a resource, whatever its `only`. Starts or contacts its server."""
    async with opened(resource, host) as source:
        return [(tool.name, tool.description) for tool in await source.all_tools()]

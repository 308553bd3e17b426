"""Tries one node outside any run."""

from collections.abc import Mapping

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.sdk.plan import PlannedNode
from studio.sdk.window import Probe, Probed
from studio.user.host import lending, make_host


async def send_probe(probe: Probe, node: PlannedNode, fields: Mapping[str, Json]) -> Probed:
    host = make_host(node.place.file)
    try:
        async with lending(host):
            result = await probe.send(node, fields, host)
    except StudioError as error:
        raise StudioError(host.secrets.scrub(str(error))) from None
    return result._replace(text=host.secrets.scrub(result.text))

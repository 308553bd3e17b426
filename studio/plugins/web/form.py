"""What an http node's form has beside its settings: pasting a curl command, and a test request."""

import json
import uuid
from collections.abc import Mapping

from studio.plugins.web.api import WebApi
from studio.sdk import Host, Json, Paste, Pasted, PlannedNode, PlannedResource, Probe, Probed
from studio.sdk.helpers import as_name, public_url, unique_name

_SECRET_SHOWS = "Its body or path seems to hold a secret, which saving would write."


def _from_curl(text: str, resources: Mapping[str, PlannedResource], environment: Mapping[str, str]) -> Pasted:
    """It takes an API that already has this address and these headers, else a new one."""
    from studio.plugins.web.curl import api_name, read_curl

    curl = read_curl(text, environment)
    path, added = curl.settings["path"], {}
    for name, each in resources.items():  # noqa: B007
        start = str(each.config.get("base_url", "")).partition("?")[0].rstrip("/")
        fits = each.kind is WebApi and curl.headers.items() <= dict(each.config.get("headers") or {}).items()
        is_above = f"{curl.origin}{path}/".startswith(f"{start}/") and start.startswith(curl.origin)
        if fits and is_above and (not curl.secret_query or each.config["base_url"] == curl.base_url(start)):
            path = f"{curl.origin}{path}".removeprefix(start)
            break
    else:
        name = unique_name(as_name(api_name(curl.origin)), set(resources))
        headers = {"headers": curl.headers} if curl.headers else {}
        added[name] = {"type": WebApi.type_name, "base_url": curl.base_url(curl.origin), **headers}
    request = {key: curl.settings.get(key) for key in ("method", "path", "query", "json")}
    settings = {"api": {"$shared": name}, **request, "path": path or None}
    return Pasted(settings, added, curl.variables, _SECRET_SHOWS if curl.shows_a_secret else "")


def _describe(node: PlannedNode) -> str:
    settings = node.settings
    address = public_url(str(settings.api.resource.config.get("base_url", ""))).rstrip("/")
    return f"{settings.verb} {address}/{settings.path.lstrip('/')}"


async def _send(node: PlannedNode, fields: Mapping[str, Json], host: Host) -> Probed:
    request = node.settings.request(fields, uuid.uuid4())
    response = await (await host.resource(node.settings.api)).send(request)
    value = response.value()
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return Probed(f"Status {response.status}", text, response.status >= 400)


PASTE_CURL = Paste("Paste curl", _from_curl, "Fill this form from the curl command on the clipboard")
TEST_REQUEST = Probe("Send a test request…", _describe, _send)

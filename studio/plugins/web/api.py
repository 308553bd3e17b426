"""The `web_api` resource: one server, and the headers that it wants."""

import copy
import importlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field

from studio.plugins.web.messages import Request, Response
from studio.sdk import Host, Need, PlannedResource, Resource, Settings, folded
from studio.sdk.helpers import header_secrets, in_thread, public_url, url_secrets


def _checked_url(text: str) -> str:
    parts = urlsplit(text := text.strip())
    if "${" not in text and not (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
        raise ValueError("expected an http or https address, such as https://api.example.com/v1")
    return text


WebAddress = Annotated[str, AfterValidator(_checked_url)]


class WebApiConfig(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    base_url: WebAddress = Field(title="Address", description="Every path starts here.")
    headers: dict[str, str] = Field({}, repr=False, description="Sent with each request. Write a secret as ${NAME}.")
    timeout: float = folded(60, gt=0, description="Seconds that one request may take in all.")


class WebApi(Resource):
    type_name = "web_api"
    role = "api"
    label = "web API"
    summary = "A web API's address and headers, for http nodes"
    Config = WebApiConfig
    config: WebApiConfig
    __node_template_scope__ = "shared"
    _client: Any = None
    _cookies: Any = None
    """Runs share connections, but no session."""
    _is_shared = False

    async def open(self, host: Host, folder: Path) -> Self:
        for secret in (*header_secrets(self.config.headers), *url_secrets(self.config.base_url)):
            host.secrets.add(secret)
        opened = copy.copy(self)
        opened._is_shared = host.shared is not None
        shared, key = {} if host.shared is None else host.shared, (type(self), repr(dict(self.config)))
        if key not in shared:  # The HTTP library is slow to import, and its first client slow to make.
            module = await in_thread(lambda: importlib.import_module("studio.plugins.web.client"))
            shared.setdefault(key, await in_thread(lambda: module.Client(self.config)))
        opened._client = shared[key]
        opened._cookies = opened._client.new_cookies()
        return opened

    async def send(self, request: Request, parts: Sequence[Any] = ()) -> Response:
        response: Response = await self._client.send(request, self._cookies, parts)
        return response

    async def close(self) -> None:
        if self._client and not self._is_shared:
            await self._client.close()

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        yield Need("host", public_url(str(resource.config.get("base_url", ""))))

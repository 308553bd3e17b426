"""Opens resources when they are first used, and closes them with their run or map item."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from studio.document.faults import all_faults
from studio.document.problems import StudioError
from studio.document.secrets import header_secrets, looks_like_a_secret, names_a_secret, url_secrets
from studio.document.values import Json
from studio.document.variables import substitute, variable_names
from studio.engine.plan import PlannedResource
from studio.engine.resources import Host, Resource


class Pool:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._open: dict[object, Any] = {}
        self._locks: dict[object, asyncio.Lock] = {}

    async def get(self, key: object, resource: PlannedResource) -> Any:
        if key not in self._open:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if key not in self._open:
                    made = resource.make() if resource.make else configure(resource, self._host)
                    is_ours = isinstance(made, Resource)
                    self._open[key] = await made.open(self._host, resource.folder) if is_ours else made
        return self._open[key]

    async def close(self) -> None:
        while self._open:
            _, instance = self._open.popitem()
            if isinstance(instance, Resource):
                with contextlib.suppress(Exception):  # The results stand, and the others must still be closed.
                    await instance.close()


def configure(resource: PlannedResource, host: Host) -> Resource:
    """Make the resource with each `${NAME}` replaced, and tell the host of the secrets in it. Contacts nothing."""
    if resource.kind is None:
        raise StudioError(f"the resource '{resource.name}' is of an unknown type")
    environment = host.environment(resource.folder)
    lookup = {**environment, **resource.vars}
    for name in variable_names(resource.config):
        if names_a_secret(name) and isinstance(lookup.get(name), str):
            host.secrets.add(lookup[name])
    try:
        config = substitute(dict(resource.config), lookup)
        for secret in (*_secrets_in(config, ""), *resource.kind.secrets(config, environment)):
            host.secrets.add(secret)
        return resource.kind(**config)
    except ValidationError as error:
        raise StudioError(f"resource '{resource.name}': {all_faults(error)}") from None
    except StudioError as error:
        raise StudioError(f"resource '{resource.name}': {error}") from None


def _secrets_in(value: Json, name: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        if name == "headers":
            yield from header_secrets(value)
        for key, item in value.items():
            # A plain `key` at the top is a look-up key.
            if name or key != "key" or looks_like_a_secret(str(item)):
                yield from _secrets_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, name)
    elif isinstance(value, str):
        yield from [value] if names_a_secret(name) else url_secrets(value) if "://" in value else ()

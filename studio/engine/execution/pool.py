"""Opens resources when they are first used, and closes them with their run or map item."""

import asyncio
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from studio.base.faults import all_faults
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import substitute, variable_names
from studio.document.secrets import header_secrets, looks_like_a_secret, names_a_secret, url_secrets
from studio.engine.execution.carrying import CarriedMemories
from studio.engine.execution.failures import describe
from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Host, Resource


class Pool:
    def __init__(self, host: Host) -> None:
        self.memories: CarriedMemories | None = None
        self._host = host
        self._open: dict[object, Any] = {}
        self._locks: dict[object, asyncio.Lock] = {}
        self._told: dict[object, tuple[str, Callable[[str], None]]] = {}

    async def get(self, key: object, resource: PlannedResource, warn: Callable[[str], None] = warnings.warn) -> Any:
        """`key` is the resource, or that and the node that owns it. `warn` is told if it later fails to close."""
        if key not in self._open:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if key not in self._open:
                    made = resource.make() if resource.make else configure(resource, self._host)
                    is_ours = isinstance(made, Resource)
                    opened = await made.open(self._host, resource.folder) if is_ours else made
                    if self.memories:
                        await self.memories.fill(opened, resource, key[1] if isinstance(key, tuple) else None)
                    self._open[key], self._told[key] = opened, (resource.name, warn)
        return self._open[key]

    async def close(self) -> None:
        while self._open:
            key, instance = self._open.popitem()
            if isinstance(instance, Resource):
                try:
                    await instance.close()
                except Exception as error:  # The results stand, and the others must still be closed.
                    name, warn = self._told[key]
                    warn(self._host.secrets.scrub(f"the resource '{name}' could not be closed: {describe(error)}"))


def configure(resource: PlannedResource, host: Host) -> Resource:
    """Make the resource with each `${NAME}` replaced, and tell the host of the secrets in it. Contacts nothing."""
    if resource.kind is None:
        raise StudioError(f"the resource '{resource.name}' is of an unknown type")
    environment = host.environment(resource.folder)
    names = variable_names(resource.config)
    lookup = {**environment, **resource.vars} if names else {}  # Copying the environment is slow.
    for name in names:
        if names_a_secret(name) and isinstance(lookup.get(name), str):
            host.secrets.add(lookup[name], name)
    try:
        config = substitute(dict(resource.config), lookup)
        for secret in (*_secrets_in(config, ""), *resource.kind.secrets(config, environment)):
            host.secrets.add(secret)
        return resource.kind(**{**config, **resource.refs})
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

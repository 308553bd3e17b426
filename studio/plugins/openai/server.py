"""All that models behind a server share, whatever their protocol: keys, deadlines, pacing and prices."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import dataclasses
import math
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from studio.plugins.openai.address import Address, AddressError, parse_address
from studio.plugins.openai.catalogue import KnownModel, known_model
from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.faults import RefusalError
from studio.plugins.openai.pacing import pacer_for
from studio.plugins.openai.remedies import Remedy, lessons_of
from studio.plugins.openai.response import ResponseReader
from studio.sdk import (
    ChatModel,
    Host,
    Json,
    ModelError,
    Need,
    PlannedResource,
    Prompt,
    Reply,
    StudioError,
    Usage,
    Watcher,
)
from studio.sdk.helpers import header_secrets, in_thread, read_env, url_secrets

if TYPE_CHECKING:
    from studio.plugins.openai.client import Client


class Dialect(NamedTuple):
    """What sets one protocol apart, beside the body of its requests."""

    route: str
    reader: type[ResponseReader]
    remedies: Sequence[Remedy]
    headers: Mapping[str, str] = {}
    key_header: str = ""
    """One that carries the key beside `Authorization`."""
    cache_write_factor: float = 1.0
    """What writing to the cache costs, as a multiple of the input price."""
    listing_query: Mapping[str, str] = {}


class _SharedConnection:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.client: Client | None = None

    async def close(self) -> None:
        if self.client:
            await self.client.close()


class ServerModel(ChatModel):
    """A subclass gives its `dialect` and writes a request's `body`."""

    default_url: ClassVar[str]
    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    header_variables: ClassVar[Mapping[str, str]] = {}
    config: ServerConfig

    @property
    def dialect(self) -> Dialect:
        raise NotImplementedError

    def body(self, prompt: Prompt) -> dict[str, Json]:
        raise NotImplementedError

    def request(self, prompt: Prompt) -> dict[str, Json]:
        return self._lessons.applied_to(self.body(prompt))

    @property
    def context_tokens(self) -> int | None:
        if self.config.context_tokens:
            return self.config.context_tokens
        known = known_model(self.config.model_name, self._address)
        return known.context_tokens if known else None

    async def open(self, host: Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened._attach(host, folder)
        return opened

    def _attach(self, host: Host, folder: Path) -> None:
        config, environment = self.config, host.environment(folder)
        self._folder = folder
        self._host = host
        self._environment = environment
        url = self._url(environment)
        headers = header_secrets(config.headers)
        for secret in (config.api_key, *self.secrets(dict(config), environment), *url_secrets(url), *headers):
            host.secrets.add(secret)
        self._address = parse_address(url)
        self._client: Client | None = None
        self._shared = {} if host.shared is None else host.shared
        self._same = (type(self), self._address, repr(dict(config, fallback=None)))
        self._lessons = lessons_of((self._address, config.model_name, self.dialect.route), self.dialect.remedies)
        self._pacer = pacer_for((self._address, config.model_name))

    async def close(self) -> None:
        for connection in self._shared.values() if self._host.shared is None else ():
            await connection.close()

    def identity(self) -> Json:
        return [self.config.model_name, self._address.url]

    @classmethod
    def key_address(cls, base_url: str) -> str:
        return parse_address(base_url).url

    async def fallback(self) -> ChatModel | None:
        return await self._host.resource(self.config.fallback) if self.config.fallback else None

    async def complete(self, request: dict[str, Json], watcher: Watcher) -> Reply:
        async with self._calling() as client, self._pacer.turn(self.config.max_concurrent):
            reader = self.dialect.reader(
                watcher, client.key_advice, begins_thinking=self._lessons.begins_thinking, request=request
            )
            try:
                async with self._deadline(lambda: bool(reader.finish_reason)):
                    await client.chat(self.dialect.route, request, reader)
                reply = reader.finish()
            except ModelError as error:
                spent = reader.usage_so_far()
                error.usage = self._priced(spent, reader) if spent else None
                if isinstance(error, RefusalError) and error.status in (400, 422, None):
                    error.adapted = error.retry_after != math.inf and self._lessons.learn(request, error.said)
                raise
        self._lessons.begins_thinking = reader.begins_thinking
        return dataclasses.replace(reply, usage=self._priced(reply.usage, reader))

    async def model_names(self) -> list[str]:
        """The models that the server offers."""
        async with self._calling() as client, self._deadline():
            return await client.model_names(self.dialect.listing_query)

    @contextlib.asynccontextmanager
    async def _calling(self) -> AsyncIterator[Client]:
        """Lends the client, and completes the message of any error with the server's address."""
        try:
            self._client = self._client or await self._shared_client()
            yield self._client
        except ModelError as error:
            error.args = (self._host.secrets.scrub(f"the model server at {self._address.url} {error}"),)
            raise error from None  # Its causes are not scrubbed.

    @contextlib.asynccontextmanager
    async def _deadline(self, is_finished: Callable[[], bool] = bool) -> AsyncIterator[None]:
        """The client's own timeout is for each read, so a server's keep-alive pings would defeat it."""
        try:
            async with asyncio.timeout(self.config.timeout):
                yield
        except TimeoutError:
            if is_finished():
                return
            message = f"did not finish within {self.config.timeout:g} s (the model's timeout)."
            raise ModelError(message, passing=True) from None

    async def _shared_client(self) -> Client:
        keys = self.secrets(dict(self.config), self._environment)
        connection: _SharedConnection = self._shared.setdefault((self._same, self._folder, *keys), _SharedConnection())
        async with connection.lock:
            connection.client = client = connection.client or await in_thread(self._connect)
        self._host.secrets.add(client.key)
        return client

    def _connect(self) -> Client:
        """Runs on a thread, since both the imports and the keyring are slow."""
        from studio.plugins.openai.client import Client

        self._listed_prices()
        key, advice = self._find_key()
        key = (key or "").strip()
        self._host.secrets.add(key)
        dialect = self.dialect
        headers = {**dialect.headers, **({dialect.key_header: key} if key and dialect.key_header else {})}
        headers |= self._ambient_headers() | self.config.headers
        if not all(text.isascii() and text.isprintable() for text in (key, *headers, *headers.values())):
            raise ModelError("cannot be sent this key or header: it holds a line break or a character beyond ASCII.")
        return Client(self._address, key, advice, headers)

    def _ambient_headers(self) -> dict[str, str]:
        """Those that the provider's own package takes from variables. They are for the server that is named there."""
        if self._address != self._ambient_address(os.environ):
            return {}
        lines = os.environ.get(self.url_variable.replace("BASE_URL", "CUSTOM_HEADERS"), "").splitlines()
        pairs = (line.split(":", 1) for line in lines if ":" in line and not line.lower().startswith("authorization"))
        named = {header: os.environ[name] for header, name in self.header_variables.items() if os.environ.get(name)}
        return named | {name.strip(): value.strip() for name, value in pairs}

    def _find_key(self) -> tuple[str | None, str]:
        """The key, and what to do if the server refuses it."""
        environment, variable = self._environment, self.config.api_key_env
        if self.config.api_key:
            return self.config.api_key, "Check the model's api_key."
        if variable and environment.get(variable):
            return environment[variable], f"Check the key in {variable}."
        if stored := self._host.stored_key(self._address.url):
            return stored, "Store a valid key for this server with “Connect a model”."
        if variable:
            advice = f"Set {variable} in the environment, or in {self._folder / '.env'}."
            if not self._address.is_local:
                raise ModelError(f"needs the key in {variable}, which is not set. {advice}")
            return None, advice
        # A key of the process is not for a server that only a .env file names.
        scope = os.environ if os.environ.get(self.key_variable) else environment
        if scope.get(self.key_variable) and self._address == self._ambient_address(scope):
            return scope[self.key_variable], f"Check the key in {self.key_variable}."
        return None, "No key was sent: store one with “Connect a model”, or name its variable in api_key_env."

    def _listed_prices(self, address: Address | None = None) -> KnownModel | None:
        is_own = self.config.input_price is not None or self.config.output_price is not None
        return None if is_own else known_model(self.config.model_name, address or self._address)

    def _priced(self, usage: Usage, reader: ResponseReader) -> Usage:
        if usage.input_tokens is not None and usage.output_tokens is not None and (known := self._listed_prices()):
            cost = known.cost(usage.input_tokens, usage.output_tokens, *reader.cache_tokens())
            return dataclasses.replace(usage, cost=cost)
        return self.config.priced(usage, *reader.cache_tokens(), self.dialect.cache_write_factor)

    def missing_prices(self, environment: Mapping[str, str], role: str) -> list[str]:
        needed = ["input_price", "output_price"] if role == ChatModel.role else ["input_price"]
        known = self._listed_prices(parse_address(self._url(environment)))
        return [] if known else [key for key in needed if getattr(self.config, key) is None]

    def _url(self, environment: Mapping[str, str]) -> str:
        return (self.config.base_url or "").strip() or environment.get(self.url_variable) or self.default_url

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        url, variable = resource.config.get("base_url"), resource.config.get("api_key_env")
        if variable:
            yield Need("variable", str(variable))
        if not url:
            yield Need("variable", cls.url_variable)
            if not variable and not resource.config.get("api_key"):
                yield Need("variable", cls.key_variable)
            with contextlib.suppress(StudioError):
                url = os.environ.get(cls.url_variable) or read_env(resource.folder / ".env").get(cls.url_variable)
        url = str(url or cls.default_url)
        with contextlib.suppress(AddressError):
            yield Need("host", url if "${" in url else parse_address(url).url)

    @classmethod
    def secrets(cls, config: Mapping[str, Json], environment: Mapping[str, str]) -> Iterable[str]:
        names = (cls.key_variable, str(config.get("api_key_env") or ""))
        return [*(environment.get(name, "") for name in names), *url_secrets(environment.get(cls.url_variable, ""))]

    def _ambient_address(self, environment: Mapping[str, str]) -> Address | None:
        try:
            return parse_address(environment.get(self.url_variable) or self.default_url)
        except AddressError:
            return None

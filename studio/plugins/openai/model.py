"""A model behind any server that speaks OpenAI's Chat Completions."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import dataclasses
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field

from studio.plugins.openai.address import OPENAI_URL, Address, AddressError, parse_address
from studio.plugins.openai.faults import RefusalError
from studio.plugins.openai.pacing import pacer_for
from studio.plugins.openai.reasoning import REASONING_KEYS
from studio.plugins.openai.response import ResponseReader
from studio.sdk import (
    ChatModel,
    Host,
    Json,
    Message,
    ModelError,
    Need,
    PlannedResource,
    Prompt,
    Reply,
    Settings,
    StudioError,
    Usage,
    Watcher,
    folded,
)
from studio.sdk.helpers import header_secrets, in_thread, read_env, url_secrets

if TYPE_CHECKING:
    from studio.plugins.openai.client import Client

KEY_VARIABLE, URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_OPTIONAL_PARTS = {
    "stream_options": re.compile(r"stream_options|include_usage"),
    "response_format": re.compile(r"response_format|schema|grammar", re.I),
    "max_tokens": re.compile(r"max_tokens.*(not supported|unsupported).*max_completion_tokens", re.I),
}
"""Parts of a request that some servers refuse, and how a refusal of each reads."""
_UNWANTED = re.compile(
    r"unsupported|not (supported|permitted|allowed)|unknown|unrecognized|unexpected|extra_forb", re.I
)


def _checked_url(text: str) -> str:
    if text.strip() and "${" not in text:
        parse_address(text)
    return text


def _checked_variable(name: str) -> str:
    if name and "${" not in name and not name.strip().isidentifier():
        raise ValueError("expected the name of an environment variable, such as OPENAI_API_KEY, and not the key itself")
    return name.strip()


class OpenAIConfig(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    model_name: str = Field(min_length=1, description="The model, as the server names it.")
    base_url: Annotated[str, AfterValidator(_checked_url)] | None = Field(
        None, description="The server. By default OPENAI_BASE_URL, else OpenAI."
    )
    api_key_env: Annotated[str, AfterValidator(_checked_variable)] | None = Field(
        None, description="The environment variable that holds the key. By default the key stored for this server."
    )
    api_key: str | None = folded(None, repr=False, description="In a file, write it only as ${NAME}.")
    headers: dict[str, str] = folded({}, repr=False, description="More HTTP headers. Write a secret as ${NAME}.")
    stream: bool = folded(True, description="Whether replies arrive piece by piece.")
    max_concurrent: int = folded(32, ge=1, description="The most calls to this model at once.")
    timeout: float = folded(600, gt=0, description="Seconds that one call may take in all.")
    input_price: float | None = Field(None, ge=0, description="The price of a million input tokens.")
    output_price: float | None = Field(None, ge=0, description="The price of a million output tokens.")


class OpenAIModel(ChatModel):
    """A chat model on OpenAI or any compatible server: `OpenAIModel(model_name=…, base_url=…)`."""

    type_name = "openai"
    summary = "A chat model on OpenAI or any compatible server"
    Config = OpenAIConfig
    config: OpenAIConfig

    async def open(self, host: Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened._attach(host, folder)
        return opened

    def _attach(self, host: Host, folder: Path) -> None:
        config, environment = self.config, host.environment(folder)
        self._folder = folder
        self._host = host
        self._environment = environment
        url = (config.base_url or "").strip() or environment.get(URL_VARIABLE) or OPENAI_URL
        headers = header_secrets(config.headers)
        for secret in (config.api_key, *self.secrets(dict(config), environment), *url_secrets(url), *headers):
            host.secrets.add(secret)
        self._address = parse_address(url)
        self._client: Client | None = None
        self._key_advice = ""
        self._connecting = asyncio.Lock()
        self._refused_parts: set[str] = set()
        self._refused_reasoning: set[str] = set()
        self._begins_thinking = False
        self._pacer = pacer_for((self._address, config.model_name))

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def identity(self) -> Json:
        return [self.config.model_name, self._address.url]

    def request(self, prompt: Prompt) -> dict[str, Json]:
        body: dict[str, Json] = {
            "model": self.config.model_name,
            "messages": list(map(self._accepted, prompt.messages)),
        }
        if prompt.tools:
            body["tools"] = list(prompt.tools)
        elif prompt.schema:  # Beside tools, a forced format keeps many servers from calling one.
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.schema}}
        if self.config.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= prompt.settings
        if "max_tokens" in self._refused_parts and "max_tokens" in body:
            body["max_completion_tokens"] = body["max_tokens"]
        return {key: value for key, value in body.items() if value is not None and key not in self._refused_parts}

    def _accepted(self, message: Message) -> Message:
        if self._refused_reasoning.isdisjoint(message):
            return message
        return {key: value for key, value in message.items() if key not in self._refused_reasoning}

    async def complete(self, request: dict[str, Json], watcher: Watcher) -> Reply:
        async with self._calling() as client, self._pacer.turn(self.config.max_concurrent):
            reader = ResponseReader(watcher, self._key_advice, begins_thinking=self._begins_thinking)
            try:
                async with self._deadline(lambda: bool(reader.finish_reason)):
                    await client.chat(request, reader)
                reply = reader.finish()
            except ModelError as error:
                spent = reader.usage_so_far()
                error.usage = self._priced(spent) if spent else None
                error.adapted = self._adapt(request, error)
                raise
        self._begins_thinking = reader.begins_thinking
        return dataclasses.replace(reply, usage=self._priced(reply.usage))

    async def model_names(self) -> list[str]:
        """The models that the server offers."""
        async with self._calling() as client, self._deadline():
            return await client.model_names()

    @contextlib.asynccontextmanager
    async def _calling(self) -> AsyncIterator[Client]:
        """Lends the client, and completes the message of any error with the server's address."""
        try:
            async with self._connecting:
                if self._client is None:
                    self._client = await in_thread(self._connect)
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

    def _connect(self) -> Client:
        """Runs on a thread, since both the import and the keyring are slow."""
        from studio.plugins.openai.client import Client

        key, self._key_advice = self._find_key()
        key = (key or "").strip()
        self._host.secrets.add(key)
        if not all(text.isascii() and text.isprintable() for text in (key, *self.config.headers.values())):
            raise ModelError("cannot be sent this key or header: it holds a line break or a character beyond ASCII.")
        ambient = self._address == _ambient_address(os.environ)
        return Client(self._address, key, self._key_advice, self.config.headers, ambient)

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
        scope = os.environ if os.environ.get(KEY_VARIABLE) else environment
        if scope.get(KEY_VARIABLE) and self._address == _ambient_address(scope):
            return scope[KEY_VARIABLE], f"Check the key in {KEY_VARIABLE}."
        return None, "No key was sent: store one with “Connect a model”, or name its variable in api_key_env."

    def _adapt(self, request: Mapping[str, Json], error: ModelError) -> bool:
        if not isinstance(error, RefusalError) or error.status not in (400, 422, None):
            return False
        refused = {part for part, words in _OPTIONAL_PARTS.items() if part in request and words.search(error.said)}
        self._refused_parts |= refused
        sent_back = {key for message in request["messages"] for key in REASONING_KEYS if key in message}
        unwanted = {key for key in sent_back if re.search(rf"\b{key}\b", error.said) and _UNWANTED.search(error.said)}
        self._refused_reasoning |= unwanted
        return bool(refused or unwanted)

    def _priced(self, usage: Usage) -> Usage:
        cost = 0.0
        config = self.config
        for tokens, price in ((usage.input_tokens, config.input_price), (usage.output_tokens, config.output_price)):
            if price is None or (tokens is None and price):
                return usage
            cost += (tokens or 0) * price / 1e6
        return dataclasses.replace(usage, cost=cost)

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        url, variable = resource.config.get("base_url"), resource.config.get("api_key_env")
        if variable:
            yield Need("variable", str(variable))
        if not url:
            yield Need("variable", URL_VARIABLE)
            if not variable and not resource.config.get("api_key"):
                yield Need("variable", KEY_VARIABLE)
            with contextlib.suppress(StudioError):
                url = os.environ.get(URL_VARIABLE) or read_env(resource.folder / ".env").get(URL_VARIABLE)
        url = str(url or OPENAI_URL)
        with contextlib.suppress(AddressError):
            yield Need("host", url if "${" in url else parse_address(url).url)

    @classmethod
    def secrets(cls, config: Mapping[str, Json], environment: Mapping[str, str]) -> Iterable[str]:
        names = (KEY_VARIABLE, str(config.get("api_key_env") or ""))
        return [*(environment.get(name, "") for name in names), *url_secrets(environment.get(URL_VARIABLE, ""))]


def _ambient_address(environment: Mapping[str, str]) -> Address | None:
    try:
        return parse_address(environment.get(URL_VARIABLE) or OPENAI_URL)
    except AddressError:
        return None

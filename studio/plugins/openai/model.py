"""A model behind any server that speaks OpenAI's Chat Completions or its Responses API."""

from collections.abc import Sequence
from typing import Annotated, Literal

from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.items import ItemReader, responses_request
from studio.plugins.openai.presets import OPENAI_URL, PRESETS
from studio.plugins.openai.response import NATIVE, ResponseReader
from studio.plugins.openai.server import Dialect, ServerModel
from studio.sdk import ANY_CASE, EmbeddingModel, Json, Message, Prompt, Usage, folded

_CHAT = Dialect(
    "chat/completions",
    ResponseReader,
    {
        "stream_options": r"stream_options|include_usage",
        "response_format": r"response_format|schema|grammar",
        "max_tokens": r"max_tokens.*(not supported|unsupported).*max_completion_tokens",
    },
)
_RESPONSES = Dialect(
    "responses",
    ItemReader,
    {"text.format": r"text\.format|schema|grammar", "include": r"\binclude\b|encrypted.content"},
)


class OpenAIConfig(ServerConfig):
    api: Annotated[Literal["chat", "responses"], ANY_CASE] = folded(
        "chat", description="The protocol: Chat Completions, or the Responses API."
    )


class OpenAIModel(ServerModel, EmbeddingModel):
    """A chat model on OpenAI or any compatible server: `OpenAIModel(model_name=…, base_url=…)`."""

    type_name = "openai"
    summary = "A chat or embedding model on OpenAI or any compatible server"
    presets = PRESETS
    default_url, key_variable, url_variable = OPENAI_URL, "OPENAI_API_KEY", "OPENAI_BASE_URL"
    Config = OpenAIConfig
    config: OpenAIConfig

    @property
    def dialect(self) -> Dialect:
        return _CHAT if self.config.api == "chat" else _RESPONSES

    def identity(self) -> Json:
        return super().identity() + ([] if self.dialect is _CHAT else [self.config.api])

    def request(self, prompt: Prompt) -> dict[str, Json]:
        if self.dialect is _RESPONSES:
            return responses_request(self.config, prompt, self.refused_parts)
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
        if "max_tokens" in self.refused_parts and "max_tokens" in body:
            body["max_completion_tokens"] = body["max_tokens"]
        return {key: value for key, value in body.items() if value is not None and key not in self.refused_parts}

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> tuple[list[list[float]], Usage]:
        body = {"model": self.config.model_name, "input": list(texts), "encoding_format": "float"}
        async with self._calling() as client, self._pacer.turn(self.config.max_concurrent), self._deadline():
            vectors, tokens = await client.embeddings(body)
        price = self.config.input_price
        return vectors, Usage(tokens, 0, None if tokens is None or price is None else tokens * price / 1e6, 1)

    def _accepted(self, message: Message) -> Message:
        if NATIVE not in message and self.refused_reasoning.isdisjoint(message):
            return message
        return {key: value for key, value in message.items() if key != NATIVE and key not in self.refused_reasoning}

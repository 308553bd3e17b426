"""A model behind any server that speaks OpenAI's Chat Completions or its Responses API."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.items import ItemReader, responses_request
from studio.plugins.openai.presets import OPENAI_URL, PRESETS
from studio.plugins.openai.remedies import CHAT_REMEDIES, leave_out, settings_remedies
from studio.plugins.openai.response import NATIVE, ResponseReader
from studio.plugins.openai.server import Dialect, ServerModel
from studio.sdk import ANY_CASE, EmbeddingModel, Json, Message, Prompt, Usage, folded

_CHAT = Dialect("chat/completions", ResponseReader, CHAT_REMEDIES)
_RESPONSES = Dialect(
    "responses",
    ItemReader,
    (
        *settings_remedies("reasoning.effort"),
        leave_out("include", r"\binclude\b|encrypted.content"),
        leave_out("text.format", r"text\.format|schema|grammar"),
    ),
)


class OpenAIConfig(ServerConfig):
    api: Annotated[Literal["chat", "responses"], ANY_CASE] = folded(
        "chat", description="The protocol: Chat Completions, or the Responses API."
    )


class OpenAIModel(ServerModel, EmbeddingModel):
    """A chat model on OpenAI or any compatible server: `OpenAIModel(model_name=…, base_url=…)`."""

    type_name = "openai"
    label = "OpenAI-compatible model"
    summary = "A chat or embedding model on OpenAI or any compatible server"
    presets = PRESETS
    default_url, key_variable, url_variable = OPENAI_URL, "OPENAI_API_KEY", "OPENAI_BASE_URL"
    header_variables: ClassVar[Mapping[str, str]] = {
        "OpenAI-Organization": "OPENAI_ORG_ID",
        "OpenAI-Project": "OPENAI_PROJECT_ID",
    }
    Config = OpenAIConfig
    config: OpenAIConfig

    @property
    def dialect(self) -> Dialect:
        return _CHAT if self.config.api == "chat" else _RESPONSES

    def identity(self) -> Json:
        return super().identity() + ([] if self.dialect is _CHAT else [self.config.api])

    def body(self, prompt: Prompt) -> dict[str, Json]:
        if self.dialect is _RESPONSES:
            return responses_request(self.config, prompt)
        body: dict[str, Json] = {
            "model": self.config.model_name,
            "messages": [_without_native(each) if NATIVE in each else each for each in prompt.messages],
        }
        if prompt.tools:
            body["tools"] = list(prompt.tools)
        elif prompt.schema:  # Beside tools, a forced format keeps many servers from calling one.
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.schema}}
        if self.config.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= prompt.settings
        return {key: value for key, value in body.items() if value is not None}

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> tuple[list[list[float]], Usage]:
        body = {"model": self.config.model_name, "input": list(texts), "encoding_format": "float"}
        async with self._calling() as client, self._pacer.turn(self.config.max_concurrent), self._deadline():
            vectors, tokens = await client.embeddings(body)
        price = self.config.input_price
        if tokens is not None and price is None and (known := self._listed_prices()):
            return vectors, Usage(tokens, 0, known.cost(tokens, 0), 1)
        return vectors, Usage(tokens, 0, None if tokens is None or price is None else tokens * price / 1e6, 1)


def _without_native(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != NATIVE}

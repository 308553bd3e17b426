"""The settings of any model behind a server, and what a call costs by them."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from studio.plugins.openai.address import parse_address
from studio.sdk import ResourceRef, Settings, Usage, folded, resource_of


def _checked_url(text: str) -> str:
    if text.strip() and "${" not in text:
        parse_address(text)
    return text


def _checked_variable(name: str) -> str:
    if name and "${" not in name and not name.strip().isidentifier():
        raise ValueError("expected the name of an environment variable, such as OPENAI_API_KEY, and not the key itself")
    return name.strip()


class ServerConfig(Settings):
    model_config = ConfigDict(hide_input_in_errors=True, allow_inf_nan=False)

    model_name: str = Field(min_length=1, description="The model, as the server names it.")
    base_url: Annotated[str, AfterValidator(_checked_url)] | None = Field(
        None, description="The server. By default OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider."
    )
    api_key_env: Annotated[str, AfterValidator(_checked_variable)] | None = Field(
        None, description="The environment variable that holds the key. By default the key stored for this server."
    )
    api_key: str | None = folded(None, repr=False, description="In a file, write it only as ${NAME}.")
    headers: dict[str, str] = folded({}, repr=False, description="More HTTP headers. Write a secret as ${NAME}.")
    stream: bool = folded(True, description="Whether replies arrive piece by piece.")
    max_concurrent: int = folded(32, ge=1, description="The most calls to this model at once.")
    timeout: float = folded(600, gt=0, description="Seconds that one call may take in all.")
    context_tokens: int | None = folded(None, ge=1, description="The size of its context. Known models need none.")
    pdf: Literal["text", "native"] = folded("text", title="PDF", description="Send a PDF as its text, or whole.")
    input_price: float | None = Field(None, ge=0, description="For a million input tokens. Known models need none.")
    output_price: float | None = Field(None, ge=0, description="For a million output tokens. Known models need none.")
    cached_input_price: float | None = folded(
        None, ge=0, description="The price of a million input tokens read from the cache. By default the input price."
    )
    cache_write_price: float | None = folded(
        None, ge=0, description="The price of a million input tokens written to the cache, where that costs more."
    )
    fallback: Annotated[ResourceRef, resource_of("model")] | None = Field(
        None, description="The model that takes a request on which this one has failed for good."
    )

    def priced(self, usage: Usage, cached: int, written: int, write_factor: float) -> Usage:
        """Of the input tokens, `cached` were read from the server's cache and `written` to it."""
        plain = self.input_price
        if plain is None:
            return usage
        parts = (
            (usage.input_tokens and max(usage.input_tokens - cached - written, 0), plain),
            (cached, plain if self.cached_input_price is None else self.cached_input_price),
            (written, plain * write_factor if self.cache_write_price is None else self.cache_write_price),
            (usage.output_tokens, self.output_price),
        )
        if any(price is None or (tokens is None and price) for tokens, price in parts):
            return usage
        return replace(usage, cost=sum((tokens or 0) * (price or 0) / 1e6 for tokens, price in parts))

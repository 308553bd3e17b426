"""The prices and context sizes of known models, from the package genai-prices. It contacts nothing."""

import contextlib
import functools
import re
from typing import Any, NamedTuple

from studio.plugins.openai.address import Address

_MAKERS = {
    "openai": r"gpt-(?!oss)|chatgpt|o\d|text-embedding-(3|ada)",
    "anthropic": "claude-",
    "google": "gemini-",
    "x-ai": "grok-",
}
"""What only its maker runs costs the same behind any gateway. An open model costs what its host asks, if anything."""


class KnownModel(NamedTuple):
    provider: Any
    model: Any

    @property
    def context_tokens(self) -> int | None:
        return self.model.context_window or None

    def cost(self, sent: int, received: int, cached: int = 0, written: int = 0) -> float:
        """In US dollars. Of the tokens `sent`, `cached` were read from the cache and `written` to it."""
        from genai_prices import Usage

        counts = {"cache_read_tokens": cached, "cache_write_tokens": written}
        usage = Usage(input_tokens=max(sent, cached + written), output_tokens=received, **counts)
        return float(self.model.calc_price(usage, self.provider).total_price)


@functools.lru_cache
def known_model(name: str, address: Address) -> KnownModel | None:
    bare = name.rpartition("/")[2].lower()
    searches: list[tuple[str, dict[str, Any]]] = []
    if address.url.startswith("https:") and not address.is_local:
        searches.append((name, {"provider_api_url": address.url}))
    searches += [(bare, {"provider_id": maker}) for maker, start in _MAKERS.items() if re.match(start, bare)]
    for text, where in searches:
        import genai_prices

        with contextlib.suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(), text, **where)
            return KnownModel(found.provider, found.model)
    return None

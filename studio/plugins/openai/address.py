"""A model server's address, in the forms in which people paste it."""

import functools
import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from studio.sdk import StudioError
from studio.sdk.helpers import is_loopback

_ENDPOINT = re.compile(r"/(chat/completions|completions|responses|messages|models)$")
_VERSIONED = re.compile(r"/v\d+\w*$")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class AddressError(StudioError, ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    """The one spelling of this server, without login or query. Keys are stored under it, and messages show it."""
    fallback: str | None = field(default=None, compare=False)
    """The same with or without `/v1`, to try if `url` has no such route."""
    login: str = field(default="", compare=False, repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname or "")


@functools.lru_cache
def parse_address(text: str) -> Address:
    """Accepts a missing scheme or `/v1`, and a trailing slash or `/chat/completions`."""
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host, port = "", None
    if not host or re.search(r"\s", text) or parts.scheme not in ("", *_DEFAULT_PORTS):
        # The text is not repeated: it may be a key that was pasted in the wrong place.
        raise AddressError("the base URL is not an http or https address, such as http://localhost:11434/v1")
    scheme = parts.scheme or (
        "http" if is_loopback(host) or (port not in (None, 443) and _is_nearby(host)) else "https"
    )
    origin = f"{scheme}://{f'[{host}]' if ':' in host else host}"
    if port not in (None, _DEFAULT_PORTS[scheme]):
        origin += f":{port}"
    path = _ENDPOINT.sub("", parts.path.rstrip("/")).rstrip("/")
    login, query = parts.netloc.rpartition("@")[0], tuple(parse_qsl(parts.query))
    if not path:
        return Address(f"{origin}/v1", origin, login, query)
    return Address(origin + path, None if _VERSIONED.search(path) else f"{origin}{path}/v1", login, query)


def _is_nearby(host: str) -> bool:
    """Across the internet, a key and the prompts go unencrypted only if the address says so."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal", ".home.arpa"))

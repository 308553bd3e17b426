"""The HTTP side of a model call. Importing it is slow, so that is done on a thread, on first use.

It uses aiohttp, which takes a third of the CPU that httpx2 does for a call.
"""

import asyncio
import base64
import contextlib
import functools
import json
import ssl
import threading
from collections.abc import AsyncIterator, Mapping
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from studio.plugins.openai.address import Address
from studio.plugins.openai.faults import RefusalError, describe, refusal
from studio.plugins.openai.response import ResponseReader
from studio.sdk import Json, ModelError

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=15)
_DRAIN_SECONDS = 0.05
LINGER_SECONDS = 2.0
"""How long a finished reply waits for its token counts and the end of its stream."""
_JSON = "application/json"
_making_context = threading.Lock()


class Client:
    """One server. It never retries, and follows no redirect."""

    def __init__(self, address: Address, key: str, key_advice: str, headers: Mapping[str, str]) -> None:
        self._address = address
        self.key, self.key_advice = key, key_advice
        self._urls = [address.url, *filter(None, [address.fallback])]
        self._is_reusable = address.url.startswith("https:")
        self._proxy = _proxy_for(address)
        self._tls = _ssl_context() if self._is_reusable or self._proxy else None
        authorization = _authorization(address, key)
        self._headers = {"Accept": _JSON, "Content-Type": _JSON, "User-Agent": "agent-graph-studio"}
        self._headers |= {"Authorization": authorization} if authorization else {}
        self._headers |= {name.title(): value for name, value in headers.items()}

    @functools.cached_property
    def _session(self) -> aiohttp.ClientSession:
        # Many local servers close an idle connection after five seconds.
        pool = aiohttp.TCPConnector(limit=0, ssl=self._tls or True, keepalive_timeout=5 if self._tls else 2)
        no_cookies = aiohttp.DummyCookieJar()
        return aiohttp.ClientSession(connector=pool, proxy=self._proxy, timeout=_TIMEOUT, cookie_jar=no_cookies)

    async def chat(self, route: str, body: dict[str, Json], reader: ResponseReader) -> None:
        """Feed the response to `reader`. Cancelling closes the connection."""
        async with self._response(route, body) as response:
            try:
                await _read(response.content, reader)
            except (aiohttp.ClientError, OSError):  # The end of lingering is an OSError too.
                if not reader.finish_reason:
                    raise

    async def model_names(self, query: Mapping[str, str]) -> list[str]:
        text = await self._text("models", query=query)
        try:
            listing = json.loads(text)
            entries = listing if isinstance(listing, list) else listing["data"] or ()
            return sorted({str(entry["id"]) for entry in entries}, key=str.casefold)
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"sent no list of models, but {describe(text)}. Check the address.") from error

    async def embeddings(self, body: dict[str, Json]) -> tuple[list[list[float]], int | None]:
        """The vectors in the order of the texts, and the tokens that the server counted."""
        text = await self._text("embeddings", body)
        try:
            reply = json.loads(text)
            entries = sorted(reply["data"], key=lambda entry: entry.get("index") or 0)
            tokens = (reply.get("usage") or {}).get("prompt_tokens")
            return [entry["embedding"] for entry in entries], tokens if isinstance(tokens, int) else None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"sent no embeddings, but {describe(text)}. Check the address.") from error

    async def close(self) -> None:
        await self._session.close()

    async def _text(self, route: str, body: Json = None, query: Mapping[str, str] = {}) -> str:
        async with self._response(route, body, query) as response:
            return await response.text("utf-8-sig", "replace")

    @contextlib.asynccontextmanager
    async def _response(
        self, route: str, body: Json, query: Mapping[str, str] = {}
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send to the base URL, or to its other form if the server has no such route."""
        options: Json = {"params": dict(self._address.query, **query), "allow_redirects": False}
        options["headers"] = self._headers if self._is_reusable else {"Connection": "close", **self._headers}
        options["data"] = None if body is None else json.dumps(body).encode()
        missing: list[RefusalError] = []
        response = None
        try:
            for url in self._urls:
                async with self._session.request("POST" if body else "GET", f"{url}/{route}", **options) as response:
                    if response.status < 300:
                        self._urls = [url]
                        # That one drops a connection when it is used again.
                        self._is_reusable |= "llama.cpp" not in response.headers.get("server", "llama.cpp")
                        yield response
                        return
                    said = await response.text("utf-8-sig", "replace")
                missing.append(refusal(response.status, said, response.headers, self.key_advice))
                if response.status not in (404, 405):
                    raise missing[-1]
        except (aiohttp.ClientError, OSError) as error:
            if response is not None:
                raise ModelError(f"broke off its reply ({_cause(error)}).", passing=True) from None
            advice = "Is it running?" if self._address.is_local else "Check base_url and the network."
            raise ModelError(f"could not be reached ({_cause(error)}). {advice}", passing=True) from None
        raise next((error for error in missing if "model" in error.said.lower()), missing[0])


async def _read(content: aiohttp.StreamReader, reader: ResponseReader) -> None:
    taken = None
    async with asyncio.timeout(None) as lingering:
        while not reader.done and (piece := await content.readany()):
            reader.feed(piece)
            if reader.finish_reason and taken != reader.pieces and not reader.done:
                taken = reader.pieces
                lingering.reschedule(asyncio.get_running_loop().time() + LINGER_SECONDS)
    if not content.is_eof():  # Reading to the end lets the connection be used again, but a server may hold it open.
        with contextlib.suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await content.wait_eof()


def _proxy_for(address: Address) -> str | None:
    """Not aiohttp's `trust_env`, which looks this up for each call, and also sends the logins in `.netrc`."""
    parts, proxies = urlsplit(address.url), {} if address.is_local else getproxies()
    if not (proxy := proxies.get(parts.scheme) or proxies.get("all")) or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _authorization(address: Address, key: str | None) -> str | None:
    if address.login:
        user, _, password = address.login.partition(":")
        return "Basic " + base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
    return f"Bearer {key}" if key else None


def _cause(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientResponseError):  # Its own text holds the address, with any login of a proxy.
        return " ".join(f"{error.status} {error.message}".split())
    return str(getattr(error, "os_error", error)).rstrip(".") or type(error).__name__


def _ssl_context() -> ssl.SSLContext:
    with _making_context:  # Parallel first calls would each miss the cache.
        return _made_context()


@functools.cache
def _made_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()  # So every plugin trusts the same certificates. It is slow to make.

"""The HTTP side of a model call. Importing it is slow, so that is done on a thread, on first use."""

import asyncio
import base64
import contextlib
import functools
import ssl
import threading
from collections.abc import AsyncIterator, Mapping
from urllib.parse import unquote

import httpx2

from studio.plugins.openai.address import Address
from studio.plugins.openai.faults import RefusalError, describe, refusal
from studio.plugins.openai.response import ResponseReader
from studio.sdk import Json, ModelError

_CONNECT_SECONDS = 15.0
_DRAIN_SECONDS = 0.05
LINGER_SECONDS = 2.0
"""How long a finished reply waits for its token counts and the end of its stream."""
_FEW_STREAMS, _SMALL_PIECE, _READS_A_SECOND, _LONGEST_REST = 16, 4096, 600, 0.2
"""A read costs far more than the few bytes in it. With many streams, each rests so that its pieces arrive together."""
_making_context = threading.Lock()


class Client:
    """One server. It never retries, and follows no redirect."""

    def __init__(self, address: Address, key: str, key_advice: str, headers: Mapping[str, str]) -> None:
        self._address = address
        self.key, self.key_advice = key, key_advice
        self._streams = 0
        self._urls = [address.url, *filter(None, [address.fallback])]
        self._is_reusable = secure = address.url.startswith("https:")
        authorization = _authorization(address, key)
        given = {"Accept": "application/json", "User-Agent": "agent-graph-studio"}
        given |= {"Authorization": authorization} if authorization else {}
        self._http = httpx2.AsyncClient(
            headers=given | {name.title(): value for name, value in headers.items()},
            verify=secure and _ssl_context(),
            trust_env=not address.is_local,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # Many local servers close an idle connection after five seconds, which is also the client's default.
            limits=httpx2.Limits(
                max_connections=None, max_keepalive_connections=16, keepalive_expiry=5 if secure else 2
            ),
        )

    async def chat(self, route: str, body: dict[str, Json], reader: ResponseReader) -> None:
        """Feed the response to `reader`. Cancelling closes the connection."""
        response = await self._send(route, body, stream=True)
        self._streams += 1
        try:
            await self._read(response.aiter_bytes(), reader)
        except (httpx2.HTTPError, OSError) as error:  # The end of lingering is an OSError too.
            if not reader.finish_reason:
                raise ModelError(f"broke off its reply ({_cause(error)}).", passing=True) from error
        finally:
            self._streams -= 1
            await response.aclose()

    async def _read(self, pieces: AsyncIterator[bytes], reader: ResponseReader) -> None:
        taken = None
        async with asyncio.timeout(None) as lingering:
            async for piece in pieces:
                reader.feed(piece)
                if reader.done:
                    await _drain(pieces)
                    break
                if reader.finish_reason and taken != reader.pieces:
                    taken = reader.pieces
                    lingering.reschedule(asyncio.get_running_loop().time() + LINGER_SECONDS)
                if self._streams > _FEW_STREAMS and len(piece) < _SMALL_PIECE:
                    await asyncio.sleep(min(self._streams / _READS_A_SECOND, _LONGEST_REST))

    async def model_names(self, query: Mapping[str, str]) -> list[str]:
        response = await self._send("models", query=query)
        try:
            listing = response.json()
            entries = listing if isinstance(listing, list) else listing["data"] or ()
            return sorted({str(entry["id"]) for entry in entries}, key=str.casefold)
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"sent no list of models, but {describe(response.text)}. Check the address.") from error

    async def embeddings(self, body: dict[str, Json]) -> tuple[list[list[float]], int | None]:
        """The vectors in the order of the texts, and the tokens that the server counted."""
        response = await self._send("embeddings", body)
        try:
            reply = response.json()
            entries = sorted(reply["data"], key=lambda entry: entry.get("index") or 0)
            tokens = (reply.get("usage") or {}).get("prompt_tokens")
            return [entry["embedding"] for entry in entries], tokens if isinstance(tokens, int) else None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"sent no embeddings, but {describe(response.text)}. Check the address.") from error

    async def close(self) -> None:
        await self._http.aclose()

    async def _send(
        self, route: str, body: Json = None, query: Mapping[str, str] = {}, *, stream: bool = False
    ) -> httpx2.Response:
        """Send to the base URL, or to its other form if the server has no such route."""
        headers = {} if self._is_reusable else {"Connection": "close"}
        method, params = "GET" if body is None else "POST", dict(self._address.query, **query) or None
        missing: list[RefusalError] = []
        for url in self._urls:
            request = self._http.build_request(method, f"{url}/{route}", json=body, params=params, headers=headers)
            try:
                response = await self._http.send(request, stream=stream)
                if not response.is_success:
                    async with contextlib.aclosing(response):
                        await response.aread()
            except (httpx2.HTTPError, OSError) as error:
                advice = "Is it running?" if self._address.is_local else "Check base_url and the network."
                raise ModelError(f"could not be reached ({_cause(error)}). {advice}", passing=True) from None
            if response.is_success:
                self._urls = [url]
                # That one drops a connection when it is used again.
                self._is_reusable |= "llama.cpp" not in response.headers.get("server", "llama.cpp")
                return response
            missing.append(refusal(response.status_code, response.text, response.headers, self.key_advice))
            if response.status_code not in (404, 405):
                raise missing[-1]
        raise next((error for error in missing if "model" in error.said.lower()), missing[0])


async def _drain(pieces: AsyncIterator[bytes]) -> None:
    """Reading to the end lets the connection be used again, but a server may also hold it open."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in pieces:
                pass


def _authorization(address: Address, key: str | None) -> str | None:
    if address.login:
        user, _, password = address.login.partition(":")
        return "Basic " + base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
    return f"Bearer {key}" if key else None


def _cause(error: BaseException) -> str:
    return str(error).rstrip(".") or type(error).__name__


def _ssl_context() -> ssl.SSLContext:
    with _making_context:  # Parallel first calls would each miss the cache.
        return _made_context()


@functools.cache
def _made_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()  # It is slow to make.

"""The HTTP side of a `web_api`."""

import asyncio
import functools
import ssl
from urllib.parse import quote, urlencode, urlsplit

import httpx2

from studio.plugins.web.api import WebApiConfig
from studio.plugins.web.messages import SAFE_METHODS, Request, Response, checked_headers
from studio.sdk import StudioError, UnknownEffectError
from studio.sdk.helpers import is_loopback, public_url

MAX_RESPONSE_BYTES = 16_000_000
_CONNECT_SECONDS = 15.0
_MOST_REDIRECTS = 5


class Client:
    def __init__(self, config: WebApiConfig) -> None:
        self._config = config
        self._base = urlsplit(config.base_url)
        self._name = public_url(config.base_url)
        self._http = httpx2.AsyncClient(
            verify=_ssl_context(),
            headers=checked_headers(config.headers),
            trust_env=not is_loopback(self._base.hostname or ""),
            timeout=httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, config.timeout / 2)),
        )

    async def send(self, request: Request) -> Response:
        path, _, written = request.path.partition("?")
        query = "&".join(filter(None, [self._base.query, written, urlencode(request.query, quote_via=quote)]))
        path = f"{self._base.path.rstrip('/')}/{path.lstrip('/')}" if path else self._base.path
        url = self._base._replace(path=path, query=query, fragment="").geturl()
        unanswered = StudioError if request.method in SAFE_METHODS else UnknownEffectError
        try:
            async with asyncio.timeout(self._config.timeout):
                return await self._follow(
                    self._http.build_request(request.method, url, headers=request.headers, content=request.body)
                )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL, httpx2.ProxyError) as error:
            raise StudioError(f"{self._name} could not be reached: {error or 'no answer'}") from error
        except TimeoutError:
            raise unanswered(f"{self._name} gave no answer within {self._config.timeout:g} s (its timeout)") from None
        except httpx2.HTTPError as error:
            raise unanswered(f"{self._name} broke off its answer: {error or type(error).__name__}") from None

    async def close(self) -> None:
        await self._http.aclose()

    async def _follow(self, request: httpx2.Request) -> Response:
        """Only a read follows a redirect, and only within the server: the headers are meant for no other."""
        for _ in range(_MOST_REDIRECTS):
            response = await self._http.send(request, stream=True)
            try:
                onward = response.next_request
                if onward is None or (request.method not in SAFE_METHODS and response.status_code == 303):
                    return await self._read(response, request)
            finally:
                await response.aclose()
            same_server = (onward.url.scheme, onward.url.netloc) == (request.url.scheme, request.url.netloc)
            if not same_server or request.method not in SAFE_METHODS:
                where = public_url(str(onward.url))
                raise StudioError(
                    f"{self._name} answered {response.status_code}, a redirect to {where}: use that address"
                )
            request = onward
        raise StudioError(f"{self._name} redirected more than {_MOST_REDIRECTS} times")

    async def _read(self, response: httpx2.Response, request: httpx2.Request) -> Response:
        body = bytearray()
        async for piece in response.aiter_bytes():
            body += piece
            if len(body) > MAX_RESPONSE_BYTES:
                kind = StudioError if request.method in SAFE_METHODS else UnknownEffectError
                raise kind(f"{self._name} sent a reply past the size limit of {MAX_RESPONSE_BYTES:,} bytes")
        text = body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        return Response(response.status_code, response.headers.get("content-type", ""), text)


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()

"""The HTTP side of a `web_api`."""

import asyncio
import functools
import math
import re
import ssl
from collections.abc import Sequence
from email.message import EmailMessage
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import httpx2

from studio.plugins.web.api import WebApiConfig
from studio.plugins.web.messages import SAFE_METHODS, Request, Response, checked_headers, text_encoding
from studio.sdk import StudioError, UnknownEffectError
from studio.sdk.helpers import is_loopback, public_url, retry_after

MAX_RESPONSE_BYTES, MAX_FILE_BYTES = 16_000_000, 100_000_000
_CONNECT_SECONDS = 15.0
_MOST_REDIRECTS = 5
_NO_TEXT = re.compile(
    r"(image/(?!svg)|audio/|video/|font/|application/(pdf|zip|gzip|msword|epub|vnd\.(openxml|oasis|ms-)))", re.I
)


class Client:
    new_cookies = httpx2.Cookies

    def __init__(self, config: WebApiConfig) -> None:
        self._config = config
        self._base = urlsplit(config.base_url)
        self._name = public_url(config.base_url)
        self._http = httpx2.AsyncClient(
            verify=self._base.scheme == "https" and _ssl_context(),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
            # A POST on a connection that the server is just closing would leave its effect unknown.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=1),
            headers=checked_headers(config.headers),
            trust_env=not is_loopback(self._base.hostname or ""),
            timeout=httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, config.timeout / 2)),
        )

    async def send(self, request: Request, cookies: httpx2.Cookies, parts: Sequence[Any] = ()) -> Response:
        """`parts` are those of a form with files."""
        path, _, written = request.path.partition("?")
        query = "&".join(filter(None, [self._base.query, written, urlencode(request.query, quote_via=quote)]))
        path = f"{self._base.path.rstrip('/')}/{path.lstrip('/')}" if path else self._base.path
        url = self._base._replace(path=path, query=query, fragment="").geturl()
        unanswered = StudioError if request.method in SAFE_METHODS else UnknownEffectError
        try:
            async with asyncio.timeout(self._config.timeout):
                return await self._follow(
                    self._http.build_request(
                        request.method, url, headers=request.headers, content=request.body, files=parts or None
                    ),
                    cookies,
                )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL, httpx2.ProxyError) as error:
            raise StudioError(f"{self._name} could not be reached: {error or 'no answer'}") from error
        except TimeoutError:
            raise unanswered(f"{self._name} gave no answer within {self._config.timeout:g} s (its timeout)") from None
        except httpx2.HTTPError as error:
            raise unanswered(f"{self._name} broke off its answer: {error or type(error).__name__}") from None

    async def close(self) -> None:
        await self._http.aclose()

    async def _follow(self, request: httpx2.Request, cookies: httpx2.Cookies) -> Response:
        """Only a read follows a redirect, and only within the server: the headers are meant for no other."""
        for _ in range(_MOST_REDIRECTS):
            cookies.set_cookie_header(request)
            response = await self._http.send(request, stream=True)
            cookies.extract_cookies(response)
            try:
                onward = response.next_request
                if onward is None or (request.method not in SAFE_METHODS and response.status_code == 303):
                    return await self._read(response, request)
            finally:
                await response.aclose()
            same_server = (onward.url.scheme, onward.url.netloc) == (request.url.scheme, request.url.netloc)
            if not same_server or request.method not in SAFE_METHODS:
                where = public_url(str(onward.url))
                # Many servers answer 301 or 302 once they have done the work. 307 and 308 say that they have not.
                has_acted = request.method not in SAFE_METHODS and response.status_code < 307
                error = (UnknownEffectError if has_acted else StudioError)(
                    f"{self._name} answered {response.status_code}, a redirect to {where}: use that address"
                )
                error.retry_after = math.inf
                raise error
            request = onward
        raise StudioError(f"{self._name} redirected more than {_MOST_REDIRECTS} times")

    async def _read(self, response: httpx2.Response, request: httpx2.Request) -> Response:
        body, unusable = bytearray(), StudioError if request.method in SAFE_METHODS else UnknownEffectError
        kind = response.headers.get("content-type", "")
        async for piece in response.aiter_bytes():
            body += piece
            if len(body) > (most := MAX_FILE_BYTES if _NO_TEXT.match(kind) else MAX_RESPONSE_BYTES):
                raise unusable(f"{self._name} sent a reply past the size limit of {most:,} bytes")
        if body and not response.is_error and _NO_TEXT.match(kind):
            return _as_file(response, body)
        encoding = text_encoding(body, response.charset_encoding)
        text = body.decode(encoding, "replace").removeprefix("\ufeff")
        is_damaged = "\ufffd" in text and "\ufffd" not in body.decode(encoding, "ignore")
        if body and not response.is_error and (is_damaged or "\0" in text):
            if re.match(r"text/|.*(json|xml)", kind):
                raise unusable(f"{self._name} sent a reply ({kind}) that cannot be read as text")
            return _as_file(response, body)
        return Response(response.status_code, kind, text, retry_after(response.headers), None, dict(response.headers))


def _as_file(response: httpx2.Response, body: bytearray) -> Response:
    (about := EmailMessage())["Content-Disposition"] = response.headers.get("content-disposition", "")
    name = about.get_filename() or response.url.path.rpartition("/")[2]
    kind = response.headers.get("content-type", "")
    return Response(response.status_code, kind, "", None, (bytes(body), name), dict(response.headers))


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()

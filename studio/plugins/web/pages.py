"""Fetches a page whose address a model chose, and so may be one that it should not reach."""

import ipaddress
import re
import socket
from collections.abc import Collection
from typing import Any

import aiohttp
from yarl import URL

from studio.plugins.documents import UnreadableError, as_markdown, from_html, read_document
from studio.plugins.web.messages import text_encoding
from studio.sdk import ToolError
from studio.sdk.helpers import in_thread

Allowed = Collection[tuple[str, int | None]]
"""Hosts, each with its one port, or None for all."""
MAX_PAGE_BYTES = 16_000_000
_MOST_REDIRECTS = 5
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; AgentGraphStudio)", "Accept": "text/html, text/*, */*;q=0.5"}
_NO_DOCUMENT = re.compile(r"(image|audio|video|font)/")
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.I)
_TRANSLATED, _INTERNET = ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("2000::/3")
_ONLY_LOOK_PUBLIC = tuple(map(ipaddress.ip_network, ("192.0.0.0/24", "168.63.129.16/32")))
"""Clouds serve a machine's own settings at these."""


def is_public(text: str) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    if address.version == 4:
        return address.is_global and not address.is_multicast and not any(address in n for n in _ONLY_LOOK_PUBLIC)
    inner = ipaddress.ip_address(address.packed[-4:]) if address in _TRANSLATED else address.ipv4_mapped
    if inner := inner or address.sixtofour:
        return is_public(str(inner))
    return address.is_global and address in _INTERNET


async def read_page(address: str, allow: Allowed) -> str:
    """As Markdown. No proxy is used, since only the one who connects can know to what."""
    try:
        url = URL(address if re.match(r"[a-z][\w+.-]*:(?!\d)", address, re.I) else f"https://{address}")
        cookies = aiohttp.CookieJar()
        for _ in range(_MOST_REDIRECTS + 1):
            async with _session(url, allow, cookies) as session, session.get(url, allow_redirects=False) as response:
                if response.status // 100 != 3 or "Location" not in response.headers:
                    return await _read(response)
                url = url.join(URL(response.headers["Location"]))
    except (aiohttp.ClientError, ValueError) as error:
        cause = "it is no valid address" if isinstance(error, aiohttp.InvalidURL) else error
        raise ToolError(f"{address} could not be read: {cause}") from None
    raise ToolError(f"{address} redirected more than {_MOST_REDIRECTS} times")


def _session(url: URL, allow: Allowed, cookies: aiohttp.CookieJar) -> aiohttp.ClientSession:
    if url.scheme not in ("http", "https"):
        raise ToolError(f"{url} was refused: only http and https addresses are read")

    def checked_socket(found: Any) -> socket.socket:
        """It is given the very address that is then connected to, however that was spelled or looked up."""
        if not (is_public(found[4][0]) or (url.host, None) in allow or (url.host, url.port) in allow):
            raise ToolError(f"{url} was refused: its address is not public, and `allow` does not list {url.host}")
        return socket.socket(*found[:3])

    connector = aiohttp.TCPConnector(socket_factory=checked_socket, happy_eyeballs_delay=None)
    return aiohttp.ClientSession(
        connector=connector, headers=_HEADERS, cookie_jar=cookies, timeout=aiohttp.ClientTimeout(sock_connect=5)
    )


async def _read(response: aiohttp.ClientResponse) -> str:
    url, kind, body = response.url, response.content_type, bytearray()
    if response.status >= 300:
        raise ToolError(f"{url} answered {response.status} {response.reason or ''}".strip())
    if _NO_DOCUMENT.match(kind):
        raise ToolError(f"{url} is not text, but {kind}")
    async for piece in response.content.iter_any():
        body += piece
        if max(len(body), response.content_length or 0) > MAX_PAGE_BYTES:
            raise ToolError(f"{url} is too large: the limit is {MAX_PAGE_BYTES:,} bytes")
    return (
        await in_thread(lambda: _markdown(bytes(body), url, kind, response.charset))
    ).strip() or "The page has no text."


def _markdown(body: bytes, url: URL, kind: str, charset: str | None) -> str:
    if "html" in kind or _HTML.match(body):
        return from_html(body.decode(text_encoding(body, charset), "replace"), str(url))
    if charset and kind.startswith("text/"):
        body = body.decode(text_encoding(body, charset), "replace").encode()
    try:
        return as_markdown(read_document(body, url.name, media_type=kind, partly=True))
    except UnreadableError as error:
        raise ToolError(f"{url} ({kind}) cannot be read as text: {error.cause}") from None

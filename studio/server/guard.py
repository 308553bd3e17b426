"""Decides who may call at all."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from studio.server.errors import RequestError
from studio.server.options import TOKEN_VARIABLE, ServeOptions
from studio.server.wire import refusal, too_large


def is_strictly_loopback(host: str) -> bool:
    """To call 0.0.0.0 is to call this machine, but to listen there is to let every other one in."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, options: ServeOptions) -> None:
        self._app, self._options = app, options

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = self._objection(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal(error) if error else self._app)(scope, receive, send)

    def _objection(self, path: str, headers: Headers) -> RequestError | None:
        if self._options.token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            fits = hmac.compare_digest(given.strip().encode("latin-1"), self._options.token.encode())
            if path != "/health" and not (scheme.lower() == "bearer" and fits):
                return RequestError(401, "send the server's token in the header Authorization: Bearer TOKEN")
        elif not _is_from_this_machine(headers):
            return RequestError(
                403, f"without {TOKEN_VARIABLE}, only programs on this machine may call, and no web page"
            )
        length = headers.get("content-length", "")
        most = self._options.max_body + self._options.max_upload
        return too_large(self._options) if length.isdecimal() and int(length) > most else None


def _is_from_this_machine(headers: Headers) -> bool:
    """A web page can reach loopback too, but its name is then in `Origin`, or after DNS rebinding in `Host`."""
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_strictly_loopback(name) and headers.get("origin", f"http://{host}") == f"http://{host}"

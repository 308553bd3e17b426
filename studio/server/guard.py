"""Decides who may call at all, and as whom."""

import hmac
import ipaddress
import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from studio.runs.inputs import OWNER
from studio.server.errors import RequestError
from studio.server.options import TOKEN_VARIABLE, ServeOptions
from studio.server.rates import GuestRates
from studio.server.visitors import COOKIE, named, new_cookie
from studio.server.wire import refusal, too_large
from studio.user.guests import GUEST

_OPEN = ("/", "/health")
_STARTS = re.compile(r"/graphs/[^/]+/runs|/runs/[^/]+/answers|/v1/chat/completions")
_FOR_GUESTS = re.compile(
    rf"{_STARTS.pattern}|/runs/[^/]+(/stop|/rating|/files/\w+)?|/v1/models(/[^/]+)?|/mcp|/openapi\.json"
    r"|/page/(graphs|runs(/[^/]+)?)"
)
"""A route that is not named here is the owner's alone."""


def is_strictly_loopback(host: str) -> bool:
    """To call 0.0.0.0 is to call this machine, but to listen there is to let every other one in."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, options: ServeOptions, rates: GuestRates) -> None:
        self._app, self._options, self._rates = app, options, rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, app, setting = HTTPConnection(scope), self._app, ""

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", setting)
            await send(message)

        try:
            role, cookie = self._role(scope["path"], request.headers), request.cookies.get(COOKIE)
            if not cookie and (role == GUEST or scope["path"] == "/page/graphs"):
                cookie, setting = new_cookie(request.headers)
            scope["user"] = named(role, cookie) if cookie else ""
            self._admit(request, role)
        except RequestError as error:
            app = refusal(error)
        await app(scope, receive, send_with_cookie if setting else send)

    def _role(self, path: str, headers: Headers) -> str:
        if not self._options.token:
            if not _is_from_this_machine(headers):
                raise RequestError(
                    403, f"without {TOKEN_VARIABLE}, only programs on this machine may call, and no web page"
                )
            return OWNER
        scheme, _, given = headers.get("authorization", "").partition(" ")
        for role, token in ((OWNER, self._options.token), (GUEST, self._options.guest_token)):
            fits = token and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
            if path in _OPEN or (scheme.lower() == "bearer" and fits):
                return role
        raise RequestError(401, "send the server's token in the header Authorization: Bearer TOKEN")

    def _admit(self, request: HTTPConnection, role: str) -> None:
        """Before any of the body is read."""
        path, length = request.scope["path"], request.headers.get("content-length", "")
        most = self._options.max_body + self._options.max_upload
        size = int(length) if length.isdecimal() else most * ("transfer-encoding" in request.headers)
        if size > most:
            raise too_large(self._options)
        if role == GUEST:
            if not _FOR_GUESTS.fullmatch(path):
                raise RequestError(403, "this is not for guests")
            self._rates.take_request(request, size)
            if _STARTS.fullmatch(path):
                self._rates.take_run(request)


def _is_from_this_machine(headers: Headers) -> bool:
    """A web page can reach loopback too, but its name is then in `Origin`, or after DNS rebinding in `Host`."""
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_strictly_loopback(name) and headers.get("origin", f"http://{host}") == f"http://{host}"

"""Puts the routes together, and runs them on a socket or on standard input and output."""

import contextlib
import os
import socket
from collections.abc import Callable

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from studio.base.problems import StudioError
from studio.runs.inputs import file_inputs
from studio.server.chat import chat_routes
from studio.server.errors import RequestError, as_told
from studio.server.graphs import log
from studio.server.guard import Guard
from studio.server.openapi import openapi_document
from studio.server.page import page_routes
from studio.server.routes import run_routes
from studio.server.service import Service
from studio.server.tools import NamedSessions, tool_server
from studio.server.upkeep import Upkeep
from studio.server.visitors import visitor_of
from studio.server.wire import json_reply, refusal

_LAST_REPLIES_SECONDS = 5


def make_app(service: Service, sessions: StreamableHTTPSessionManager) -> ASGIApp:
    async def health(request: Request) -> Response:
        return json_reply({"status": "closing"}, 503) if service.is_closing else json_reply({"status": "ok"})

    async def openapi(request: Request) -> Response:
        return json_reply(openapi_document(service, visitor_of(request)))

    routes = [Route("/health", health), *run_routes(service), *chat_routes(service), Route("/openapi.json", openapi)]
    routes += [Route("/mcp", NamedSessions(StreamableHTTPASGIApp(sessions))), *page_routes(service)]
    handlers = dict.fromkeys((StudioError, HTTPException, Exception), _refuse)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), service.options, service.rates)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = RequestError(error.status_code, f"{error.detail}; /openapi.json lists the routes")
    if not isinstance(error, RequestError):
        log.error("%s %s: %s", request.method, request.url.path, error)
        error = RequestError(500, "the server failed; its log says why")
    return refusal(as_told(error, visitor_of(request)))


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, upkeep: Upkeep) -> None:
        settings = {"lifespan": "off", "ws": "none", "access_log": False, "log_config": None, "server_header": False}
        # Whoever may say which address it forwards can get round the guests' limits, so nobody may unasked.
        settings["proxy_headers"] = bool(os.environ.get("FORWARDED_ALLOW_IPS"))
        super().__init__(uvicorn.Config(app, timeout_graceful_shutdown=_LAST_REPLIES_SECONDS, **settings))  # type: ignore[arg-type]
        self._upkeep = upkeep

    def capture_signals(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        return contextlib.nullcontext()  # Uvicorn would raise them again, before the last runs are stored.

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._upkeep.drain()  # Callers who wait for a run still get their reply.
        await super().shutdown(sockets)


Stopper = Callable[[Callable[[], None]], contextlib.AbstractContextManager[None]]
"""Calls what it is given when the server is to end."""


async def serve_http(service: Service, listener: socket.socket, stopper: Stopper) -> None:
    takes_files = any(file_inputs(each.plan) for each in service.graphs.by_name.values())
    sessions = StreamableHTTPSessionManager(
        tool_server(service),
        json_response=True,
        stateless=True,
        max_request_body_size=service.options.max_body + service.options.max_upload * takes_files,
    )
    upkeep = Upkeep(service)
    server = _Server(make_app(service, sessions), upkeep)

    def stop() -> None:
        service.is_closing = server.should_exit = True

    with stopper(stop):
        async with upkeep.running(), sessions.run():
            await server.serve([listener])


async def serve_stdio(service: Service) -> None:
    server = tool_server(service)
    async with stdio_server() as (reading, writing), Upkeep(service).running():
        await server.run(reading, writing, server.create_initialization_options())

"""One session with an MCP server, over HTTP or a program's standard streams."""

import asyncio
import contextlib
import functools
import logging
import os
import ssl
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
import mcp_types
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from studio.plugins.mcp.config import McpConfig
from studio.sdk import Json
from studio.sdk.helpers import child_process, is_loopback

LARGEST_MESSAGE_BYTES = 128_000_000
GRACE_SECONDS = 1.5
"""How long a server has for each step of an orderly end."""

_MOST_PAGES = 100
_LAST_WORDS_BYTES = 4000
_LAST_WORDS_LINES = 5

_statuses: ContextVar[list[int]] = ContextVar("statuses")
"""The SDK hides HTTP statuses, but sends each request in its caller's context, where a hook can leave them."""

# Without a handler, the SDK's log would print tracebacks, and addresses with their secrets, to the terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """The SDK's client must be entered and left in one task, `owner`. Any task may call it."""

    def __init__(self, config: McpConfig, folder: Path, auth: httpx2.Auth | None) -> None:
        self.listed: list[mcp_types.Tool] = []
        self.error: BaseException | None = None
        self.statuses: list[int] = []
        """Those of the HTTP requests that opened it."""
        self.settled = asyncio.Event()
        """Set when it has opened, or never will."""
        self._config, self._auth = config, auth
        self._client: Client | None = None
        self._calls = 0
        self._retired = False
        self._ending = asyncio.Event()
        self._opening = anyio.CancelScope()
        self._errors: TextIO | None = None
        self._last_words = ""
        self.owner = asyncio.create_task(self._own(folder))
        self.owner.add_done_callback(lambda _: self.settled.set())
        self._patience = self.owner.get_loop().call_later(config.startup_timeout, self._give_up)

    @property
    def has_opened(self) -> bool:
        return self._client is not None

    @property
    def is_usable(self) -> bool:
        return not (self._retired or self.owner.done())

    async def call(self, name: str, arguments: dict[str, Json], statuses: list[int]) -> mcp_types.CallToolResult:
        """Adds the HTTP statuses that the call met to `statuses`."""
        assert self._client is not None
        token = _statuses.set(statuses)
        self._calls += 1
        try:
            async with asyncio.timeout(self._config.timeout):
                return await self._client.call_tool(name, arguments)
        finally:
            _statuses.reset(token)
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and end when those under way have."""
        self._retired = True
        if not self._calls:
            self.end()

    def end(self) -> None:
        if self._ending.is_set():
            return
        self._retired = True
        self._ending.set()
        self._patience.cancel()
        if not self.has_opened:
            self._opening.cancel()  # The SDK shields its clean-up from this, but not from a task's cancellation.
        self.owner.get_loop().call_later(GRACE_SECONDS * (1 if self._config.url else 3), self.owner.cancel)

    def last_words(self) -> str:
        """The end of what the server wrote to its standard error."""
        if self._errors and not self._errors.closed:
            descriptor = self._errors.fileno()
            os.lseek(descriptor, max(os.fstat(descriptor).st_size - _LAST_WORDS_BYTES, 0), os.SEEK_SET)
            lines = os.read(descriptor, _LAST_WORDS_BYTES).decode(errors="replace").strip().splitlines()
            self._last_words = "\n".join(lines[-_LAST_WORDS_LINES:])
        return self._last_words

    def _give_up(self) -> None:
        self.error = self.error or TimeoutError(f"no answer within {self._config.startup_timeout:g} s")
        self.end()
        self.settled.set()

    async def _own(self, folder: Path) -> None:
        _statuses.set(self.statuses)
        try:
            with tempfile.TemporaryFile("a+", encoding="utf-8") as self._errors, self._opening:
                try:
                    await self._serve(folder, self._errors)
                finally:
                    self.last_words()
        except Exception as error:
            self.error = self.error or error
        finally:
            self._patience.cancel()

    async def _serve(self, folder: Path, errors: TextIO) -> None:
        transport = _over_http(self._config, self._auth) if self._config.url else self._over_stdio(folder, errors)
        async with Client(transport, cache=None) as client:
            cursor = None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                self.listed += page.tools
                if not (cursor := page.next_cursor):
                    break
            self._client = client
            self._patience.cancel()
            self.settled.set()
            await self._ending.wait()

    @contextlib.asynccontextmanager
    async def _over_stdio(self, folder: Path, errors: TextIO) -> AsyncIterator[Any]:
        """The SDK's own transport ends a server's children only on Windows, where it puts them in a job."""
        config = self._config
        (command, *args), cwd = config.command_line(folder), folder / config.cwd
        if sys.platform == "win32":
            async with stdio_client(
                StdioServerParameters(command=command, args=args, env=config.env, cwd=cwd), errors
            ) as streams:
                yield streams
            return
        options: dict[str, Any] = {"cwd": cwd, "env": get_default_environment() | config.env, "stderr": errors}
        started = child_process(
            command, *args, grace=GRACE_SECONDS, stdin=PIPE, stdout=PIPE, limit=LARGEST_MESSAGE_BYTES, **options
        )
        heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()
        stack = contextlib.AsyncExitStack()
        with heard, incoming, outgoing, to_say:
            try:
                process = await stack.enter_async_context(started)
                async with anyio.create_task_group() as pumps:
                    pumps.start_soon(self._listen, process, heard)
                    pumps.start_soon(_speak, process, to_say)
                    yield incoming, outgoing
                    pumps.cancel_scope.cancel()
            finally:
                with anyio.CancelScope(shield=True):
                    await stack.aclose()

    async def _listen(self, process: Process, heard: Any) -> None:
        assert process.stdout is not None
        with heard, contextlib.suppress(anyio.BrokenResourceError):
            try:
                async for line in process.stdout:
                    with contextlib.suppress(ValueError):  # Servers print banners and logs among their messages.
                        text = line.decode("utf-8-sig", "replace")
                        message = mcp_types.jsonrpc_message_adapter.validate_json(text, by_name=False)
                        await heard.send(SessionMessage(message))
            except ValueError:
                self.error = ValueError(f"it sent a message past the limit of {LARGEST_MESSAGE_BYTES:,} bytes")
            self._retired = True


async def _speak(process: Process, to_say: Any) -> None:
    assert process.stdin is not None
    async for each in to_say:
        with contextlib.suppress(OSError):  # The listener reports that the server has gone.
            process.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await process.stdin.drain()


@contextlib.asynccontextmanager
async def _over_http(config: McpConfig, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    url = config.url or ""
    http = httpx2.AsyncClient(
        headers=config.headers,
        auth=auth,
        timeout=httpx2.Timeout(None, connect=15),
        limits=httpx2.Limits(
            max_connections=None
        ),  # Or a call could time out in the queue, and seem to have been sent.
        verify=_ssl_context(),
        trust_env=not is_loopback(httpx2.URL(url).host),
        event_hooks={"response": [_note_status]},
    )
    options: dict[str, Any] = {"max_sse_event_size": LARGEST_MESSAGE_BYTES, "keep_open_on_network_error": True}
    async with http, streamable_http_client(url, http_client=http, **options) as streams:
        yield streams


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _note_status(response: httpx2.Response) -> None:
    if response.request.method == "POST":
        _statuses.get([]).append(response.status_code)

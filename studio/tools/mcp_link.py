"""The connection to one MCP server. Importing it is slow, so that is done on a thread, on first use."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TextIO

import anyio
import httpx2
import mcp_types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from studio.document.problems import StudioError
from studio.document.values import Json
from studio.engine.failures import sole_cause
from studio.engine.secrets import Secrets
from studio.tools.mcp_server import McpConfig, public_url
from studio.tools.tool import Tool, ToolError

_MOST_PAGES = 100
_LAST_WORDS_BYTES = 4000
_LAST_WORDS_LINES = 5

# Without a handler, the SDK's log would print tracebacks, and addresses with their secrets, to the terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Link:
    """Connects on demand, and again after the server has gone away."""

    def __init__(self, config: McpConfig, folder: Path, secrets: Secrets) -> None:
        self._config = config
        self._folder = folder
        self._secrets = secrets
        self._connecting = asyncio.Lock()
        self._connections: list[_Connection] = []
        self._name = f"the MCP server {config.script or config.command or public_url(config.url or '')}"

    async def tools(self) -> list[Tool]:
        return [self._tool(listed) for listed in (await self._connection()).listed]

    async def close(self) -> None:
        for connection in self._connections:
            connection.end()
        if self._connections:
            await asyncio.wait([connection.owner for connection in self._connections])

    def _tool(self, listed: mcp_types.Tool) -> Tool:
        read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        parameters = {"type": "object", "properties": {}, **listed.input_schema}
        call = functools.partial(self._call, listed.name)
        return Tool(listed.name, listed.description or listed.title or "", parameters, call, read_only)

    async def _call(self, name: str, arguments: dict[str, Json]) -> str:
        connection = await self._connection()
        try:
            async with asyncio.timeout(self._config.timeout):
                result = await connection.client.call_tool(name, arguments)
        except TimeoutError:
            raise ToolError(f"the tool gave no result within {self._config.timeout:g} s") from None
        except Exception as error:
            if not _is_lost_connection(error):
                raise ToolError(_reason(error)) from None
            # Whether the call took effect is unknown, so the model must not be left to simply try again.
            connection.end()
            raise self._failure(f"went away during a call of {name}", error, connection) from None
        if result.is_error:
            raise ToolError(_result_text(result) or "the tool failed")
        return _result_text(result)

    async def _connection(self) -> _Connection:
        async with self._connecting:
            if self._connections and self._connections[-1].is_open:
                return self._connections[-1]
            self._connections = [each for each in self._connections if not each.owner.done()]
            self._connections.append(connection := _Connection(self._config, self._folder))
            try:
                await asyncio.wait(
                    [connection.ready, connection.owner],
                    timeout=self._config.startup_timeout,
                    return_when=asyncio.FIRST_COMPLETED,
                )
            finally:
                if not connection.is_open:
                    connection.end()
            if connection.is_open:
                return connection
            error = connection.error or TimeoutError(f"no answer within {self._config.startup_timeout:g} s")
            raise self._failure(f"could not be {'reached' if self._config.url else 'started'}", error, connection)

    def _failure(self, what: str, error: BaseException, connection: _Connection) -> StudioError:
        said = connection.last_words()
        message = f"{self._name} {what}: {_reason(error)}" + (f". It said:\n{said}" if said else "")
        return StudioError(self._secrets.scrub(message))


class _Connection:
    """The SDK's client must be entered and left in one task, `owner`. Any task may call it."""

    client: Client

    def __init__(self, config: McpConfig, folder: Path) -> None:
        self.listed: list[mcp_types.Tool] = []
        self.error: BaseException | None = None
        self.ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ending = asyncio.Event()
        self._waiting = anyio.CancelScope()
        self._errors: TextIO | None = None
        self._last_words = ""
        self.owner = asyncio.create_task(self._own(config, folder))

    @property
    def is_open(self) -> bool:
        return self.ready.done() and not self._ending.is_set() and not self.owner.done()

    def end(self) -> None:
        if not self.ready.done():
            self._waiting.cancel()  # The SDK shields its clean-up from this, but not from a task's cancellation.
        self._ending.set()

    def last_words(self) -> str:
        """The end of what the server wrote to its standard error."""
        if self._errors and not self._errors.closed:
            descriptor = self._errors.fileno()
            os.lseek(descriptor, max(os.fstat(descriptor).st_size - _LAST_WORDS_BYTES, 0), os.SEEK_SET)
            lines = os.read(descriptor, _LAST_WORDS_BYTES).decode(errors="replace").strip().splitlines()
            self._last_words = "\n".join(lines[-_LAST_WORDS_LINES:])
        return self._last_words

    async def _own(self, config: McpConfig, folder: Path) -> None:
        with tempfile.TemporaryFile("a+", encoding="utf-8") as self._errors, self._waiting:
            try:
                async with _connected(config, folder, self._errors) as self.client:
                    await self._list_tools()
                    self.ready.set_result(None)
                    await self._ending.wait()
            except Exception as error:
                self.error = error
            finally:
                self.last_words()

    async def _list_tools(self) -> None:
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            self.listed += page.tools
            if not (cursor := page.next_cursor):
                return


@contextlib.asynccontextmanager
async def _connected(config: McpConfig, folder: Path, errors: TextIO) -> AsyncIterator[Client]:
    async with contextlib.AsyncExitStack() as stack:
        if config.url:
            http = httpx2.AsyncClient(headers=config.headers, timeout=httpx2.Timeout(None, connect=15))
            transport = streamable_http_client(config.url, http_client=await stack.enter_async_context(http))
        else:
            command, *args = config.command_line(folder)
            server = StdioServerParameters(command=command, args=args, env=config.env, cwd=folder / config.cwd)
            transport = stdio_client(server, errlog=errors)
        yield await stack.enter_async_context(Client(transport, cache=None))


def _is_lost_connection(error: Exception) -> bool:
    if isinstance(error, MCPError):
        return bool(error.code == mcp_types.CONNECTION_CLOSED)
    return isinstance(error, anyio.ClosedResourceError | anyio.BrokenResourceError | httpx2.HTTPError | OSError)


def _reason(error: BaseException) -> str:
    error = sole_cause(error)
    if isinstance(error, FileNotFoundError):
        return f"{error.filename} was not found"
    return str(error) or type(error).__name__


def _result_text(result: mcp_types.CallToolResult) -> str:
    parts = [_part_text(part) for part in result.content]
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts)


def _part_text(part: mcp_types.ContentBlock) -> str:
    if isinstance(part, mcp_types.TextContent):
        return part.text
    if isinstance(part, mcp_types.ResourceLink):
        return f"{part.name}: {part.uri}"
    if isinstance(part, mcp_types.EmbeddedResource) and isinstance(part.resource, mcp_types.TextResourceContents):
        return part.resource.text
    return f"[{part.type} content, which cannot be passed on]"

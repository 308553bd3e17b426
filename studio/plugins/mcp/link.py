"""Calls the tools of one MCP server. Importing it is slow, so that is done on a thread, on first use."""

import asyncio
import contextlib
import functools
import json
from http.client import responses
from pathlib import Path

import httpx2
import mcp_types
from mcp import MCPError

from studio.plugins.mcp.config import McpConfig
from studio.plugins.mcp.connection import GRACE_SECONDS, Connection
from studio.plugins.mcp.signing_in import auth_for, sign_in_fault
from studio.sdk import Host, Json, StudioError, Tool, ToolContext, ToolError, UnknownEffectError
from studio.sdk.helpers import causes, public_url

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_IMAGE = 5_000_000
"""What every provider takes, in characters of base64."""
_NOT_ALLOWED = (401, 403, 407)
_NOT_TAKEN_UP = (501, 503)
"""Any other status from 500 up may come after the tool has acted."""
_NO_ANSWER = (mcp_types.PARSE_ERROR, mcp_types.REQUEST_TIMEOUT)


class _SessionEndedError(StudioError):
    """The server did not take the call, because it has forgotten the session."""


class Link:
    """Connects on demand, and again after the server has gone away or has ended the session."""

    def __init__(self, config: McpConfig, folder: Path, host: Host) -> None:
        self._config = config
        self._folder = folder
        self._host = host
        has_own_key = "authorization" in map(str.lower, config.headers)
        self._auth = auth_for(config.url, host) if config.url and not has_own_key else None
        self._connections: list[Connection] = []
        self._name = f"the MCP server {config.script or config.command or public_url(config.url or '')}"

    async def tools(self) -> list[Tool]:
        listed = {each.name: each for each in (await self._connection()).listed}  # Pages may overlap.
        return [self._tool(each) for each in listed.values()]

    async def close(self) -> None:
        for connection in self._connections:
            connection.end()
        if self._connections:
            await asyncio.wait([connection.owner for connection in self._connections], timeout=4 * GRACE_SECONDS)

    def _tool(self, listed: mcp_types.Tool) -> Tool:
        read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        call = functools.partial(self._call, listed.name)
        return Tool(listed.name, listed.description or listed.title or "", listed.input_schema, call, read_only)

    async def _call(self, name: str, arguments: dict[str, Json], context: ToolContext) -> str:
        try:
            result = await self._send(name, arguments)
        except _SessionEndedError:
            result = await self._send(name, arguments)
        if result.is_error:
            raise ToolError(_result_text(result) or "the tool failed")
        shown = (part for part in result.content if isinstance(part, mcp_types.ImageContent) and _is_shown(part))
        context.images += [f"data:{part.mime_type};base64,{part.data}" for part in shown]
        return _result_text(result)

    async def _send(self, name: str, arguments: dict[str, Json]) -> mcp_types.CallToolResult:
        connection = await self._connection()
        statuses: list[int] = []
        try:
            return await connection.call(name, arguments, statuses)
        except TimeoutError:
            late = f"{self._name} gave no result for {name} within {self._config.timeout:g} s"
            raise UnknownEffectError(late) from None
        except Exception as error:
            raise self._fault(name, error, statuses, connection) from None

    def _fault(self, name: str, error: Exception, statuses: list[int], connection: Connection) -> StudioError:
        """The kind of error says whether the call was refused, or may have been carried out."""
        if refusal := self._refusal(error):
            return refusal
        status, reason = statuses[-1] if statuses else 0, _reason(error, statuses)
        failed = f"{self._name} failed in a call of {name}: {reason}"
        if status == 404 or (status == 400 and "session" in reason.lower()):
            connection.retire()
            return _SessionEndedError(failed)
        if status in _NOT_ALLOWED:
            return StudioError(failed)
        if status >= 400:
            return ToolError(reason) if status < 500 or status in _NOT_TAKEN_UP else UnknownEffectError(failed)
        if not statuses and any(
            isinstance(each, httpx2.ConnectError | httpx2.ConnectTimeout) for each in causes(error)
        ):
            return StudioError(f"{self._name} could not be reached: {reason}")
        if not isinstance(error, MCPError) or error.code in _NO_ANSWER:
            return UnknownEffectError(failed)
        if error.code != mcp_types.CONNECTION_CLOSED:
            return ToolError(reason)
        connection.retire()
        gone = f"went away during a call of {name}"
        return UnknownEffectError(self._story(gone, _reason(connection.error or error, []), connection))

    async def _connection(self) -> Connection:
        """Callers share one attempt, so that none waits longer than `startup_timeout`."""
        if not (self._connections and self._connections[-1].is_usable):
            self._connections = [each for each in self._connections if not each.owner.done()]
            for each in self._connections:
                each.retire()
            self._connections.append(Connection(self._config, self._folder, self._auth))
        connection = self._connections[-1]
        await connection.settled.wait()
        if connection.has_opened:
            return connection
        if connection.error and (refusal := self._refusal(connection.error)):
            raise refusal
        reason = _reason(connection.error or StudioError("it was closed"), connection.statuses)
        what = f"could not be {'reached' if self._config.url else 'started'}"
        raise StudioError(self._story(what, reason, connection)) from connection.error

    def _refusal(self, error: BaseException) -> StudioError | None:
        fault = sign_in_fault(error, str(self._config.url), self._host)
        return StudioError(self._host.secrets.scrub(f"{self._name} {fault}")) if fault else None

    def _story(self, what: str, reason: str, connection: Connection) -> str:
        said = connection.last_words()
        return self._host.secrets.scrub(f"{self._name} {what}: {reason}" + (f". It said:\n{said}" if said else ""))


def _reason(error: BaseException, statuses: list[int]) -> str:
    error = next(each for each in causes(error) if not isinstance(each, BaseExceptionGroup))
    if isinstance(error, FileNotFoundError):
        return f"{error.filename} was not found"
    error = next((each for each in causes(error) if isinstance(each, httpx2.RequestError)), error)
    words = str(error) or type(error).__name__
    if not statuses or statuses[-1] < 400 or not isinstance(error, MCPError):
        return words
    named = f"HTTP {statuses[-1]} {responses.get(statuses[-1], '')}".strip()
    advice = ". Check the key in its headers" if statuses[-1] in _NOT_ALLOWED else ""
    is_filler = words in ("Server returned an error response", "Not Found")
    return (named if is_filler else f"{named} ({words})") + advice


def _result_text(result: mcp_types.CallToolResult) -> str:
    parts, structured = [_part_text(part) for part in result.content], result.structured_content
    if structured is not None and not _is_said(structured, parts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    return "\n".join(parts)


def _is_said(structured: Json, parts: list[str]) -> bool:
    """Most servers repeat it as text: whole, or without the `result` that wraps a bare value, or item by item."""
    values = []
    for part in parts:
        with contextlib.suppress(ValueError, RecursionError):
            values.append(json.loads(part))
    bare = structured["result"] if isinstance(structured, dict) and list(structured) == ["result"] else structured
    return bool(parts) and (structured in values or bare in (*parts, *values, parts, values))


def _is_shown(image: mcp_types.ImageContent) -> bool:
    return image.mime_type in _IMAGE_TYPES and len(image.data) <= _LARGEST_IMAGE


def _part_text(part: mcp_types.ContentBlock) -> str:
    if isinstance(part, mcp_types.TextContent):
        return part.text
    if isinstance(part, mcp_types.ResourceLink):
        return f"{part.name}: {part.uri}"
    if isinstance(part, mcp_types.EmbeddedResource) and isinstance(part.resource, mcp_types.TextResourceContents):
        return part.resource.text
    if isinstance(part, mcp_types.ImageContent) and _is_shown(part):
        return "[an image, which follows]"
    return f"[{part.type} content, which cannot be passed on]"

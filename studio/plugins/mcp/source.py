"""An MCP server as a tool resource."""

from __future__ import annotations

import copy
import importlib
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

from studio.plugins.mcp.config import McpConfig
from studio.plugins.mcp.pasting import PASTE_JSON
from studio.sdk import Host, Need, PlannedResource, Tool, ToolSource
from studio.sdk.helpers import in_thread, names_a_secret, public_url, url_secrets

if TYPE_CHECKING:
    from studio.plugins.mcp.link import Link


class _Common:
    """What the runs of a process have of one server."""

    def __init__(self) -> None:
        self.link: Link | None = None
        self.is_private = False
        self.users: WeakValueDictionary[str, McpServer] = WeakValueDictionary()

    async def close(self) -> None:
        if self.link:
            await self.link.close()


class McpServer(ToolSource):
    """The tools of an MCP server. It is started or contacted when they are first needed."""

    type_name = "mcp"
    label = "MCP server"
    paste = PASTE_JSON
    summary = "The tools of an MCP server, over stdio or streamable HTTP"
    Config = McpConfig
    config: McpConfig

    async def open(self, host: Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened._attach(host, folder)
        return opened

    def _attach(self, host: Host, folder: Path) -> None:
        config = self.config
        named = (value for name, value in (config.env | config.headers).items() if names_a_secret(name))
        for secret in (*named, *url_secrets(config.url or "")):
            host.secrets.add(secret)
        self._host = host
        self._folder = folder
        self._own: Link | None = None
        self._tools: Sequence[Tool] | None = None

    async def all_tools(self) -> Sequence[Tool]:
        if self._tools is None:
            await in_thread(lambda: importlib.import_module("studio.plugins.mcp.link"))
            self._tools = await self._shared_tools() or await self._own_link().tools()
        return self._tools

    async def _shared_tools(self) -> Sequence[Tool]:
        """Only its tools show whether a server may be shared. If not, the first who asked for them keeps it."""
        config, shared = self.config, self._host.shared
        if shared is None or config.share is False or self._own:
            return ()
        script = self._folder / config.script if config.script else None
        key = (type(self), repr(dict(config)), self._folder, script and script.exists() and script.stat().st_mtime_ns)
        common: _Common = shared.setdefault(key, _Common())
        if common.is_private or common.users.setdefault(self._host.run_id, self) is not self:
            return ()  # What one run opens twice, such as a `$factory`, it wants twice.
        link = common.link = common.link or self._new_link()
        tools = await link.tools()
        if config.share or all(tool.read_only for tool in tools):
            return tools
        if common.link is link:
            self._own, common.link, common.is_private = link, None, True
        return ()

    def _own_link(self) -> Link:
        self._own = self._own or self._new_link()
        return self._own

    def _new_link(self) -> Link:
        from studio.plugins.mcp.link import Link

        return Link(self.config, self._folder, self._host)

    async def close(self) -> None:
        if self._own:
            await self._own.close()

    @classmethod
    def signs_in(cls, resource: PlannedResource) -> bool:
        return bool(resource.config.get("url"))

    async def sign_in(self, show: Callable[[str], None]) -> None:
        from studio.plugins.mcp.signing_in import sign_in

        await sign_in(str(self.config.url), self._host, show)

    async def sign_out(self) -> None:
        from studio.plugins.mcp.signing_in import sign_out

        await sign_out(str(self.config.url), self._host)

    async def is_signed_in(self) -> bool:
        from studio.plugins.mcp.signing_in import is_signed_in

        return await is_signed_in(str(self.config.url), self._host)

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        config = resource.config
        if config.get("url"):
            yield Need("host", public_url(str(config["url"])))
            return
        arguments = [str(each) for each in config.get("args") or ()]
        program = ["python", str(config["script"])] if config.get("script") else [str(config.get("command"))]
        # A variable or a folder can change what a command does, so both are part of what the user allows.
        env = dict(config.get("env") or {})
        words = [f"{name}={'…' if names_a_secret(name) else public_url(str(env[name]))}" for name in env]
        where = f" (in {config['cwd']})" if config.get("cwd") else ""
        yield Need("command", " ".join([*words, shlex.join([*program, *arguments])]) + where)
        working_folder = resource.folder / str(config.get("cwd", "."))
        files = {word: working_folder / word for word in [*program, *arguments] if not Path(word).is_absolute()}
        if config.get("script"):
            files[program[1]] = resource.folder / program[1]
        for word, file in files.items():
            if os.path.isfile(file):  # noqa: PTH113 (an argument may be too long for a file name)
                yield Need("code", word, file)

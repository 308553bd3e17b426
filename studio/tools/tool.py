"""A tool that a model can call, and resources that offer several."""

from __future__ import annotations

import dataclasses
import re
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from studio.document.problems import StudioError, suggestion
from studio.document.values import Json
from studio.engine.config import Settings, editor_hint, folded
from studio.engine.plan import PlannedResource
from studio.engine.pool import Pool
from studio.engine.resources import Host, Resource
from studio.tools.schemas import acceptable

_LONGEST_NAME = 64
_KEPT_START, _KEPT_END = 30, 25


class ToolError(StudioError):
    """A call failed in a way that the model should hear of. Any other error fails the node."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    """The JSON Schema of its arguments."""
    call: Callable[[dict[str, Json]], Awaitable[str]]
    read_only: bool = False
    """True only if calling it twice is known to be harmless."""
    needs_approval: bool = False

    @property
    def wire_name(self) -> str:
        """Its name within what Chat Completions allows."""
        return _spelled_name(self.name)[:_LONGEST_NAME]

    def definition(self, wire_name: str) -> Json:
        function = {"name": wire_name, "description": self.description, "parameters": acceptable(self.parameters)}
        return {"type": "function", "function": function}


def by_wire_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    """Names that would be cut or spelled alike each end in a checksum of the whole name."""
    named: dict[str, Tool] = {}
    for tool in tools:
        if named.setdefault(tool.name, tool) is not tool:
            raise StudioError(f"two tools are called '{tool.name}': rename one, or give its resource a prefix")
    uses = Counter(tool.wire_name for tool in named.values())

    def distinct(tool: Tool) -> str:
        if uses[tool.wire_name] == 1 or tool.wire_name == tool.name:
            return tool.wire_name
        spelled = _spelled_name(tool.name)
        start, end = spelled[:_KEPT_START], spelled[_KEPT_START:][-_KEPT_END:]
        return f"{start}{end}_{zlib.crc32(tool.name.encode()):08x}"

    return {distinct(tool): tool for tool in named.values()}


def _spelled_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: _spelled(odd[0]), name)


def _spelled(character: str) -> str:
    return "_" if character.isascii() else f"u{ord(character):x}"


ToolNames = Annotated[list[str], editor_hint("tool-names")]
"""Names of tools, in which `*` stands for any text."""


class ToolSourceConfig(Settings):
    only: ToolNames = Field([], description="The tools to offer. By default, all.")
    approve: ToolNames = Field([], description="The tools that wait for a person's approval; * is all.")
    prefix: str = folded("", description="Put before each tool's name, to keep two sources apart.")


class ToolSource(Resource):
    """A resource that offers tools."""

    role = "tool"
    __node_template_scope__ = "shared"

    async def all_tools(self) -> Sequence[Tool]:
        """Every tool that it has. May start or contact a server."""
        raise NotImplementedError

    async def tools(self) -> list[Tool]:
        """The tools as the config chooses and names them."""
        config: ToolSourceConfig = self.config
        tools = with_approval(await self.all_tools(), config.approve, "approve")
        chosen = _matching(tools, config.only or ["*"], "only")
        return [dataclasses.replace(tool, name=config.prefix + tool.name) for tool in tools if tool.name in chosen]


async def list_tools(resource: PlannedResource, host: Host) -> list[tuple[str, str]]:
    """The name and description of every tool of a resource, whatever its `only`. Starts or contacts its server."""
    pool = Pool(host)
    try:
        source = await pool.get(resource, resource)
        return [(tool.name, tool.description) for tool in await source.all_tools()]
    finally:
        await pool.close()


def with_approval(tools: Sequence[Tool], patterns: Iterable[str], key: str) -> list[Tool]:
    """`tools`, with those that `patterns` name marked as needing approval. `key` is the setting that names them."""
    named = _matching(tools, patterns, key)
    return [dataclasses.replace(tool, needs_approval=True) if tool.name in named else tool for tool in tools]


def _matching(tools: Sequence[Tool], patterns: Iterable[str], key: str) -> set[str]:
    names = [tool.name for tool in tools]
    matched: set[str] = set()
    for pattern in patterns:
        found = [name for name in names if fnmatchcase(name, pattern)]
        if not found and pattern != "*":  # A misspelt name must not let a tool run unasked.
            raise StudioError(f"{key} names '{pattern}', but there is no such tool{suggestion(pattern, names)}")
        matched.update(found)
    return matched

"""A tool that a model can call, and resources that offer several."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar

from pydantic import Field

from studio.base.problems import StudioError, suggestion
from studio.base.values import Json
from studio.sdk.node import Sink
from studio.sdk.output import Answer, Question, Usage
from studio.sdk.plan import PlannedNode, PlannedResource
from studio.sdk.resource import Resource
from studio.sdk.settings import Settings, editor_hint, folded


class ToolError(StudioError):
    """A call failed in a way that the model should hear of. Any other error fails the node."""


class ToolContext:
    """One call's line to the run. After a resume the call is made again, and gets the answers that it had."""

    def __init__(self, sink: Sink, step: str, number: int) -> None:
        self.host = sink.host
        self._sink, self._step, self._number = sink, step, number
        self._questions = 0
        self.images: list[str] = []
        """Add a `data:` URL here to show the model an image with the result."""

    async def ask(self, question: Question) -> Answer:
        self._questions += 1
        return await self._sink.ask(f"{self._step}: question {self._questions}", question)

    async def run_node(self, node: PlannedNode, fields: Mapping[str, Json]) -> Mapping[str, Json]:
        """Run `node` beneath the agent, once in a call, and give the fields that it wrote."""
        return await self._sink.run_node(node, fields, self._number)

    def note(self, kind: str, **details: Json) -> None:
        """Log something for the debugger, as `Sink.note` does."""
        self._sink.note(kind, **details)

    def spend(self, usage: Usage, model: str = "") -> None:
        self._sink.spend(usage, model)


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    """The JSON Schema of its arguments."""
    call: Callable[[dict[str, Json], ToolContext], Awaitable[str]]
    read_only: bool = False
    """True only if calling it twice is known to be harmless."""
    needs_approval: bool = False
    confined: bool = False
    """It changes nothing outside a `working_folder` of the host, so a trial may call it."""
    origin: str = ""
    """Tells apart tools of one name that differ in their code or server. The agent fills it in."""


ToolNames = Annotated[list[str], editor_hint("tool-names")]
"""Names of tools, in which `*` stands for any text."""


class ToolSourceConfig(Settings):
    only: ToolNames = Field([], description="The tools to offer. By default, all.")
    approve: ToolNames = Field([], description="The tools that wait for a person's approval; * is all.")
    read_only_tools: ToolNames = folded(
        [], title="Read-only tools", description="Tools that change nothing, so that a trial may call them."
    )
    prefix: str = folded("", description="Put before each tool's name, to keep two sources apart.")


class ToolSource(Resource):
    """A resource that offers tools."""

    role = "tool"
    Config: ClassVar[type[Settings]] = ToolSourceConfig
    only_reads: ClassVar[bool] = False
    """All its tools are read-only, whatever its config."""
    __node_template_scope__ = "shared"

    async def all_tools(self) -> Sequence[Tool]:
        """Every tool that it has. May start or contact a server."""
        raise NotImplementedError

    async def tools(self) -> list[Tool]:
        """The tools as the config chooses and names them."""
        config: ToolSourceConfig = self.config
        tools = with_approval(await self.all_tools(), config.approve, "approve")
        chosen = _matching(tools, config.only or ["*"], "only")
        safe = _matching(tools, config.read_only_tools, "read_only_tools")
        return [
            dataclasses.replace(tool, name=config.prefix + tool.name, read_only=tool.read_only or tool.name in safe)
            for tool in tools
            if tool.name in chosen
        ]

    @classmethod
    def overview(cls, resource: PlannedResource) -> str:
        """What its form shows below the settings, such as what it found. May block, and raise `StudioError`."""
        return ""

    def version(self) -> Json:
        """An agent's earlier result is reused only while this is the same."""
        return None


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

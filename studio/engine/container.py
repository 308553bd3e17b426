"""Nodes that hold a body. They ask the scheduler to run it, and never run a child themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import Field

from studio.document.values import Json
from studio.engine.config import ANY_CASE, NodeConfig, folded
from studio.engine.fields import Fields
from studio.engine.node import Node
from studio.engine.output import Delta, Next
from studio.engine.state import FieldState

STRUCTURE_KEYS = ("nodes", "edges", "source", "vars", "resources")
"""Config keys that the materializer consumes."""


class ContainerConfig(NodeConfig):
    nodes: list[Any] = Field([], description="The nodes inside.")
    edges: list[Any] = Field([], description="The edges between them.")
    source: dict[str, Any] | None = Field(None, description="Where to load the body from, in place of nodes and edges.")
    vars: dict[str, Any] = Field({}, description="Values for ${NAME} inside this container.")
    resources: dict[str, Any] = Field({}, description="Resources that are fresh for each placement.")
    reducers: dict[str, Any] = folded({}, description="Key → how rival writes to it are combined.")
    max_rounds: int | None = folded(None, ge=1, description="The most rounds of a cycle drawn inside.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] | None = folded(
        None, description="How much the nodes inside report on the terminal."
    )


@dataclass(frozen=True, slots=True)
class BodyResult:
    fields: Fields
    """The joined fields that came back."""
    returned: bool
    """A triggering edge reached EXIT or CONTROLLER."""
    ended: bool
    """An edge reached TERMINATE, or a node ended the container."""
    stopped_at: Sequence[str]
    """Where the flow stopped, for a message, if nothing came back."""


@dataclass(frozen=True, slots=True)
class ContainerResult:
    fields: Fields
    """What the container sends on, before `deltas`. Its fields keep the writes that made them."""
    deltas: Sequence[Delta] = ()
    next: Next = Next.FOLLOW
    reason: str = ""
    """Why it ended; shown in its last event."""


class Body(Protocol):
    """A container's line to the scheduler. `context` holds attributes that hide fields of the same name."""

    async def run(
        self, fields: Fields, *, round: int | None = None, context: Mapping[str, Json] | None = None
    ) -> BodyResult:
        """One pass. Unread messages on edges stay for the next."""

    async def run_each(
        self, fields: Fields, contexts: Iterable[Mapping[str, Json]], max_parallel: int
    ) -> list[BodyResult]:
        """One separate run for each context. If one fails, the others finish before it is raised."""

    def updated(self, fields: Fields, result: BodyResult) -> Fields:
        """`fields` updated by what came back."""

    def state(self, fields: Fields, context: Mapping[str, Json]) -> FieldState:
        """`fields` as a node inside would see them."""


class Container(Node):
    type_name = "container"
    Config: ClassVar[type[NodeConfig]] = ContainerConfig
    start: ClassVar[str] = "ENTRY"
    ends: ClassVar[tuple[str, ...]] = ("EXIT",)
    """The reserved names that edges of its body may start from, and lead to."""

    async def execute_body(self, state: FieldState, body: Body) -> ContainerResult:
        raise NotImplementedError

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        """The attributes that it adds for the nodes inside, such as `iteration`."""
        return ()

    @classmethod
    def shared_out(cls, settings: Any, state: FieldState) -> Iterable[tuple[str, ...]]:
        """The values in `state` of which a node inside is meant to get only its part: a field, then keys in it."""
        return ()

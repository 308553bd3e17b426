"""Nodes that hold a body. They ask the scheduler to run it, and never run a child themselves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import Field

from studio.base.names import ENTRY, EXIT
from studio.base.values import Json
from studio.sdk.node import Node
from studio.sdk.output import Delta, Next
from studio.sdk.plan import PlannedNode, ResourceRef
from studio.sdk.settings import ANY_CASE, NodeConfig, folded
from studio.sdk.state import State

STRUCTURE_KEYS = ("nodes", "edges", "source", "vars", "resources")
"""Config keys that the materializer consumes."""


class ContainerConfig(NodeConfig):
    nodes: list[Any] = Field([], description="The nodes inside.")
    edges: list[Any] = Field([], description="The edges between them.")
    source: dict[str, Any] | None = Field(None, description="Where to load the body from, in place of nodes and edges.")
    vars: dict[str, Any] = Field({}, description="Values for ${NAME} inside this container.")
    resources: dict[str, Any] = Field({}, description="Resources that are fresh for each placement.")
    reducers: dict[str, Any] = folded(
        {}, description="Key → how rival writes to it are combined.", json_schema_extra={"x-fields": "names"}
    )
    max_rounds: int | None = folded(None, ge=1, description="The most rounds of a cycle drawn inside.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] | None = folded(
        None, description="How much the nodes inside report on the terminal."
    )


class BodyResult(Protocol):
    """What one pass through a body gave."""

    returned: bool
    """A triggering edge reached the first of the container's `ends`."""
    ended: bool
    """An edge reached another of its ends, or a node ended the container."""
    failed: bool
    """It failed, and `run_each` was to `catch` that."""

    @property
    def state(self) -> State:
        """The state that the pass was given, with its context, updated by what came back."""

    @property
    def fields(self) -> Mapping[str, Json]:
        """Only what came back."""

    @property
    def written(self) -> Mapping[str, Json]:
        """Those of `fields` that the pass wrote."""

    @property
    def stopped_at(self) -> Sequence[str]:
        """Unless it `returned`: the nodes at which the flow stopped, or those that a member chose."""


@dataclass(frozen=True, slots=True)
class ContainerResult:
    state: State
    """The container's own state, or that of a `BodyResult`. Its fields are sent on, changed by `deltas`."""
    deltas: Sequence[Delta] = ()
    next: Next = Next.FOLLOW
    reason: str = ""
    """Why it ended; shown in the debugger."""


class Body(Protocol):
    """A container's line to the scheduler. `context` holds attributes that hide fields of the same name."""

    @property
    def is_own_task(self) -> bool:
        """The container runs for a map's item or a delegate's call, and so has no part in a thread's turns."""

    async def run(
        self, state: State, *, round: int | None = None, context: Mapping[str, Json] | None = None, fresh: bool = False
    ) -> BodyResult:
        """One pass. Give each of several its own `round`, from 1. Unread messages stay, until a `fresh` one."""

    async def run_each(
        self, state: State, contexts: Iterable[Mapping[str, Json]], max_parallel: int, *, catch: bool = False
    ) -> Sequence[BodyResult]:
        """One separate run for each context. A failure that it is not to `catch` is raised once the others end."""

    async def run_member(self, name: str, state: State, *, round: int, context: Mapping[str, Json]) -> BodyResult:
        """Run this node alone. It has `returned` unless it chose an edge to another node."""

    async def resource(self, ref: ResourceRef) -> Any:
        """As `Sink.resource`, for the container."""

    def changed(self, state: State, deltas: Sequence[Delta]) -> State:
        """`state` with other fields, to give to a pass."""


class Container(Node):
    """Subclass this and write `execute_body`. A resume runs it again, so it must decide by its state alone."""

    type_name = "container"
    colour = "blue"
    Config: ClassVar[type[NodeConfig]] = ContainerConfig
    start: ClassVar[str] = ENTRY
    ends: ClassVar[tuple[str, ...]] = (EXIT,)
    """The reserved names that edges of its body may start from, and lead to."""
    runs_once: ClassVar[bool] = False
    """It only holds its nodes, so taking them out of it changes nothing."""
    hands_off: ClassVar[bool] = False
    """Its nodes are members, which it runs one at a time on its own input. An edge says who may follow whom,
    and any member may give the result."""

    async def execute_body(self, state: State, body: Body) -> ContainerResult:
        raise NotImplementedError

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        """The attributes that it adds for the nodes inside, such as `iteration`."""
        return ()

    @classmethod
    def pass_conditions(cls, node: PlannedNode) -> Mapping[str, str]:
        """The settings that it tests after each pass → their expressions."""
        return {}

    @classmethod
    def shared_out(cls, node: PlannedNode, state: State) -> Iterable[tuple[str, ...]]:
        """The values in `state` of which a node inside is meant to get only its part: a field, then keys in it."""
        return ()

    @classmethod
    def runs_in_parallel(cls, node: PlannedNode) -> bool:
        """Whether several passes may be at work at once."""
        return False

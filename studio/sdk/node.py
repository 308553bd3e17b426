"""The node protocol: read a frozen state, return deltas."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from studio.base.names import DELEGATES
from studio.base.problems import Problem
from studio.base.values import Json
from studio.sdk.output import Answer, Continue, NodeMetadata, NodeOutput, Pause, Question, Usage
from studio.sdk.plan import PlannedNode, ResourceRef
from studio.sdk.resource import Host, Need
from studio.sdk.settings import NodeConfig
from studio.sdk.state import State
from studio.sdk.window import Paste, Probe


class OutsideCall(NamedTuple):
    """What a step asks of the world. By it a recording holds the step, and a fork knows the same call again."""

    request: Json
    target: Json = None
    """What else decides the result, but differs between machines: an address, or a digest of code."""
    on_reuse: Callable[[Json], None] = lambda _result: None
    """Is given a result that was taken from elsewhere, to log it as the work would have."""


class Sink(Protocol):
    """A running node's line to the engine."""

    @property
    def host(self) -> Host: ...

    @property
    def span(self) -> str: ...

    def text(self, piece: str, *, restart: bool = False) -> None:
        """Stream text to whoever watches. `restart` drops what was streamed before. It is not logged."""

    def thinking(self, piece: str) -> None:
        """Stream a model's thinking, which is shown apart from the text. A `restart` of the text drops it too."""

    def note(self, kind: str, **details: Json) -> None:
        """Log something for the debugger: `request`, `reply`, `retry`, `tool_call`, `tool_result` or `log`."""

    def spend(self, usage: Usage, model: str = "") -> None:
        """Count one call to the model of this name, whether or not its reply was of use."""

    async def resource(self, ref: ResourceRef) -> Any:
        """The instance that `ref` means for this node, opened on first use and closed with the run."""

    async def step(
        self,
        name: str,
        work: Callable[[], Awaitable[Json]],
        *,
        side_effects: bool = False,
        call: OutsideCall | None = None,
    ) -> Json:
        """Do `work` at most once for this span and `name`: its result is logged, and a resume reuses it.

        No step starts once the run's budget is spent. One with `side_effects` stops a trial, and
        is repeated only with the user's consent.
        """

    async def run_node(self, node: PlannedNode, fields: Mapping[str, Json], number: int) -> Mapping[str, Json]:
        """Run `node` beneath this one on `fields`, and give those that it wrote.

        `number` tells this span's calls apart, and must be the same after a resume.
        """

    async def ask(self, name: str, question: Question) -> Answer:
        """Wait for a person. The answer is logged under `name`, as a step's result is."""


class Badge(NamedTuple):
    """A line on a node's card."""

    icon: str
    text: str


class Limit(NamedTuple):
    text: str
    """Such as `at most 3×`."""
    cycle: str = ""
    """A name for the cycle that it limits."""


class Choices(NamedTuple):
    field: str
    """It takes the answer."""
    options: Sequence[str]
    default: Json = None
    """The answer when nobody gives one."""


class Node:
    """Subclass this and write `execute`. One instance serves one node of the plan for one run.

    The class methods describe a node without running it, so they must run none of the user's code. Those that take a
    node are called only when its `settings` are valid.
    """

    type_name: ClassVar[str] = "node"
    """Its `type` in a file. A selector's type matches this and the names of its base classes."""
    label: ClassVar[str] = ""
    """Its name for people, if `type_name` does not read as words. A subclass does not inherit it."""
    summary: ClassVar[str] = ""
    icon: ClassVar[str] = "cube-outline"
    """The name of a Material Design icon."""
    colour: ClassVar[Literal["grey", "violet", "blue", "green", "orange", "pink"]] = "grey"
    section: ClassVar[str] = ""
    """A heading in the palette, for a family of types that most graphs do without."""
    names_nodes: ClassVar[tuple[str, ...]] = ()
    """The settings that name neighbours, which edits keep in step: `default`, and keys of each route as `routes.to`.
    A route's edge leads to the first of these that it has."""
    Config: ClassVar[type[NodeConfig]] = NodeConfig
    kind_metadata: ClassVar[NodeMetadata] = NodeMetadata()
    """What holds for every node of this kind, below the output's metadata and the hint."""
    keeps_time: ClassVar[bool] = False
    """True if the node applies `timeout` itself."""
    works_on_copies: ClassVar[bool] = False
    """True if a trial executes it despite its side effects, since it keeps to `host.working_folder` itself."""
    model_setting: ClassVar[str] = ""
    """Makes it an agent: the setting that takes its model. While that is None, it asks the user's default model."""
    instructions_setting: ClassVar[str] = ""
    """Of an agent: the setting whose text an experiment varies and tunes."""
    memories_setting: ClassVar[str] = ""
    """Of an agent: the list of memories, to which Chat adds the conversation."""
    own_resources: ClassVar[tuple[ResourceRef, ...]] = ()
    """Those that every node of this type uses, without a setting that names them."""
    paste: ClassVar[Paste | None] = None
    probe: ClassVar[Probe | None] = None
    """Each adds a link above its form."""

    def __init__(self, planned: PlannedNode) -> None:
        self.planned = planned
        self.config: Any = planned.settings

    async def execute(self, state: State) -> NodeOutput:
        raise NotImplementedError(f"{type(self).__name__} must define execute(state)")

    async def execute_stream(self, state: State, sink: Sink, span_id: str) -> Continue | Pause:
        """What the engine calls. Override it to stream, use resources or pause."""
        return Continue(await self.execute(state))

    @property
    def streams(self) -> bool:
        """If so it logs its own steps. Else the engine calls `execute`, and guards that as one side effect."""
        return type(self).execute_stream is not Node.execute_stream

    def metadata_hint(self) -> NodeMetadata:
        return _NO_HINT

    def dry_run_output(self) -> NodeOutput | None:
        """Its stand-in: what a dry run takes in place of executing it, as does any trial if it has side effects."""
        return None

    async def commit(self, memo: Json, sink: Sink) -> None:
        """Apply an output's `memo`, such as memory entries. Also called when a logged result is reused."""

    async def fingerprint(self, sink: Sink) -> Json:
        """What decides the result besides input and config, such as code or a memory. A fork compares it."""
        return None

    async def preview(self, state: State, sink: Sink) -> Json:
        """What the node is about to send, for the debugger. Must call no model and no tool."""
        return None

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        """Problems that the config's own validation cannot see."""
        return ()

    @classmethod
    def check_host(cls, node: PlannedNode, host: Host) -> Iterable[Problem]:
        """What would stop a run on this host, such as a missing model."""
        return ()

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        """Fields without which the node fails."""
        return ()

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str] | None:
        """Fields that the node writes, or None if only running it can tell."""
        return None

    @classmethod
    def guessed_fields(cls, node: PlannedNode) -> tuple[Collection[str], Collection[str] | None]:
        """If it runs the user's code: the fields that this seems to read, and to write (None if it does not show)."""
        return (), None

    @classmethod
    def usual_input(cls, node: PlannedNode) -> str:
        """If it works on whatever arrives: the field to ask a person for, when it comes first and none is named."""
        return ""

    @classmethod
    def needs(cls, node: PlannedNode) -> Iterable[Need]:
        """The code that it would run. Its resources report their own needs."""
        return ()

    @classmethod
    def routes(cls, node: PlannedNode) -> Iterable[tuple[str, str]]:
        """If it chooses among its edges: each target, and in words when it is chosen."""
        return ()

    @classmethod
    def limit(cls, node: PlannedNode) -> Limit | None:
        """If it counts the rounds of a cycle, and its edges fire only at a limit."""
        return None

    @classmethod
    def choices(cls, node: PlannedNode) -> Choices | None:
        """If a person answers it: what an edge's `choice` may be."""
        return None

    @classmethod
    def acts(cls, node: PlannedNode) -> bool:
        """Whether it may change something outside the run."""
        hinted = cls(node).metadata_hint().side_effects
        return bool(cls.kind_metadata.side_effects if hinted is None else hinted)

    @classmethod
    def fires_one_edge(cls, node: PlannedNode) -> bool:
        """Whether its branches exclude each other."""
        return False

    @classmethod
    def streamed_field(cls, node: PlannedNode) -> str:
        """The field that is exactly the text which it gives to `sink.text`, so that a reply can be sent as it comes."""
        return ""

    @classmethod
    def known_tools(cls, node: PlannedNode) -> Mapping[str, str] | None:
        """If it may call tools: those that are known without starting anything, each with where it is from."""
        return None

    @classmethod
    def sends_all_fields(cls, node: PlannedNode) -> bool:
        """Whether a model is shown fields beyond those that it `reads`."""
        return bool(cls.model_setting)

    @classmethod
    def badges(cls, node: PlannedNode) -> Iterable[Badge]:
        """What its card says of it, the most telling first."""
        return ()

    @classmethod
    def initial_config(cls, name: str) -> dict[str, Json]:
        """The config of a node of this name that was just dropped on the canvas."""
        return {}


_NO_HINT = NodeMetadata()


def takes_delegates(kind: type[Node] | None) -> bool:
    return kind is not None and DELEGATES in kind.Config.model_fields

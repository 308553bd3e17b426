"""The `team` container: agents that hand a conversation to each other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from studio import sdk
from studio.plugins.agent.config import AgentConfig
from studio.plugins.agent.handoffs import HANDOFF, HANDOFFS, handoff
from studio.plugins.agent.history import HistoryMemory
from studio.plugins.agent.node import Agent
from studio.sdk.helpers import stack_of

_CONVERSATION = {"of": "conversation", "top_k": 40}


class _Speaker(sdk.Memory):
    """Carries the name of the member that answered into a thread's next turn."""

    def __init__(self) -> None:
        super().__init__()
        self.before = self.latest = ""

    async def remember(self, messages: Sequence[sdk.Message]) -> None:
        self.before = self.latest = messages[-1].get("speaker", "") if messages else ""

    def carried(self) -> list[sdk.Message]:
        return [{"role": "assistant", "content": "", "speaker": self.latest}] if self.latest else []


_HISTORY = sdk.PlannedResource(
    "conversation", HistoryMemory, _CONVERSATION, make=lambda: HistoryMemory(**_CONVERSATION)
)
_SPEAKER = sdk.ResourceRef("factory", sdk.PlannedResource("speaker", _Speaker, {}, make=_Speaker))


class TeamConfig(sdk.ContainerConfig):
    max_handoffs: int = Field(
        10, ge=0, title="Most hand-offs", description="After this many for one message, the member must answer."
    )


class Team(sdk.Container):
    type_name = "team"
    summary = "Agents that hand a conversation to each other along their edges. The one that answers keeps it."
    icon = "account-group-outline"
    Config = TeamConfig
    config: TeamConfig
    hands_off = True
    own_resources = (sdk.ResourceRef("shared", _HISTORY), _SPEAKER)

    async def execute_body(self, state: sdk.State, body: sdk.Body) -> sdk.ContainerResult:
        assert self.planned.body
        is_own_task = any(frame.item for frame in stack_of(body.span))  # A map's item, or a delegate's call.
        speaker: _Speaker = _Speaker() if is_own_task else await body.resource(_SPEAKER)
        name = speaker.before if speaker.before in self.planned.body.nodes else _starters(self.planned.body.edges)[0]
        handoffs: list[sdk.Json] = []
        for number in range(1, self.config.max_handoffs + 2):
            result = await body.run_member(name, state, round=number, context={HANDOFFS: handoffs})
            if result.returned:
                speaker.latest = name
                return sdk.ContainerResult(result.state, reason=f"{name} answered")
            # A pin may choose a member and write nothing.
            handoffs = [*handoffs, result.written.get(HANDOFF) or handoff(name, result.stopped_at[0])]
            name = handoffs[-1]["to"]
        way = " → ".join([*(each["from"] for each in handoffs[-5:]), name])
        raise sdk.StudioError(
            f"its members still hand off after {self.config.max_handoffs} hand-offs (max_handoffs), lately {way}. "
            "Say in their instructions when to answer, or raise the limit"
        )

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterator[sdk.Problem]:
        assert node.body
        members, edges = node.body.nodes, node.body.edges
        for member in members.values():
            if member.kind and not _can_be_member(member.kind):
                yield member.problem(f"a team holds only agents, and this is a {member.type_name}: move it out")
        if not (starters := _starters(edges)):
            yield node.problem(
                "nobody starts: draw an edge from ENTRY to an agent" if members else "add an agent to it"
            )
        elif len(starters) > 1:
            yield node.problem(f"only one member can start, but edges from ENTRY lead to {' and '.join(starters)}")
        for edge in edges:
            if fault := _fault(edge):
                yield sdk.Problem(f"{edge}: {fault}", replace(node.body.edges_place, edge=edge.index), node.path)

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        return (HANDOFFS,)

    @classmethod
    def shared_out(cls, node: sdk.PlannedNode, state: sdk.State) -> Iterable[tuple[str, ...]]:
        return [(HANDOFFS,)]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        yield sdk.Badge("swap-horizontal", f"at most {node.settings.max_handoffs} hand-offs")


def _can_be_member(kind: type[sdk.Node]) -> bool:
    return issubclass(kind.Config, AgentConfig) and kind.execute_stream is Agent.execute_stream


def _starters(edges: Iterable[sdk.PlannedEdge]) -> list[str]:
    return list(dict.fromkeys(edge.target for edge in edges if edge.source == sdk.ENTRY and edge.target != sdk.EXIT))


def _fault(edge: sdk.PlannedEdge) -> str:
    if edge.source == edge.target:
        return "a member cannot hand off to itself"
    if edge.when and (edge.source == sdk.ENTRY or edge.target == sdk.EXIT):
        return "in a team, only a hand-off can have a condition"
    if edge.keys is not None or edge.on_error or edge.breaks or edge.choice or not edge.trigger:
        return "an edge in a team is a hand-off, which takes no option but a condition"
    return ""

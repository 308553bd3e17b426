"""The `team` container: agents that hand a conversation to each other."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from studio import sdk
from studio.plugins.agent.config import AgentConfig
from studio.plugins.agent.handoffs import HANDOFF, HANDOFFS, HISTORY, handoff
from studio.plugins.agent.node import Agent


class _Speaker(sdk.Memory):
    """Carries the member that answered into a thread's next turn, with the team as it was then."""

    def __init__(self) -> None:
        super().__init__()
        self._before: sdk.Message = {}
        self._latest: sdk.Message = {}

    async def remember(self, messages: Sequence[sdk.Message]) -> None:
        self._before = self._latest = messages[-1] if messages else {}

    def carried(self) -> list[sdk.Message]:
        return [self._latest] if self._latest.get("speaker") else []

    def answered(self, name: str, members: Mapping[str, str]) -> None:
        self._latest = {"role": "assistant", "content": "", "speaker": name, "members": members}

    def among(self, members: Mapping[str, str]) -> str:
        """Its name now. A new member with its settings, or else one that takes its place, counts as it, renamed."""
        name, before = str(self._before.get("speaker", "")), self._before.get("members", {})
        if name in members or name not in before:
            return name if name in members else ""
        gone = {each: digest for each, digest in before.items() if each not in members}
        new = {each: digest for each, digest in members.items() if each not in before}
        unmatched = set(gone.values()) ^ set(new.values())
        for digests in ({before[name]}, unmatched):
            olds, news = ([each for each in side if side[each] in digests] for side in (gone, new))
            if name in olds and len(olds) == len(news):
                return news[olds.index(name)]
        return ""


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
    own_resources = (HISTORY, _SPEAKER)

    async def execute_body(self, state: sdk.State, body: sdk.Body) -> sdk.ContainerResult:
        assert self.planned.body
        speaker: _Speaker = _Speaker() if body.is_own_task else await body.resource(_SPEAKER)
        members = {name: _digest(each) for name, each in self.planned.body.nodes.items()}
        name = speaker.among(members) or _starters(self.planned.body.edges)[0]
        handoffs: list[sdk.Json] = []
        for number in range(1, self.config.max_handoffs + 2):
            result = await body.run_member(name, state, round=number, context={HANDOFFS: handoffs})
            if result.returned:
                speaker.answered(name, members)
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


def _digest(member: sdk.PlannedNode) -> str:
    return hashlib.sha256(repr((member.description, sorted(member.config.items()))).encode()).hexdigest()[:8]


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

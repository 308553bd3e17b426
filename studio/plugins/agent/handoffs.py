"""An agent's part in a team: the hand-offs that it is offered, what it is told, and what it passes on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from studio.plugins.agent.history import HistoryMemory
from studio.plugins.agent.tools import Final, shortened
from studio.plugins.agent.turns import Exchange
from studio.sdk import Json, Next, NodeOutput, Plan, PlannedNode, PlannedResource, ResourceRef, State, Tool, ToolContext
from studio.sdk.helpers import as_text

HANDOFF = "handoff"
"""The field in which a member tells its team of a hand-off."""
HANDOFFS = "handoffs"
"""The attribute in which the team gives a member those of this turn."""
_HISTORY = {"of": "conversation", "top_k": 40}
HISTORY = ResourceRef(
    "factory", PlannedResource("conversation", HistoryMemory, _HISTORY, make=lambda: HistoryMemory(**_HISTORY))
)
"""A team's own: what it was given and what it answered, since the nodes around it may keep things from it."""

_TOOL = "transfer_to_"
_NOTE = {"type": "string", "description": "What they should know or do. They also see the conversation."}
_PARAMETERS = {"type": "object", "properties": {"note": _NOTE}}
_LONGEST_RESULT = 4000


@dataclass(frozen=True)
class Membership:
    node: PlannedNode
    team: PlannedNode
    state: State | None
    """Without it, every edge counts, as at the start of a turn."""

    @classmethod
    def of(cls, node: PlannedNode, plan: Plan | None, state: State | None) -> "Membership | None":
        return cls(node, next(plan.around(node)), state) if node.is_member and plan else None

    @property
    def so_far(self) -> Sequence[Mapping[str, str]]:
        return self.state.get(HANDOFFS, ()) if self.state is not None else ()

    @property
    def is_at_limit(self) -> bool:
        return bool(len(self.so_far) >= self.team.settings.max_handoffs)

    def tools(self, dry_run: bool = False) -> list[Tool]:
        """A dry run is offered the first hand-off that it has not made, so that it makes each once, and ends."""
        assert self.team.body
        members, state = self.team.body.nodes, self.state
        edges = (edge for edge in self.node.outgoing if state is None or not edge.when or edge.when.evaluate(state))
        names = list(dict.fromkeys(edge.target for edge in edges if edge.target in members))
        if dry_run:
            made = {each["to"] for each in self.so_far if each["from"] == self.node.name}
            names = [name for name in names if name not in made and not self.is_at_limit][:1]
        return [_tool(members[name]) for name in names]

    def briefing(self) -> str:
        """What follows the request."""
        name, work = self.node.name, "\n".join(each["work"] for each in self.so_far)
        parts = [f"What your team has done about this so far, which the user has not seen:\n{work}"] if work else []
        parts += [f"You are {name}, and it is your turn now."] if work else []
        parts += ["No further hand-off is allowed, so answer yourself."] if self.is_at_limit and self.tools() else []
        return "\n\n".join(parts)

    def handed_on(self, exchange: Exchange) -> NodeOutput:
        """The others get its words and its tools' results as text, since they have neither its tools nor its model."""
        assert exchange.final
        tool, arguments = exchange.final
        name, target, lines = self.node.name, tool.removeprefix(_TOOL), []
        for text, calls in exchange.rounds:
            lines += [f"{name}: {text}"] if text else []
            lines += [
                f"{name} called {call['name']}({shortened(call['arguments'], _LONGEST_RESULT)}), which gave:\n"
                + shortened(result, _LONGEST_RESULT)
                for call, result in calls
                if not call["name"].startswith(_TOOL)
            ]
        note = as_text(arguments.get("note") or "").strip()
        return NodeOutput({HANDOFF: handoff(name, target, note, lines)}, Next.to(target))


def handoff(source: str, target: str, note: str = "", work: Sequence[str] = ()) -> dict[str, str]:
    last = f"{source} handed off to {target}{f': {note}' if note else '.'}"
    return {"from": source, "to": target, "work": "\n".join([*work, last])}


def _tool(member: PlannedNode) -> Tool:
    async def call(_arguments: dict[str, Json], _context: ToolContext) -> str:
        return f"{member.name} takes over."

    description = member.description or f"Hands the conversation to {member.title or member.name}."
    return Final(_TOOL + member.name, description, _PARAMETERS, call, read_only=True)

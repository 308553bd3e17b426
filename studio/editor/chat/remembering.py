"""Tells whether a graph remembers a conversation, and gives it a history if it does not."""

from studio import edits
from studio.base.names import unique_name
from studio.editor.sessions.session import Session
from studio.plugins.agent import Agent, HistoryMemory
from studio.sdk.memory import Memory
from studio.sdk.plan import Plan, PlannedNode


def remembers(plan: Plan) -> bool:
    kinds = (resource.kind for resource in plan.resources if resource.kind)
    return bool(plan.keep) or any(issubclass(kind, Memory) and kind.carried is not Memory.carried for kind in kinds)


def forgetful_agent(plan: Plan) -> PlannedNode | None:
    """The one that gives the reply, if it is plain which that is and nothing is remembered."""
    nodes = plan.root.body.nodes.values() if plan.root.body else ()
    agents = [node for node in nodes if node.kind and issubclass(node.kind, Agent) and node.kind.writes(node)]
    last = [node for node in agents if any(edge.target == "EXIT" for edge in node.outgoing)] or agents
    return last[0] if len(last) == 1 and not remembers(plan) else None


def give_history(session: Session) -> None:
    session.commit_pending()
    if agent := forgetful_agent(session.fresh_plan()):
        name = unique_name("conversation", set(session.document.resources("")))
        others = origins[0].value if (origins := agent.origins.get("memories")) else []
        document = edits.set_resource(session.document, "", name, {"type": HistoryMemory.type_name})
        memories = [{"$shared": name}, *(others if isinstance(others, list) else [])]
        session.apply(f"Give {agent.name} a history", edits.set_config(document, agent.name, "memories", memories))

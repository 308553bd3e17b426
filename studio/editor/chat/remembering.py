"""Tells whether a graph remembers a conversation, and makes it do so."""

from studio import edits
from studio.editor.sessions.session import Session
from studio.sdk.memory import is_carried
from studio.sdk.plan import Plan, PlannedNode


def remembers(plan: Plan) -> bool:
    return bool(plan.keep) or any(map(is_carried, plan.resources))


def forgetful_agents(plan: Plan) -> list[PlannedNode]:
    """Those of the root, if nothing is remembered."""
    nodes = plan.root.body.nodes.values() if plan.root.body and not remembers(plan) else ()
    return [node for node in nodes if node.kind and node.kind.memories_setting]


def remember(session: Session) -> None:
    session.commit_pending()
    document, name = edits.ensure_resource(session.document, edits.conversation_memory())
    for agent in forgetful_agents(session.fresh_plan()):
        document = edits.give_resource(document, agent.name, agent, agent.kind.memories_setting, name)  # type: ignore[union-attr]
    session.apply("Remember the conversation", document)

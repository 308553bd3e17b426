"""Offers a node to a model as a tool."""

from studio.plugins.agent.outputs import DEFAULT_OUTPUT
from studio.sdk import Json, PlannedNode, Tool, ToolContext, ToolError
from studio.sdk.helpers import as_text

_TASK = {"type": "string", "description": "What to do, with all that is needed to do it. It sees nothing else."}
_PARAMETERS = {"type": "object", "properties": {"task": _TASK}, "required": ["task"]}


class Delegate(Tool):
    """It counts as read-only, since the node's own steps guard their side effects."""


def delegate(node: PlannedNode) -> Delegate:
    async def call(arguments: dict[str, Json], context: ToolContext) -> str:
        if arguments.get("task") in (None, ""):
            raise ToolError("give the argument 'task'")
        written = await context.run_node(node, {DEFAULT_OUTPUT: as_text(arguments["task"])})
        return as_text(written[DEFAULT_OUTPUT] if DEFAULT_OUTPUT in written else dict(written))

    return Delegate(
        node.name, node.description or node.title or f"Hands a task to {node.name}.", _PARAMETERS, call, True
    )

"""A graph inside a graph."""

from studio.engine.container import Body, Container, ContainerResult
from studio.engine.output import Next
from studio.engine.state import FieldState


class Graph(Container):
    type_name = "graph"
    summary = "A subgraph. What reaches its EXIT is sent on."
    icon = "graph-outline"

    async def execute_body(self, state: FieldState, body: Body) -> ContainerResult:
        result = await body.run(state.received)
        if result.returned or result.ended:
            return ContainerResult(body.updated(state.received, result))
        return ContainerResult(state.received, next=Next.NONE, reason="nothing reached EXIT")

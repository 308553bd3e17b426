"""A graph inside a graph."""

from studio.sdk import Body, Container, ContainerResult, Next, State


class Graph(Container):
    type_name = "graph"
    summary = "A subgraph. What reaches its EXIT is sent on."
    icon = "graph-outline"
    runs_once = True

    async def execute_body(self, state: State, body: Body) -> ContainerResult:
        result = await body.run(state)
        if result.returned or result.ended:
            return ContainerResult(result.state)
        return ContainerResult(state, next=Next.NONE, reason="nothing reached EXIT")

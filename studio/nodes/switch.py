"""Chooses edges by conditions."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import Field

from studio.document.expressions import parse_expression
from studio.document.names import endpoint
from studio.document.problems import Problem, suggestion
from studio.engine.config import ANY_CASE, ExpressionText, NodeConfig, Settings, TargetName
from studio.engine.node import Node
from studio.engine.output import Next, NodeOutput
from studio.engine.plan import PlannedNode
from studio.engine.state import State


class Route(Settings):
    to: TargetName
    when: ExpressionText


class SwitchConfig(NodeConfig):
    routes: list[Route] = Field([], description="Where to go, and when.")
    default: TargetName | None = Field(None, description="Where to go if no route holds.")
    mode: Annotated[Literal["first", "all"], ANY_CASE] = Field(
        "first", description="Take the first route that holds, or all that do."
    )


class Switch(Node):
    type_name = "switch"
    summary = "Fires the edges whose condition holds."
    icon = "source-branch"
    Config = SwitchConfig
    config: SwitchConfig

    async def execute(self, state: State) -> NodeOutput:
        chosen = []
        for route in self.config.routes:
            if parse_expression(route.when).evaluate(state):
                chosen.append(route.to)
                if self.config.mode == "first":
                    break
        if not chosen and self.config.default:
            chosen.append(self.config.default)
        return NodeOutput(next=Next.to(*map(endpoint, chosen)))

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        return route_problems(node)

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        return [name for route in node.settings.routes for name in sorted(parse_expression(route.when).names)]

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str]:
        return ()


def route_problems(node: PlannedNode) -> Iterator[Problem]:
    """Routes without an edge and edges without a route, for a node with `routes` and `default`."""
    targets = [edge.target for edge in node.outgoing if not edge.on_error]
    named = [("routes", endpoint(route.to)) for route in node.settings.routes]
    if node.settings.default:
        named.append(("default", endpoint(node.settings.default)))
    for key, name in named:
        if name not in targets:
            yield node.problem(f"no edge leads from here to '{name}'{suggestion(name, targets)}", key)
    for target in dict.fromkeys(targets):
        if all(name != target for _, name in named):
            yield node.problem(f"no route chooses '{target}', so its edge never fires", "routes", "warning")

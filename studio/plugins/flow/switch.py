"""Chooses edges by conditions."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import endpoint, parse_expression, suggestion


class Route(sdk.Settings):
    to: sdk.TargetName
    when: sdk.ExpressionText


class SwitchConfig(sdk.NodeConfig):
    routes: list[Route] = Field([], description="Where to go, and when.")
    default: sdk.TargetName | None = Field(None, title="Otherwise go to", description="Where to go if no route holds.")
    mode: Annotated[Literal["first", "all"], sdk.ANY_CASE] = Field(
        "first", title="Routes to take", description="Take the first route that holds, or all that do."
    )


class Router(sdk.Node):
    """A base for nodes that choose among their edges, and whose config has `routes`, `default` and `mode`."""

    names_nodes = ("routes.to", "default")

    @classmethod
    def routes(cls, node: sdk.PlannedNode) -> Iterable[tuple[str, str]]:
        yield from ((endpoint(route.to), route.when) for route in node.settings.routes)
        if node.settings.default:
            yield endpoint(node.settings.default), "otherwise"

    @classmethod
    def fires_one_edge(cls, node: sdk.PlannedNode) -> bool:
        return bool(node.settings.mode == "first")

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return ()

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        yield from super().check(node)
        targets = [edge.target for edge in node.outgoing if not edge.on_error]
        named = [name for name, _ in cls.routes(node)]
        for position, name in enumerate(named):
            if name not in targets:
                key = "routes" if position < len(node.settings.routes) else "default"
                yield node.problem(f"no edge leads from here to '{name}'{suggestion(name, targets)}", key)
        for target in dict.fromkeys(targets):
            if target not in named:
                yield node.problem(f"no route chooses '{target}', so its edge never fires", "routes", "warning")


class Switch(Router):
    type_name = "switch"
    colour = "pink"
    summary = "Fires the edges whose condition holds."
    icon = "source-branch"
    Config = SwitchConfig
    config: SwitchConfig

    async def execute(self, state: sdk.State) -> sdk.NodeOutput:
        chosen = []
        for route in self.config.routes:
            if parse_expression(route.when).evaluate(state):
                chosen.append(route.to)
                if self.config.mode == "first":
                    break
        if not chosen and self.config.default:
            chosen.append(self.config.default)
        return sdk.NodeOutput(next=sdk.Next.to(*map(endpoint, chosen)))

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [name for route in node.settings.routes for name in sorted(parse_expression(route.when).names)]

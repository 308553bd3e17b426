"""Repeats its body."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import parse_expression


class LoopConfig(sdk.ContainerConfig):
    max_iterations: int = Field(10, ge=1, title="Most passes", description="It ends after this many in any case.")
    until: sdk.ExpressionText | None = Field(
        None, title="Repeat until", description="Ends the loop when it holds after a pass."
    )
    test_first: bool = sdk.folded(
        False, title="Test before the first pass", description="Then there may be no pass at all."
    )
    fresh_passes: bool = sdk.folded(
        False, title="Start each pass afresh", description="An edge then drops what its target did not read."
    )


class Loop(sdk.Container):
    type_name = "loop"
    summary = "Repeats its body until a condition holds, at most so many times."
    icon = "repeat"
    Config = LoopConfig
    start = sdk.CONTROLLER
    ends = (sdk.CONTROLLER, sdk.TERMINATE)
    config: LoopConfig

    async def execute_body(self, state: sdk.State, body: sdk.Body) -> sdk.ContainerResult:
        until = parse_expression(self.config.until) if self.config.until else None
        if until and self.config.test_first and all(name in state for name in until.names) and until.evaluate(state):
            return sdk.ContainerResult(state, reason="until held before the first pass")
        for iteration in range(1, self.config.max_iterations + 1):
            context = {"iteration": iteration}
            result = await body.run(state, round=iteration, context=context, fresh=self.config.fresh_passes)
            state = result.state
            if result.ended:
                return sdk.ContainerResult(state, reason=f"reached TERMINATE in pass {iteration}")
            if not result.returned:
                return self._ran_out(state, f"nothing returned to CONTROLLER in pass {iteration}")
            if until and until.evaluate(state):
                return sdk.ContainerResult(state, reason=f"until held after pass {iteration}")
        return self._ran_out(state, f"reached max_iterations ({self.config.max_iterations})")

    def _ran_out(self, state: sdk.State, reason: str) -> sdk.ContainerResult:
        if actor := self.planned.holds_back:
            cure = "To go on in that case, give the edge out of the loop a condition that reads the answer"
            raise sdk.StudioError(f"{reason} without the answer that ends the loop, so {actor} does not run. {cure}")
        return sdk.ContainerResult(state, reason=reason)

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        return ("iteration",)

    @classmethod
    def pass_conditions(cls, node: sdk.PlannedNode) -> Mapping[str, str]:
        return {"until": node.settings.until} if node.settings.until else {}

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        if node.settings.until:
            yield sdk.Badge("repeat", f"until {node.settings.until}")
        yield sdk.Badge("repeat", f"at most {node.settings.max_iterations}×")

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"max_iterations": 3}

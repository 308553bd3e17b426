"""Repeats its body."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from studio.document.document import CONTROLLER, TERMINATE
from studio.document.expressions import parse_expression
from studio.engine.config import ExpressionText
from studio.engine.container import Body, Container, ContainerConfig, ContainerResult
from studio.engine.state import FieldState


class LoopConfig(ContainerConfig):
    max_iterations: int = Field(10, ge=1, description="The most passes.")
    until: ExpressionText | None = Field(None, description="Ends the loop when it holds after a pass.")


class Loop(Container):
    type_name = "loop"
    summary = "Repeats its body until a condition holds, at most max_iterations times."
    icon = "repeat"
    Config = LoopConfig
    start = CONTROLLER
    ends = (CONTROLLER, TERMINATE)
    config: LoopConfig

    async def execute_body(self, state: FieldState, body: Body) -> ContainerResult:
        fields = state.received
        until = parse_expression(self.config.until) if self.config.until else None
        for iteration in range(1, self.config.max_iterations + 1):
            context = {"iteration": iteration}
            result = await body.run(fields, round=iteration, context=context)
            fields = body.updated(fields, result)
            if result.ended:
                return ContainerResult(fields, reason=f"reached TERMINATE in pass {iteration}")
            if not result.returned:
                return ContainerResult(fields, reason=f"nothing returned to CONTROLLER in pass {iteration}")
            if until and until.evaluate(body.state(fields, context)):
                return ContainerResult(fields, reason=f"until held after pass {iteration}")
        return ContainerResult(fields, reason=f"reached max_iterations ({self.config.max_iterations})")

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        return ("iteration",)

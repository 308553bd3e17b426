"""Run control with breakpoints that are chosen as a rule's nodes are."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from studio.base.expressions import Expression, parse_expression
from studio.base.values import Json
from studio.engine.control import RunControl, Stop
from studio.materialize.paths import parse_path_filter
from studio.materialize.selectors import select_paths
from studio.sdk.plan import Plan


@dataclass(frozen=True)
class Breakpoint:
    select: Mapping[str, Json]
    """As a rule's `select`. `{"path": "coding>critic", "exact": True}` is one instance."""
    condition: str = ""
    """An expression over the node's state, and `round`."""

    def __post_init__(self) -> None:
        if self.condition:
            parse_expression(self.condition)
        if self.select.get("path"):
            parse_path_filter(self.select["path"])

    def paths(self, plan: Plan) -> list[str]:
        return select_paths(plan, self.select)


class Debugger(RunControl):
    """Pass it to a run as `debugger=`. Drive it from `on_stop`, or from another task with `await wait()`."""

    def __init__(self, on_stop: Callable[[Stop], None] | None = None, *, break_on_failure: bool = False) -> None:
        super().__init__(on_stop)
        self.break_on_failure = break_on_failure
        self._wanted: list[Breakpoint] = []
        self._plan: Plan | None = None

    def break_at(self, path: str | None = None, *, condition: str = "", **select: Json) -> None:
        """Stop before the nodes that a path filter, and any of `type`, `name`, `template` and the like, select."""
        self.set_breakpoints([*self._wanted, Breakpoint({**select, "path": path} if path else select, condition)])

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> None:
        """Replace them all, also during a run."""
        self._wanted = list(breakpoints)
        if self._plan:
            conditions: dict[str, list[Expression | None]] = {}
            for wanted in self._wanted:
                condition = parse_expression(wanted.condition) if wanted.condition else None
                for path in wanted.paths(self._plan):
                    conditions.setdefault(path, []).append(condition)
            self._conditions = conditions

    def _attach(self, plan: Plan) -> None:
        super()._attach(plan)
        self._plan = plan
        self.set_breakpoints(self._wanted)

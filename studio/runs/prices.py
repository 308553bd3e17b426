"""Refuses a limit on cost that could not be kept."""

import contextlib
from collections.abc import Iterator

from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.engine.execution.pool import configure
from studio.engine.execution.scope import Budget
from studio.sdk.model import ChatModel
from studio.sdk.plan import Plan, PlannedResource
from studio.sdk.resource import Host, Resource


def require_prices(plan: Plan, host: Host, budget: Budget | None) -> None:
    """Every model that the plan could call must know its prices, fallbacks and embedding models too."""
    if budget is None or budget.cost is None or host.dry_run or host.is_replay:
        return
    problems = []
    for resource, role in dict.fromkeys(_in_use(plan, host)):
        with contextlib.suppress(StudioError):  # One that cannot be made makes no call, or is a worker's to check.
            made = resource.make() if resource.make else configure(resource, host)
            if isinstance(made, Resource) and (keys := made.missing_prices(host.environment(resource.folder), role)):
                name = made.name if isinstance(made, ChatModel) else resource.name
                remedy = f"set its {' and '.join(keys)} (0 for a free one), or limit the tokens instead"
                message = f"the cost budget cannot be kept, as the model '{name}' has no prices: {remedy}"
                problems.append(Problem(message, Place(resource.place.file)))
    if problems:
        raise GraphError(*dict.fromkeys(problems))


def _in_use(plan: Plan, host: Host) -> Iterator[tuple[PlannedResource, str]]:
    for node in plan.nodes.values():
        default = [host.default_model] if host.default_model and node.takes_default_model else []
        for ref in (*node.resource_refs(), *default):
            role = ref.resource.kind.role if ref.resource.kind else ""
            yield from ((each, role) for each in ref.resource.walk())

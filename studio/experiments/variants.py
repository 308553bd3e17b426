"""A variant is the graph with more rules, resources and vars."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from studio.api.runs import plan_of
from studio.api.settings import IMPLIED_MODEL_TYPE
from studio.base.problems import GraphError, Problem
from studio.base.values import Json
from studio.document.document import Document
from studio.sdk.plan import Plan


def applied(graph: Document, variant: Mapping[str, Json]) -> Document:
    """The graph as it would be with the variant written into it."""
    keys = {
        "vars": {**graph.vars(), **variant.get("vars", {})},
        "resources": {**graph.resources(), **variant.get("resources", {})},
        "rules": [*graph.rules(), *variant.get("rules", ())],
    }
    return graph.edited({**graph.data, **{key: value for key, value in keys.items() if variant.get(key)}})


def planned(
    graph: Document, variant: Mapping[str, Json], given: Mapping[str, Json]
) -> tuple[Document, Plan, list[Problem]]:
    """With its warnings. A part that can do nothing is an error, since the comparison would mislead."""
    own_vars = variant.get("vars", {})
    document = applied(graph, {**variant, "vars": {}})
    plan = plan_of(document, vars={**given, **own_vars})
    first = len(graph.rules())

    def is_own(problem: Problem) -> bool:
        place = problem.place
        return place.file == graph.path and not place.declaration and place.rule is not None and place.rule >= first

    def renumbered(problem: Problem) -> Problem:
        if not is_own(problem):
            return problem
        return replace(problem, place=replace(problem.place, file=None, rule=(problem.place.rule or 0) - first))

    unmatched = {report.place for report in plan.rules if not report.matched}
    unused = [f"nothing uses the given var '{name}'" for name in own_vars]
    errors = plan.errors or [
        problem
        for problem in plan.problems
        if (is_own(problem) and (problem.place in unmatched or problem.place.key))
        or problem.message.startswith(tuple(unused))
    ]
    if errors := errors or list(_unused_resources(variant, plan)):
        raise GraphError(*map(renumbered, errors))
    return document, plan, [renumbered(problem) for problem in plan.problems if is_own(problem)]


def _unused_resources(variant: Mapping[str, Json], plan: Plan) -> Iterator[Problem]:
    used = {resource.name for resource in plan.resources}
    if not variant.get("rules") and not variant.get("vars"):
        for name in variant.get("resources", {}).keys() - used:
            yield Problem(f"nothing uses the resource '{name}': add a rule that sets it")


def model_variant(name: str, models: Mapping[str, Json]) -> dict[str, Json]:
    """Has every agent ask the saved model `name`."""
    resources: dict[str, Json] = {}
    pending = [name]
    while pending:
        if (each := pending.pop()) in models and each not in resources:
            resources[each] = {"type": IMPLIED_MODEL_TYPE, **models[each]}
            pending += [value["$shared"] for value in models[each].values() if _is_reference(value)]
    return {"resources": resources, "rules": [{"mode": "override", "set": {"model": {"$shared": name}}}]}


def _is_reference(value: Json) -> bool:
    return isinstance(value, dict) and "$shared" in value

"""A variant is the graph with more rules, resources and vars."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from studio.base.files import read_text
from studio.base.names import as_name, without_root
from studio.base.problems import GraphError, Problem
from studio.base.values import Json
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.registry import agent_types, node_types
from studio.user.plans import plan_of
from studio.user.settings import IMPLIED_MODEL_TYPE


def applied(graph: Document, variant: Mapping[str, Json]) -> Document:
    """The graph as it would be with the variant written into it."""
    keys = {
        "vars": {**graph.vars(), **variant.get("vars", {})},
        "resources": {**graph.resources(), **variant.get("resources", {})},
        "rules": [*graph.rules(), *variant.get("rules", ())],
    }
    return graph.edited({**graph.data, **{key: value for key, value in keys.items() if variant.get(key)}})


def planned(
    graph: Document, variant: Mapping[str, Json], given: Mapping[str, Json], modules: Mapping[Path, Document]
) -> tuple[Document, Plan, list[Problem]]:
    """With its warnings. A part that can do nothing is an error, since the comparison would mislead."""
    own_vars = variant.get("vars", {})
    document = applied(graph, {**variant, "vars": {}})
    plan = plan_of(document, vars={**given, **own_vars}, open_documents=modules)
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


def model_variant(name: str, models: Mapping[str, Json], plan: Plan) -> dict[str, Json]:
    """Has every agent ask the model `name`. If it is among the saved `models`, the variant declares it."""
    resources: dict[str, Json] = {}
    pending = [name]
    while pending:
        if (each := pending.pop()) in models and as_name(each) not in resources:
            links = {key: value["$shared"] for key, value in models[each].items() if _is_reference(value)}
            renamed = {key: {"$shared": as_name(target)} for key, target in links.items()}
            resources[as_name(each)] = {"type": IMPLIED_MODEL_TYPE, **models[each], **renamed}
            pending += links.values()
    rules = [
        {
            "mode": "override",
            "select": {"type": kind},
            "set": {node_types()[kind].model_setting: {"$shared": as_name(name)}},
        }
        for kind in agent_types(plan.nodes.values())
    ]
    return {"resources": resources, "rules": rules} if resources else {"rules": rules}


def instructing(agent: PlannedNode, text: str) -> dict[str, Json]:
    """A rule that gives this one agent these instructions."""
    return {
        "mode": "override",
        "select": {"path": without_root(agent.path), "exact": True},
        "set": {instructions_key(agent): text},
    }


def agents_of(plan: Plan) -> dict[str, PlannedNode]:
    return {path: node for path, node in plan.nodes.items() if instructions_key(node)}


def instructions_key(node: PlannedNode) -> str:
    return node.sound_kind.instructions_setting if node.sound_kind else ""


def written_instructions(node: PlannedNode, known_vars: Collection[str]) -> str:
    """With its vars still in it, if a rule of the root can name them."""
    origins = node.origins.get(key := instructions_key(node))
    text = origins[0].value if origins else ""
    if isinstance(text, dict) and "$file" in text and "${" not in text["$file"]:
        text = read_text(node.folder_of(key) / text["$file"]).strip()
    if isinstance(text, str) and all(name in known_vars for name in variable_names(text)):
        return text
    return str(getattr(node.settings, key)).replace("${", "$${")


def _is_reference(value: Json) -> bool:
    return isinstance(value, dict) and "$shared" in value

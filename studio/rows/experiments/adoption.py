"""Writes a variant into the graph: each value in place of the one that it beats, if that reaches the same nodes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from studio import edits
from studio.base.problems import Place, StudioError
from studio.base.values import Json, thaw
from studio.document.document import Document
from studio.document.text_files import named_file, text_document, text_file
from studio.materialize.explain import explain
from studio.rows.experiments.variants import applied, planned
from studio.sdk.plan import Origin, Plan, PlannedNode
from studio.user.plans import plan_of

Modules = Mapping[Path, Document]


def adopted(
    graph: Document, variant: Mapping[str, Json], modules: Modules, may_change: Callable[[Path], bool]
) -> list[Document]:
    """The graph, and the prompt files that change with it. What cannot be written in place stays a rule."""
    wanted = _configs(planned(graph, variant, {}, modules)[1])
    document, texts = applied(graph, variant), dict[Path, Document]()
    if _configs(plan := plan_of(document, open_documents=modules)) != wanted:
        raise StudioError("It sets a var of a module, which the graph's own vars do not reach. Set it there.")
    for index in reversed(range(len(graph.rules()), len(document.rules()))):
        for key, value in thaw(dict(document.rules()[index].get("set", {}))).items():
            rest = {name: each for name, each in document.rules()[index]["set"].items() if name != key}
            without = (
                edits.update_rule(document, "", index, {"set": rest})
                if rest
                else edits.remove_rule(document, "", index)
            )
            place = Place(graph.path, key=key, rule=index)
            reached = [
                node for node in plan.nodes.values() if node.origins.get(key) and node.origins[key][0].place == place
            ]
            for other, files in _ways_to_write(without, reached, key, value, may_change):
                if _configs(trial := plan_of(other, open_documents={**modules, **texts, **files})) == wanted:
                    document, texts, plan = other, {**texts, **files}, trial
                    break
    return [document, *texts.values()]


def is_adopted(graph: Document, plan: Plan, variant: Mapping[str, Json], modules: Modules) -> bool:
    """Whether the variant would change nothing in the graph, whose plan is `plan`."""
    entries = [(graph.vars(), variant.get("vars", {})), (graph.resources(), variant.get("resources", {}))]
    if not all(has.get(name) == value for has, wanted in entries for name, value in wanted.items()):
        return False
    settings = [pair for rule in variant.get("rules", ()) for pair in rule.get("set", {}).items()]
    # Most variants fail this quick test, which spares a plan.
    if not all(any(_has(node, key, value) for node in plan.nodes.values()) for key, value in settings):
        return False
    return not settings or _configs(plan_of(applied(graph, variant), open_documents=modules)) == _configs(plan)


def _has(node: PlannedNode, key: str, value: Json) -> bool:
    return any(origin.value == value or named_file(origin.value) for origin in node.origins.get(key, ())[:1])


def _configs(plan: Plan) -> dict[str, Json]:
    return {path: node["config"] for path, node in explain(plan).items()}


def _ways_to_write(
    document: Document, reached: list[PlannedNode], key: str, value: Json, may_change: Callable[[Path], bool]
) -> Iterator[tuple[Document, dict[Path, Document]]]:
    yield document, {}  # It may be so already.
    beaten = [node.origins[key][1] for node in reached if len(node.origins[key]) > 1]
    if len(beaten) == len(reached):
        with suppress(StudioError):
            yield _written_over(document, beaten, key, value, may_change)
    if len(reached) == 1 and (place := reached[0].place).file == document.path:
        with suppress(StudioError):
            yield edits.set_config(document, place.declaration, key, value), {}


def _written_over(
    document: Document, beaten: list[Origin], key: str, value: Json, may_change: Callable[[Path], bool]
) -> tuple[Document, dict[Path, Document]]:
    files = {}
    for place, old in {replace(each.place, key=""): each.value for each in beaten}.items():
        if place.file != document.path:
            raise StudioError("other graphs may use that module")
        if (
            (name := named_file(old))
            and isinstance(value, str)
            and may_change(file := text_file(name, document.folder))
        ):
            files[file] = text_document(value, file)
        elif place.rule is None:
            document = edits.set_config(document, place.declaration, key, value)
        else:
            settings = {**document.rules(place.declaration)[place.rule]["set"], key: value}
            document = edits.update_rule(document, place.declaration, place.rule, {"set": settings})
    return document, files

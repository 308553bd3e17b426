"""A graph, and a change to one, in few words."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from studio.base.names import DELEGATES, without_root
from studio.base.problems import Problem, counted
from studio.base.values import Json, map_strings
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.engine.log.reuse import digest
from studio.exchange.diff.changes import Change, changes_between
from studio.exchange.diff.facts import facts_of
from studio.materialize.explain import explain
from studio.materialize.field_use import fields_reaching, fields_read, fields_written
from studio.materialize.flow import flow_warnings, input_fields
from studio.materialize.selectors import select_paths
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.resource import Host
from studio.user.host import resource_problems
from studio.user.triggers import trigger_problems

_WHOLE_UP_TO, _NAMES_UP_TO = 6000, 1500
"""In characters: a graph whose settings take more is given by its names."""
_TEXT_UP_TO = 300
_MOST_PROBLEMS, _MOST_IN_FULL = 8, 6
_LISTED_APART = ("nodes", "edges", DELEGATES)
_OF_THE_ROOT = ("description", "inputs", "keep", "vars", "attributes", "reducers", "max_rounds", "triggers")


def compact(value: Json, longest: int = 0) -> str:
    def cut(text: str) -> str:
        return f"{text[:longest]}… ({len(text) - longest:,} more)" if longest and len(text) > longest + 20 else text

    return json.dumps(map_strings(value, cut), ensure_ascii=False, default=repr, separators=(",", ":"))


def outline(document: Document, plan: Plan) -> str:
    document = without_secrets(document)[0]
    head = [f"{document.name}: {counted(len(plan.nodes), 'node')}"]
    head += [f"{key}: {compact(document.data[key], _TEXT_UP_TO)}" for key in _OF_THE_ROOT if document.data.get(key)]
    if plan.inputs is None:
        head.append(f"takes: {', '.join(input_fields(plan)) or 'nothing'}")
    head += [f"resource {name}: {compact(each, _TEXT_UP_TO)}" for name, each in document.resources().items()]
    head += _rules(document, "")
    planned = {node.place.declaration: node for node in plan.nodes.values() if node.place.file == document.path}
    templates = (line for name in document.templates for line in _declared(document, f"@{name}", plan, planned))
    if len(body := "\n".join([*templates, *_inside(document, "", plan, planned)])) > _WHOLE_UP_TO:
        body = "templates: " * bool(document.templates) + "".join(f"@{name} " for name in document.templates)
        body += f"nodes: {_names(plan.root)}"
        body = body[:_NAMES_UP_TO] + "…" * (len(body) > _NAMES_UP_TO)
        body += "\nIt is too large to show whole. Give nodes (a path filter or @Template), or search."
    return "\n".join([*head, body, problems_of(plan)])


def chosen(document: Document, plan: Plan, nodes: str, search: str) -> str:
    """The settings in effect, whole for a few nodes."""
    document = without_secrets(document)[0]
    if nodes.startswith("@") and (template := document.declaration(nodes)):
        return compact(template)
    explained, words = explain(plan), search.casefold().split()
    paths = select_paths(plan, {"path": nodes} if nodes else {})
    paths = [
        each for each in paths if all(w in f"{each}{compact(explained[each]['config'])}".casefold() for w in words)
    ]
    lines = [in_full(plan, paths[:_MOST_IN_FULL])]
    if rest := paths[_MOST_IN_FULL:]:
        lines.append(f"and {len(rest):,} more: {', '.join(map(without_root, rest))}"[:_NAMES_UP_TO])
    return "\n".join(lines) or "No node fits. Without nodes and search, it lists them."


def in_full(plan: Plan, paths: Iterable[str]) -> str:
    explained = explain(plan)
    return "\n".join(line for path in paths for line in _in_effect(plan, plan.nodes[path], explained[path]))


def changes_of(before: Plan, after: Plan) -> list[Change]:
    """Code is not read, since it is in no graph file."""
    return changes_between(*(facts_of(plan, lambda file: digest(file.name)) for plan in (before, after)))


def problems_of(plan: Plan) -> str:
    found = [*plan.problems, *resource_problems(plan, Host()), *trigger_problems(plan)]
    found += [] if plan.errors else flow_warnings(plan)
    return listed(sorted(found, key=lambda problem: problem.severity)) or "No problems."


def listed(problems: Iterable[Problem]) -> str:
    lines = [
        f"{each.severity}: {str(each).removeprefix(f'{each.place.file and each.place.file.name}, ')}"
        for each in problems
    ]
    more = [f"and {len(lines) - _MOST_PROBLEMS:,} more"] * (len(lines) > _MOST_PROBLEMS)
    return "\n".join([*lines[:_MOST_PROBLEMS], *more])


def _names(container: PlannedNode) -> str:
    """What a template gives is the same in each of its instances."""
    return ", ".join(
        f"{node.name}(@{node.templates[0]})" if node.templates else node.name + f"[{_names(node)}]" * bool(node.body)
        for node in (container.body.nodes.values() if container.body else ())
    )


def _rules(document: Document, owner: str) -> list[str]:
    return [f"rule {number}: {compact(rule, _TEXT_UP_TO)}" for number, rule in enumerate(document.rules(owner), 1)]


def _inside(document: Document, scope: str, plan: Plan, planned: dict[str, PlannedNode]) -> Iterator[str]:
    for name in document.node_indexes(scope):
        yield from _declared(document, f"{scope}>{name}" if scope else name, plan, planned)
    if edges := document.edges(scope):
        options = ({key: value for key, value in edge.items() if key not in ("from", "to")} for edge in edges)
        ends = (f"{edge['from']}→{edge['to']}" for edge in edges)
        yield "edges: " + ", ".join(
            end + (compact(more) if more else "") for end, more in zip(ends, options, strict=True)
        )


def _declared(document: Document, key: str, plan: Plan, planned: dict[str, PlannedNode]) -> Iterator[str]:
    written = document.declaration(key) or {}
    config = {name: value for name, value in document.config(key).items() if name not in _LISTED_APART}
    beside = {name: written[name] for name in ("title", "description", "sealed") if name in written}
    base = f"@{written['template']}" if "template" in written else written.get("type")
    parts = [f"{key.rpartition('>')[2]}: {base}", *(compact(each, _TEXT_UP_TO) for each in (beside, config) if each)]
    yield " ".join([*parts, _flow(plan, planned[key]) if key in planned else ""]).rstrip()
    yield from (f"  {line}" for line in (*_rules(document, key), *_inside(document, key, plan, planned)))


def _flow(plan: Plan, node: PlannedNode) -> str:
    uses = {"reads": fields_read(plan, node), "writes": fields_written(plan, node)}
    return " ".join(f"{verb} {','.join(islice(names, 12))}" for verb, names in uses.items() if names)


def _in_effect(plan: Plan, node: PlannedNode, explained: Json) -> Iterator[str]:
    written_in = f", written in {node.place.declaration}" * (node.place.declaration != without_root(node.path))
    yield f"{without_root(node.path)}: {node.type_name}{written_in} {_flow(plan, node)}".rstrip()
    for key, origin in explained["origins"].items():
        source = f" (from {origin['source']})" * (origin["kind"] != "node")
        file = f" (kept in {origin['value']['$file']})" if "$file" in str(origin["value"])[:9] else ""
        yield f"  {key}: {compact(explained['config'].get(key, origin['value']))}{source}{file}"
    edges = [*node.incoming, *node.outgoing, *(node.body.edges if node.body else ())]
    yield f"  edges: {', '.join(f'{edge}' + (f' when {edge.when.text}' if edge.when else '') for edge in edges[:20])}"
    yield f"  may arrive: {', '.join(islice(fields_reaching(plan, node.path).fields, 20))}"


def detached(before: Plan, after: Plan) -> str:
    """The tools write no prompt file, and the difference in what would run does not show that one is cut off."""
    names = ", ".join(file.name for file in before.text_files if file not in after.text_files)
    return names and f"The graph no longer reads {names}, so editing that will change nothing."

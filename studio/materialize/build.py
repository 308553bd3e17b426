"""Turns a document into a plan. It runs none of the user's code, and a bad graph gives problems, not an exception."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from studio.base.limits import MAX_NODES
from studio.base.names import CALLER, ENTRY, EXIT
from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.document.document import Document
from studio.materialize.bodies import Bodies, Surroundings
from studio.materialize.choices import choice_problems
from studio.materialize.context import Context
from studio.materialize.expansion import TOO_MANY, Expansion
from studio.materialize.given_vars import unused_var_warnings
from studio.materialize.inputs import declared_inputs, kept_fields, with_modules_kept
from studio.materialize.memo import Memo
from studio.materialize.memories import memory_warnings
from studio.materialize.rule_reports import RuleAudit
from studio.materialize.sizing import Sizer
from studio.materialize.triggers import planned_triggers
from studio.materialize.unused import unused_template_warnings
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.registry import plain_container, plugin_faults


def materialize(
    document: Document,
    *,
    vars: Mapping[str, Json] | None = None,
    library: Sequence[Path] = (),
    open_documents: Mapping[Path, Document] | None = None,
    stored_sources: Mapping[str, Json] | None = None,
    memo: Memo | None = None,
    resumed: bool = False,
) -> Plan:
    """`open_documents` stand in for files on disk; `stored_sources` is an earlier `plan.sources`.

    Pass the same `memo` after each edit of a document, and only what changed is worked out again.
    A run that is `resumed` must go on, though an earlier release stored it with what is now an error.
    """
    context = Context(document, memo or Memo(), library, open_documents or {}, stored_sources)
    return _plan(document, context, vars or {}, is_whole=True, resumed=resumed)


def preview_template(
    document: Document,
    name: str,
    *,
    vars: Mapping[str, Json] | None = None,
    library: Sequence[Path] = (),
    open_documents: Mapping[Path, Document] | None = None,
    stored_sources: Mapping[str, Json] | None = None,
    memo: Memo | None = None,
) -> Plan:
    """A plan whose root holds one instance of the template, which stands for the template itself."""
    bare = name.rpartition("#")[2]
    instance = "".join(letter if letter.isalnum() or letter in "_-" else "_" for letter in bare) or "_"
    edges = [{"from": ENTRY, "to": instance}, {"from": instance, "to": EXIT}]
    data = {**document.data, "nodes": [{"name": instance, "template": name}], "edges": edges}
    preview = Document(data, document.path)
    context = Context(preview, memo or Memo(), library, open_documents or {}, stored_sources)
    return _plan(preview, context, vars or {}, is_whole=False, resumed=False)


def _plan(document: Document, context: Context, given: Mapping[str, Json], *, is_whole: bool, resumed: bool) -> Plan:
    for message in plugin_faults():
        context.report(Problem(message, severity="warning"))
    kind = plain_container()
    root = PlannedNode(document.name, document.name, kind.type_name, kind, Place(document.path), {}, None, {})
    bodies = Bodies(context)
    context.catalog.root_scope = scope = bodies.root_scope(document, given)
    inside = bodies.of_file(root, document, Surroundings(scope))
    context.catalog.check_templates(inside.nodes.unit)
    expansion = Expansion(context, bodies)
    if Sizer(context.catalog, context.modules, scope).size(inside.nodes) > MAX_NODES:
        context.report(Problem(TOO_MANY, root.place))
        expansion.stay_at_top()
    expansion.fill(root, inside, (), ())
    audit = RuleAudit(expansion.rule_sets, expansion.uses)
    plan = Plan(root, rules=audit.reports(), sources=context.modules.used)
    plan.inputs, plan.keep = declared_inputs(document, context.report), kept_fields(document)
    plan.keep = with_modules_kept(plan, context.kept_by_modules, context.report)
    for node in plan.nodes.values() if CALLER in plan.subject_fields else ():
        node.passes_caller = True
    plan.triggers = planned_triggers(document, plan, scope.vars, context.report)
    found = [*audit.errors(), *memory_warnings(plan, expansion.uses)]
    found += choice_problems(plan, "warning" if resumed else "error")
    if is_whole and expansion.complete:
        found += [*audit.warnings(plan), *unused_template_warnings(document, plan, context)]
        found += unused_var_warnings(document, plan, given)
    for problem in found:
        context.report(problem)
    plan.problems = context.problems
    return plan

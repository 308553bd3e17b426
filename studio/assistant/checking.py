"""Dry-runs a draft before the user sees it."""

import asyncio
from functools import partial
from typing import NamedTuple

from studio.assistant.folder import Draft
from studio.assistant.outline import listed
from studio.base.code import in_thread
from studio.base.file_values import Upload
from studio.base.names import CALLER, without_root
from studio.base.problems import Problem, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Ask
from studio.engine.log.reuse import Pin
from studio.materialize.field_use import reads_caller
from studio.materialize.flow import flow_warnings, input_fields
from studio.plugins.agent import made_up_value, sample
from studio.runs.answers import assume_answer
from studio.runs.inputs import takes_file
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.sdk.output import Answer, Delta, Next
from studio.sdk.plan import Plan, PlannedNode
from studio.store.store import Store
from studio.user.trust import Uses

_SECONDS = 60


class Verdict(NamedTuple):
    objection: str = ""
    """For the model to mend."""
    remark: str = ""
    """For the user: what the check has shown."""
    warnings: str = ""


async def verdict_on(draft: Draft, store: Store) -> Verdict:
    """What was wrong with the graph before is not held against the draft."""
    before, after = [await in_thread(partial(draft.plan, each)) for each in (draft.base, draft.document)]
    known = {problem.message for problem in _warnings(before)}
    warnings = listed(problem for problem in _warnings(after) if problem.message not in known)
    if after.errors:
        return Verdict("", f"It was not dry-run, as the graph still has an error: {after.errors[0]}", warnings)
    failure, skipped = await _dry_run(draft, draft.document, after, store)
    if failure and (before.errors or failure != (await _dry_run(draft, draft.base, before, store))[0]):
        return Verdict(f"its dry run fails: {failure}", "", warnings)
    remark = f"Its dry run fails as it did before: {failure}" if failure else "It checks, and its dry run ends."
    return Verdict("", remark + f" Not run, for want of your trust: {', '.join(skipped)}." * bool(skipped), warnings)


def _warnings(plan: Plan) -> list[Problem]:
    return [] if plan.errors else [*plan.problems, *flow_warnings(plan)]


async def _dry_run(draft: Draft, document: Document, plan: Plan, store: Store) -> tuple[str, list[str]]:
    """Why it fails, if it does; and the nodes that it passed over, which write made-up values."""
    granted = draft.granted(uses := Uses.of(plan))
    untrusted = [
        node
        for node in plan.nodes.values()
        if not node.is_container and any(Uses.of_node(each).missing(granted) for each in (node, *node.walk()))
    ]
    reducers = " ".join(str(node.body.reducers) for node in (plan.root, *plan.nodes.values()) if node.body)
    if any(need.kind == "code" and need.name in reducers for need in uses.missing(granted)):
        return "", ["the whole graph, whose reducers are code"]
    pins = {node.path: _made_up_result(plan, node) for node in untrusted}
    spec = RunSpec(Setup(document, plan, dry_run=True), _made_up_input(document, plan), pins=pins)
    try:
        run = await in_thread(lambda: Runner(store).start(spec, person=_answer))
        async with asyncio.timeout(_SECONDS):
            failure = (await run.execute()).error
    except StudioError as error:
        failure = str(error)
    except TimeoutError:
        failure = f"it has not ended after {_SECONDS} s"
    return draft.secrets.scrub(failure), [without_root(path) for path in pins]


async def _answer(ask: Ask) -> Answer:
    return await assume_answer(ask) or Answer("a made-up answer")


def _made_up_result(plan: Plan, node: PlannedNode) -> Pin:
    assert node.kind
    written = node.kind.writes(node) or node.kind.guessed_fields(node)[1]
    if written is None:  # Its code does not show, so it may write whatever is read.
        written = {name for each in plan.nodes.values() if each.kind for name in each.kind.reads(each)}
    return Pin([Delta.put(name, made_up_value(plan, node.path, name)) for name in written], Next.FOLLOW, "", "")


def _made_up_input(document: Document, plan: Plan) -> dict[str, Json]:
    example, file = document.data.get("x-example-input") or {}, Upload(b"A made-up file.", "made-up.txt")

    def value(name: str, schema: Json) -> Json:
        if takes_file(schema) or takes_file(schema.get("items")):
            return file if takes_file(schema) else [file]
        if name in example or "default" in schema:
            return example.get(name, schema.get("default"))
        return sample(schema, name) if schema.keys() - {"description"} else made_up_value(plan, "", name)

    names = [*input_fields(plan), *[CALLER] * reads_caller(plan)]
    return {name: value(name, (plan.inputs or {}).get(name, {})) for name in names}

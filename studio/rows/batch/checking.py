"""Whether a row passes, and whether the model could have read the answer."""

import re
from collections.abc import Collection, Iterator

from studio.base.expressions import Expression
from studio.base.problems import StudioError
from studio.materialize.field_use import fields_reaching
from studio.rows.batch.results import Line
from studio.sdk.plan import Plan, PlannedNode

_INDIRECT_NAME = re.compile(r"""\b(?:input|output)\.(\w+)|(?:\b(?:input|output)\[|\bget\()\s*["'](.+?)["']""")


def judged(line: Line, check: Expression | None) -> Line:
    line = {key: value for key, value in line.items() if key not in ("passed", "check_error")}
    if check is None:
        return line
    row, output = line.get("input") or {}, line.get("output") or {}
    try:
        names = {"input": row, "output": output, **row, **output}
        return {**line, "passed": line["status"] == "done" and bool(check.evaluate(names))}
    except StudioError as error:
        return {**line, "passed": False, "check_error": str(error)}


def leaks(plan: Plan, check: Expression, columns: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each of `columns` that the check reads and a model is sent, with the path of the node that sends it."""
    read = check.names | {dotted or quoted for dotted, quoted in _INDIRECT_NAME.findall(check.text)}
    for column in filter(read.__contains__, columns):
        if path := next((path for path, node in plan.nodes.items() if _sends(plan, node, column)), None):
            yield column, path


def _sends(plan: Plan, node: PlannedNode, column: str) -> bool:
    if node.kind is None or not hasattr(node.settings, "prompt_template"):
        return False
    reach = fields_reaching(plan, node.path)
    sends_all = not (node.settings.prompt_template and node.settings.hide_unused_fields)
    return (reach.open or column in reach.fields) and (sends_all or column in node.kind.reads(node))

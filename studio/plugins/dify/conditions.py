"""Dify's conditions as expressions."""

from studio.plugins.dify.app import App
from studio.plugins.dify.source import Part, Step
from studio.plugins.dify.values import Value, block, leave, literal, typed
from studio.sdk.helpers import as_text

_NUMERIC = {"=": "==", "≠": "!=", ">": ">", "<": "<", "≥": ">=", "≤": "<=", "!=": "!=", ">=": ">=", "<=": "<="}
_UNARY = {
    "empty": "not {}",
    "not empty": "bool({})",
    **dict.fromkeys(("null", "is null", "not exists"), "{} is None"),
    **dict.fromkeys(("not null", "is not null", "exists"), "{} is not None"),
}


def case_holds(app: App, step: Step, case: Part, conditions: list[Part]) -> str:
    tests = [holds(app, step, app.value(step, each.selector("variable_selector")), each) for each in conditions]
    return _all_or_any(tests, case)


def _all_or_any(tests: list[str], case: Part) -> str:
    return " or ".join(tests) or "False" if case.text("logical_operator") == "or" else " and ".join(tests) or "True"


def holds(app: App, step: Step, value: Value, condition: Part) -> str:
    operator, own = condition.text("comparison_operator"), value.expression
    if operator in _UNARY:
        return _UNARY[operator].format(own)
    if value.type == "array[file]" and (inner := condition.part("sub_variable_condition")).table:
        tests = []
        for each in inner.parts("conditions"):
            quantity = "all" if "not" in each.text("comparison_operator") else "any"
            tests.append(f"{quantity}({file_holds(app, step, 'file', each)} for file in {own})")
        return f"({_all_or_any(tests, inner)})"
    if operator in _NUMERIC:
        return _compared(app, step, value, _NUMERIC[operator], condition)
    written = condition.get("value")
    if "boolean" in value.type:
        wanted = literal(typed(written.lower() if isinstance(written, str) else written, "boolean"))
    else:
        wanted = literal(written) if isinstance(written, list) else app.expression(step, condition.text("value"))
    # In Dify an empty value contains nothing, not even the empty text.
    is_safe = not value.nullable and wanted.startswith('"') and wanted != '""'
    match operator:
        case "contains" | "not contains":
            return f"{wanted} {'not in' if 'not' in operator else 'in'} {own if is_safe else f'({own} or [])'}"
        case "start with" | "end with":
            test = f"{own}.{operator.replace(' ', 's')}({wanted})"
            return test if is_safe else f"({own} and {test})"
        case "is" | "is not" if "number" in value.type or "[" in value.type or value.type == "object":
            leave(step, f"'{operator}' is for texts, so the test of {own} fails the run, as it does in Dify")
            return f"({own} is not None and {own}.startswith({wanted}))"
        case "is":
            return f"{own} == {wanted}"
        case "is not":
            return f"{own} not in (None, {wanted})" if value.nullable else f"{own} != {wanted}"
        case "in" | "not in":
            return f"{own} {operator} {wanted}"
        case "all of":
            return f"all(each in ({own} or []) for each in {wanted})"
    return condition.fail(f"'{step.title}' has the unknown operator '{operator}'", "comparison_operator")


def file_holds(app: App, step: Step, name: str, condition: Part) -> str:
    """For the file that a comprehension calls `name`."""
    key, wanted = condition.text("key"), condition.get("value")
    if key in ("url", "related_id"):
        block(step, f"it tests a file's {key}, which a file has only in Dify", "test its name")
    if key == "extension" and condition.get("comparison_operator") in ("is", "is not") and isinstance(wanted, str):
        condition = condition.with_(value=f".{wanted.lstrip('.')}")
    return holds(app, step, Value(name, "file").at(key), condition)


def _compared(app: App, step: Step, value: Value, operator: str, condition: Part) -> str:
    own, wanted = value.expression, number(app, step, condition.get("value"))
    if value.type == "string":
        leave(step, f"{own} is a text, so comparing it with a number fails the run, as it does in Dify")
        own = f"abs({own})"
    elif operator in ("==", "!=") and isinstance(typed(wanted, "number"), float):
        wanted = f'(int("{wanted}") if isinstance({own}, int) else {wanted})'  # Dify fails on a whole number.
    is_safe = not value.nullable or (operator == "==" and value.type != "string")
    test = f"{own} {operator} {wanted}"
    return test if is_safe else f"({value.expression} is not None and {test})"


def number(app: App, step: Step, written: object) -> str:
    """An expression for a number that is written as text, perhaps with references."""
    match app.pieces(step, text := as_text(written).strip()):
        case [Value(type="number" | "integer") as value]:
            return value.expression
        case [str()] if isinstance(constant := typed(text, "number"), int | float):
            return literal(constant)
    return f"float({app.expression(step, text)})"

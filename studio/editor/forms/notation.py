"""Values as the text that is typed into a field, and back. Text that is not understood is kept as text."""

import json
import re

from studio.base.files import parse_json
from studio.base.problems import cut, objection
from studio.base.values import Json
from studio.editor.forms.schema import UNSET
from studio.materialize.config_schema import Schema

VARIABLE = re.compile(r"(?<!\$)\$\{[^{}]*\}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,300}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def to_json(value: Json, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=repr)


def same(one: Json, other: Json) -> bool:
    """Equality that tells 1 from true, and one order of keys from another."""
    return one is other or (one is not UNSET and other is not UNSET and to_json(one) == to_json(other))


def summary(value: Json, length: int = 60) -> str:
    """One short line that stands for `value`."""
    match value:
        case {"$shared": str(name)}:
            text = name
        case {"$factory": str(name)}:
            text = f"{name} (one per node)"
        case str():
            text = " ".join(value[: length * 4].split()) or "empty"
        case list() if value:
            text = ", ".join(summary(item, length) for item in value[:length])
        case _:
            text = "not set" if value is UNSET or value is None else to_json(value)
    return cut(text, length)


def read_number(text: str) -> Json:
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        return text or UNSET
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def number_problem(value: Json, schema: Schema) -> str:
    if value is UNSET or (isinstance(value, str) and VARIABLE.search(value)):
        return ""
    if isinstance(value, str):
        hint = "; write decimals with a point" if _NUMBER.fullmatch(value.replace(",", ".")) else ""
        return f"'{summary(value, 20)}' is not a number{hint}"
    if schema.get("type") == "integer" and value != int(value):
        return "must be a whole number"
    limits = (
        ("minimum", "at least", value >= schema.get("minimum", value)),
        ("maximum", "at most", value <= schema.get("maximum", value)),
        ("exclusiveMinimum", "more than", value > schema.get("exclusiveMinimum", float("-inf"))),
        ("exclusiveMaximum", "less than", value < schema.get("exclusiveMaximum", float("inf"))),
    )
    return next((f"must be {words} {schema[key]:g}" for key, words, holds in limits if not holds), "")


def read_loose(text: str) -> Json:
    """JSON if the text is JSON, and otherwise the text."""
    return text if json_problem(text) else parse_json(text, "JSON")


def write_loose(value: Json, indent: int | None = None) -> str:
    """Text that `read_loose` turns back into `value`; quoted only if it would be mistaken for JSON."""
    if value is UNSET:
        return ""
    return value if isinstance(value, str) and json_problem(value) else to_json(value, indent)


def json_problem(text: str) -> str:
    return objection(parse_json, text, "JSON")

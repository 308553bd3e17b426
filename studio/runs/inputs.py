"""Holds a run's input to what the graph declares."""

from collections.abc import Mapping

from studio.base.problems import StudioError, missing_name
from studio.base.schemas import moved_to, pointer_to, schema_fault
from studio.base.typed_text import from_text, types_of
from studio.base.values import Json
from studio.sdk.plan import Plan


class InputError(StudioError):
    """The input does not fit the graph's `inputs`. Nothing ran."""


def converted(plan: Plan, texts: Mapping[str, Json]) -> dict[str, Json]:
    """Typed text as the declared types. An empty text stands for no value, unless text is what is required."""
    fields = dict(texts)
    for name, schema in (plan.inputs or {}).items():
        if not isinstance(text := fields.get(name), str):
            continue
        may_be_empty = not {"string", "null"}.isdisjoint(types_of(schema) or ["string"])
        if not text.strip() and ("default" in schema or not may_be_empty):
            del fields[name]
            continue
        try:
            fields[name] = from_text(text, schema)
        except StudioError as error:
            raise InputError(f"the input '{name}': {error}") from None
    return fields


def checked(plan: Plan, fields: Mapping[str, Json], kept: Mapping[str, Json] = {}) -> Mapping[str, Json]:
    """`fields`, over those that a thread has `kept`, over the defaults."""
    if not isinstance(fields, Mapping):
        return fields
    if plan.inputs is None:
        return {**kept, **fields}
    faults = [missing_name("input", name, plan.inputs) for name in fields if name not in plan.inputs]
    for name, schema in plan.inputs.items():
        if name in fields:
            if fault := not _is_plain_match(schema, fields[name]) and schema_fault(name, schema, fields[name]):
                faults.append(f"the input {fault}")
        elif "default" not in schema and name not in kept:
            faults.append(
                f"the input '{name}' is missing" + f" ({schema.get('description')})" * ("description" in schema)
            )
    if faults:
        raise InputError("\n".join(faults))
    defaults = {name: schema.get("default") for name, schema in plan.inputs.items()}
    return {**defaults, **kept, **fields}


def input_schema(plan: Plan) -> dict[str, Json]:
    """The JSON Schema of a whole input."""
    if plan.inputs is None:
        return {"type": "object"}
    required = [name for name, schema in plan.inputs.items() if "default" not in schema]
    inputs = {name: moved_to(pointer_to("properties", name), schema) for name, schema in plan.inputs.items()}
    return {"type": "object", "properties": inputs, "required": required, "additionalProperties": False}


def _is_plain_match(schema: Mapping[str, Json], value: Json) -> bool:
    """Spares most runs the import of the validator."""
    kinds = {str: ("string",), int: ("integer", "number"), float: ("number",), bool: ("boolean",)}.get(type(value), ())
    is_plain = schema.keys() <= {"type", "default", "description", "title"}
    return is_plain and ("type" not in schema or schema["type"] in kinds)

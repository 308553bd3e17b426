"""Holds a run's input to what the graph declares."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from studio.base.file_values import FILE_SCHEMA, Upload
from studio.base.names import CALLER
from studio.base.problems import StudioError, missing_name
from studio.base.schemas import moved_to, pointer_to, schema_fault
from studio.base.typed_text import from_text, types_of
from studio.base.values import Json
from studio.sdk.plan import Plan

OWNER = "owner"
"""Who asks, unless a guest does or the field is given."""


class InputError(StudioError):
    """The input does not fit the graph's `inputs`. Nothing ran."""


def converted(plan: Plan, texts: Mapping[str, Json]) -> dict[str, Json]:
    """Typed text as the declared types. An empty text stands for no value, unless text is what is required."""
    fields = dict(texts)
    for name, schema in (plan.inputs or {}).items():
        if not isinstance(text := fields.get(name), str):
            continue
        may_be_empty = not (takes_file(schema) or {"string", "null"}.isdisjoint(types_of(schema) or ["string"]))
        if not text.strip() and ("default" in schema or not may_be_empty):
            del fields[name]
            continue
        is_paths = takes_file(schema.get("items")) and not text.lstrip().startswith("[")
        try:
            fields[name] = [line.strip() for line in text.strip().splitlines()] if is_paths else from_text(text, schema)
        except StudioError as error:
            raise InputError(f"the input '{name}': {error}") from None
    return fields


def as_owner(plan: Plan, fields: Mapping[str, Json]) -> Mapping[str, Json]:
    """For the user's own runs. A batch or a program may speak for many, who must not share their facts."""
    is_open = CALLER in plan.subject_fields and CALLER not in (*(plan.inputs or ()), *plan.keep)
    return {CALLER: OWNER, **fields} if is_open else fields


def checked(plan: Plan, fields: Mapping[str, Json], kept: Mapping[str, Json] = {}) -> Mapping[str, Json]:
    """`fields`, over those that a thread has `kept`, over the defaults."""
    if not isinstance(fields, Mapping):
        return fields
    if plan.inputs is None:
        return {**kept, **fields}
    faults = [missing_name("input", name, plan.inputs) for name in fields if name not in (*plan.inputs, CALLER)]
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


def takes_file(schema: Json) -> bool:
    return isinstance(schema, Mapping) and FILE_SCHEMA.keys() <= schema.keys()


def file_inputs(plan: Plan) -> list[str]:
    """Those that take a file, or hold one at any depth."""
    return [name for name, schema in (plan.inputs or {}).items() if _holds_file(schema)]


def file_fields(schemas: Mapping[str, Json] | None) -> dict[str, bool]:
    """The inputs that take files → whether it is a list of them."""
    declared = (schemas or {}).items()
    return {name: not takes_file(s) for name, s in declared if takes_file(s) or takes_file(s.get("items"))}


def shared_out(plan: Plan, attached: Sequence[Json]) -> tuple[dict[str, Json], list[Json]]:
    """The graph's file inputs take what is attached to a message, in their order. Also gives the rest."""
    given, left = dict[str, Json](), list(attached)
    for name, is_list in file_fields(plan.inputs).items():
        if left:
            given[name], left = (left, []) if is_list else (left[0], left[1:])
    return given, left


def message_input(plan: Plan, field: str, message: str, given: Mapping[str, Json]) -> dict[str, Json]:
    """A chat's message as an input, beside the files that are `given`."""
    if plan.inputs is None or field in plan.inputs or not given:
        return {**given, **converted(plan, {field: message})}
    if message:
        raise InputError(f"this graph takes only {', '.join(given)}, so it would not see the rest")
    return dict(given)


def with_files(plan: Plan, fields: Mapping[str, Json], take: Callable[[Json, str, Path], Json]) -> Mapping[str, Json]:
    """`take` is given what stands where a file is declared, the input's name, and the folder that a path starts from.

    A `Path` from Python is a file wherever it stands among the fields, or in a list.
    """

    def walk(schema: Json, value: Json, name: str, folder: Path) -> Json:
        if isinstance(value, Path | Upload) or (takes_file(schema) and not (value is None and "default" in schema)):
            return take(value, name, folder)
        if isinstance(value, list | tuple) and (_holds_file(schema) or (value and isinstance(value[0], Path | Upload))):
            return [walk(schema.get("items", {}), item, name, folder) for item in value]
        if isinstance(value, Mapping) and _holds_file(schema):
            return {
                key: walk(schema.get("properties", {}).get(key, {}), item, name, folder) for key, item in value.items()
            }
        return value

    if not isinstance(fields, Mapping):
        return fields
    inputs, taken = plan.inputs or {}, {}
    for name in file_inputs(plan):
        if name not in fields and name not in plan.keep and inputs[name].get("default"):
            taken[name] = walk(inputs[name], inputs[name]["default"], name, plan.root.folder_of(""))
    return taken | {name: walk(inputs.get(name, {}), value, name, Path()) for name, value in fields.items()}


def _holds_file(schema: Json) -> bool:
    if not isinstance(schema, Mapping):
        return False
    return takes_file(schema) or any(map(_holds_file, [schema.get("items"), *schema.get("properties", {}).values()]))


def _for_callers(schema: Json) -> Json:
    if takes_file(schema):
        about = f"{schema.get('description', 'A file')}, as data:TYPE;name=NAME;base64,DATA"
        return {"type": "string", "format": "uri", "description": about}
    if not _holds_file(schema):
        return schema
    inner = {"items": _for_callers(schema["items"])} if "items" in schema else {}
    named = {name: _for_callers(each) for name, each in schema.get("properties", {}).items()}
    return {**schema, **inner, **({"properties": named} if named else {})}


def input_schema(plan: Plan) -> dict[str, Json]:
    """The JSON Schema of a whole input."""
    if plan.inputs is None:
        return {"type": "object"}
    required = [name for name, schema in plan.inputs.items() if "default" not in schema]
    inputs = {
        name: moved_to(pointer_to("properties", name), _for_callers(schema)) for name, schema in plan.inputs.items()
    }
    return {"type": "object", "properties": inputs, "required": required, "additionalProperties": False}


def _is_plain_match(schema: Mapping[str, Json], value: Json) -> bool:
    """Spares most runs the import of the validator."""
    kinds = {str: ("string",), int: ("integer", "number"), float: ("number",), bool: ("boolean",)}.get(type(value), ())
    is_plain = schema.keys() <= {"type", "default", "description", "title"}
    return takes_file(schema) or (is_plain and ("type" not in schema or schema["type"] in kinds))

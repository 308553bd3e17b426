"""Reads the root's `inputs` and `keep`."""

from collections.abc import Callable, Mapping

from studio.base.file_values import FILE_SCHEMA
from studio.base.problems import Place, Problem
from studio.base.schemas import JSON_TYPES, as_schema, schema_fault, schema_problem
from studio.base.values import Json
from studio.document.document import Document
from studio.sdk.plan import Plan


def declared_inputs(document: Document, report: Callable[[Problem], None]) -> dict[str, Json] | None:
    """Field → JSON Schema. An entry with a fault is reported, and takes any value."""
    written = document.data.get("inputs")
    if not isinstance(written, dict | list):
        return None
    inputs = {}
    for name, given in (written if isinstance(written, dict) else dict.fromkeys(map(str, written), "")).items():
        schema = _with_files(as_schema(given) if given != "file" else given) if isinstance(given, str | dict) else {}
        if fault := _fault(name, schema):
            report(Problem(f"the input '{name}': {fault}", Place(document.path, key="inputs")))
        inputs[name] = {} if fault else schema
    return inputs


def kept_fields(document: Document) -> list[str]:
    written = document.data.get("keep")
    return [name for name in written if isinstance(name, str)] if isinstance(written, list) else []


def with_modules_kept(plan: Plan, by_path: Mapping[str, list[str]], report: Callable[[Problem], None]) -> list[str]:
    """The root's `keep`, and that of each module which shares the root's fields, as one in a map or a call does not."""
    kept = list(plan.keep)
    for node in (plan.nodes[path] for path, names in by_path.items() if names and path in plan.nodes):
        if any(each.type_name not in ("graph", "loop") for each in plan.around(node)):
            continue
        edges = [edge for each in (plan.root, *plan.around(node)) if each.body for edge in each.body.edges]
        for name in (name for name in by_path[node.path] if name not in kept):
            kept.append(name)
            if narrow := next((edge for edge in edges if edge.keys is not None and name not in edge.keys), None):
                message = f"it keeps '{name}', which the keys of {narrow} leave out: add it there, if it goes that way"
                report(node.problem(message, "source", "warning"))
    return kept


def _with_files(schema: Json) -> Json:
    """JSON Schema has no type `file`."""
    schema = {"type": schema} if schema == "file" else schema
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "file":
        return {key: value for key, value in schema.items() if key != "type"} | FILE_SCHEMA
    inner = {"items": _with_files(schema["items"])} if "items" in schema else {}
    if isinstance(schema.get("properties"), dict):
        inner["properties"] = {name: _with_files(each) for name, each in schema["properties"].items()}
    return schema | inner


def _fault(name: str, schema: dict[str, Json]) -> str:
    if schema.keys() <= {"type", "description", *FILE_SCHEMA} and schema.get("type", "string") in JSON_TYPES:
        return ""
    if problem := schema_problem(schema):
        return f"its JSON Schema is not valid: {problem}"
    fault = schema_fault(name, schema, schema["default"]) if schema.get("default") is not None else ""
    return fault and f"its default does not fit: {fault}"

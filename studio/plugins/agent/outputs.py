"""Which fields an agent writes, and how they are asked for and read from its reply."""

import contextlib
import copy
import functools
import json
import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from studio.sdk import Json, PlannedEdge, PlannedNode
from studio.sdk.helpers import CALLER, as_schema, freeze, schema_errors, schema_fault

DEFAULT_OUTPUT = "message"
_ANNOTATIONS = {"description", "title"}
_OBJECT_START = re.compile(r'\{\s*["}]')
_MOST_CANDIDATES = 1000
_MOST_ENCODINGS = 4
_DECODER = json.JSONDecoder(strict=False)  # Models write real line breaks inside strings.


class MisfitError(Exception):
    """A reply is not what was asked for. The message is for the model as well as the user."""


class ReplyFormat:
    """Any text, even none."""

    schemas: dict[str, Json] | None = None
    """Key → JSON Schema, if the reply is a JSON object."""
    otherwise: dict[str, Json] | None = None
    """The values to take if no reply fits."""
    thinking_output = ""

    def demand(self) -> str:
        """What to add to the prompt."""
        return ""

    def read(self, text: str) -> dict[str, Json]:
        """The values in a reply. Raises `MisfitError`."""
        return {DEFAULT_OUTPUT: text}

    def with_thinking(self, values: dict[str, Json], thinking: str) -> dict[str, Json]:
        if not (field := self.thinking_output):
            return values
        if not isinstance(text := values.get(field), str):
            return {field: thinking} | values
        return values | {field: f"<think>\n{thinking}\n</think>{text}" if thinking else text}

    def object_schema(self) -> Json:
        """For servers that can hold a model to a schema. References would lose their root inside it."""
        if self.schemas is None or '"$ref"' in json.dumps(self.schemas):
            return None
        anything = {"type": ["string", "number", "boolean", "array", "object", "null"]}
        properties = {key: schema if is_typed(schema) else anything for key, schema in self.schemas.items()}
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


class TextFormat(ReplyFormat):
    def __init__(self, key: str) -> None:
        self._key = key

    def read(self, text: str) -> dict[str, Json]:
        if not text.strip():
            raise MisfitError("it is empty")
        return {self._key: text}


class ObjectFormat(ReplyFormat):
    schemas: dict[str, Json]

    def __init__(self, schemas: dict[str, Json], first_if_unclear: bool = False) -> None:
        self.schemas = schemas
        self._choices = {key: each["enum"] for key, each in schemas.items() if first_if_unclear and each.get("enum")}

    def demand(self) -> str:
        lines = ["Reply with one JSON object and nothing else. It has these keys:"]
        for key, schema in self.schemas.items():
            shape = {name: value for name, value in schema.items() if name not in _ANNOTATIONS}
            about = [
                schema.get("description"),
                f"(JSON Schema: {json.dumps(shape, ensure_ascii=False)})" if shape else "",
            ]
            lines.append(f'- "{key}"' + (f": {' '.join(filter(None, about))}" if any(about) else ""))
        return "\n".join(lines)

    def read(self, text: str) -> dict[str, Json]:
        """Of several objects that fit, the last counts: a model gives examples and drafts first."""
        faults = []
        defaults = {key: schema["default"] for key, schema in self.schemas.items() if "default" in schema}
        for found in reversed(list(json_objects(text))):
            if not found or found.keys() & self.schemas.keys():
                found = found | {key: value for key, value in defaults.items() if found.get(key) is None}
            found |= {key: among[0] for key, among in self._choices.items() if found.get(key) not in among}
            if (fault := self._fault(found)) and (decoded := self._decoded(found)) != found:
                found, fault = decoded, self._fault(decoded)
            if not fault:
                return {key: found[key] for key in self.schemas}
            faults.append((sum(key not in found for key in self.schemas), fault))
        raise MisfitError(min(faults, key=lambda each: each[0])[1] if faults else "it holds no valid JSON object")

    def _decoded(self, found: dict[str, Json]) -> dict[str, Json]:
        """Models often write a list or an object as JSON text, at any depth."""
        try:
            decoded: Json = copy.deepcopy(found)
        except RecursionError:
            return found
        for key in self.schemas.keys() & found.keys():
            for _ in range(_MOST_ENCODINGS):
                texts = dict(_misplaced_texts(schema_errors(key, self.schemas[key], decoded[key])))
                if not texts:
                    break
                for path, value in texts.items():
                    *outer, last = key, *path
                    functools.reduce(operator.getitem, outer, decoded)[last] = value
        return dict(decoded)

    def _fault(self, found: dict[str, Json]) -> str:
        if missing := [f'"{key}"' for key in self.schemas if key not in found]:
            return f"it lacks {', '.join(missing)}"
        try:
            freeze(found)
            json.dumps(found, ensure_ascii=False).encode()
        except ValueError as error:
            return str(error)
        faults = (
            schema_fault(key, schema, found[key])
            for key, schema in self.schemas.items()
            if is_typed(schema) and found[key] != schema.get("default", ...)
        )
        return "; ".join(filter(None, faults))


class LenientFormat(ObjectFormat):
    """Makes the best of the first object in a reply, and writes what was wrong with it to a field."""

    def __init__(self, schemas: dict[str, Json], misfit_output: str) -> None:
        self._fields = {schema.get("title", field): field for field, schema in schemas.items()}
        self._misfit_output = misfit_output
        super().__init__({key: schemas[field] for key, field in self._fields.items()})

    def read(self, text: str) -> dict[str, Json]:
        found, values = next(json_objects(text), {}), {}
        for key, field in self._fields.items():
            value = _converted(found.get(key), self.schemas[key])
            values[field] = (self.otherwise or {}).get(field) if value is None else value
        fault = self._fault(found) if found else "it holds no values"
        if not fault and (others := [key for key in found if key not in self.schemas]):
            fault = f"it also has {', '.join(map(json.dumps, others))}"
        return values | {self._misfit_output: f"The reply does not fit: {fault}." if fault else None}

    def object_schema(self) -> Json:
        """A model that is held to it can still say that it has no value, and need not make one up."""
        if whole := super().object_schema():
            whole["properties"] = {key: {"anyOf": [own, {"type": "null"}]} for key, own in whole["properties"].items()}
        return whole


def _converted(value: Json, schema: Json, is_item: bool = False) -> Json:
    """As the schema's type, or None."""
    match schema.get("type"), value:
        case "number" | "integer" as kind, str() | int() | float():
            with contextlib.suppress(ValueError, OverflowError):
                number = float(value) if isinstance(value, float) or "." in str(value) else int(value)
                return number if math.isfinite(number) and (kind == "number" or number == int(number)) else None
        case "boolean", int() if isinstance(value, bool) or not is_item:
            return bool(value)
        case "array", list():
            items = (_converted(each, schema.get("items") or {}, True) for each in value)
            return [each for each in items if each is not None]
        case ("string", str()) | ("object", dict()) | (None | list(), _):
            return value
    return None


def reply_format(schemas: dict[str, Json], first_if_unclear: bool = False) -> ReplyFormat:
    """One text output is the reply itself; anything else is a JSON object."""
    (key, schema), *others = schemas.items()
    is_text = schema.get("type", "string") == "string" and not schema.keys() - _ANNOTATIONS - {"type"}
    return TextFormat(key) if is_text and not others else ObjectFormat(schemas, first_if_unclear)


def output_schemas(node: PlannedNode) -> dict[str, Json]:
    """Key → JSON Schema for each field that the agent writes. Edges lend their descriptions."""
    sent = named_keys([edge for edge in node.outgoing if not edge.on_error])
    outputs = node.settings.outputs
    if not outputs:
        received = named_keys(node.incoming)
        asked = [key for key in sent if key != CALLER or not node.passes_caller]
        outputs = [key for key in asked if key not in received] or asked or [DEFAULT_OUTPUT]
    given = outputs if isinstance(outputs, Mapping) else dict.fromkeys(outputs, "")
    schemas = {key: ({"description": sent[key]} if sent.get(key) else {}) | as_schema(given[key]) for key in given}
    if node.is_member and reply_format(schemas).schemas:  # Or the user would be answered in JSON.
        schemas.setdefault(DEFAULT_OUTPUT, {"type": "string", "description": "your reply to the user", "default": ""})
    return schemas


def named_keys(edges: list[PlannedEdge]) -> dict[str, str]:
    """Key → its first description."""
    keys: dict[str, str] = {}
    for edge in edges:
        for key, description in (edge.keys or {}).items():
            keys[key] = keys.get(key) or description
    return keys


def json_objects(text: str) -> Iterator[dict[str, Json]]:
    """The outermost JSON objects in a reply, whether bare, fenced or amid prose."""
    position = 0
    if text.lstrip().startswith('"{'):  # The whole object as JSON text.
        with contextlib.suppress(ValueError):
            text = _DECODER.decode(text)
    for _ in range(_MOST_CANDIDATES):
        if not (start := _OBJECT_START.search(text, position)):
            return
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.start() + 1)  # What lies inside a broken object is no answer.
        except (ValueError, RecursionError):
            return
        else:
            yield found


def is_typed(schema: Mapping[str, Json]) -> bool:
    return bool(schema.keys() - _ANNOTATIONS)


def _misplaced_texts(errors: Iterable[Any]) -> Iterator[tuple[tuple[str | int, ...], Json]]:
    """Where a text stands in place of the list or object that it spells, and that value."""
    for error in errors:
        yield from _misplaced_texts(error.context)
        if error.validator == "type" and isinstance(error.instance, str):
            with contextlib.suppress(ValueError, RecursionError):
                value = _DECODER.decode(error.instance)
                if (
                    isinstance(value, list | dict)
                    and ("array" if isinstance(value, list) else "object") in error.validator_value
                ):
                    yield tuple(error.absolute_path), value

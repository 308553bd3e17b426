"""Fits a tool's JSON Schema to what model servers accept, and a model's arguments to the schema."""

import json
from collections.abc import Iterator

from studio.sdk import Json

_CHOICES = ("anyOf", "oneOf", "allOf")
_HOLD_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_HOLD_NAMED = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_REFUSED_AT_THE_TOP = (*_CHOICES, "enum", "const", "not", "$ref", "$schema")


def acceptable(schema: Json) -> Json:
    """One tool with an odd schema makes a server refuse the whole request. The tool still checks what it is sent."""
    top = {key: value for key, value in schema.items() if key not in _REFUSED_AT_THE_TOP}
    properties: dict[str, list[Json]] = {}
    for form in _forms(schema, schema):
        for name, inner in _named(form, "properties").items():
            if inner not in properties.setdefault(name, []):
                properties[name].append(inner)
    top["properties"] = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in properties.items()}
    if required := [name for form in _forms(schema, schema, ("allOf",)) for name in _listed(form, "required")]:
        top["required"] = required
    return _mended(top | {"type": "object"})


def _mended(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    if isinstance(mended.get("items"), list):  # How older drafts wrote a tuple.
        mended["prefixItems"] = mended.pop("items")
    if "array" in _types(mended) and not isinstance(mended.get("items"), dict):
        mended["items"] = {"anyOf": mended["prefixItems"]} if mended.get("prefixItems") else {}
    if "required" in mended:
        names = dict.fromkeys(name for name in _listed(mended, "required") if isinstance(name, str))
        mended["required"] = [name for name in names if "properties" not in mended or name in mended["properties"]]
    for key in mended.keys() & _HOLD_ONE:
        mended[key] = _mended(mended[key])
    for key in mended.keys() & {*_CHOICES, "prefixItems"}:
        mended[key] = [_mended(each) for each in _listed(mended, key)]
    for key in mended.keys() & _HOLD_NAMED:
        mended[key] = {name: {} if each is True else _mended(each) for name, each in _named(mended, key).items()}
    return mended


def decoded(arguments: dict[str, Json], schema: Json) -> Json:
    """Models often write a list or an object as JSON text. It is decoded wherever the schema allows no text."""

    def decode(value: Json, schemas: list[Json]) -> Json:
        forms = [form for each in schemas for form in _forms(each, schema)]
        types = {name for form in forms for name in _types(form)}
        if isinstance(value, str) and types & {"array", "object"} and "string" not in types:
            inner = parsed(value)
            value = inner if isinstance(inner, list | dict) else value
        if isinstance(value, list) and forms:
            return [decode(item, [_item(form, index) for form in forms]) for index, item in enumerate(value)]
        if isinstance(value, dict) and forms:
            return {key: decode(item, [_entry(form, key) for form in forms]) for key, item in value.items()}
        return value

    try:
        return decode(arguments, [schema])
    except RecursionError:
        return arguments


def parsed(text: str) -> Json:
    """The value that `text` spells, or `text` itself if it is not JSON that could be sent on."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return text
    return value


def _forms(schema: Json, root: Json, choices: tuple[str, ...] = _CHOICES) -> Iterator[dict[str, Json]]:
    """The schema, and all that it refers to or chooses among."""
    pending, seen = [schema], set()
    for form in pending:
        if isinstance(form, dict) and id(form) not in seen:
            seen.add(id(form))
            yield form
            pending += [_referred(form, root), *(each for key in choices for each in _listed(form, key))]


def _referred(schema: dict[str, Json], root: Json) -> Json:
    start, *path = str(schema.get("$ref")).split("/")
    found = root if start == "#" else None
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _item(schema: dict[str, Json], index: int) -> Json:
    leading = _listed(schema, "prefixItems") or _listed(schema, "items")
    return leading[index] if index < len(leading) else schema.get("items")


def _entry(schema: dict[str, Json], key: str) -> Json:
    return _named(schema, "properties").get(key, schema.get("additionalProperties"))


def _types(schema: dict[str, Json]) -> list[str]:
    return [str(name) for name in _listed(schema, "type") or [schema.get("type")]]


def _listed(schema: dict[str, Json], key: str) -> list[Json]:
    return value if isinstance(value := schema.get(key), list) else []


def _named(schema: dict[str, Json], key: str) -> dict[str, Json]:
    return value if isinstance(value := schema.get(key), dict) else {}

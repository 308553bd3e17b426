"""The JSON Schema of a config class, in the plain form that forms and the search for fields read."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

Schema = Mapping[str, Any]


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> JsonSchemaValue:
        return {}  # One odd field of a plugin should not cost it the whole form.

    def emit_warning(self, kind: str, detail: str) -> None:
        """A default that is not JSON is just not shown."""


@cache
def schema_of(config: type[BaseModel]) -> Schema:
    """Its JSON Schema with references written out and `or null` dropped: an empty field means no value."""
    schema = config.model_json_schema(schema_generator=_Lenient)
    simple: Schema = _simplified(schema, schema.get("$defs", {}), ())
    return simple


def _simplified(schema: Any, definitions: Mapping[str, Schema], inside: tuple[str, ...]) -> Any:
    if not isinstance(schema, Mapping):
        return schema
    result = {key: part for key, part in schema.items() if key not in ("$ref", "$defs", "anyOf")}
    for key in result.keys() & {"items", "additionalProperties"}:
        result[key] = _simplified(result[key], definitions, inside)
    if "properties" in result:
        result["properties"] = {
            key: _simplified(part, definitions, inside) for key, part in result["properties"].items()
        }
    name = schema.get("$ref", "").rpartition("/")[2]
    if name in definitions and name not in inside:
        return {**_simplified(definitions[name], definitions, (*inside, name)), **result}
    options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    return {**_simplified(options[0], definitions, inside), **result} if len(options) == 1 else result

"""The part of JSON Schema to which the Messages API can hold a reply. The agent asks for the rest, and checks it."""

from studio.sdk import Json

_KEPT = ("type", "enum", "const", "description", "title", "required")
_FORMATS = ("date", "time", "date-time", "duration", "email", "hostname", "uri", "uuid", "ipv4", "ipv6")


def enforceable(schema: Json) -> Json:
    """Raises `ValueError` if the server would force another shape, as on an object with free keys."""
    if not isinstance(schema, dict) or schema.keys().isdisjoint(("type", "enum", "const", "anyOf", "oneOf", "allOf")):
        raise ValueError
    kept = {key: schema[key] for key in _KEPT if key in schema}
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "object" in types:
        if not schema.get("properties") or schema.get("additionalProperties") or schema.get("patternProperties"):
            raise ValueError
        kept["properties"] = {name: enforceable(each) for name, each in schema["properties"].items()}
        kept["additionalProperties"] = False
    for key in schema.keys() & {"anyOf", "oneOf", "allOf"}:
        kept[key.replace("one", "any")] = list(map(enforceable, schema[key]))
    if "items" in schema:
        kept["items"] = enforceable(schema["items"])
    if schema.get("format") in _FORMATS:
        kept["format"] = schema["format"]
    return kept

"""Makes up a value that fits a JSON Schema, the same one each time."""

import math
import random
import re
from collections.abc import Mapping
from fractions import Fraction

from studio.sdk import Json, StudioError

LABEL = "[dry run]"
_LENGTHS = (2, 1, 1, 0)
_OPTIONAL_DEPTH = 4
"""Below this only what is required is made, so that a recursive schema ends."""
_MOST_DEPTH = 40
_MOST_VALUES = 100_000
_PATTERN_TRIES = 200
_TYPE_HINTS = {"properties": "object", "required": "object", "items": "array", "minimum": "number", "maximum": "number"}
FORMAT_EXAMPLES = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "dry-run@example.com",
    "uri": "https://example.com/dry-run",
    "duration": "P1D",
    "hostname": "example.com",
    "idn-hostname": "example.com",
    "idn-email": "dry-run@example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "iri": "https://example.com/dry-run",
    "iri-reference": "dry-run",
    "uri-reference": "dry-run",
    "uri-template": "https://example.com/dry-run",
    "json-pointer": "/dry-run",
    "relative-json-pointer": "0/dry-run",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def sample(schema: Json, name: str, variant: int = 0) -> Json:
    """In the first variant booleans are true and numbers as high as allowed, since that ends most review loops."""
    return _Sampler(schema).value(schema, name, variant, 0)


class _Sampler:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._made = 0

    def value(self, schema: Json, name: str, variant: int, depth: int) -> Json:
        """Values of different `variant` differ where the schema allows, for the items of a list."""
        schema = self._flattened(schema, depth)
        if "const" in schema:
            return schema["const"]
        if choices := schema.get("examples") or schema.get("enum"):
            return choices[variant % len(choices)]
        match _type_of(schema):
            case "object":
                return self._object(schema, variant, depth)
            case "array":
                return self._array(schema, name, variant if depth == 0 else 0, depth)
            case "integer" | "number":
                return _number(schema, variant)
            case "boolean":
                return variant % 2 == 0
            case "null":
                return None
        return _text(schema, name, variant)

    def _flattened(self, schema: Json, depth: int) -> dict[str, Json]:
        """`schema` with its reference, its `allOf` and one of its alternatives merged in."""
        self._count(1, depth)
        if not isinstance(schema, Mapping):
            return {}
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.append(self._referred(schema["$ref"]))
        if options := schema.get("anyOf") or schema.get("oneOf"):
            plain = (option for option in options if isinstance(option, Mapping) and "$ref" not in option)
            parts.append(options[0] if depth < _OPTIONAL_DEPTH else next(plain, options[0]))
        merged: dict[str, Json] = {}
        for part in (*(self._flattened(part, depth + 1) for part in parts), schema):
            for key, value in part.items():
                if key == "properties":
                    merged[key] = {**merged.get(key, {}), **value}
                else:
                    merged[key] = [*merged.get(key, ()), *value] if key == "required" else value
        return merged

    def _referred(self, reference: str) -> Json:
        found = self._root
        for part in reference.split("/")[1:]:
            found = found.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(found, Mapping) else None
        return found

    def _object(self, schema: dict[str, Json], variant: int, depth: int) -> Json:
        properties = schema.get("properties", {})
        keys = dict.fromkeys([*(properties if depth < _OPTIONAL_DEPTH else ()), *schema.get("required", ())])
        missing = self._count(schema.get("minProperties", 0) - len(keys), depth)
        keys |= dict.fromkeys(f"key{number}" for number in range(1, missing + 1))
        other = schema.get("additionalProperties")
        return {key: self.value(properties.get(key, other), key, variant, depth + 1) for key in keys}

    def _array(self, schema: dict[str, Json], name: str, variant: int, depth: int) -> Json:
        first = schema.get("prefixItems", [])
        wanted = len(first) or (_LENGTHS[variant % len(_LENGTHS)] if depth < _OPTIONAL_DEPTH else 0)
        count = int(max(min(wanted, schema.get("maxItems", wanted)), schema.get("minItems", 0)))
        rest = schema.get("items", schema.get("contains"))
        schemas = (first[i] if i < len(first) else rest for i in range(count))
        return [self.value(each, f"{name} {i + 1}", variant + i, depth + 1) for i, each in enumerate(schemas)]

    def _count(self, values: int, depth: int) -> int:
        self._made += max(values, 0)
        if depth > _MOST_DEPTH or self._made > _MOST_VALUES:
            raise StudioError('a dry run cannot make up so large a value: give its schema "examples"')
        return int(values)


def _type_of(schema: dict[str, Json]) -> str:
    kind = schema.get("type") or next((kind for key, kind in _TYPE_HINTS.items() if key in schema), "string")
    return kind if isinstance(kind, str) else next((each for each in kind if each != "null"), "null")


def _number(schema: dict[str, Json], variant: int) -> int | float:
    step = Fraction(str(schema.get("multipleOf", 1)))
    whole = _type_of(schema) == "integer"
    if whole:
        step = Fraction(step.numerator)
    bounds = {key: Fraction(str(value)) / step for key, value in schema.items() if key.lower().endswith("imum")}
    tops = [math.floor(bounds["maximum"])] if "maximum" in bounds else []
    tops += [math.ceil(bounds["exclusiveMaximum"]) - 1] if "exclusiveMaximum" in bounds else []
    bottoms = [math.ceil(bounds["minimum"])] if "minimum" in bounds else []
    bottoms += [math.floor(bounds["exclusiveMinimum"]) + 1] if "exclusiveMinimum" in bounds else []
    if not tops:
        number = (max([1, *bottoms]) + variant) * step
    elif not bottoms or max(bottoms) <= min(tops):
        number = max([min(tops) - variant, *bottoms]) * step
    else:  # No whole step lies between the bounds.
        number = (min(bounds.values()) + max(bounds.values())) / 2 * step
    return int(number) if number.denominator == 1 else float(number)


def _text(schema: dict[str, Json], name: str, variant: int) -> str:
    shortest, longest = int(min(schema.get("minLength", 0), _MOST_VALUES)), schema.get("maxLength", math.inf)
    text = FORMAT_EXAMPLES.get(schema.get("format", "")) or f"{LABEL} {name}"
    if variant and not name[-1:].isdigit() and "format" not in schema:
        text += f" {variant + 1}"
    if len(text) > longest:
        text = (text if not variant else f"{variant + 1} {text}")[: int(longest)]
    if "pattern" not in schema:
        return text.ljust(shortest, ".")
    from rstr.xeger import Xeger

    maker = Xeger(random.Random(variant))
    try:
        made = (str(maker.xeger(schema["pattern"])) for _ in range(_PATTERN_TRIES))
        return next((each for each in made if shortest <= len(each) <= longest), text)
    except (re.error, KeyError, ValueError):
        return text

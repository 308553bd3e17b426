import random

import jsonschema
import pytest

from studio.base.problems import StudioError
from studio.plugins.agent.samples import sample


def random_schema(rng, depth=0):
    low = rng.randint(-20, 20)
    size = rng.randint(0, 30)
    leaves = [
        {"type": "integer", "minimum": low, "maximum": low + size},
        {"type": "integer", "exclusiveMinimum": low, "multipleOf": 7},
        {"type": "number", "exclusiveMinimum": low, "exclusiveMaximum": low + 0.5},
        {"type": "number", "exclusiveMaximum": low},
        {"type": "string", "minLength": size, "maxLength": size + 2},
        {"type": "string", "pattern": r"^[A-Z]{2}-\d{3,}$"},
        {"type": ["null", "boolean"]},
        {"enum": ["a", 2]},
        {"const": None},
        {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": size},
        {},
    ]
    if depth == 3 or rng.random() < 0.4:
        return rng.choice(leaves)
    first, second = random_schema(rng, depth + 1), random_schema(rng, depth + 1)
    return rng.choice(
        [
            {"type": "array", "items": first, "minItems": size % 4, "maxItems": 3},
            {"type": "array", "prefixItems": [first, second], "items": False},
            {"properties": {"a": first}, "required": ["a", "b"], "additionalProperties": second},
            {"anyOf": [first, second]},
            {"allOf": [{"properties": {"a": first}, "required": ["a"]}, {"properties": {"b": second}}]},
        ]
    )


def test_a_sample_fits_its_schema():
    rng = random.Random(5)
    for _ in range(300):
        schema = random_schema(rng)
        jsonschema.Draft202012Validator(schema).validate(sample(schema, "x"))


def test_a_recursive_schema_ends():
    tree = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
    schema = {"$defs": {"tree": tree}, "$ref": "#/$defs/tree"}
    jsonschema.validate(sample(schema, "x"), schema)


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"type": "array", "minItems": 10**9}])
def test_an_endless_or_huge_sample_is_refused(schema):
    with pytest.raises(StudioError, match="examples"):
        sample(schema, "x")

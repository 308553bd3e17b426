"""Checks values against JSON Schemas that users write. The library is slow to import, so it is loaded on first use."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from studio.base.patterns import search
from studio.base.problems import StudioError
from studio.base.values import Json

JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_LONGEST_FAULT = 300
_EMAIL = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:.]+(\.[^\s@<>,;:.]+)+")
_EXAMPLES = {"date": "2000-01-01", "date-time": "2000-01-01T00:00:00Z", "time": "00:00:00Z", "duration": "P1D"}


def schema_problem(schema: Json) -> str | None:
    return _schema_problem(json.dumps(schema, default=repr)) if schema.keys() - {"description", "title"} else None


@functools.lru_cache(maxsize=256)
def _schema_problem(text: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(json.loads(text))
    except SchemaError as error:
        return f"{'.'.join(map(str, error.path))}: {error.message}"
    return "a $ref can only point inside the schema (#/…)" if re.search(r'"\$ref": "[^#]', text) else None


def as_schema(given: Json) -> dict[str, Json]:
    """A text stands for a type if it names one, and for a description otherwise."""
    if isinstance(given, Mapping):
        return dict(given)
    return {"type" if given in JSON_TYPES else "description": given} if given else {}


def moved_to(pointer: str, schema: Json) -> Json:
    """The schema as it must read at this JSON pointer inside another, for its references to hold."""
    if isinstance(schema, list | tuple):
        return [moved_to(pointer, each) for each in schema]
    if not isinstance(schema, Mapping) or isinstance(schema.get("$id"), str):
        return schema
    moved = {key: moved_to(pointer, value) for key, value in schema.items()}
    if isinstance(target := schema.get("$ref"), str) and target.partition("/")[0] == "#":
        moved["$ref"] = f"#{pointer}{target[1:]}"
    return moved


def pointer_to(*keys: str) -> str:
    return "".join("/" + quote(key.replace("~", "~0").replace("/", "~1"), safe="") for key in keys)


def schema_errors(key: str, schema: Json, value: Json) -> list[Any]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry keeps a reference from being fetched.
        validator = _validator_class()(schema, registry=Registry(), format_checker=_format_checker())
        return list(validator.iter_errors(value))
    except (Unresolvable, RecursionError) as failure:
        raise StudioError(f"the schema of '{key}' cannot be applied: {failure}") from failure


def schema_fault(key: str, schema: Json, value: Json) -> str:
    from jsonschema.exceptions import best_match

    error = best_match(schema_errors(key, schema, value))
    if error is None:
        return ""
    where = ".".join(map(str, [key, *error.absolute_path]))
    message = error.message if len(error.message) <= _LONGEST_FAULT else f"…{error.message[-_LONGEST_FAULT:]}"
    example = _EXAMPLES.get(error.validator_value) if error.validator == "format" else None
    return f'"{where}": {message}' + (f", such as {example}" if example else "")


@functools.cache
def _format_checker() -> Any:
    from jsonschema import Draft202012Validator, FormatChecker

    checker = FormatChecker(())
    checker.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)
    for name in ("email", "idn-email"):  # The library asks only for an @ somewhere.
        checker.checks(name)(lambda value: not isinstance(value, str) or bool(_EMAIL.fullmatch(value)))
    return checker


@functools.cache
def _validator_class() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern_in_time(_validator: object, pattern: str, value: Json, _schema: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    return validators.extend(Draft202012Validator, {"pattern": pattern_in_time})  # type: ignore[no-untyped-call]

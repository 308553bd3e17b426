"""Finds and replaces the names of fields in a setting, going by the marks in its type's JSON Schema."""

import ast
import json
import keyword
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from studio.base.expressions import parse_template
from studio.base.expressions.functions import FIELD_FUNCTIONS
from studio.base.placeholders import placeholders
from studio.base.problems import StudioError
from studio.base.values import Json, map_strings
from studio.materialize.config_schema import Schema, schema_of
from studio.sdk.node import Node

Role = Literal["reads", "writes", "changes", "names"]
Style = Literal["placeholder", "expression", "name"]
_VARIABLE = re.compile(r"\$\{[^{}]*\}")
_SCOPES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

EDGE_SCHEMAS: dict[str, Schema] = {"keys": {"x-fields": "reads"}, "when": {"x-editor": "expression"}}


class Mention(NamedTuple):
    field: str
    role: Role
    style: Style


class Spelling(NamedTuple):
    """Where an expression names a field, in bytes."""

    field: str
    start: int
    end: int
    is_quoted: bool


Respell = Callable[[Mention], str]


def setting_schema(kind: type[Node], key: str) -> Schema:
    return schema_of(kind.Config).get("properties", {}).get(key.strip().partition(".")[0], {})  # type: ignore[no-any-return]


def naming_role(schema: Schema) -> Role | None:
    """What the node does with the fields that a setting names outright: as its text, its items or its keys."""
    return "writes" if schema.get("x-editor") == "outputs" else schema.get("x-fields")


def mentions_in(kind: type[Node], key: str, value: Json) -> list[Mention]:
    return mentions_by(setting_schema(kind, key), as_whole(key, value))


def mentions_by(schema: Schema, value: Json) -> list[Mention]:
    found: list[Mention] = []

    def note(mention: Mention) -> str:
        found.append(mention)
        return mention.field

    respelled(schema, value, note)
    return found


def as_whole(key: str, value: Json) -> Json:
    """The value of a dotted key, as it would stand in the whole setting."""
    for name in reversed(key.split(".")[1:]):
        value = {name: value}
    return value


def respelled(schema: Schema, value: Json, respell: Respell) -> Json:
    """`value` with each field's name replaced by what `respell` gives for it."""
    if schema.get("x-placeholders"):
        value = map_strings(value, lambda text: _in_prompt(text, respell))
    role = naming_role(schema)
    if isinstance(value, str):
        if role:
            return respell(Mention(value, role, "name"))
        if schema.get("x-editor") == "prompt":
            return _in_prompt(value, respell)
        if schema.get("x-editor") == "jinja":
            return _in_template(value, respell)
        return _in_expression(value, respell) if schema.get("x-editor") == "expression" else value
    if isinstance(value, list | tuple):
        items = {"x-fields": role} if role else schema.get("items")
        return [respelled(items, item, respell) for item in value] if items else value
    if isinstance(value, Mapping):
        known, others = schema.get("properties", {}), schema.get("additionalProperties")
        others = others if isinstance(others, Mapping) else {}
        return {
            respell(Mention(key, role, "name")) if role else key: respelled(known.get(key, others), item, respell)
            for key, item in value.items()
        }
    return value


def _in_prompt(text: str, respell: Respell) -> str:
    for each in reversed(placeholders(text)):
        if (name := respell(Mention(each.field, "reads", "placeholder"))) != each.field:
            text = text[: each.start + 1] + name + text[each.start + 1 + len(each.field) :]
    return text


def _in_template(text: str, respell: Respell) -> str:
    try:
        template = parse_template(text, False)
    except StudioError:
        return text
    names = {old: new for old in template.names if (new := respell(Mention(old, "reads", "expression"))) != old}
    if not names:
        return text
    # Where the template has a name of its own like the new one, the old name goes on standing for the field.
    return template.renamed(names) or "".join(f"{{% set {old} = {new} %}}" for old, new in names.items()) + text


def _in_expression(text: str, respell: Respell) -> str:
    written = text.encode()
    for each in reversed(expression_fields(text)):
        if (name := respell(Mention(each.field, "reads", "expression"))) != each.field:
            quote = written[each.start : each.start + 1].decode()
            is_word = name.isidentifier() and not keyword.iskeyword(name)
            new = quote + name + quote if each.is_quoted else name if is_word else f"get({json.dumps(name)})"
            written = written[: each.start] + new.encode() + written[each.end :]
    return written.decode()


@lru_cache(maxsize=8192)
def expression_fields(text: str) -> list[Spelling]:
    """In the order of the text. One that is no expression names none."""
    masked = _VARIABLE.sub(lambda found: "_" * len(found[0].encode()), text)
    lines = f"(\n{masked}\n)".encode().splitlines(keepends=True)
    try:
        found = list(_field_nodes(ast.parse(b"".join(lines), "<expression>", "eval"), frozenset()))
    except (SyntaxError, ValueError, RecursionError):
        return []

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[1 : (line or 1) - 1])) + (column or 0)

    spellings = (
        Spelling(name, offset(at.lineno, at.col_offset), offset(at.end_lineno, at.end_col_offset), is_quoted)
        for name, at, is_quoted in found
        if name.strip("_") and (is_quoted or name not in ("true", "false", "null"))
    )
    return sorted(spellings, key=lambda each: each.start)


def _field_nodes(node: ast.AST, bound: frozenset[str]) -> Iterator[tuple[str, ast.expr, bool]]:
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name) if name not in bound:
            yield name, node, False
        case ast.Call(ast.Name(function), arguments):
            parts.remove(node.func)
            match arguments:
                case [ast.Constant(str(name)) as first, *_] if function in FIELD_FUNCTIONS:
                    yield name, first, True
                case [value, _] if function == "isinstance":
                    parts = [value]
        case ast.keyword("key", ast.Name()):
            return
        case ast.Lambda(arguments):
            bound |= {each.arg for each in arguments.args}
    if isinstance(node, _SCOPES):
        for loop in node.generators:
            yield from _field_nodes(loop.iter, bound)
            bound |= {each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)}
            parts = [*(part for part in parts if part is not loop), *loop.ifs]
    for part in parts:
        yield from _field_nodes(part, bound)

"""Turns a Python function into a tool, with a schema from its hints and docstring."""

import functools
import inspect
import json
import re
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_jsonable_python

from studio.document.problems import StudioError
from studio.document.values import Json
from studio.engine.code import call_function
from studio.tools.tool import Tool, ToolError

_ARGUMENT_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):[ \t]*\n((?:[ \t]+.*\n?|\n)*)", re.M)
_GOOGLE_ENTRY = re.compile(r"^([ \t]+)(\w+)(?: *\(.*?\))?: *(.*(?:\n\1[ \t]+.*)*)", re.M)
_NUMPY_SECTION = re.compile(r"^Parameters\n-+\n((?:(?!.+\n-{3,}$).*\n?)*)", re.M)
_NUMPY_ENTRY = re.compile(r"^(\w+)(?: *:.*)?\n((?:[ \t]+.*\n?)+)", re.M)
_SPHINX_ENTRY = re.compile(r"^:param (?:.* )?(\w+): *(.*(?:\n[ \t]+.*)*)\n?", re.M)


def function_tool(function: Callable[..., Any], name: str = "") -> Tool:
    """A function whose `read_only` attribute is true is taken to have no side effects."""
    inner = function.func if isinstance(function, functools.partial) else function
    name = name or getattr(inner, "__name__", type(inner).__name__)
    description, documented = _read_docstring(inspect.getdoc(inner) or "")
    try:
        parameters = _parameters(function, inner)
        arguments = _arguments_model(parameters, documented)
        schema = _without_titles(arguments.model_json_schema())
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise StudioError(f"the parameters of the tool '{name}' cannot be described as JSON: {reason}") from error

    async def call(given: dict[str, Json]) -> str:
        try:
            checked = arguments.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"the arguments do not fit ({'; '.join(faults)})") from error
        values = {parameter.name: value for parameter, (_, value) in zip(parameters, checked, strict=True)}
        leading = [values.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        try:
            result = await call_function(function, *leading, **values)
            return result if isinstance(result, str) else _as_json(result)
        except ToolError:
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error

    return Tool(name, description, schema, call, read_only=getattr(inner, "read_only", False) is True)


def _as_json(result: object) -> str:
    return json.dumps(to_jsonable_python(result, bytes_mode="base64", fallback=str), ensure_ascii=False)


def _parameters(function: Callable[..., Any], inner: Callable[..., Any]) -> list[inspect.Parameter]:
    hints = typing.get_type_hints(inner, include_extras=True) if inspect.isroutine(inner) else {}
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    return [
        each.replace(annotation=hints.get(each.name, Any if each.annotation is each.empty else each.annotation))
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in fixed
    ]


def _arguments_model(parameters: list[inspect.Parameter], documented: dict[str, str]) -> type[BaseModel]:
    # Fields go by alias, since a parameter may be called `schema`, `json` or `_id`, which pydantic keeps for itself.
    fields: dict[str, Any] = {}
    for position, each in enumerate(parameters):
        described: dict[str, Any] = {"description": documented[each.name]} if each.name in documented else {}
        annotation = typing.Annotated[each.annotation, Field(alias=each.name, **described)]  # type: ignore[name-defined]
        fields[f"argument_{position}"] = (annotation, ... if each.default is each.empty else each.default)
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


def _without_titles(schema: dict[str, Json]) -> dict[str, Json]:
    """Titles repeat the names, and cost tokens in every request."""
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return schema


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and what the Google, NumPy or Sphinx style says of each parameter."""
    entries = _SPHINX_ENTRY.findall(text)
    for section in _ARGUMENT_SECTION.findall(text):
        entries += [(name, words) for _, name, words in _GOOGLE_ENTRY.findall(section)]
    for section in _NUMPY_SECTION.findall(text):
        entries += _NUMPY_ENTRY.findall(section)
    for pattern in (_SPHINX_ENTRY, _ARGUMENT_SECTION, _NUMPY_SECTION):
        text = pattern.sub("", text)
    return text.strip(), {name: " ".join(words.split()) for name, words in entries}

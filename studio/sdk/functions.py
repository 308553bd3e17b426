"""Turns a Python function into a tool, with a schema from its hints and docstring."""

import functools
import inspect
import json
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_jsonable_python

from studio.base.causes import UnknownEffectError, is_out_of_files, leaves_effect_unknown
from studio.base.code import call_function
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.sdk.tool import Tool, ToolContext, ToolError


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

    async def call(given: dict[str, Json], _context: ToolContext | None = None) -> str:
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
        except (ToolError, UnknownEffectError):
            raise
        except (Exception, SystemExit) as error:
            if is_out_of_files(error):
                raise
            if isinstance(error, Exception) and leaves_effect_unknown(error):
                raise UnknownEffectError(f"the tool {name} raised {type(error).__name__}: {error}") from error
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
    import docstring_parser

    docstring = docstring_parser.parse(f"\n{text}")  # The first line's indentation would not count.
    parameters = [each for each in docstring.params if each.args[0] != "attribute"]
    if not parameters:
        return text, {}
    docstring.meta = [each for each in docstring.meta if each not in parameters]
    documented = {each.arg_name: " ".join(each.description.split()) for each in parameters if each.description}
    return docstring_parser.compose(docstring).strip(), documented

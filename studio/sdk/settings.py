"""The base of every node type's config, and field types from which the inspector picks its widgets."""

import os
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import core_schema

from studio.base.expressions import parse_expression
from studio.base.names import LIFECYCLES
from studio.sdk.plan import PlannedResource, ResourceRef

_AS_GIVEN = core_schema.plain_serializer_function_ser_schema(
    lambda ref: ref.resource.make() if ref.resource.make else {f"${ref.lifecycle}": ref.resource.name}
)


def editor_hint(name: str) -> Any:
    """Marks a field's JSON Schema with `x-editor`, which names the widget that edits it."""
    return Field(json_schema_extra={"x-editor": name})


def folded(default: Any, *, even_if_given: bool = False, **options: Any) -> Any:
    """A `Field` that is seldom needed, which the inspector folds away until it has a value."""
    marks = {"x-fold": "always" if even_if_given else "until given", **options.pop("json_schema_extra", {})}
    return Field(default, json_schema_extra=marks, **options)


def resource_schema(role: str) -> dict[str, Any]:
    return {"type": "object", "propertyNames": {"enum": list(LIFECYCLES)}, "x-editor": f"resource:{role}"}


def resource_of(role: str) -> Any:
    """Annotates a `ResourceRef` field that takes a resource with this `Resource.role`."""

    def check(value: object) -> ResourceRef:
        value = getattr(value, "value", value)  # It may be wrapped in `Shared`.
        if hasattr(value, "role") and hasattr(value, "open"):  # One resource given to another, in Python.
            live: Any = value
            value = ResourceRef("shared", PlannedResource(live.type_name, type(live), {}, make=lambda: live))
        if not isinstance(value, ResourceRef):
            raise ValueError(f'expected a {role} resource, written {{"$shared": "NAME"}} or {{"$factory": "NAME"}}')
        kind = value.resource.kind
        if kind is not None and not kind.serves(role):
            raise ValueError(f"'{value.resource.name}' is a {kind.role} resource, but a {role} is needed here")
        return value

    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(check, serialization=_AS_GIVEN),
        lambda _schema, _handler: resource_schema(role),
    )


def _checked_expression(text: str) -> str:
    parse_expression(text)
    return text


def _keeping_text(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    """Pydantic would make a plain `str` of text that remembers which of its parts came from vars."""
    return value if isinstance(value, str) else validate(value)


def _as_paths(value: Any) -> Any:
    paths = [value] if isinstance(value, str | os.PathLike) else value
    is_list = isinstance(paths, list | tuple)
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in paths] if is_list else paths


Paths = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_as_paths), editor_hint("paths")]
"""Folders and files. One may be given without a list."""
PromptText = Annotated[str, WrapValidator(_keeping_text), WithJsonSchema({"type": "string", "x-editor": "prompt"})]
"""Text with `{field}` placeholders."""
ExpressionText = Annotated[
    str, AfterValidator(_checked_expression), WithJsonSchema({"type": "string", "x-editor": "expression"})
]
CodeText = Annotated[str, WithJsonSchema({"type": "string", "x-editor": "code"})]
"""`file.py:name` or `module:name`."""
VERBATIM = object()
SourceText = Annotated[str, VERBATIM, WithJsonSchema({"type": "string", "x-editor": "python"})]
"""Python code. Neither vars nor placeholders are put into it."""
JinjaText = Annotated[str, VERBATIM, WithJsonSchema({"type": "string", "x-editor": "jinja"})]
"""A Jinja template, which has its own way to name fields."""
TargetName = Annotated[str, WithJsonSchema({"type": "string", "x-editor": "target"})]
"""The name of a node that an outgoing edge leads to."""


ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
"""Annotates a choice of lower-case words, so that it may be written in any letter case."""


class Settings(BaseModel):
    """Base of node and resource configs. A field's description is its help in the inspector and the schema."""

    # Building is deferred so that a run pays only for the types that it uses.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True)


class Leftover(Settings):
    """What an import could not carry over. It is a problem of its node until the user deletes it."""

    warning: str = Field(title="What")
    settings: Any = Field(None, title="Original", description="The settings as they were written in the original.")
    blocks: bool = Field(False, title="Stops a run", description="It is an error, and not only a warning.")


class NodeConfig(Settings):
    attributes: dict[str, Any] = folded({}, description="Read-only context. It travels only if an edge names it.")
    timeout: float | None = folded(None, gt=0, title="Time limit", description="Seconds after which the node fails.")
    retries: int = folded(0, ge=0, description="How often to run the node again after it fails.")
    retry_wait: float = folded(0, ge=0, title="Wait before a retry", description="Seconds, at least.")
    not_imported: list[Leftover] = Field(
        [],
        description="What the import could not carry over. Delete each entry once you have dealt with it.",
        json_schema_extra={"x-fold": "unless given"},
    )

"""The shape of a graph file. A node's `config` is checked by its type, when the graph is materialized."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from studio.base.expressions import parse_expression
from studio.base.faults import faults_of
from studio.base.names import endpoint, name_problem
from studio.base.patterns import compile_pattern
from studio.base.problems import Place, Problem, suggestion
from studio.document.document import FORMAT
from studio.sdk.settings import ANY_CASE


def _name(text: str, allow_reserved: bool = False) -> str:
    if problem := name_problem(text.strip(), allow_reserved=allow_reserved):
        raise ValueError(problem)
    return text.strip()


def _expression(text: str) -> str:
    if "${" not in text:  # With vars it can be checked only once they are replaced.
        parse_expression(text)
    return text


def _pattern(text: str) -> str:
    if "${" not in text:
        compile_pattern(text)
    return text


Name = Annotated[str, AfterValidator(_name)]
FreeName = Annotated[str, AfterValidator(lambda text: _name(text, allow_reserved=True))]
"""The name of something that no edge leads to, so that the ports' names are free."""
Stripped = Annotated[str, AfterValidator(str.strip)]
Endpoint = Annotated[str, AfterValidator(endpoint)]
Condition = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value), AfterValidator(_expression)
]


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, json_schema_extra={"patternProperties": {"^x-": {}}}
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        given = {key: value for key, value in data.items() if not str(key).startswith("x-")}
        if unknown := [f"unknown key '{key}'{suggestion(str(key), known)}" for key in given if key not in known]:
            raise ValueError(", ".join(unknown))
        return given


class EdgeSpec(Spec):
    source: Endpoint = Field(alias="from", description="A node's name, ENTRY or CONTROLLER.")
    target: Endpoint = Field(alias="to", description="A node's name, EXIT, CONTROLLER or TERMINATE.")
    keys: list[Stripped] | dict[Stripped, str] | None = Field(
        None, description="The fields to carry, as a list or key → description. Without it, every field."
    )
    choice: str | None = Field(
        None, description="From a barrier: fire only for this answer. An answer that has no edge then ends the run."
    )
    when: Condition | None = Field(None, description="Fire only if this holds for the source's resulting state.")
    on: Annotated[Literal["error"] | None, ANY_CASE] = Field(None, description="Fire only when the source fails.")
    trigger: bool = Field(True, description="If false, bring data without starting the target.")
    breaks: bool = Field(False, alias="break", description="Make this round the last of each cycle that it leaves.")


class SelectorSpec(Spec):
    """All the parts that are given must hold."""

    type: Stripped | list[Stripped] | None = Field(None, description="One or more node types. Subtypes match.")
    name: Stripped | list[Stripped] | None = Field(None, description="One or more exact names.")
    name_regex: Annotated[str, AfterValidator(_pattern)] | None = Field(None, description="From the name's start.")
    template: Stripped | list[Stripped] | None = Field(None, description="A template, or one derived from it.")
    where: Condition | None = Field(None, description="An expression over name, type and path.")
    path: str | None = Field(None, description="segment > segment, where * is one segment and ** any number.")
    exact: bool = Field(False, description="The path filter must match the whole path below the rule's owner.")


class RuleSpec(Spec):
    mode: Annotated[Literal["default", "override"], ANY_CASE] = Field(
        description="A default fills a key that nothing gave; an override beats the node and its templates."
    )
    select: SelectorSpec | None = Field(None, description="Which nodes it applies to. Without it, all.")
    set: dict[str, Any] = Field(description="Config key → value.")
    title: str = ""
    enabled: bool = True


class DeclarationSpec(Spec):
    type: Stripped | None = Field(None, description="A node type. Give this or a template.")
    template: Stripped | None = Field(None, description="A template of this file, or FILE#Name.")
    title: str = Field("", description="Free text, shown in place of the name.")
    description: str = Field("", description="What it is for.")
    config: dict[str, Any] = Field({}, description="Settings. Each key replaces the template's.")
    rules: list[RuleSpec] = Field([], description="Rules that apply only inside this container.")
    sealed: bool = Field(False, description="Exempt from rules.")

    @model_validator(mode="after")
    def _has_one_base(self) -> Self:
        if (self.type is None) == (self.template is None):
            raise ValueError("give either 'type' or 'template'" + (", not both" if self.type is not None else ""))
        return self


class TemplateSpec(DeclarationSpec):
    """A reusable node."""


class NodeSpec(DeclarationSpec):
    name: Name = Field(description="Letters, digits, _ and -. Unique in its graph.")


class NoteSpec(Spec):
    text: str = ""
    at: tuple[float, float] = (0, 0)
    size: tuple[float, float] | None = None
    color: str = ""


class TriggerSpec(Spec):
    """Starts runs while the graph is served. Give one of `schedule`, `every` and `folder`."""

    schedule: Stripped = Field("", description="As in cron: minute, hour, day, month and weekday, such as 0 7 * * 1-5.")
    timezone: Stripped = Field("", description="Of the schedule, such as Europe/Oslo. Without it, the server's.")
    every: float | None = Field(None, ge=1, le=10**9, description="Seconds from one run to the next.")
    folder: Stripped = Field("", description="Each new file in it starts a run. Relative to this file.")
    pattern: Stripped = Field("*", description="Such as *.pdf, or **/* for subfolders too. Separate several by commas.")
    into: Stripped = Field("", description="The input that takes the file. Without it, the only one that can.")
    create: bool = Field(False, description="Make the folder if it is missing.")
    input: dict[str, Any] = Field({}, description="The fields that each run is given.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [key for key in ("schedule", "every", "folder") if getattr(self, key)]
        if len(kinds) != 1:
            raise ValueError("give one of 'schedule', 'every' and 'folder'" + f", not {len(kinds)}" * bool(kinds))
        for key, kind in {"timezone": "schedule", "pattern": "folder", "into": "folder", "create": "folder"}.items():
            if key in self.model_fields_set and kind not in kinds:
                raise ValueError(f"'{key}' goes only with '{kind}'")
        return self


class GraphSpec(Spec):
    json_schema: str = Field("", alias="$schema", description="For text editors; not read.")
    format: int = Field(FORMAT, description="The version of the file format.")
    name: FreeName = Field(description="The first segment of every path.")
    id: str = Field("", description="What its runs and threads belong to, wherever the file lies. Else its path.")
    description: str = ""
    inputs: dict[str, str | dict[str, Any]] | list[str] | None = Field(
        None, description="The fields that a run takes: name → a type, a description or a JSON Schema."
    )
    keep: list[str] = Field([], description="The output fields that a thread carries into its next turn.")
    triggers: list[TriggerSpec] = Field([], description="What starts runs while the graph is served.")
    vars: dict[str, Any] = Field({}, description="Values for ${NAME}.")
    attributes: dict[str, Any] = Field({}, description="Read-only context for every node.")
    reducers: dict[str, Any] = Field({}, description="Key → how rival writes to it are combined.")
    max_rounds: int | None = Field(None, ge=1, description="The most rounds of a drawn cycle.")
    resources: dict[str, dict[str, Any]] = Field({}, description="Name → a type and its settings.")
    templates: dict[FreeName, TemplateSpec] = {}
    nodes: list[NodeSpec] = []
    edges: list[EdgeSpec] = []
    rules: list[RuleSpec] = []
    layout: dict[str, Any] = Field({}, description="Declaration → [x, y] on the canvas.")
    notes: dict[str, NoteSpec] = Field({}, description="Notes on the canvas, keyed like the layout.")


S = TypeVar("S", bound=Spec)


def read_spec(kind: type[S], data: object, place: Place) -> tuple[S | None, list[Problem]]:
    """`data` as a `kind`, or None and what is wrong with it."""
    try:
        return kind.model_validate(data), []
    except ValidationError as error:
        return None, [Problem(message, replace(place, key=key or place.key)) for key, message in _faults(error)]


def _faults(error: ValidationError) -> Iterator[tuple[str, str]]:
    seen = set()
    for fault in faults_of(error):
        # Pydantic reports each branch of a union, under the branch's name.
        key = ".".join(takewhile(lambda part: "[" not in part, fault.path))
        if key not in seen:
            seen.add(key)
            yield key, fault.message

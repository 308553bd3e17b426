"""What `${NAME}` and a resource's name mean at one place in the tree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from studio.base.names import LIFECYCLES
from studio.base.problems import Place, Problem, StudioError, choices_hint, suggestion
from studio.base.values import Json
from studio.base.variables import variable_names
from studio.document.secrets import resource_without_secrets
from studio.materialize.live import LiveResource
from studio.materialize.validation import complaints
from studio.sdk.plan import PlannedResource, ResourceRef
from studio.sdk.registry import resource_types

NOTHING: Mapping[str, Any] = {}
"""Stands for every missing object, so that it has one identity to be cached by."""


@dataclass(frozen=True, eq=False, slots=True)
class Unit:
    """A file, as the place where the names written in it resolve."""

    file: Path | None
    linked: Scope | None = None
    """For a file that only lends its templates: its own vars and resources."""

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()


@dataclass(frozen=True, eq=False, slots=True)
class Scope:
    vars: Mapping[str, Json] = field(default_factory=dict)
    given: Mapping[str, Json] = field(default_factory=dict)
    """Those of `vars` that a run or a container set. Only they beat the vars of a linked file."""
    resources: Mapping[Unit, Mapping[str, PlannedResource]] = field(default_factory=dict)

    def vars_for(self, unit: Unit) -> Mapping[str, Json]:
        return {**self.vars, **unit.linked.vars, **self.given} if unit.linked else self.vars

    def resources_for(self, unit: Unit) -> Mapping[str, PlannedResource]:
        if unit in self.resources or not unit.linked:
            return self.resources.get(unit, NOTHING)
        return unit.linked.resources[unit]

    def resource(self, name: object, unit: Unit) -> PlannedResource:
        known = self.resources_for(unit)
        if not isinstance(name, str):
            raise StudioError("$shared and $factory take the name of a resource")
        if name.strip() in known:
            return known[name.strip()]
        hint = suggestion(name, known)
        if not hint and any(name in others for others in self.resources.values()):
            hint = "; a name resolves in the file where it is written, so declare it there or on the container"
        raise StudioError(f"there is no resource '{name}'{hint}")

    def with_vars(self, defaults: Mapping[str, Json], given: Mapping[str, Json]) -> Scope:
        inherited = {name: value for name, value in self.given.items() if name not in defaults}
        return replace(self, vars={**self.vars, **defaults, **given}, given={**inherited, **given})

    def with_resources(self, unit: Unit, resources: Mapping[str, PlannedResource]) -> Scope:
        return replace(self, resources={**self.resources, unit: {**self.resources_for(unit), **resources}})


def plan_resources(
    written: Mapping[str, tuple[Json, Place]], variables: Mapping[str, Json], around: Mapping[str, PlannedResource]
) -> tuple[dict[str, PlannedResource], list[Problem]]:
    """Resources that are declared together. They may name each other, and those `around` them."""
    planned = {name: _plan_resource(name, entry, place, variables) for name, (entry, place) in written.items()}
    problems = []
    for name, resource in planned.items():
        try:
            _link(resource, {**around, **planned})
        except StudioError as error:
            problems.append(Problem(str(error), resource.place))
        else:
            problems += _resource_problems(written[name][0], resource)
    return planned, problems


def lifecycle_of(value: object) -> str | None:
    """`$shared` or `$factory`, if `value` names a resource."""
    if isinstance(value, dict) and len(value) == 1:
        return next((key for key in value if key in LIFECYCLES), None)
    return None


def _link(resource: PlannedResource, known: Mapping[str, PlannedResource]) -> None:
    for key, value in resource.config.items():
        if lifecycle := lifecycle_of(value):
            name = str(value[lifecycle]).strip()
            if name not in known:
                raise StudioError(f"its {key} names '{name}', but there is no such resource{suggestion(name, known)}")
            if resource in (chain := list(known[name].walk())):
                names = " → ".join(each.name for each in (resource, *chain[: chain.index(resource) + 1]))
                raise StudioError(f"resources name each other in a circle: {names}")
            resource.refs = {**resource.refs, key: ResourceRef("shared", known[name])}


def _plan_resource(name: str, written: Json, place: Place, variables: Mapping[str, Json]) -> PlannedResource:
    place = Place(place.file, place.declaration, resource=name)
    if not isinstance(written, dict):
        return PlannedResource(name, None, {}, variables, place)
    config = {key: value for key, value in written.items() if key != "type" and not key.startswith("x-")}
    if isinstance(written, LiveResource):
        return PlannedResource(name, written.kind, config, variables, place, written.make)
    kind = resource_types().get(str(written.get("type", "")).strip().lower())
    return PlannedResource(name, kind, config, variables, place)


def _resource_problems(written: Json, resource: PlannedResource) -> list[Problem]:
    if resource.make:
        return []
    if resource.kind is None:
        return [Problem(_unknown_type(written), resource.place)]
    problems = []
    if resource_without_secrets(written)[1]:
        message = "it holds a secret, which a file must not: write ${NAME}, and set NAME in the environment or in .env"
        problems.append(Problem(message, resource.place, severity="warning"))
    try:
        resource.kind.Config.model_validate({**resource.config, **resource.refs})
    except ValidationError as error:
        owner = f"the type '{resource.kind.type_name}'"
        for path, kind, message, value in complaints(error, resource.kind.Config, owner):
            # What a variable will hold is known only when the resource is opened.
            if not (isinstance(value, str) and variable_names(value)) or kind == "extra_forbidden":
                problems.append(Problem(message, replace(resource.place, key=path[0] if path else "")))
    return problems


def _unknown_type(written: Json) -> str:
    known = resource_types()
    name = written.get("type") if isinstance(written, dict) else None
    if not isinstance(name, str):
        return f'a resource is an object with a "type"; there are: {", ".join(known)}'
    return f"there is no resource type '{name}'{choices_hint(name, known)}"

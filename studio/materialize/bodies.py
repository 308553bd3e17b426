"""Works out what is inside one placement of a container: its lists, its scope, its reducers and its rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from studio.base.code import Code, code_file, split_reference
from studio.base.names import DELEGATES
from studio.base.problems import Place, Problem, StudioError, suggestion
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.state.reducers import BUILT_IN, Reducer
from studio.materialize.catalog import Written
from studio.materialize.context import Context
from studio.materialize.declarations import RuleList, declare_root, part
from studio.materialize.inputs import kept_fields
from studio.materialize.resolution import Resolved
from studio.materialize.scopes import NOTHING, Scope, Unit, plan_resources
from studio.sdk.plan import DEFAULT_MAX_ROUNDS, PlannedNode


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a container hands down to everything inside it."""

    scope: Scope
    reducers: Mapping[str, Reducer] = field(default_factory=dict)
    max_rounds: int = DEFAULT_MAX_ROUNDS


@dataclass(frozen=True, slots=True)
class Inside:
    nodes: Written
    edges: Written
    surroundings: Surroundings
    rules: tuple[RuleList, ...] = ()
    """Those of its module."""


class Bodies:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._memo = context.memo
        self._reducers: dict[tuple[Resolved, int], tuple[Mapping[str, Reducer], object]] = {}

    def root_scope(self, document: Document, given: Mapping[str, Json]) -> Scope:
        unit = self._context.catalog.unit_of(document)
        variables, resources = part(document.data, "vars"), part(document.data, "resources")
        key = ("root", unit, id(variables), id(resources), repr(dict(given)))
        scope, problems = self._memo.get(key, _root_scope, unit, variables, resources, dict(given))
        for problem in problems:
            self._context.report(problem)
        return scope

    def of_file(self, node: PlannedNode, document: Document, around: Surroundings) -> Inside:
        """The inside of the root or of a module. The file's attributes go under those of `node`."""
        data, unit, place = document.data, self._context.catalog.unit_of(document), Place(document.path)
        given = (data.get("attributes"), data.get("reducers"), data.get("max_rounds"))
        layers = self._memo.get(("file", unit, *map(id, given)), declare_root, *given, unit)
        resolved = self._context.resolved(layers, (), around.scope, place, node.path)
        if node.place == place:
            node.config, node.settings, node.origins = resolved.config, resolved.settings, resolved.origins
        elif resolved.config.get("attributes") and resolved.settings and node.settings:
            _add_attributes(node, resolved)
        rules = data.get("rules")
        listing = (self._memo.get(("rules", id(rules), unit), RuleList, rules, place, unit),) if rules else ()
        nodes, edges = (Written(data.get(key) or (), place, unit) for key in ("nodes", "edges"))
        return Inside(nodes, edges, self._under(resolved, around, node.path), listing)

    def of_container(self, node: PlannedNode, resolved: Resolved, unit: Unit, around: Surroundings) -> Inside:
        module = self._module(node, resolved)
        around = replace(around, scope=self._scope(node, resolved, module, around.scope))
        if module is None:
            nodes, edges = (self._listed(key, node, resolved, unit) for key in ("nodes", "edges"))
            return Inside(nodes, edges, self._under(resolved, around, node.path))
        self._context.kept_by_modules[node.path] = kept_fields(module)
        inside = self.of_file(node, module, around)
        return replace(inside, surroundings=self._under(resolved, inside.surroundings, node.path))

    def of_delegates(self, node: PlannedNode, resolved: Resolved, unit: Unit, around: Surroundings) -> Inside:
        nodes = self._listed(DELEGATES, node, resolved, unit)
        return Inside(nodes, replace(nodes, items=()), around)

    def _module(self, node: PlannedNode, resolved: Resolved) -> Document | None:
        source = resolved.config.get("source")
        if source is None or any(place and place.key.startswith("source") for _, place in resolved.faults):
            return None
        offer = resolved.winner_for("source", "path")
        place, nodes = offer.origin.place, resolved.winners.get("nodes")
        if nodes and nodes.origin.value and replace(nodes.origin.place, key=place.key) == place:
            self._context.report(Problem("give either a source or nodes, not both", place, node.path))
        try:
            return self._context.modules.of_source(source, offer.unit.folder)
        except StudioError as error:
            self._context.catalog.report_error(error, place, node.path)
            return None

    def _listed(self, key: str, node: PlannedNode, resolved: Resolved, unit: Unit) -> Written:
        offer = resolved.winners.get(key)
        if offer is None:
            return Written((), node.place, unit)
        place = Place(offer.origin.place.file, offer.origin.place.declaration)
        if not isinstance(offer.origin.value, list | None):
            self._context.report(Problem(f"'{key}' must be a list, in [ ]", offer.origin.place, node.path))
            return Written((), place, offer.unit)
        return Written(offer.origin.value or (), place, offer.unit)

    def _scope(self, node: PlannedNode, resolved: Resolved, module: Document | None, outer: Scope) -> Scope:
        data = module.data if module else NOTHING
        variables, resources = part(data, "vars"), part(data, "resources")
        has_resources = bool(resources or resolved.config.get("resources"))
        if not (has_resources or variables or resolved.config.get("vars")):
            return outer
        unit = self._context.catalog.unit_of(module) if module else None
        # With the path in the key, each placement gets resources of its own.
        key = ("scope", outer, resolved, unit, id(variables), id(resources), has_resources and node.path)
        scope, problems = self._memo.get(key, _inner_scope, outer, resolved, unit, variables, resources)
        for problem in problems:
            self._context.report(problem, node.path)
        return scope

    def _under(self, resolved: Resolved, around: Surroundings, path: str) -> Surroundings:
        settings = resolved.settings
        if settings is None or not (settings.reducers or settings.max_rounds):
            return around
        key = (resolved, id(around.reducers))
        if key not in self._reducers:
            own = {name: self._reducer(name, resolved, path) for name in settings.reducers}
            self._reducers[key] = {**around.reducers, **own}, around.reducers
        return Surroundings(around.scope, self._reducers[key][0], settings.max_rounds or around.max_rounds)

    def _reducer(self, name: str, resolved: Resolved, path: str) -> Reducer:
        written, offer = resolved.settings.reducers[name], resolved.winner_for("reducers", name)
        if callable(written):
            return written  # type: ignore[no-any-return]
        text = str(written).strip()
        if text.lower() in BUILT_IN:
            return text.lower()
        if ":" not in text:
            hint = suggestion(text, BUILT_IN) or f"; there are: {', '.join(BUILT_IN)}, and file.py:function"
            fault: str | None = f"there is no reducer '{text}'{hint}"
        elif not (fault := Code(text, offer.unit.folder).problem()):
            file = code_file(text, offer.unit.folder)
            return f"{file}:{split_reference(text)[1]}" if file else text
        self._context.report(Problem(f"for the field '{name}', {fault}", offer.origin.place, path))
        return "collect"


def _add_attributes(node: PlannedNode, module: Resolved) -> None:
    shown = {**module.config["attributes"], **node.config.get("attributes", {})}
    node.config = {**node.config, "attributes": shown}
    node.origins = {"attributes": module.origins["attributes"], **node.origins}
    node.settings = node.settings.model_copy(
        update={"attributes": {**module.settings.attributes, **node.settings.attributes}}
    )


def _root_scope(
    unit: Unit, variables: Mapping[str, Json], resources: Mapping[str, Json], given: Mapping[str, Json]
) -> tuple[Scope, list[Problem]]:
    scope = Scope().with_vars(variables, given)
    planned, problems = plan_resources(
        {name: (each, Place(unit.file)) for name, each in resources.items()}, scope.vars, {}
    )
    return scope.with_resources(unit, planned), problems


def _inner_scope(
    outer: Scope, resolved: Resolved, module: Unit | None, variables: Mapping[str, Json], resources: Mapping[str, Json]
) -> tuple[Scope, list[Problem]]:
    problems: list[Problem] = []
    scope = outer.with_vars(variables, _object(resolved.config.get("vars")))
    if module:
        written = {name: (each, Place(module.file)) for name, each in resources.items()}
        planned, problems = plan_resources(written, scope.vars, {})
        scope = scope.with_resources(module, planned)
    by_unit: dict[Unit, dict[str, tuple[Json, Place]]] = {}
    for name, each in _object(resolved.config.get("resources")).items():
        offer = resolved.winner_for("resources", name)
        by_unit.setdefault(offer.unit, {})[name] = each, offer.origin.place
    for unit, written in by_unit.items():
        planned, more = plan_resources(written, scope.vars_for(unit), scope.resources_for(unit))
        problems += more
        # As with vars, what a container declares replaces its module's own.
        for owner in (unit, module) if module else (unit,):
            scope = scope.with_resources(owner, planned)
    return scope, problems


def _object(value: Any) -> Mapping[str, Json]:
    return value if isinstance(value, dict) else NOTHING

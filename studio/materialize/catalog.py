"""Looks up templates, in their own file or a linked one, and reads the node lists of bodies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from studio.base.names import name_problem
from studio.base.problems import GraphError, Place, Problem, StudioError, suggestion
from studio.base.values import Json
from studio.document.document import Document, is_node
from studio.document.spec import GraphSpec, NodeSpec, TemplateSpec, read_spec
from studio.materialize.declarations import Declaration, Offer, declare, part
from studio.materialize.memo import Memo
from studio.materialize.modules import Modules
from studio.materialize.scopes import Scope, Unit, plan_resources
from studio.materialize.validation import MOST_HINTS

MAX_DERIVATIONS = 1000
_CHECKED_APART = {
    "triggers",
    "nodes",
    "edges",
    "rules",
    "templates",
    "resources",
    "vars",
    "layout",
    "notes",
    "attributes",
    "reducers",
    "max_rounds",
}
_SHAPES: dict[str, type | tuple[type, ...]] = {
    "type": (str, type),
    "template": str,
    "title": str,
    "config": dict,
    "rules": list,
    "sealed": bool,
}
"""What is still used of a declaration that has a fault."""


@dataclass(frozen=True, eq=False, slots=True)
class Written:
    """A `nodes` or `edges` list, with the declaration that holds it."""

    items: Sequence[Mapping[str, Any]]
    place: Place
    unit: Unit

    @classmethod
    def of(cls, offer: Offer | None) -> Self | None:
        """None unless `offer` gives a list."""
        if offer is None or not isinstance(offer.origin.value, list):
            return None
        return cls(offer.origin.value, Place(offer.origin.place.file, offer.origin.place.declaration), offer.unit)


class Catalog:
    def __init__(self, memo: Memo, modules: Modules, report: Callable[[Problem], None]) -> None:
        self.root_scope = Scope()
        self._memo = memo
        self._modules = modules
        self._report = report
        self._misses = 0
        self._documents: dict[Unit, Document] = {}
        self._templates: dict[tuple[Unit, str], Declaration | None] = {}
        self._members: dict[tuple[int, Place, Unit], dict[str, Declaration]] = {}

    def unit_of(self, document: Document) -> Unit:
        # Two inline modules may have one name, and so one made-up path.
        inline = id(document) if document.path and document.path.name.endswith("inline)") else None
        unit = self._memo.get(("unit", document.path, inline), Unit, document.path)
        if unit not in self._documents:
            self._documents[unit] = document
            own = {key: value for key, value in document.data.items() if key not in _CHECKED_APART}
            for problem in read_spec(GraphSpec, own, Place(document.path))[1]:
                self._report(problem)
        return unit

    def members(self, nodes: Written) -> dict[str, Declaration]:
        key = (id(nodes.items), nodes.place, nodes.unit)
        if key not in self._members:
            self._members[key] = self._read_members(nodes)
        return self._members[key]

    def check_templates(self, unit: Unit) -> None:
        """Report what is wrong with a file's templates, also with those that nothing uses."""
        for name in part(self._documents[unit].data, "templates"):
            if message := name_problem(name, allow_reserved=True):
                self._report(Problem(message, Place(unit.file, f"@{name}")))
            else:
                self.template(name, unit, Place(unit.file))

    def template(self, reference: str, unit: Unit, user: Place) -> Declaration | None:
        """The template that `reference` names in `unit`. A failure is reported at `user`."""
        chain: dict[tuple[Unit, str], Mapping[str, Any]] = {}
        base = None
        while reference:
            try:
                unit, name = self._locate(reference.strip(), unit)
                if (unit, name) in self._templates:
                    base = self._templates[unit, name]
                    break
                if (unit, name) in chain:
                    names = " → ".join([*(earlier for _, earlier in chain), name])
                    raise StudioError(f"templates derive from each other in a circle: {names}")
            except StudioError as error:
                self.report_error(error, user)
                break
            chain[unit, name] = written = self._documents[unit].data["templates"][name]
            reference, user = written.get("template") or "", Place(unit.file, f"@{name}")
        for (unit, name), written in reversed(chain.items()):
            if base and len(base.templates) >= MAX_DERIVATIONS:
                self._report(Problem(f"templates derive past the limit of {MAX_DERIVATIONS:,} steps", base.place))
                base = None
            base = self._templates[unit, name] = self._declared(written, name, "@", unit, base)
        return base

    def report_error(self, error: StudioError, place: Place, path: str = "") -> None:
        if isinstance(error, GraphError):
            self._report(Problem(f"it names a file that cannot be used: {error}", place, path))
        else:
            self._report(Problem(str(error), place, path))

    def _read_members(self, nodes: Written) -> dict[str, Declaration]:
        unit, prefix = nodes.unit, f"{nodes.place.declaration}>" if nodes.place.declaration else ""
        members: dict[str, Declaration] = {}
        for written in nodes.items:
            if not is_node(written):
                self._report(Problem('each item of "nodes" is an object with a "name"', nodes.place))
                continue
            name, base, reference = written["name"].strip(), None, written.get("template")
            if reference and isinstance(reference, str):
                base = self._templates.get((unit, reference))
                base = base or self.template(reference, unit, Place(unit.file, prefix + name))
            declaration = self._declared(written, name, prefix, unit, base)
            if name not in members:
                members[name] = declaration
            else:
                self._report(Problem(f"two nodes are named '{name}'; names are unique in a graph", declaration.place))
        return members

    def _declared(
        self, written: Mapping[str, Any], name: str, prefix: str, unit: Unit, base: Declaration | None
    ) -> Declaration:
        declaration = self._memo.get(
            (id(written), name, prefix, unit, base), _declare, written, name, prefix, unit, base
        )
        for problem in declaration.problems:
            self._report(problem)
        return declaration

    def _locate(self, reference: str, unit: Unit) -> tuple[Unit, str]:
        file, _, name = reference.rpartition("#")
        if file:
            document = self._modules.of_file(file, unit.folder)
            unit = unit if document.path == unit.file else self._linked_unit(document)
        known = part(self._documents[unit].data, "templates")
        if name not in known:
            self._misses += 1
            hint = suggestion(name, known) if self._misses <= MOST_HINTS else ""
            raise StudioError(f"there is no template '{name}'{f' in {file}' if file else ''}{hint}")
        return unit, name

    def _linked_unit(self, document: Document) -> Unit:
        variables, resources = part(document.data, "vars"), part(document.data, "resources")
        key = ("linked", document.path, id(variables), id(resources), self.root_scope)
        unit, problems = self._memo.get(key, _link, document, variables, resources, self.root_scope)
        if unit not in self._documents:
            self._documents[unit] = document
            for problem in problems:
                self._report(problem)
        return unit


def _declare(written: Mapping[str, Any], name: str, prefix: str, unit: Unit, base: Declaration | None) -> Declaration:
    place = Place(unit.file, prefix + name)
    # Rules are checked one by one, so that a bad one spoils no other. From Python, the type may be a class.
    checked = {key: "node" if isinstance(value, type) else value for key, value in written.items() if key != "rules"}
    spec, problems = read_spec(TemplateSpec if prefix == "@" else NodeSpec, checked, place)
    if spec is None:
        written = {key: value for key, value in written.items() if isinstance(value, _SHAPES.get(key, ()))}
    declaration = declare(written, name, place, unit, base)
    declaration.problems += problems
    return declaration


def _link(
    document: Document, variables: Mapping[str, Json], resources: Mapping[str, Json], root: Scope
) -> tuple[Unit, list[Problem]]:
    visible = {**root.vars, **variables, **root.given}
    written = {name: (each, Place(document.path)) for name, each in resources.items()}
    planned, problems = plan_resources(written, visible, {})
    by_unit: dict[Unit, Any] = {}
    unit = Unit(document.path, Scope(variables, resources=by_unit))
    by_unit[unit] = planned
    return unit, problems

"""Checks the templates that nothing places, as far as that can be done without a placement."""

from dataclasses import replace

from studio.base.problems import Place, Problem
from studio.document.document import Document
from studio.materialize.binding import is_plain
from studio.materialize.catalog import Catalog, Written
from studio.materialize.context import Context
from studio.materialize.declarations import Declaration, Layers
from studio.materialize.resolution import Resolved, resolve
from studio.materialize.scopes import Scope
from studio.materialize.wiring import uses_vars, wire
from studio.sdk.container import Container
from studio.sdk.plan import Plan


def unused_template_warnings(document: Document, plan: Plan, context: Context) -> list[Problem]:
    """They are warnings, as no run can meet them. Vars, resources and missing settings may come with a placement."""
    used = {name for node in plan.nodes.values() for name in node.templates} if document.templates else set()
    found: list[Problem] = []
    catalog = Catalog(context.memo, context.modules, found.append)
    catalog.root_scope = context.catalog.root_scope
    unit, seen = catalog.unit_of(document), set()
    pending = [catalog.template(name, unit, Place(unit.file)) for name in document.templates if name not in used]
    while pending:
        declaration = pending.pop()
        if declaration and declaration.layers not in seen:
            seen.add(declaration.layers)
            resolved = context.memo.get(("unused", declaration.layers), _without_placement, declaration.layers)
            found += [Problem(message, place) for message, place in resolved.faults if place]
            pending += _checked_body(declaration, resolved, catalog, found)
    return [replace(problem, severity="warning") for problem in found]


def _without_placement(layers: Layers) -> Resolved:
    bound = {offer.key for offer in layers.offers if offer.key != "nodes" and not is_plain(offer.origin.value)}
    offers = tuple(offer for offer in layers.offers if offer.key not in bound)
    return resolve(replace(layers, offers=offers), (), Scope())


def _checked_body(owner: Declaration, resolved: Resolved, catalog: Catalog, found: list[Problem]) -> list[Declaration]:
    """The nodes written inside `owner`. What is wrong with their edges is added to `found`."""
    kind = owner.layers.kind
    nodes, edges = (Written.of(resolved.winners.get(key)) for key in ("nodes", "edges"))
    if not (kind and issubclass(kind, Container) and nodes):
        return []
    members = catalog.members(nodes)
    if edges and not uses_vars(edges.items):
        found += wire(edges.items, list(members), kind, edges.place, None).problems
    return list(members.values())

"""Walks down from the root and makes a planned node for each placement."""

from collections.abc import Sequence
from dataclasses import replace

from studio.base.limits import MAX_CONTAINER_DEPTH, MAX_NODES
from studio.base.names import DELEGATES
from studio.base.problems import Place, Problem
from studio.materialize.bodies import Bodies, Inside
from studio.materialize.catalog import Written
from studio.materialize.context import Context
from studio.materialize.declarations import Declaration, RuleList
from studio.materialize.resolution import Resolved
from studio.materialize.rules import Rule, RuleSet
from studio.materialize.wiring import Wiring, uses_vars, wire
from studio.sdk.container import Container
from studio.sdk.node import takes_delegates
from studio.sdk.plan import PlannedBody, PlannedNode

TOO_MANY = f"its templates and modules expand past the limit of {MAX_NODES:,} nodes"
_MAX_EDGES = 10 * MAX_NODES

_Active = Sequence[tuple[RuleSet, int]]
"""The rule sets in force, earliest first, each with the state of its path filters."""


class Expansion:
    def __init__(self, context: Context, bodies: Bodies) -> None:
        self.uses: dict[Resolved, list[PlannedNode]] = {}
        self.rule_sets: dict[RuleSet, str] = {}
        """Each with the path of its first owner."""
        self.complete = True
        self._context = context
        self._bodies = bodies
        self._count = self._edge_count = 0
        self._top_only = False
        self._trail: list[Written] = []
        self._endless: set[int] = set()
        self._wirings: dict[tuple[object, ...], Wiring] = {}
        self._with_vars: dict[int, bool] = {}
        self._checked: set[tuple[Declaration, Resolved, Wiring]] = set()

    def stay_at_top(self) -> None:
        """Expand no container. The root's own nodes are still planned, so that the editor can mend the file."""
        self._top_only = True

    def fill(self, owner: PlannedNode, inside: Inside, rule_lists: Sequence[RuleList], active: _Active) -> None:
        """Give `owner` its body. The body is left empty if it cannot be expanded."""
        around, nodes = inside.surroundings, inside.nodes
        owner.body = body = PlannedBody(
            {},
            [],
            nodes.place,
            inside.edges.place,
            around.reducers,
            around.max_rounds,
            around.scope.resources_for(nodes.unit),
            around.scope.vars_for(nodes.unit),
        )
        members = self._context.catalog.members(nodes)
        self._edge_count += len(inside.edges.items)
        if self._edge_count > _MAX_EDGES:
            self._context.report(Problem(f"the graph expands past the limit of {_MAX_EDGES:,} edges"))
        if self._edge_count > _MAX_EDGES or not self._may_enter(owner, nodes, len(members)):
            self.complete = False
            return
        wiring = self._wiring(owner, inside, members)
        body.edges = wiring.edges
        active = [*self._own_rules(owner, inside, rule_lists), *active]
        self._trail.append(nodes)
        hands_off = owner.hands_off
        for name, declaration in members.items():
            body.nodes[name] = self._node(declaration, f"{owner.path}>{name}", inside, wiring, active, hands_off)
        self._trail.pop()

    def _node(
        self, declared: Declaration, path: str, inside: Inside, wiring: Wiring, active: _Active, is_member: bool
    ) -> PlannedNode:
        name, layers, kind = declared.name, declared.layers, declared.layers.kind
        rules: tuple[Rule, ...] = ()
        stepped = [(rule_set, rule_set.matcher.paths.step(state, name)) for rule_set, state in active]
        if kind and not declared.sealed:
            for rule_set, state in stepped:
                rules += rule_set.pick(state, declared, kind, path)
        resolved = self._context.resolved(layers, rules, inside.surroundings.scope, declared.place, path)
        node = PlannedNode(
            name,
            path,
            layers.type_name,
            kind,
            declared.place,
            resolved.config,
            resolved.settings,
            resolved.origins,
            declared.templates,
            declared.title,
            declared.sealed,
            None,
            wiring.incoming[name],
            wiring.outgoing[name],
            declared.description,
            is_member=is_member,
        )
        self.uses.setdefault(resolved, []).append(node)
        for problem in declared.problems:
            self._context.report(problem, path)
        if declared.is_container:
            inner = self._bodies.of_container(node, resolved, inside.nodes.unit, inside.surroundings)
            self.fill(node, inner, declared.rule_lists, [entry for entry in stepped if entry[1]])
            self._check(node)
        elif DELEGATES in resolved.winners and takes_delegates(kind):
            inner = self._bodies.of_delegates(node, resolved, inside.nodes.unit, inside.surroundings)
            if inner.nodes.items:
                self.fill(node, inner, declared.rule_lists, [entry for entry in stepped if entry[1]])
            self._check(node)
        elif (declared, resolved, wiring) not in self._checked:
            self._checked.add((declared, resolved, wiring))
            self._check(node)
        return node

    def _check(self, node: PlannedNode) -> None:
        if node.kind is None or node.settings is None:
            return
        for each in node.settings.not_imported:
            self._context.report(node.problem(each.warning, "not_imported", "error" if each.blocks else "warning"))
        try:
            for problem in node.kind.check(node):
                self._context.report(problem)
        except Exception as error:  # A plugin's fault must not keep the file from opening.
            self._context.report(node.problem(f"the type '{node.type_name}' could not check this node: {error!r}"))

    def _may_enter(self, owner: PlannedNode, nodes: Written, size: int) -> bool:
        if not size:
            return True
        if id(nodes.items) in self._endless or self._count > MAX_NODES:
            return False
        if self._top_only and (self._trail or size > MAX_NODES):
            return False
        self._count += size
        again = next((index for index, outer in enumerate(self._trail) if outer.items is nodes.items), None)
        if again is not None:
            self._endless.update(id(outer.items) for outer in self._trail[again:])
            chain = " → ".join(_label(outer.place) for outer in (*self._trail[again:], nodes))
            fault = f"an include cycle: {chain}"
        elif len(self._trail) > MAX_CONTAINER_DEPTH:
            fault = f"containers are nested past the limit of {MAX_CONTAINER_DEPTH} levels"
        elif self._count > MAX_NODES:
            fault = TOO_MANY
        else:
            return True
        self._context.report(owner.problem(fault))
        return False

    def _own_rules(self, owner: PlannedNode, inside: Inside, rule_lists: Sequence[RuleList]) -> _Active:
        memo, scope = self._context.memo, inside.surroundings.scope
        active = []
        for listing in (*inside.rules, *rule_lists):
            rule_set = memo.get((listing, scope), RuleSet, listing, scope, memo)
            self.rule_sets.setdefault(rule_set, owner.path)
            active.append((rule_set, rule_set.matcher.paths.start(owner.path.split(">"))))
        return active

    def _wiring(self, owner: PlannedNode, inside: Inside, members: dict[str, Declaration]) -> Wiring:
        edges, scope = inside.edges, inside.surroundings.scope
        kind = owner.kind if owner.kind and issubclass(owner.kind, Container) else Container
        if id(edges.items) not in self._with_vars:
            self._with_vars[id(edges.items)] = uses_vars(edges.items)
        with_vars = self._with_vars[id(edges.items)]
        key = (id(edges.items), edges.place, kind, with_vars and scope)
        wiring = self._wirings.get((*key, id(members)))
        if wiring is None:
            names, variables = tuple(members), scope.vars_for(edges.unit) if with_vars else None
            wiring = self._context.memo.get((*key, names), wire, edges.items, names, kind, edges.place, variables)
            self._wirings[*key, id(members)] = wiring
            self._report_wiring(owner, wiring, members, kind)
        return wiring

    def _report_wiring(
        self, owner: PlannedNode, wiring: Wiring, members: dict[str, Declaration], kind: type[Container]
    ) -> None:
        for problem in wiring.problems:
            self._context.report(replace(problem, path=owner.path))
        message = f"no edge leads here from {kind.start}, so this node never runs"
        for name in () if takes_delegates(owner.kind) else wiring.unreachable:
            self._context.report(Problem(message, members[name].place, f"{owner.path}>{name}", "warning"))


def _label(place: Place) -> str:
    if place.declaration:
        return place.declaration.replace("@", "template ", 1)
    return place.file.name if place.file else "this graph"

"""Checks that a person's choice counts: each `choice` can be chosen, and nothing acts whatever the answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from studio.base.names import EXIT
from studio.base.problems import Problem, StudioError, suggestion
from studio.materialize.mentions import expression_fields, mentions_in
from studio.materialize.order import running_order, start_of, unconditional_edges
from studio.sdk.container import Container
from studio.sdk.node import Choices
from studio.sdk.plan import Plan, PlannedEdge, PlannedNode

_Known = frozenset[str]
"""The fields that hold the answer, or something made from it."""


def choice_problems(plan: Plan, severity: Literal["error", "warning"]) -> Iterator[Problem]:
    """`severity` is that of what earlier releases allowed. It also fills in the loops' `holds_back`."""
    for owner in (plan.root, *plan.nodes.values()):
        for edge in owner.body.edges if owner.body else ():
            if edge.choice is not None and owner.body and (fault := _fault(edge, owner.body.nodes.get(edge.source))):
                place = replace(owner.body.edges_place, edge=edge.index, key="choice")
                yield Problem(f"{edge}: {fault}", place)
    for node in plan.nodes.values():
        if not (asked := _choices(node)) or not asked.options:
            continue
        if asked.default is not None and asked.default not in asked.options:
            yield node.problem(f"{asked.default!r} is not one of the choices", "default", severity)
        if len(asked.options) == 1:
            continue
        for loop in (each for each in plan.around(node) if _ends_by_answer(each, node, asked)):
            if actor := _Search(plan, node, asked).actor_after(loop):
                loop.holds_back = actor.path
        if actor := _Search(plan, node, asked).actor():
            message = (
                f"{actor.path} follows it and acts whatever the answer, even after '{asked.options[-1]}'. Give the "
                f"edge that leads there a choice, such as '{asked.options[0]}', or let that node name '{asked.field}'"
            )
            yield node.problem(message, "choices", severity)


def _choices(node: PlannedNode | None) -> Choices | None:
    return node.sound_kind.choices(node) if node and node.sound_kind else None


def _ends_by_answer(container: PlannedNode, barrier: PlannedNode, asked: Choices) -> bool:
    kind, known = container.sound_kind, frozenset([asked.field])
    if not (kind and issubclass(kind, Container) and container.body):
        return False
    leaving = [edge for edge in container.body.edges if edge.target in kind.ends[1:]]
    tests = [*kind.pass_conditions(container).values(), *(edge.when.text for edge in leaving if edge.when)]
    return any(_names(text, known) for text in tests) or any(e.choice and e in barrier.outgoing for e in leaving)


def _fault(edge: PlannedEdge, source: PlannedNode | None) -> str:
    if source and source.settings is None:
        return ""
    if not (asked := _choices(source)) or not asked.options:
        return "only an edge from a barrier with choices can have a choice"
    if edge.on_error:
        return "an edge for a failure cannot have a choice, since there is no answer then"
    if edge.choice not in asked.options:
        hint = suggestion(str(edge.choice), asked.options) or f"; they are {', '.join(asked.options)}"
        return f"'{edge.choice}' is not one of the choices{hint}"
    return ""


class _Search:
    """Follows the flow from a barrier, as far as nothing on the way has read its answer."""

    def __init__(self, plan: Plan, barrier: PlannedNode, asked: Choices) -> None:
        self._plan, self._barrier, self._asked = plan, barrier, asked
        self._pending: list[tuple[PlannedNode, PlannedEdge, _Known]] = []
        self._seen: set[tuple[str, str]] = set()

    def actor(self) -> PlannedNode | None:
        barrier, known = self._barrier, frozenset([self._asked.field])
        owner = self._owner(barrier)
        edges = [edge for edge in barrier.outgoing if not edge.on_error]
        every, sure = set(self._asked.options), set[str]()
        if owner.body and every <= {edge.choice for edge in edges}:
            # Then nothing ends the run, and a choice decides nothing if its target is reached anyway.
            rank = running_order(owner.body, start_of(owner))
            sure = {name for name in self._always_started(owner) if rank.get(name, -1) > rank.get(barrier.name, 0)}
            sure |= {EXIT} if every <= {edge.choice for edge in edges if edge.target == EXIT} else set()
        self._follow(owner, [edge for edge in edges if edge.choice is None or edge.target in sure], known)
        return self._first_actor()

    def actor_after(self, container: PlannedNode) -> PlannedNode | None:
        self._follow(self._owner(container), container.outgoing, frozenset([self._asked.field]))
        return self._first_actor()

    def _first_actor(self) -> PlannedNode | None:
        for owner, edge, known in self._pending:
            assert owner.body
            if node := owner.body.nodes.get(edge.target):
                if found := self._through(owner, node, known):
                    return found
            else:
                self._leave(owner, edge.target, known)
        return None

    def _owner(self, node: PlannedNode) -> PlannedNode:
        return next(self._plan.around(node), self._plan.root)

    def _always_started(self, owner: PlannedNode) -> set[str]:
        assert owner.body
        sure, reached = unconditional_edges(owner.body), [start_of(owner)]
        for name in reached:
            edges = (edge for edge in sure if edge.source == name != self._barrier.name and edge.trigger)
            reached += {edge.target for edge in edges if edge.target in owner.body.nodes}.difference(reached)
        return set(reached)

    def _follow(self, owner: PlannedNode, edges: list[PlannedEdge], known: _Known) -> None:
        for edge in edges:
            if not _is_guarded(edge, known) and (owner.path, edge.target) not in self._seen:
                self._seen.add((owner.path, edge.target))
                self._pending.append((owner, edge, known))

    def _enter(self, container: PlannedNode, known: _Known) -> None:
        assert container.body
        self._follow(container, [edge for edge in container.body.edges if edge.source == start_of(container)], known)

    def _leave(self, container: PlannedNode, port: str, known: _Known) -> None:
        kind = container.sound_kind
        if container is self._plan.root or not kind or not issubclass(kind, Container):
            return
        if port == kind.start:
            if any(_names(text, known) for text in kind.pass_conditions(container).values()):
                return
            self._enter(container, known)
        self._follow(self._owner(container), container.outgoing, known)

    def _through(self, owner: PlannedNode, node: PlannedNode, known: _Known) -> PlannedNode | None:
        """Gives the node if it acts without reading the answer, and else goes on."""
        if (kind := node.sound_kind) is None or node is self._barrier:
            return None
        try:
            guessed_reads, guessed_writes = kind.guessed_fields(node)
            writes = None if node.is_container else kind.writes(node)
            mentions = (each for key, value in node.config.items() for each in mentions_in(kind, key, value))
            reads = {*kind.reads(node), *guessed_reads, *(each.field for each in mentions if each.role == "reads")}
        except StudioError:  # The node's own check reports it.
            return None
        is_told = not known.isdisjoint(reads)
        if node.is_container:
            if not is_told:
                self._enter(node, known)
            return None
        if not is_told and kind.acts(node):
            return node
        written = guessed_writes if writes is None else list(writes)
        # A model that routes is sent every field. Code whose result does not show may choose its edges, or fail.
        if any(kind.routes(node)) and (is_told or kind.kind_metadata.token_cost):
            return None
        if is_told and (written is None or "raise " in str(node.config.get("code"))):
            return None
        known = known.union(written or ()) if is_told else known.difference(written or ())
        self._follow(owner, [edge for edge in node.outgoing if not (is_told and edge.choice)], known)
        return None


def _is_guarded(edge: PlannedEdge, known: _Known) -> bool:
    """Its condition reads the answer, or has switched it off."""
    return edge.when is not None and (edge.when.text.lower() == "false" or _names(edge.when.text, known))


def _names(expression: str, fields: _Known) -> bool:
    return any(each.field in fields for each in expression_fields(expression))

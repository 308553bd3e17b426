"""The flow as the editor asks about it: what surely arrives, and who writes, carries and reads one field."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import and_
from weakref import WeakKeyDictionary

from studio.base.names import CALLER
from studio.materialize.flow import ANY_INPUT, ANY_WRITE, ATTRIBUTES, TASK, Flow, flow_of
from studio.materialize.mentions import Mention, mentions_in
from studio.materialize.order import running_order, start_of, unconditional_edges
from studio.sdk.plan import Plan, PlannedBody, PlannedEdge, PlannedNode

_ALWAYS = object()


@dataclass(frozen=True, slots=True)
class Reach:
    fields: dict[str, list[str]]
    """Each field or attribute that may arrive → where from: a node's name, `input` or `attributes`."""
    open: bool
    """Others may arrive too, from the run's input or from a node whose writes only running it can tell."""
    maybe: frozenset[str]
    """Those of `fields` that some branch, or the first pass, lacks."""


@dataclass(frozen=True, slots=True)
class FieldUse:
    writers: frozenset[str]
    readers: frozenset[str]
    """Both hold paths of nodes."""
    edges: Mapping[tuple[str, int], bool]
    """The path of a container and the index of an edge that can carry the field → whether it surely does."""
    is_input: bool


def fields_reaching(plan: Plan, path: str) -> Reach:
    """What the node at `path` can read. A port such as `root>sub>EXIT` is a path too."""
    flow = flow_of(plan)
    fields, sure = flow.sources(path), set(flow.names_in(_index_of(plan).arriving.get(path, 0)))
    maybe = frozenset(name for name, sources in fields.items() if name not in sure and ATTRIBUTES not in sources)
    return Reach(fields, bool(flow.arriving.get(path, ANY_WRITE) & (ANY_INPUT | ANY_WRITE)), maybe)


def field_use(plan: Plan, name: str) -> FieldUse:
    known = _index_of(plan).uses
    if name not in known:
        known[name] = _use(plan, name)
    return known[name]


def reads_caller(plan: Plan) -> bool:
    """Also where it could do without, and in code. Any other graph would only send it to its models."""
    flow, alike = flow_of(plan), {id(node.config): node for node in plan.nodes.values()}.values()
    guessed = (node.sound_kind.guessed_fields(node)[0] for node in alike if node.sound_kind)
    is_named = CALLER in (*flow.inputs, *flow.positions, *flow.subjects, *flow.from_input)
    return is_named or bool(field_use(plan, CALLER).readers) or any(CALLER in names for names in guessed)


def field_names(plan: Plan) -> list[str]:
    """The run's inputs, then what its nodes are known to write."""
    flow = flow_of(plan)
    written = (name for node in plan.nodes.values() for name in flow.uses_of(node)[1] or ())
    return list(dict.fromkeys([*flow.inputs, *written]))


def fields_read(plan: Plan, node: PlannedNode) -> list[str]:
    """Those that it needs, and those that it uses if they are there."""
    named = (each.field for each in mentions_of(plan, node) if each.role in ("reads", "changes"))
    return list(dict.fromkeys([*flow_of(plan).uses_of(node)[0], *named]))


def fields_written(plan: Plan, node: PlannedNode) -> list[str]:
    """By it, or by the nodes inside it."""
    if node.body and node.is_container:
        return list(dict.fromkeys(name for each in node.body.nodes.values() for name in fields_written(plan, each)))
    return list(flow_of(plan).uses_of(node)[1] or ())


def mentions_of(plan: Plan, node: PlannedNode) -> list[Mention]:
    known, kind = _index_of(plan).mentions, node.sound_kind
    if kind and id(node.config) not in known:
        known[id(node.config)] = [each for key, value in node.config.items() for each in mentions_in(kind, key, value)]
    return known.get(id(node.config), [])


def _use(plan: Plan, name: str) -> FieldUse:
    flow, index = flow_of(plan), _index_of(plan)
    is_input = name in flow.inputs
    bit = flow.bit(name) if name in flow.positions else 0
    edges = {}
    for owner in (plan.root, *plan.nodes.values()):
        for edge in owner.body.edges if owner.body else ():
            sent = (flow.arriving if edge.on_error else flow.sent).get(f"{owner.path}>{edge.source}", 0)
            passes = sent & (bit | is_input * ANY_INPUT) or (edge.on_error and name == "error")
            if passes if edge.keys is None else name in edge.keys:
                edges[owner.path, edge.index] = bool(index.carried.get((owner.path, edge.index), 0) & bit)
    nodes = plan.nodes.values()
    return FieldUse(
        frozenset(node.path for node in nodes if name in (flow.uses_of(node)[1] or ())),
        frozenset(node.path for node in nodes if name in fields_read(plan, node)),
        edges,
        is_input,
    )


_indexes: WeakKeyDictionary[Plan, _Index] = WeakKeyDictionary()


def _index_of(plan: Plan) -> _Index:
    if plan not in _indexes:
        _indexes[plan] = _Index(plan.root, flow_of(plan))
    return _indexes[plan]


class _Index:
    """The fields that are there on every way to a place, and what has been looked up in one plan."""

    def __init__(self, root: PlannedNode, flow: Flow) -> None:
        self.arriving: dict[str, int] = {}
        self.carried: dict[tuple[str, int], int] = {}
        self.uses: dict[str, FieldUse] = {}
        self.mentions: dict[int, list[Mention]] = {}
        self._flow = flow
        self._through(root, flow.named(flow.inputs.keys() - flow.late))

    def _through(self, node: PlannedNode, arriving: int) -> int:
        self.arriving[node.path] = arriving
        for delegate in node.delegates.values():
            self._through(delegate, self._flow.bit(TASK))
        if node.body and node.body.nodes and node.hands_off:
            return reduce(and_, [self._through(member, arriving) for member in node.body.nodes.values()])
        if node.body and node.is_container:
            return arriving | self._inside(node, node.body, arriving)
        return arriving | self._flow.named(self._flow.uses_of(node)[1] or ())

    def _inside(self, owner: PlannedNode, body: PlannedBody, entering: int) -> int:
        start, unconditional = start_of(owner), unconditional_edges(body)
        sent: dict[str, tuple[object, int]] = {start: (_ALWAYS, entering)}

        def joined(edges: Iterable[PlannedEdge]) -> tuple[object, int]:
            """Edges that hang on the same choice fire together, so their fields add up. Of others, any may be all."""
            by_choice: dict[object, int] = {}
            starting = set()
            for edge in edges:
                if edge.source in sent:
                    choice, fields = sent[edge.source]
                    choice = choice if edge in unconditional else edge
                    by_choice[choice] = by_choice.get(choice, 0) | self._across(owner, edge, fields)
                    starting |= {choice} if edge.trigger else set()
            common = reduce(and_, (by_choice[choice] for choice in starting)) if starting else 0
            choice = _ALWAYS if _ALWAYS in starting else starting.pop() if len(starting) == 1 else object()
            return choice, common | by_choice.get(_ALWAYS, 0)

        for name in running_order(body, start):
            choice, arriving = joined(body.nodes[name].incoming)
            sent[name] = choice, self._through(body.nodes[name], arriving)
        returning = [edge for edge in body.edges if edge.target not in body.nodes]
        for port in {edge.target for edge in returning}:
            self.arriving[f"{owner.path}>{port}"] = joined(edge for edge in returning if edge.target == port)[1]
        self.arriving.setdefault(f"{owner.path}>{start}", entering)
        joined(edge for edge in body.edges if (owner.path, edge.index) not in self.carried)  # Those that go back.
        return joined(returning)[1]

    def _across(self, owner: PlannedNode, edge: PlannedEdge, sent: int) -> int:
        if edge.on_error:
            sent = self.arriving.get(f"{owner.path}>{edge.source}", 0) | self._flow.bit("error")
        if edge.keys is not None:  # An edge fails without one of its keys, unless it begins a pass.
            named = self._flow.named(edge.keys)
            sent = sent & named if edge.source in getattr(owner.kind, "ends", ()) else named
        self.carried[owner.path, edge.index] = sent
        return sent

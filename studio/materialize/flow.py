"""Which fields can reach a node, found without running anything."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from studio.base.names import CONTROLLER
from studio.base.problems import Problem, StudioError, suggestion
from studio.materialize.order import running_order, start_of
from studio.materialize.validation import MOST_HINTS
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedBody, PlannedEdge, PlannedNode

_INPUT = "input"
_Uses = tuple[list[str], list[str] | None]
"""The fields that a node reads, and those that it writes."""


@dataclass(frozen=True, slots=True)
class Reach:
    fields: dict[str, list[str]]
    """Each field or attribute that may arrive → where from: a node's name, `input` or `attributes`."""
    open: bool
    """Others may arrive too, from the run's input or from a node whose writes only running it can tell."""


def fields_reaching(plan: Plan, path: str) -> Reach:
    """What the node at `path` can read. A port such as `root>sub>EXIT` is a path too."""
    return _flow_of(plan).reach(path)


def input_fields(plan: Plan) -> dict[str, str]:
    """The fields that a run's input should hold → their descriptions."""
    return dict(_flow_of(plan).inputs)


def flow_warnings(plan: Plan) -> list[Problem]:
    """Fields that a node or an edge needs, but that cannot arrive."""
    return list(_flow_of(plan).warnings)


_flows: WeakKeyDictionary[Plan, _Flow] = WeakKeyDictionary()


def _flow_of(plan: Plan) -> _Flow:
    if plan not in _flows:
        # What a later round writes must not hide that the first round needs the field from the input.
        first_round = _Flow(plan.root, None)
        _flows[plan] = _Flow(plan.root, first_round) if first_round.has_rounds else first_round
    return _flows[plan]


# A set of fields is an integer: two flags, then a bit for each name. Copying real sets down a long chain in
# which each node adds a field would take quadratic time.
_ANY_INPUT, _ANY_WRITE = 1, 2
_NAMES_FOLLOWED = 8000


class _Flow:
    """Without a `first_round` it is that: it follows each loop and cycle once, in order to find the inputs."""

    def __init__(self, root: PlannedNode, first_round: _Flow | None) -> None:
        self.inputs: dict[str, str] = first_round.inputs if first_round else {}
        self.has_rounds = False
        self._first_round = first_round is None
        self._uses: dict[tuple[int, int], _Uses] = first_round._uses if first_round else {}
        self.warnings: list[Problem] = []
        self._positions: dict[str, int] = {}
        self._writers: dict[str, list[PlannedNode]] = {}
        self._arriving: dict[str, int] = {}
        self._context: dict[str, tuple[str, ...]] = {}
        self._reported: set[tuple[object, str]] = set()
        self._through(root, _ANY_INPUT, ())
        if not self.inputs and any(_talks_without_prompt(node) for node in _first_nodes(root)):
            self.inputs["message"] = ""

    def reach(self, path: str) -> Reach:
        arriving = self._arriving.get(path, _ANY_WRITE)
        bits = bin(arriving)[:1:-1]
        fields = {name: [_INPUT] for name in self.inputs if arriving & _ANY_INPUT}
        for name, position in self._positions.items():
            if bits[position : position + 1] == "1":
                writers = [node.name for node in self._writers.get(name, ())[:8] if node.path != path]
                fields[name] = [*([_INPUT] if name in self.inputs else []), *dict.fromkeys(writers)] or [_INPUT]
        for name in self._context.get(path) or self._context.get(path.rpartition(">")[0], ()):
            fields.setdefault(name, []).append("attributes")
        return Reach(fields, bool(arriving & (_ANY_INPUT | _ANY_WRITE)))

    def _bit(self, name: str) -> int:
        if len(self._positions) >= _NAMES_FOLLOWED and name not in self._positions:
            return _ANY_WRITE
        return 1 << self._positions.setdefault(name, len(self._positions) + 2)

    def _uses_of(self, node: PlannedNode) -> _Uses:
        if node.kind is None or node.settings is None:
            return [], None
        key = (id(node.settings), id(node.incoming))  # The same for the placements of a template that resolve alike.
        if key not in self._uses:
            try:
                writes = None if node.body else node.kind.writes(node)
                self._uses[key] = list(node.kind.reads(node)), None if writes is None else list(writes)
            except StudioError:  # The node's own check reports it.
                self._uses[key] = [], None
        return self._uses[key]

    def _through(self, node: PlannedNode, arriving: int, context: tuple[str, ...]) -> int:
        """The fields that `node` may send on."""
        self._arriving[node.path] = arriving
        if node.kind is None or node.settings is None:
            return arriving | _ANY_WRITE
        self._context[node.path] = context = (
            (*context, *node.settings.attributes) if node.settings.attributes else context
        )
        reads, writes = self._uses_of(node)
        for name in reads:
            if not self._supplied(name, "", arriving, context):
                self._warn(node.problem(f"it needs the field '{name}', which cannot arrive"), name, node.path)
        if node.body and issubclass(node.kind, Container):
            return arriving | self._inside(
                node, node.body, arriving, (*context, *node.kind.context_names(node.settings))
            )
        if writes is None:
            return arriving | _ANY_WRITE
        for name in writes:
            self._writers.setdefault(name, []).append(node)
            arriving |= self._bit(name)
        return arriving

    def _inside(self, owner: PlannedNode, body: PlannedBody, entering: int, context: tuple[str, ...]) -> int:
        start = start_of(owner)
        rank = running_order(body, start)
        returning = [edge for edge in body.edges if edge.target not in body.nodes]
        back = [edge for edge in returning if edge.target == start]
        self.has_rounds |= bool(back)
        if start == CONTROLLER and body.edges and not returning:
            message = f"no edge leads back to {CONTROLLER}, so this loop ends after one pass and keeps nothing of it"
            self._warn(owner.problem(message), "", owner.path)
        sent = {start: entering | (0 if self._first_round else self._later(body, back))}
        later: int | None = None
        for name in rank:
            node = body.nodes[name]
            arriving = 0
            for edge in node.incoming:
                if edge.source in sent:
                    arriving |= self._across(owner, edge, sent[edge.source], context)
                elif edge.source in rank and self._first_round:
                    self.has_rounds = True
                elif edge.source in rank:
                    later = self._written_in(body) if later is None else later
                    arriving |= later if edge.keys is None else self._named(edge.keys)
            sent[name] = self._through(node, arriving, context)
        result = 0
        for edge in returning:
            if edge.source in sent:
                carried = self._across(owner, edge, sent[edge.source], context)
                port = f"{owner.path}>{edge.target}"
                self._arriving[port] = self._arriving.get(port, 0) | carried
                result |= carried
        self._arriving.setdefault(f"{owner.path}>{start}", sent[start])
        return result

    def _later(self, body: PlannedBody, back: list[PlannedEdge]) -> int:
        """What edges back to the start may bring in a later pass."""
        if any(edge.keys is None for edge in back):
            return self._written_in(body)
        return self._named(name for edge in back for name in edge.keys or ())

    def _written_in(self, body: PlannedBody) -> int:
        fields = 0
        for node in body.nodes.values():
            if node.body:
                fields |= self._written_in(node.body)
                continue
            writes = self._uses_of(node)[1]
            fields |= _ANY_WRITE if writes is None else self._named(writes)
        return fields | (self._bit("error") if any(edge.on_error for edge in body.edges) else 0)

    def _named(self, names: Iterable[str]) -> int:
        fields = 0
        for name in names:
            fields |= self._bit(name)
        return fields

    def _across(self, owner: PlannedNode, edge: PlannedEdge, sent: int, context: tuple[str, ...]) -> int:
        """The fields that `edge` carries of those that its source sent."""
        source = f"{owner.path}>{edge.source}"
        if edge.on_error:
            sent = self._arriving.get(source, sent) | self._bit("error")
        if edge.keys is None and edge.when is None:
            return sent
        needed = {**dict.fromkeys(sorted(edge.when.names) if edge.when else (), ""), **(edge.keys or {})}
        assert owner.body is not None
        if edge.source == CONTROLLER and self._first_round and edge.keys:
            # A loop leaves out a key that it lacks so far. If the body writes it, only a node's need makes it an input.
            written = self._written_in(owner.body)
            present = [name for name in edge.keys if sent & self._bit(name) or not written & self._bit(name)]
            for name in present:
                self._supplied(name, edge.keys[name], sent, context)
            return self._named(present) | (sent & (_ANY_INPUT | _ANY_WRITE) if len(present) < len(edge.keys) else 0)
        for name, description in needed.items():
            supplied = self._supplied(name, description, sent, self._context.get(source, context))
            if not supplied and edge.source != CONTROLLER:
                place = replace(owner.body.edges_place, edge=edge.index)
                problem = Problem(f"{edge} needs the field '{name}', which cannot arrive", place, owner.path)
                self._warn(problem, name, source)
        return sent if edge.keys is None else self._named(edge.keys)

    def _supplied(self, name: str, description: str, arriving: int, context: tuple[str, ...]) -> bool:
        """Whether the field can be there. One that only the input can bring is noted as an input."""
        if name in context or arriving & self._bit(name) or arriving & _ANY_WRITE:
            return True
        if arriving & _ANY_INPUT and self._first_round:
            self.inputs[name] = self.inputs.get(name) or description
        return bool(arriving & _ANY_INPUT)

    def _warn(self, problem: Problem, name: str, path: str) -> None:
        if (problem.place, name) not in self._reported:
            self._reported.add((problem.place, name))
            hint = suggestion(name, self.reach(path).fields) if len(self.warnings) < MOST_HINTS else ""
            self.warnings.append(replace(problem, message=problem.message + hint, severity="warning"))


def _first_nodes(owner: PlannedNode) -> Iterator[PlannedNode]:
    """The plain nodes that the whole input reaches first."""
    if owner.body is None:
        yield owner
        return
    first = (edge.target for edge in owner.body.edges if edge.source == start_of(owner) and edge.keys is None)
    for name in dict.fromkeys(first):
        if name in owner.body.nodes:
            yield from _first_nodes(owner.body.nodes[name])


def _talks_without_prompt(node: PlannedNode) -> bool:
    """A node that sends a model whatever it receives names no field, but has nothing to say without one."""
    return hasattr(node.settings, "prompt_template") and not node.settings.prompt_template

"""Which fields can reach a node, found without running anything."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from studio.base.names import CALLER
from studio.base.problems import Problem, StudioError, suggestion
from studio.materialize.flow_advice import first_pass_problem, idle_body_problem, read_by_conditions
from studio.materialize.order import running_order, start_of
from studio.materialize.validation import MOST_HINTS
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedBody, PlannedEdge, PlannedNode

INPUT, ATTRIBUTES = "input", "attributes"
_Uses = tuple[list[str], list[str] | None]
"""The fields that a node reads, and those that it writes."""


def input_fields(plan: Plan) -> dict[str, str]:
    """The fields that a run's input should hold → their descriptions."""
    return dict(flow_of(plan).inputs)


def flow_warnings(plan: Plan) -> list[Problem]:
    """Fields that are needed but cannot arrive, and loops that cannot do what they seem to."""
    faulty = {problem.path for problem in plan.errors}
    flow = flow_of(plan)
    return [*flow.warnings, *(each for each in flow.idle_bodies if each.path not in faulty)]


_flows: WeakKeyDictionary[Plan, Flow] = WeakKeyDictionary()


def flow_of(plan: Plan) -> Flow:
    if plan not in _flows:
        # What a later round writes must not hide that the first round needs the field from the input.
        first_round = Flow(plan, None)
        _flows[plan] = Flow(plan, first_round) if first_round.has_rounds else first_round
    return _flows[plan]


# A set of fields is an integer: two flags, then a bit for each name. Copying real sets down a long chain in
# which each node adds a field would take quadratic time.
ANY_INPUT, ANY_WRITE = 1, 2
_NAMES_FOLLOWED = 8000
TASK = "message"
"""The only field that a delegate is given."""


class Flow:
    """What may be where. Without a `first_round` it is that: it follows each loop and cycle once."""

    def __init__(self, plan: Plan, first_round: Flow | None) -> None:
        root = plan.root
        self.inputs: dict[str, str] = first_round.inputs if first_round else {}
        self.positions: dict[str, int] = first_round.positions if first_round else {}
        self.has_rounds = False
        self.warnings: list[Problem] = []
        self.idle_bodies: list[Problem] = []
        self.arriving: dict[str, int] = {}
        self.sent: dict[str, int] = {}
        """Both by the path of a node, or of a port such as `root>sub>EXIT`."""
        self.late: set[str] = set()
        """The fields that are read before the pass that writes them."""
        self.from_input: set[str] = set()
        self.subjects = plan.subject_fields
        self._first = first_round or self
        self._uses: dict[tuple[int, int], _Uses] = first_round._uses if first_round else {}
        self._writers: dict[str, list[PlannedNode]] = {}
        self.caller_writers = [node for node in plan.nodes.values() if CALLER in (self.uses_of(node)[1] or ())]
        """With any of these, `caller` is a field like any other."""
        self._context: dict[str, tuple[str, ...]] = {}
        self._reported: set[tuple[object, str]] = set()
        self._is_declared = plan.inputs is not None
        self._read_early: list[tuple[PlannedNode, str]] = []
        if plan.inputs is not None:
            self.inputs |= {name: str(schema.get("description", "")) for name, schema in plan.inputs.items()}
        self._through(root, ANY_INPUT if plan.inputs is None else self.named([*plan.inputs, *plan.keep]), ())
        self._warn_of_first_passes()
        if plan.inputs is None and self.inputs.keys() <= {*self.subjects, CALLER}:  # Those say who asks, and not what.
            asked = (node.kind.usual_input(node) for node in _first_nodes(root) if node.kind and node.settings)
            self.inputs.update(dict.fromkeys(filter(None, asked), ""))

    def sources(self, path: str) -> dict[str, list[str]]:
        """Each field or attribute that may arrive → where from: a node's name, `input` or `attributes`."""
        arriving = self.arriving.get(path, ANY_WRITE)
        fields = {name: [INPUT] for name in self.inputs if arriving & ANY_INPUT}
        for name in self.names_in(arriving):
            writers = [node.name for node in self._writers.get(name, ())[:8] if node.path != path]
            is_input = name in self.inputs and name not in self.late
            fields[name] = [*([INPUT] if is_input else []), *dict.fromkeys(writers)] or [INPUT]
        for name in self._context.get(path) or self._context.get(path.rpartition(">")[0], ()):
            fields.setdefault(name, []).append(ATTRIBUTES)
        return fields

    def names_in(self, fields: int) -> list[str]:
        bits = bin(fields)[:1:-1]
        return [name for name, position in self.positions.items() if bits[position : position + 1] == "1"]

    def bit(self, name: str) -> int:
        if len(self.positions) >= _NAMES_FOLLOWED and name not in self.positions:
            return ANY_WRITE
        return 1 << self.positions.setdefault(name, len(self.positions) + 2)

    def named(self, names: Iterable[str]) -> int:
        fields = 0
        for name in names:
            fields |= self.bit(name)
        return fields

    def uses_of(self, node: PlannedNode) -> _Uses:
        if node.kind is None or node.settings is None:
            return [], None
        key = (id(node.settings), id(node.incoming))  # The same for the placements of a template that resolve alike.
        if key not in self._uses:
            try:
                writes = None if node.is_container else node.kind.writes(node)
                self._uses[key] = list(node.kind.reads(node)), None if writes is None else list(writes)
            except StudioError:  # The node's own check reports it.
                self._uses[key] = [], None
        return self._uses[key]

    def _through(self, node: PlannedNode, arriving: int, context: tuple[str, ...]) -> int:
        """The fields that `node` may send on."""
        self.arriving[node.path] = arriving
        if node.kind is None or node.settings is None:
            return arriving | ANY_WRITE
        self._context[node.path] = context = (
            (*context, *node.settings.attributes) if node.settings.attributes else context
        )
        reads, writes = self.uses_of(node)
        for name in reads:
            if not self._supplied(name, "", arriving, context):
                narrow = (f", as it is not among the keys of {edge}" for edge in node.incoming if edge.keys is not None)
                message = f"it needs the field '{name}', which cannot arrive{next(narrow, '')}"
                self._warn(node.problem(message), name, node.path)
            elif name not in context and arriving & ~self._first.arriving[node.path] & self.bit(name):
                self._read_early.append((node, name))
        if node.body and issubclass(node.kind, Container):
            context = (*context, *node.kind.context_names(node.settings))
            leaving = arriving | self._inside(node, node.body, arriving, context)
            self._check_body(node, node.body, leaving, context)
            return leaving
        for delegate in node.delegates.values():
            self._through(delegate, self.bit(TASK), (*context, CALLER) if self.caller_writers else context)
        if writes is None:
            return arriving | ANY_WRITE
        for name in writes:
            self._writers.setdefault(name, []).append(node)
            arriving |= self.bit(name)
        return arriving

    def _inside(self, owner: PlannedNode, body: PlannedBody, entering: int, context: tuple[str, ...]) -> int:
        if owner.hands_off:
            return self._among_members(owner, body, entering, context)
        start, is_first = start_of(owner), self._first is self
        rank = running_order(body, start)
        returning = [edge for edge in body.edges if edge.target not in body.nodes]
        back = [edge for edge in returning if edge.target == start]
        self.has_rounds |= bool(back)
        sent = {start: entering | (0 if is_first else self._later(body, back))}
        self.sent[f"{owner.path}>{start}"] = sent[start]
        later: int | None = None
        for name in rank:
            node = body.nodes[name]
            arriving = 0
            for edge in node.incoming:
                if edge.source in sent:
                    arriving |= self._across(owner, edge, sent[edge.source], context)
                elif edge.source in rank and is_first:
                    self.has_rounds = True
                elif edge.source in rank:
                    later = self._written_in(body) if later is None else later
                    arriving |= later if edge.keys is None else self.named(edge.keys)
            sent[name] = self.sent[node.path] = self._through(node, arriving, context)
        result = 0
        for edge in returning:
            if edge.source in sent:
                carried = self._across(owner, edge, sent[edge.source], context)
                port = f"{owner.path}>{edge.target}"
                self.arriving[port] = self.arriving.get(port, 0) | carried
                result |= carried
        self.arriving.setdefault(f"{owner.path}>{start}", sent[start])
        return result

    def _among_members(self, owner: PlannedNode, body: PlannedBody, entering: int, context: tuple[str, ...]) -> int:
        result = self.sent[f"{owner.path}>{start_of(owner)}"] = entering
        for node in body.nodes.values():
            result |= self._through(node, entering, context)
            self.sent[node.path] = entering
            for edge in node.outgoing:
                self._across(owner, edge, entering, context)
        return result

    def _check_body(self, owner: PlannedNode, body: PlannedBody, leaving: int, context: tuple[str, ...]) -> None:
        if ">" in owner.path and (problem := idle_body_problem(owner, body)):
            if (owner.place, "") not in self._reported:
                self._reported.add((owner.place, ""))
                self.idle_bodies.append(problem)
            return
        port = f"{owner.path}>{start_of(owner)}"
        for key, needed, named in read_by_conditions(owner):
            written, returned = self._written_in(body), self.arriving[port]
            changing = written if returned & ANY_WRITE else written & returned
            if written & ANY_WRITE:
                changing |= returned & ~ANY_INPUT
            counts = not set(named).isdisjoint(context[len(self._context[owner.path]) :])
            if named and not counts and not changing & (ANY_WRITE | self.named(named)):
                names = " or ".join(f"'{name}'" for name in named)
                how = "comes back from" if written & self.named(named) else "is written in"
                message = f"no field {names} {how} a pass, so the loop can never change whether this holds"
                self._warn(owner.problem(message, key), named[0], port)
                continue
            for name in needed:
                if not self._supplied(name, "", leaving, context):
                    self._warn(owner.problem(f"it needs the field '{name}', which cannot arrive", key), name, port)

    def _warn_of_first_passes(self) -> None:
        """A node that rewrites what it reads, as a counter does, is meant to get the first value from the input."""
        given = self.from_input | {name for node, name in self._read_early if name in (self.uses_of(node)[1] or ())}
        for node, name in self._read_early:
            at_first = self._first.arriving[node.path]
            if not at_first & ANY_WRITE and not (at_first & ANY_INPUT and name in given):
                self.late.add(name)
                self._warn(first_pass_problem(node, name, may_be_input=bool(at_first & ANY_INPUT)), name, "")

    def _later(self, body: PlannedBody, back: list[PlannedEdge]) -> int:
        """What edges back to the start may bring in a later pass."""
        if any(edge.keys is None for edge in back):
            return self._written_in(body)
        return self.named(name for edge in back for name in edge.keys or ())

    def _written_in(self, body: PlannedBody) -> int:
        fields = 0
        for node in body.nodes.values():
            if node.body and node.is_container:
                fields |= self._written_in(node.body)
                continue
            writes = self.uses_of(node)[1]
            fields |= ANY_WRITE if writes is None else self.named(writes)
        return fields | (self.bit("error") if any(edge.on_error for edge in body.edges) else 0)

    def _across(self, owner: PlannedNode, edge: PlannedEdge, sent: int, context: tuple[str, ...]) -> int:
        """The fields that `edge` carries of those that its source sent."""
        source = f"{owner.path}>{edge.source}"
        if edge.on_error:
            sent = self.arriving.get(source, sent) | self.bit("error")
        if edge.keys is None and edge.when is None:
            return sent
        needed = {**dict.fromkeys(sorted(edge.when.names) if edge.when else (), ""), **(edge.keys or {})}
        assert owner.body is not None
        begins_pass = edge.source in getattr(owner.kind, "ends", ())
        if begins_pass and self._first is self and edge.keys:
            # A loop leaves out a key that it lacks so far. If the body writes it, only a node's need makes it an input.
            written = self._written_in(owner.body)
            present = [name for name in edge.keys if sent & self.bit(name) or not written & self.bit(name)]
            for name in present:
                self._supplied(name, edge.keys[name], sent, context)
            return self.named(present) | (sent & (ANY_INPUT | ANY_WRITE) if len(present) < len(edge.keys) else 0)
        for name, description in needed.items():
            if not self._supplied(name, description, sent, self._context.get(source, context)) and not begins_pass:
                place = replace(owner.body.edges_place, edge=edge.index)
                problem = Problem(f"{edge} needs the field '{name}', which cannot arrive", place, owner.path)
                self._warn(problem, name, source)
        return sent if edge.keys is None else self.named(edge.keys)

    def _supplied(self, name: str, description: str, arriving: int, context: tuple[str, ...]) -> bool:
        """Whether the field can be there. One that only the input can bring is noted as an input."""
        if name in context or arriving & self.bit(name) or arriving & ANY_WRITE:
            return True
        if is_given := bool(arriving & ANY_INPUT) or (name == CALLER and not self.caller_writers):
            self.from_input.add(name)
            if self._first is self and not self._is_declared:
                self.inputs[name] = self.inputs.get(name) or description
        return is_given

    def _warn(self, problem: Problem, name: str, path: str) -> None:
        """With a `path`, it suggests the nearest of the fields that arrive there."""
        if (problem.place, name) not in self._reported:
            self._reported.add((problem.place, name))
            known = self.sources(path).keys() - {name} if path and len(self.warnings) < MOST_HINTS else ()
            self.warnings.append(
                replace(problem, message=problem.message + suggestion(name, known), severity="warning")
            )


def _first_nodes(owner: PlannedNode) -> Iterator[PlannedNode]:
    """The plain nodes that the whole input reaches first."""
    if owner.body is None or owner.delegates:
        yield owner
        return
    first = (edge.target for edge in owner.body.edges if edge.source == start_of(owner) and edge.keys is None)
    for name in dict.fromkeys(first):
        if name in owner.body.nodes:
            yield from _first_nodes(owner.body.nodes[name])

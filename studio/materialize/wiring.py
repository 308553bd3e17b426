"""The edges of a body. Every placement of a template shares them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from studio.base.expressions import parse_expression
from studio.base.names import RESERVED_NAMES, endpoint
from studio.base.problems import Place, Problem, StudioError, suggestion
from studio.base.values import Json
from studio.base.variables import substitute
from studio.document.spec import EdgeSpec, read_spec
from studio.materialize.validation import MOST_HINTS
from studio.sdk.container import Container
from studio.sdk.plan import PlannedEdge

_WITH_VARS = ("keys", "choice", "when", "trigger", "break")


@dataclass(eq=False, slots=True)
class Wiring:
    edges: list[PlannedEdge] = field(default_factory=list)
    incoming: dict[str, list[PlannedEdge]] = field(default_factory=dict)
    outgoing: dict[str, list[PlannedEdge]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)


def uses_vars(edges: Sequence[Mapping[str, Any]]) -> bool:
    return any("${" in str(edge) for edge in edges if not isinstance(edge, dict) or len(edge) > 2)


def wire(
    edges: Sequence[Mapping[str, Any]],
    names: Sequence[str],
    kind: type[Container],
    place: Place,
    variables: Mapping[str, Json] | None,
) -> Wiring:
    wiring = Wiring(incoming={name: [] for name in (*names, *kind.ends)})
    wiring.outgoing = {name: [] for name in (*names, kind.start)}
    for index, written in enumerate(edges):
        edge = _read_edge(index, written, place, variables, wiring.problems)
        if edge is None:
            continue
        if edge.source in wiring.outgoing and edge.target in wiring.incoming:
            wiring.edges.append(edge)
            wiring.outgoing[edge.source].append(edge)
            wiring.incoming[edge.target].append(edge)
        else:
            faults = _loose_ends(edge, wiring, kind)
            wiring.problems += [Problem(f"{edge}: {fault}", replace(place, edge=index)) for fault in faults]
    reached = _reached(wiring, kind.start)
    wiring.unreachable = [name for name in names if name not in reached]
    return wiring


def _read_edge(
    index: int, written: Json, place: Place, variables: Mapping[str, Json] | None, problems: list[Problem]
) -> PlannedEdge | None:
    """An edge with a bad option is kept without its options, so that it can be seen and mended."""
    ends = [written.get("from"), written.get("to")] if isinstance(written, dict) else [None, None]
    if not (isinstance(ends[0], str) and isinstance(ends[1], str)):
        problems.append(Problem('an edge is an object with "from" and "to"', replace(place, edge=index)))
        return None
    edge = PlannedEdge(index, endpoint(ends[0]), endpoint(ends[1]))
    if len(written) == 2:
        return edge
    place = replace(place, edge=index)
    try:
        if variables is not None:
            written = {key: substitute(item, variables) if key in _WITH_VARS else item for key, item in written.items()}
        spec, faults = read_spec(EdgeSpec, written, place)
        problems += [replace(fault, message=f"{edge}: {fault.message}") for fault in faults]
        if spec:
            edge.on_error, edge.trigger, edge.breaks = spec.on == "error", spec.trigger, spec.breaks
            edge.choice = spec.choice
            edge.keys = dict.fromkeys(spec.keys, "") if isinstance(spec.keys, list) else spec.keys
            edge.when = parse_expression(spec.when) if spec.when else None
    except StudioError as error:
        problems.append(Problem(f"{edge}: {error}", place))
    return edge


def _loose_ends(edge: PlannedEdge, wiring: Wiring, kind: type[Container]) -> list[str]:
    faults = []
    for name, known, verb, ports in (
        (edge.source, wiring.outgoing, "start at", (kind.start,)),
        (edge.target, wiring.incoming, "lead to", kind.ends),
    ):
        if name in RESERVED_NAMES and name not in known:
            faults.append(f"in a {kind.type_name}, an edge cannot {verb} {name}; use {' or '.join(ports)}")
        elif name not in known:
            hint = suggestion(name, known) if len(wiring.problems) < MOST_HINTS else ""
            faults.append(f"there is no node '{name}'{hint}")
    return faults


def _reached(wiring: Wiring, start: str) -> set[str]:
    reached, pending = {start}, [start]
    while pending:
        for edge in wiring.outgoing.get(pending.pop(), ()):
            if edge.trigger and edge.target not in reached:
                reached.add(edge.target)
                pending.append(edge.target)
    return reached

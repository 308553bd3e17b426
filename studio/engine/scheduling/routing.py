"""Decides which edges fire, and what each one carries."""

from collections.abc import Sequence

from studio.base.problems import StudioError, suggestion
from studio.engine.scheduling.scheduler import Message
from studio.engine.state.fields import Fields
from studio.engine.state.views import FieldState
from studio.sdk.output import Next
from studio.sdk.plan import PlannedEdge, PlannedNode


def fire(
    edges: Sequence[PlannedEdge],
    state: FieldState,
    next: Next,
    source: PlannedNode | None = None,
    *,
    failed: bool = False,
    lenient: bool = False,
) -> list[Message]:
    """The messages of a node whose resulting state is `state`. If `lenient`, keys that it lacks are left out."""
    chosen = next.targets
    if chosen:
        _check_targets(chosen, edges)
    messages = []
    for edge in edges:
        if edge.on_error != failed or (chosen is not None and edge.target not in chosen):
            continue
        if edge.choice is not None and edge.choice != _answer(source, state):
            continue
        if edge.when is None or _holds(edge, state):
            messages.append((edge, state.received if edge.keys is None else _pick(edge, state, lenient)))
    return messages


def _answer(source: PlannedNode | None, state: FieldState) -> object:
    asked = source.kind.choices(source) if source and source.kind else None
    return state.fields.get(asked.field) if asked else None


def _check_targets(chosen: Sequence[str], edges: Sequence[PlannedEdge]) -> None:
    targets = [edge.target for edge in edges if not edge.on_error]
    for name in chosen:
        if name not in targets:
            raise StudioError(f"it chose '{name}', but no edge leads there{suggestion(name, targets)}")


def _holds(edge: PlannedEdge, state: FieldState) -> bool:
    assert edge.when is not None
    try:
        return bool(edge.when.evaluate(state))
    except StudioError as error:
        raise StudioError(f"the condition of the edge {edge} failed: {error}") from error


def _pick(edge: PlannedEdge, state: FieldState, lenient: bool) -> Fields:
    picked = {}
    for key in edge.keys or ():
        if field := state.find(key):
            picked[key] = field
        elif not lenient:
            lacks = "the input lacks it" if edge.source == "ENTRY" else f"'{edge.source}' has no such field"
            raise StudioError(f"the edge {edge} carries the key '{key}', but {lacks}{suggestion(key, state)}")
    return picked

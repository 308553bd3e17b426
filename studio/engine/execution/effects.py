"""Keeps track of the calls that have had side effects, or may have. None is repeated unasked."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from studio.base.spans import is_inside, stack_of
from studio.base.values import Json, thaw
from studio.engine.log.events import RunEvent

WHOLE_NODE = ""
"""The step name under which a node's own side effects are logged."""

_ATTEMPT = re.compile(r"~\d+")


class UnknownEffects:
    """The calls in doubt.

    A call is the same one in every attempt of a container. Of a step named `when: what`, only `what` counts,
    since a model that is asked anew may make the call in another turn.
    """

    def __init__(self, log: Iterable[RunEvent] = ()) -> None:
        self._calls: dict[str, set[str]] = {}
        started: set[tuple[str, str]] = set()
        for event in log:
            if event.event == "run_started":
                for span, name in event.data.get("unknown_effects", ()):
                    self.add(span, name)
            elif event.event == "step_started":
                started.add((event.span, event.data["name"]))
                self.add(event.span, event.data["name"])
            elif event.event in ("step_finished", "node_finished"):
                step = (event.span, event.data.get("name", WHOLE_NODE))
                if step in started:  # A result that a fork took over settles nothing.
                    started.remove(step)
                    self.discard(*step)

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, span: str, step: str) -> None:
        self._calls.setdefault(_any_attempt(span), set()).add(_what(step))

    def discard(self, span: str, step: str) -> None:
        calls = self._calls.get(span := _any_attempt(span), set())
        calls.discard(_what(step))
        if not calls:
            self._calls.pop(span, None)

    def has(self, span: str, step: str) -> bool:
        return _what(step) in self._calls.get(_any_attempt(span), ())

    def any_at(self, span: str) -> bool:
        return _any_attempt(span) in self._calls

    def any_inside(self, container: str) -> bool:
        container = _any_attempt(container)
        return any(is_inside(span, container) for span in self._calls)

    def listed(self) -> list[list[str]]:
        return sorted([span, call] for span, calls in self._calls.items() for call in calls)


@dataclass(slots=True)
class Effect:
    """A call with side effects that has finished."""

    span: str
    step: str
    call: str
    """A digest of all that it did; empty if that is unknown."""
    result: Json
    taken_by: str = ""
    """The span that made it in this run, or took its result."""

    def listed(self) -> list[Json]:
        return [self.span, self.step, self.call, self.result]


def effects_in(log: Iterable[RunEvent]) -> list[Effect]:
    """Those that the run was told of, and its own. The log may be that of several runs, each a fork of the last."""
    found: list[Effect] = []
    started: dict[tuple[str, str], str] = {}
    for event in log:
        if event.event == "run_started":
            found = [Effect(*each) for each in event.data.get("finished_effects", ())] or found
        elif event.event == "step_started":
            started[event.span, event.data["name"]] = event.data.get("call", "")
        elif event.event == "step_finished" and (event.span, name := event.data["name"]) in started:
            call = started.pop((event.span, name))
            if "value" in event.data:
                found.append(Effect(event.span, name, call, thaw(event.data["value"]), event.span))
        elif event.event == "node_finished" and (event.span, WHOLE_NODE) in started:
            end = {key: value for key, value in event.data.items() if key in ("next", "ends", "memo")}
            end["deltas"] = [[op, key, thaw(value)] for op, key, value in event.data["deltas"]]
            found.append(Effect(event.span, WHOLE_NODE, started.pop((event.span, WHOLE_NODE)), end, event.span))
    return found


class FinishedEffects:
    """Those of the runs that this one was forked from, and of its containers' earlier attempts."""

    def __init__(self, effects: Iterable[Effect], paths: Container[str]) -> None:
        self._at: dict[str, list[Effect]] = {}
        self._by_call: dict[str, list[Effect]] = {}
        self._of_lost_nodes: list[Effect] = []
        self._agreed: set[str] = set()
        for effect in effects:
            self.add(effect)
            if stack_of(effect.span)[-1].path not in paths:
                self._of_lost_nodes.append(effect)

    def add(self, effect: Effect) -> None:
        self._at.setdefault(_any_attempt(effect.span), []).append(effect)
        if effect.call and not effect.taken_by:
            self._by_call.setdefault(effect.call, []).append(effect)

    def take(self, span: str, call: str) -> Effect | None:
        """The very same call, wherever it was made: an item may have moved in its list, or a node been renamed."""
        if not call or span in self._agreed:
            return None
        own = self._at.get(place := _any_attempt(span), [])
        for effect in (*own, *self._by_call.get(call, ())):
            if effect.call == call and effect.taken_by != span and _any_attempt(effect.taken_by) in ("", place):
                effect.taken_by = span
                return effect
        return None

    def settle(self, span: str, step: str | None = None) -> None:
        """This run has the result of that step, or of the whole node, already."""
        for effect in self._at.get(_any_attempt(span), ()) if self._at else ():
            if step in (None, effect.step):
                effect.taken_by = span

    def needs_consent(self, span: str) -> bool:
        """Whether a new call here would come on top of one that this run has not taken over."""
        if span in self._agreed:
            return False
        if own := self._at.get(_any_attempt(span)):
            return any(effect.taken_by != span for effect in own)
        return any(not effect.taken_by for effect in self._of_lost_nodes)

    def agree(self, span: str) -> None:
        """From here on the node acts anew, since even the same call may now have another result."""
        self._agreed.add(span)


def _any_attempt(span: str) -> str:
    return _ATTEMPT.sub("", span)


def _what(step: str) -> str:
    return step.rpartition(": ")[2]

"""Keeps track of calls that may or may not have had their side effects. None is repeated unasked."""

import re
from collections.abc import Iterable

from studio.base.spans import is_inside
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


def _any_attempt(span: str) -> str:
    return _ATTEMPT.sub("", span)


def _what(step: str) -> str:
    return step.rpartition(": ")[2]

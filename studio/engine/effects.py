"""Keeps track of calls that may or may not have had their side effects. None is repeated unasked."""

import re
from collections.abc import Iterable

from studio.document.problems import StudioError
from studio.engine.events import Event
from studio.engine.failures import causes
from studio.engine.node import Node
from studio.engine.output import NodeOutput
from studio.engine.spans import is_inside

WHOLE_NODE = ""
"""The step name under which a node's own side effects are logged."""

_ATTEMPT = re.compile(r"~\d+")
_BROKEN_OFF = re.compile(r"Timeout|ConnectionReset|ConnectionAborted|Disconnected|ReadError|RemoteProtocol|Incomplete")
_NEVER_SENT = re.compile(r"Connect\w*Timeout|PoolTimeout")
_GATEWAY_GAVE_UP = (502, 504, 524)


class UnknownEffectError(StudioError):
    """A call was sent and no answer came, so it may have had its effects.

    Its node is not retried, and a resume or a fork asks before it makes the call again.
    """


class ActingNode(Node):
    """A node that may act on the world outside, which a dry run should not."""

    def dry_run_output(self) -> NodeOutput | None:
        """What a dry run takes in place of executing the node. With None, the node is executed."""
        raise NotImplementedError


def leaves_effect_unknown(error: BaseException) -> bool:
    """Each HTTP library has errors of its own for an answer that never came, so they are known by name."""
    if isinstance(error, UnknownEffectError) or not isinstance(error, Exception):
        return True
    chain = list(causes(error))
    names = " ".join(kind.__name__ for each in chain for kind in type(each).__mro__)
    holders = [*chain, *(getattr(each, "response", None) for each in chain)]
    statuses = (getattr(each, name, None) for each in holders for name in ("status_code", "status"))
    if any(isinstance(status, int) and status in _GATEWAY_GAVE_UP for status in statuses):
        return True
    return bool(_BROKEN_OFF.search(names)) and not _NEVER_SENT.search(names)


class UnknownEffects:
    """The calls in doubt.

    A call is the same one in every attempt of a container. Of a step named `when: what`, only `what` counts,
    since a model that is asked anew may make the call in another turn.
    """

    def __init__(self, log: Iterable[Event] = ()) -> None:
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

"""What a row's result rests on, gathered from the events of its run."""

from collections import Counter
from collections.abc import Iterable

from studio.base.reads import Stamps, merged
from studio.base.values import Json
from studio.engine.log.calls import READS, TRIAL_STOP
from studio.engine.log.events import RunEvent
from studio.runs.calls import Call

MOST_WARNINGS = 20


class Observed:
    def __init__(self) -> None:
        self.trial_stop = ""
        self.was_asked = self.has_acted = False
        self._times: dict[str, list[float]] = {}
        """Span → when its first and its last event came."""
        self._reads: list[Stamps] = []
        self._warnings: dict[str, None] = {}
        self._models: dict[str, tuple[str, str]] = {}
        """Span → its path, and the model that gave its last reply. With a fallback, the graph alone does not tell."""

    def take(self, event: RunEvent) -> None:
        self._times.setdefault(event.span, [event.time] * 2)[1] = event.time
        if event.event == "note":
            kind = event.data["kind"]
            if kind == "reply" and "answered_by" in event.data["details"]:
                self._models[event.span] = event.path, event.data["details"]["answered_by"]
            elif kind == READS:
                self._reads.append(event.data["details"]["files"])
            elif kind == "log" and event.data["details"].get("level") == "warning":
                self._warnings[str(event.data["details"].get("message"))] = None
            elif kind == TRIAL_STOP:
                self.trial_stop = event.data["details"]["message"]
        elif event.event == "node_answered":
            self.was_asked = True
        elif event.event == "step_started" or (event.event == "run_started" and "finished_effects" in event.data):
            self.has_acted = True

    def seconds_alone(self, calls: Iterable[Call]) -> float:
        """How long it would have taken. A node that took less time than its calls once did has reused them."""
        took = {span: last - first for span, (first, last) in self._times.items()}
        of_calls: Counter[str] = Counter()
        for call in calls:
            of_calls[call["span"]] += call["seconds"]
        spared = sum(max(seconds - took.get(span, 0), 0) for span, seconds in of_calls.items())
        return round(max(took.values(), default=0) + spared, 3)

    def entries(self, is_dry: bool) -> dict[str, Json]:
        """For the row's line of the results."""
        models: dict[str, list[str]] = {}
        for path, model in () if is_dry else sorted(set(self._models.values())):
            models.setdefault(path, []).append(model)
        parts = {"answered_by": models, "files": merged(self._reads), "acted": self.has_acted}
        parts["warnings"] = [*self._warnings][:MOST_WARNINGS]
        return {key: part for key, part in parts.items() if part}

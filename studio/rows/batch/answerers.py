"""Which models answered in a row's run. With a fallback, the graph alone does not tell."""

from studio.base.values import Json
from studio.engine.log.calls import TRIAL_STOP
from studio.engine.log.events import RunEvent


class Answerers:
    def __init__(self) -> None:
        self._last: dict[str, tuple[str, str]] = {}
        """Span → its path, and the model that gave its last reply."""
        self.trial_stop = ""

    def take(self, event: RunEvent) -> None:
        if event.event == "note" and event.data["kind"] == "reply" and "answered_by" in event.data["details"]:
            self._last[event.span] = event.path, event.data["details"]["answered_by"]
        elif event.event == "note" and event.data["kind"] == TRIAL_STOP:
            self.trial_stop = event.data["details"]["message"]

    def entry(self) -> dict[str, Json]:
        """For the row's line of the results."""
        by_path: dict[str, list[str]] = {}
        for path, model in sorted(set(self._last.values())):
            by_path.setdefault(path, []).append(model)
        return {"answered_by": by_path} if by_path else {}

"""One run as the window knows it, whether it runs here, runs elsewhere or is over."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.runs.progress import Progress
from studio.engine.log.events import Event
from studio.engine.log.trace import Trace
from studio.sdk.plan import Plan


@dataclass(frozen=True)
class Draft:
    """A value that was typed into a step's input, and not yet set."""

    span: str
    field: str
    value: Json
    problem: str = ""

    def usable(self) -> Json:
        if self.problem:
            raise StudioError(f"What you typed for {self.field} cannot be used: {self.problem}")
        return self.value


@dataclass(eq=False)
class Recording:
    id: str = ""
    progress: Progress = field(default_factory=Progress)
    secrets: Secrets = field(default_factory=Secrets)
    """Empty for a run read from the store, which holds none."""
    vars: Mapping[str, Json] = field(default_factory=dict)
    plan: Plan | None = None
    """The tab's plan when it said what this run's did."""
    forked_from: str = ""
    only: str = ""
    """The span, if it runs one node alone."""
    thread: str = ""
    """The name of the thread that it is a turn of."""
    is_with_workers: bool = False
    """A worker is running it, which can be told to stop."""
    is_from_elsewhere: bool = False
    """Its files lay in another place than the tab's, as on another machine."""
    has_pins: bool = False
    """Known only of a run that was read from the store."""
    alive: bool = False
    """More events may come."""
    incoming: deque[Event] = field(default_factory=deque)
    """Any thread may append here."""
    draft: Draft | None = None

    @property
    def trace(self) -> Trace:
        return self.progress.trace

    @property
    def status(self) -> str:
        status = self.trace.status
        return "running" if self.alive else "interrupted" if status == "running" else status

    @property
    def failed_span(self) -> str:
        events = self.trace.events
        return str(events[-1].data.get("failed_span", "")) if events else ""

    @property
    def seconds(self) -> float:
        return self.progress.clock(time.time() if self.alive else 0.0)

    def take_in(self, seconds: float) -> bool:
        """Fold in the events that have come, for no longer than `seconds`. False if there were none."""
        deadline, had_any = time.perf_counter() + seconds, bool(self.incoming)
        while self.incoming and time.perf_counter() < deadline:
            self.progress.add(self.incoming.popleft())
        return had_any

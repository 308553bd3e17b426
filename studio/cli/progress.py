"""Shows a run on standard error: a line for each node, and on a terminal the running ones as they stream."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from studio.base.spans import parent_span
from studio.cli.console import printable, say, shortened
from studio.engine.log.events import Event, NodeEnded, Note, RunEvent
from studio.engine.run import Run
from studio.sdk.output import Usage
from studio.sdk.plan import PlannedNode

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_DEBUG, _INFO, _WARNING, _ERROR = range(4)
_LEVELS = {"debug": _DEBUG, "info": _INFO, "warning": _WARNING, "error": _ERROR}
_SHOWN_AT_ONCE = 12


@dataclass(slots=True)
class _Active:
    started: float
    is_container: bool
    text: str = ""
    usage: Usage = field(default_factory=Usage)


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._active: dict[str, _Active] = {}
        self._levels: dict[str, int] = {}
        self._live: Live | None = None
        self._began = time.time()

    @contextlib.contextmanager
    def showing(self, run: Run) -> Iterator[None]:
        self._scrub = run.host.secrets.scrub
        if run.host.dry_run:
            say("dry run: a stand-in answers in place of every model")
        elif run.host.trial and not self._quiet:
            say("trial: nothing outside this run is changed")
        if not self._quiet:
            self._read_levels(run.plan.root, _INFO)
            run.subscribe(self._report)
        if self._quiet or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.live import Live

        self._live = Live(
            console=Console(stderr=True), get_renderable=self._running, transient=True, refresh_per_second=10
        )
        with self._live:
            yield

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Clears the live lines while a person types."""
        if self._live:
            self._live.stop()
        try:
            yield
        finally:
            if self._live:
                self._live.start()

    def _read_levels(self, container: PlannedNode, level: int) -> None:
        level = _LEVELS.get(container.settings.log_level, level) if container.is_container else level
        for node in container.body.nodes.values() if container.body else ():
            self._levels[node.path] = level
            if node.body:
                self._read_levels(node, level)

    def _report(self, event: RunEvent) -> None:
        span = event.span
        match event.event:
            case "node_started":
                self._active[span] = _Active(event.time, "container" in event.data)
            case "text" if span in self._active:
                active = self._active[span]
                active.text = (("" if event.data.get("restart") else active.text) + event.data["text"])[-600:]
            case "usage":
                while span in self._active:
                    self._active[span].usage += event.data["usage"]
                    span = parent_span(span)
            case "node_finished":
                self._line(event, _INFO, f"✓ {span}  {self._summary(event)}")
            case "node_skipped":
                self._line(event, _DEBUG, f"- {span}  skipped")
            case "node_failed":
                self._active.pop(span, None)
                taken = " (an error edge takes it)" if event.data.get("handled") else ""
                places = "".join(f"\n    at {place}" for place in event.data.get("traceback", ())[-3:])
                reason = "" if "cause" in event.data else f"  {event.data['error']}"
                self._line(event, _WARNING if taken else _ERROR, f"✗ {span}{reason}{taken}{places}")
            case "node_cancelled":
                self._active.pop(span, None)
            case "node_retrying":
                self._line(event, _WARNING, f"↻ {span}  attempt {event.data['attempt']} after: {event.data['error']}")
            case "note":
                self._note(event)
            case "run_finished" if event.data["status"] == "done":
                usage = f", {event.data['usage']}" if event.data["usage"].calls else ""
                say(f"done in {event.time - self._began:.1f} s{usage}")

    def _note(self, event: Event[Any, Note]) -> None:
        kind, details = event.data["kind"], event.data["details"]
        if kind == "retry":
            self._line(event, _WARNING, f"↻ {event.span}  {details.get('reason')}")
        elif kind == "log":
            self._line(event, _LEVELS.get(details.get("level"), _INFO), f"· {event.span}  {details.get('message')}")
        elif self._levels.get(event.path) == _DEBUG:
            self._line(event, _DEBUG, f"· {event.span}  {kind}: {shortened(str(details), 2000)}")

    def _summary(self, event: Event[Any, NodeEnded]) -> str:
        active = self._active.pop(event.span, None) or _Active(event.time, False)
        parts = [f"{event.time - active.started:.2f} s", str(active.usage) if active.usage.calls else ""]
        return ", ".join(part for part in (*parts, event.data.get("reason", "")) if part)

    def _line(self, event: RunEvent, level: int, text: str) -> None:
        if level >= self._levels.get(event.path, _INFO):
            say(self._scrub(text))

    def _running(self) -> RenderableType:
        from rich.console import Group
        from rich.text import Text

        leaves = [(span, active) for span, active in list(self._active.items()) if not active.is_container]
        lines = [
            Text.assemble(
                ("● ", "cyan"),
                f"{span}  {time.time() - active.started:.0f} s  ",
                (printable(" ".join(self._scrub(active.text).split())[-60:]), "dim"),
                no_wrap=True,
                overflow="ellipsis",
            )
            for span, active in leaves[:_SHOWN_AT_ONCE]
        ]
        more = [Text(f"  and {len(leaves) - len(lines)} more", "dim")] if len(leaves) > len(lines) else []
        return Group(*lines, *more)

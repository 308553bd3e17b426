"""Folds a run's events into its summary, and into what it is found by."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from studio.base.masking import Secrets
from studio.base.spans import stack_of
from studio.base.values import Json
from studio.engine.log.events import RunEvent
from studio.engine.reply import reply_text
from studio.sdk.output import Usage
from studio.store.commits import Update
from studio.store.summary import RunSummary
from studio.store.words import TRIGGERED, preview, text_of, words_in

_ENDINGS = frozenset(("node_finished", "node_failed", "node_skipped", "node_cancelled"))


class Tally:
    def __init__(self, summary: RunSummary, past: Iterable[RunEvent] = ()) -> None:
        self._summary = summary
        self.spending: dict[tuple[str, str], Usage] = {}
        self._usage, self._seconds, self._time = Usage(), 0.0, 0.0
        self._input: Mapping[str, Json] | None = None
        self._ending: tuple[float, Mapping[str, Json]] | None = None
        self._working: set[str] = set()
        self._held: set[str] = set()
        self._asked: dict[str, str] = {}
        self._deadlines: dict[tuple[str, str], float] = {}
        for event in past:
            self.add(event)

    def add(self, event: RunEvent) -> None:
        if event.event != "run_started" and (self._working or not self._held):
            self._seconds += max(event.time - self._time, 0)
        self._time = event.time
        if event.event in _ENDINGS:
            self._working.discard(event.span)
            if not event.data.get("waiting"):
                self._held.discard(event.span)
        elif event.event == "node_started":
            if not event.data.get("container"):
                self._working.add(event.span)
        elif event.event == "usage":
            self._usage += (usage := event.data["usage"])
            key = event.path, event.data.get("model", "")
            self.spending[key] = self.spending.get(key, Usage()) + usage
        elif event.event == "note" and event.data.get("kind") == "request":
            body = event.data["details"].get("body")
            self._asked[event.path] = str(body.get("model", "")) if isinstance(body, Mapping) else ""
        elif event.event == "run_started":
            self._input = event.data["input"] if self._input is None else self._input
            self._ending, self._working, self._held = None, set(), set()
        elif event.event == "run_finished":
            self._ending = event.time, event.data
        elif event.event in ("node_waiting", "paused"):
            self._working.discard(event.span)
            self._held.add(event.span)
            if event.event == "node_waiting" and (timeout := event.data["question"].timeout) is not None:
                self._deadlines.setdefault((event.span, event.data["name"]), event.time + timeout)
        elif event.event in ("node_answered", "resumed"):
            self._held.discard(event.span)
            self._deadlines.pop((event.span, str(event.data.get("name"))), None)

    def update(self, secrets: Secrets) -> Update:
        """The run's entry as it is now."""
        ended, ending = self._ending or (None, {"status": "running"})
        output, withheld = ending.get("output"), ending.get("withheld", ())
        reply = reply_text(None if output is None else dict(output), ending.get("reply_fields"), withheld)
        said = [value for value in (self._input or {}).values() if value != self._summary.visitor]
        given, reply, error = map(secrets.scrub, (text_of(said), reply, ending.get("error", "")))
        failed = ending["status"] == "failed" and ending.get("failed_span") and stack_of(ending["failed_span"])[-1].path
        summary = replace(
            self._summary,
            status=ending["status"],
            ended=ended,
            seconds=round(self._seconds, 3),
            input=preview(given),
            reply=preview(reply),
            error=error,
            failed_in=[failed, self._asked.get(failed, "")] if failed else (),
            usage=self._usage,
            spending=[[*key, *usage.to_json().values()] for key, usage in self.spending.items()] if ended else (),
        )
        entry = summary.to_entry(self._due(summary), secrets.dumps)
        words = words_in(f"{given} {_unescaped(reply)} {error} {summary.visitor.partition('-')[2]}")
        return Update(entry, words + [TRIGGERED] * bool(summary.trigger))

    def _due(self, summary: RunSummary) -> float | None:
        """A server goes on with what a process has left, and with a question whose time is up."""
        if summary.served and summary.status in ("running", "interrupted"):
            return 0
        deadlines = (deadline for (span, _), deadline in self._deadlines.items() if span in self._held)
        return min(deadlines, default=None) if summary.served and summary.status == "waiting" else None


def _unescaped(text: str) -> str:
    """A reply of several fields is JSON, where the `n` of a line break would stick to the next word."""
    return text.replace("\\n", " ").replace("\\t", " ") if text.startswith(("{", "[")) else text

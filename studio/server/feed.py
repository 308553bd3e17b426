"""A run's events as server-sent events. An id is a place in the run's log, so it holds across restarts."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.events import Event
from studio.engine.log.lines import EventLines
from studio.server.service import Service
from studio.server.wire import PING, PING_SECONDS


class Feed:
    """Streamed text is not in the log. Its id is that of the event before it, a dash and a count."""

    def __init__(self, last_id: tuple[int, int]) -> None:
        self._sent = last_id
        self.rewind()

    def rewind(self) -> None:
        self._read, self._place = 0, (0, 0)
        self._lines = EventLines()
        self._held: dict[str, str] = {}
        """A secret may be split between pieces, so what could be the start of one waits for the next."""

    def frames(self, events: Sequence[Event], secrets: Secrets) -> Iterator[str]:
        unread, self._read = events[self._read :], len(events)
        for data in (data for event in unread for data in self._told(event, secrets)):
            logged, pieces = self._place
            self._place = logged, pieces = (logged, pieces + 1) if data["event"] == "text" else (logged + 1, 0)
            if self._place > self._sent and (data.get("text") != "" or data.get("restart")):
                self._sent = self._place
                yield f"id: {logged}{f'-{pieces}' if pieces else ''}\ndata: {secrets.dumps(data)}\n\n"

    def _told(self, event: Event, secrets: Secrets) -> Iterator[Json]:
        data = {key: value for key, value in self._lines.line(event).items() if key not in ("traceback", "thinking")}
        held = self._held.pop(event.span, "")
        if event.event == "text":
            data["text"], self._held[event.span] = secrets.scrub_piece(
                ("" if data.get("restart") else held) + data["text"]
            )
        elif event.event not in ("usage", "node_finished", "node_failed", "node_cancelled"):
            self._held[event.span] = held
        elif rest := secrets.scrub_unfinished(held):
            yield Event("text", event.path, event.span, event.time, {"text": rest}).to_json()
        yield data


async def follow(service: Service, run_id: str, last_id: tuple[int, int]) -> AsyncIterator[str]:
    feed = Feed(last_id)
    if run_id not in service.jobs:
        events: list[Event] = []
        quiet_since = 0.0
        async for news in service.follow(run_id):
            if run_id in service.jobs:  # This server has taken it up, so its text can stream.
                break
            events += news
            if (text := "".join(feed.frames(events, Secrets()))) or time.monotonic() - quiet_since > PING_SECONDS:
                quiet_since = time.monotonic()
                yield _encodable(text) or PING
        feed.rewind()
    if (job := service.jobs.get(run_id)) is None:
        return
    async for has_news in job.changes(PING_SECONDS):
        if text := "".join(feed.frames(job.events, job.run.host.secrets)) if has_news else PING:
            yield _encodable(text)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # A lone surrogate becomes its JSON escape.

"""A run's events as server-sent events. An id is a place in the run's log, so it holds across restarts."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence

from studio.base.masking import Secrets
from studio.engine.log.events import Event
from studio.server.service import Service
from studio.server.wire import PING, PING_SECONDS

_POLL_SECONDS = 0.5


class Feed:
    """Streamed text is not in the log. Its id is that of the event before it, a dash and a count."""

    def __init__(self, last_id: tuple[int, int]) -> None:
        self._sent = last_id
        self.rewind()

    def rewind(self) -> None:
        self._read, self._place = 0, (0, 0)
        self._texts: dict[str, tuple[str, int]] = {}

    def frames(self, events: Sequence[Event], secrets: Secrets) -> Iterator[str]:
        unread, self._read = events[self._read :], len(events)
        for event in unread:
            logged, pieces = self._place
            self._place = logged, pieces = (logged, pieces + 1) if event.event == "text" else (logged + 1, 0)
            data = event.to_json()
            data.pop("traceback", None)
            if event.event == "text":
                data.pop("thinking", None)
                data["text"] = self._safe_piece(event, secrets)
            if self._place > self._sent and (data.get("text") != "" or data.get("restart")):
                self._sent = self._place
                yield f"id: {logged}{f'-{pieces}' if pieces else ''}\ndata: {secrets.dumps(data)}\n\n"

    def _safe_piece(self, event: Event, secrets: Secrets) -> str:
        """A secret may be split between pieces, so what could be the start of one waits for the next."""
        text, given = ("", 0) if event.data.get("restart") else self._texts.get(event.span, ("", 0))
        safe = secrets.scrub_unfinished(text := text + event.data["text"])
        self._texts[event.span] = text, max(given, len(safe))
        return safe[given:]


async def follow(service: Service, run_id: str, last_id: tuple[int, int]) -> AsyncIterator[str]:
    feed = Feed(last_id)
    while (job := service.jobs.get(run_id)) is None:
        summary, trace = await service.stored(run_id)
        yield _encodable("".join(feed.frames(trace.events, Secrets()))) or PING
        if summary.status not in ("running", "interrupted") or service.is_closing:
            return
        feed.rewind()
        await asyncio.sleep(_POLL_SECONDS)
    async for has_news in job.changes(PING_SECONDS):
        if text := "".join(feed.frames(job.events, job.run.host.secrets)) if has_news else PING:
            yield _encodable(text)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # A lone surrogate becomes its JSON escape.

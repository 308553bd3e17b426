"""The page for people, and the routes under /page that it alone uses."""

import asyncio
import base64
import hashlib
import os
import re
import time
from collections.abc import AsyncIterator
from functools import cache
from itertools import islice

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from studio.base.shipped import shipped
from studio.base.values import Json
from studio.runs.inbox import Inbox
from studio.runs.previews import preview
from studio.server.job import Job
from studio.server.page_views import as_html, listed_run, shown_graph, shown_run
from studio.server.routes import own_file, own_run
from studio.server.service import Service
from studio.server.visitors import own_name, visitor_of
from studio.server.wire import PING, PING_SECONDS, as_frame, event_stream, json_reply, refusing_faults
from studio.store.store import Filter
from studio.store.summary import RunSummary
from studio.user.guests import is_guest

_MOST_LISTED = 500
_PREVIEW_PIXELS, _PREVIEW_CHARACTERS = 1600, 100_000
_FRAME_SECONDS = 0.08
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; img-src data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


@cache
def whole_page() -> tuple[str, dict[str, str]]:
    """With the files that it names put in place, and the headers under which only those can run."""
    allowed: dict[str, list[str]] = {"script": [], "style": []}

    def in_place(tag: re.Match[str]) -> str:
        kind, text = "script" if tag[1] else "style", shipped("page", tag[1] or tag[2]).read_text(encoding="utf-8")
        allowed[kind].append(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
        return f"<{kind}>{text}</{kind}>"

    html = shipped("page", "index.html").read_text(encoding="utf-8")
    html = re.sub(r'<script src="(.+?)"></script>|<link rel="stylesheet" href="(.+?)">', in_place, html)
    policy = _POLICY.format_map({kind: " ".join(hashes) for kind, hashes in allowed.items()})
    return html, {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}


def page_routes(service: Service) -> list[Route]:
    store, waiting = service.store, Inbox(service.store)

    async def page(request: Request) -> Response:
        html, headers = whole_page()
        return HTMLResponse(html, headers=headers)

    async def graphs(request: Request) -> Response:
        visitor, options = visitor_of(request), service.options
        shown = [shown_graph(each, visitor) for each in service.graphs.by_name.values()]
        return json_reply({"is_owner": not is_guest(visitor), "graphs": shown, "max_upload": options.max_upload})

    async def runs(request: Request) -> Response:
        """The visitor's own, newest first: a line for each, or those of one thread in full."""
        visitor, thread = visitor_of(request), request.query_params.get("thread")
        keys = service.graphs[request.query_params.get("graph", "")].setup.identity.keys

        def read() -> list[Json]:
            wanted = Filter(
                keys, thread=own_name(visitor, thread) or "", search=visitor.partition("-")[2] * (not thread)
            )
            own = islice((run for run in store.find(wanted) if run.visitor == visitor), _MOST_LISTED)
            if thread:
                return [shown_run(run, store.trace(run.id), visitor) for run in own if run.status != "damaged"]
            return [listed_run(run) | {"thread": run.thread.removeprefix(f"{visitor}/")} for run in own]

        return json_reply(await asyncio.to_thread(read) if visitor else [])

    async def inbox(request: Request) -> Response:
        return json_reply([listed_run(run) for run in await asyncio.to_thread(waiting.read, service.graphs.stored_as)])

    async def watch(request: Request) -> Response:
        run_id, known = await own_run(service, request), request.query_params.get("ended")
        if run_id not in service.jobs:
            entry = await asyncio.to_thread(store.entry, run_id) if known else None
            if entry and str(RunSummary.of(entry).ended) == known:  # A run that waits is asked after again and again.
                return Response(status_code=204)
            return event_stream(frames(run_id, visitor_of(request), await service.stored(run_id)))
        return event_stream(frames(run_id, visitor_of(request)))

    async def frames(run_id: str, visitor: str, stored: Json = None) -> AsyncIterator[str]:
        if not stored and (job := service.jobs.get(run_id)):
            async for frame in _progress(job, service):
                yield frame
        summary, trace = stored or await service.stored(run_id)
        yield as_frame({"run": await asyncio.to_thread(shown_run, summary, trace, visitor)})

    async def picture(request: Request) -> Response:
        file, number = await own_file(service, request), request.query_params.get("page", "")
        with refusing_faults():
            shown = await asyncio.to_thread(
                preview, file, int(number[:6]) if number.isdecimal() else 0, _PREVIEW_PIXELS
            )
        encoded = base64.b64encode(shown.picture).decode()
        return json_reply({"picture": encoded, "pages": shown.pages, "text": shown.text[:_PREVIEW_CHARACTERS]})

    return [
        Route("/", page),
        Route("/page/graphs", graphs),
        Route("/page/inbox", inbox),
        Route("/page/runs", runs),
        Route("/page/runs/{id}", watch),
        Route("/page/runs/{id}/files/{sha}", picture),
    ]


async def _progress(job: Job, service: Service) -> AsyncIterator[str]:
    """The share of the steps that have ended, and the reply's HTML as a change to that of the frame before."""
    body = job.run.plan.root.body
    left = {node.path for node in body.nodes.values()} if body else set()
    steps, read, text, html, told = len(left), 0, "", "", None
    async for has_news in job.changes(PING_SECONDS):
        if job.task.done():
            return
        left -= {each.path for each in job.events[read:] if each.event in ("node_finished", "node_skipped")}
        read, earlier, seconds = len(job.events), html, 0.0
        if job.reply and text != (text := job.reply.sent):
            html, seconds = await asyncio.to_thread(_timed_html, text)
        kept = len(os.path.commonprefix([earlier, html]))  # noqa: RUF071 - these are texts
        if told != (told := (html, len(left))):
            yield as_frame({"keep": kept, "html": html[kept:], "done": steps - len(left), "steps": steps})
        elif not has_news:
            yield PING
        # A text is rendered whole each time, so with long ones or many readers, that is done less often.
        await asyncio.wait([job.task], timeout=max(_FRAME_SECONDS, 5 * seconds * len(service.jobs)))


def _timed_html(text: str) -> tuple[str, float]:
    began = time.thread_time()
    return as_html(text), time.thread_time() - began

"""Graphs and runs as the page shows them."""

import re
from functools import cache
from pathlib import PurePath

from markdown_it import MarkdownIt

from studio.base.file_values import by_name, files_shown, without_mentions
from studio.base.names import CALLER
from studio.base.typed_text import types_of
from studio.base.values import Json, thaw
from studio.engine.log.trace import Trace
from studio.engine.reply import MESSAGE
from studio.runs.citations import cited_sources
from studio.runs.inputs import file_inputs
from studio.server.graphs import Served
from studio.server.views import guests_view, sent, stored_view, written
from studio.store.summary import RunSummary
from studio.user.guests import is_guest

_LINK = re.compile(r"https?://|mailto:|file:[0-9a-f]{64}$", re.I)
_READ_AS_MARKDOWN = (".md", ".markdown", ".html", ".htm", ".docx", ".odt", ".epub", ".pptx", ".xlsx", ".ods")


@cache
def _markdown(breaks: bool) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": breaks}).disable(["image", "reference"])
    parser.validateLink = lambda url: bool(_LINK.match(url))  # type: ignore[method-assign]
    return parser


def as_html(text: str, *, breaks: bool = True) -> str:
    """HTML in the text stays text, and an image becomes a link. In ASCII, a place in it is the same in JavaScript."""
    html = _markdown(breaks).render(text).replace(' style="text-align:', ' class="')  # The policy allows no style.
    return str(html.encode("ascii", "xmlcharrefreplace").decode())


def shown_graph(served: Served, visitor: str) -> dict[str, Json]:
    fields = {name: dict(schema) for name, schema in served.fields_for(visitor).items() if name != CALLER}
    for name in file_inputs(served.plan):
        if default := fields[name].get("default"):  # Its path is the server's own affair.
            fields[name] |= {"default": None, "x-usual": PurePath(default).name if isinstance(default, str) else ""}
    is_chat = MESSAGE in fields and MESSAGE not in file_inputs(served.plan)
    if is_chat := is_chat and "string" in (types_of(fields[MESSAGE]) or ["string"]):
        fields = {name: each for name, each in fields.items() if name != MESSAGE and "default" not in each}
    return {"name": served.name, "description": served.description, "is_chat": is_chat, "fields": fields}


def listed_run(run: RunSummary) -> dict[str, Json]:
    return {"id": run.id, "graph": run.name, "status": run.status, "title": run.input, "started": run.started}


def shown_run(run: RunSummary, trace: Trace, visitor: str) -> dict[str, Json]:
    """It blocks. Of the files in the input only the names are told, since a default one is the owner's."""
    view = (guests_view if is_guest(visitor) else stored_view)(run, trace)
    given = {name: value for name, value in sent(trace).items() if name != CALLER}
    message, output = given.get(MESSAGE), written(trace, trace.withheld if is_guest(visitor) else ())
    names = [name for name in trace.reply_fields or () if name in output]
    return {
        **listed_run(run),
        **{key: view[key] for key in ("status", "error", "reply")},
        "ended": run.ended,
        "message": without_mentions(message) if isinstance(message, str) else "",
        "attached": [file["name"] for file in files_shown(given)],
        "input": by_name(given),
        "output": output,
        "reply_fields": names,
        "is_withheld": bool(trace.withheld) and not names,
        "html": {name: as_html(v) for name, v in output.items() if isinstance(v, str) and _is_prose(name, v, names)},
        "sources": [_source(*each[:2]) for each in cited_sources(trace)] if view["status"] == "done" else [],
        "questions": [{**each, **_around(trace, each["span"], visitor)} for each in view["questions"]],
        "rating": run.rating,
        "comment": "" if is_guest(visitor) else run.comment,  # It may be the owner's by now.
    }


def _is_prose(name: str, text: str, reply_fields: list[str]) -> bool:
    return reply_fields == [name] or "\n" in text or "](file:" in text


def _source(number: int | None, passage: Json) -> Json:
    place = [f"{key} {passage[key]}" for key in ("page", "sheet") if passage.get(key)]
    file, text = PurePath(passage["source"]), passage["text"]
    html = as_html(text, breaks=False) if file.suffix.lower() in _READ_AS_MARKDOWN else ""
    return {"number": number, "name": ", ".join([file.name, *place]), "text": text, "html": html}


def _around(trace: Trace, span: str, visitor: str) -> dict[str, Json]:
    """What the owner has to see to answer."""
    record = trace.spans[span]
    fields = {} if is_guest(visitor) else thaw(dict(record.input))
    files = files_shown(fields) or ([] if is_guest(visitor) else files_shown(sent(trace)))
    return {"purpose": record.question and record.question.purpose, "fields": fields, "files": files}

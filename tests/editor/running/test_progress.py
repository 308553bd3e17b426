import asyncio
import random

from studio.base.masking import Secrets
from studio.document.document import Document
from studio.editor.runs.progress import Progress
from studio.editor.runs.rewinder import Rewinder
from studio.engine.log.events import Event
from studio.runs.stores import run_store
from tests.support.canvas import chain
from tests.support.graphs import new_run, node, resume_run
from tests.support.running import agent, line


def resumed_run():
    """The events of a map of loops that waits at a barrier and is resumed."""
    inner = [agent("writer"), node("gate", "barrier")]
    loop = node(
        "again", "loop", max_iterations=2, nodes=inner, edges=chain("CONTROLLER", "writer", "gate", "CONTROLLER")
    )
    each = node("each", "map", over="items", nodes=[loop], edges=chain("ENTRY", "again", "EXIT"))
    document = Document({"format": 1, "name": "demo", **line(each)})
    first = new_run(document, {"topic": "tea", "items": [1, 2, 3]}, dry_run=True, journal=True)
    assert asyncio.run(first.execute()).status == "waiting"
    assert asyncio.run(resume_run(first.id, answers=lambda _: "yes").execute()).status == "done"
    return run_store().reader(first.id).new_events()


def picture(progress):
    records = [(r.span, r.status, r.usage, len(r.notes), r.ended) for r in progress.trace.spans.values()]
    views = {path: progress.view(path, Secrets(), alive=True) for path in progress.paths}
    return records, views, progress.fired, progress.times, progress.extents


def test_any_order_of_jumps_shows_what_folding_from_the_start_would():
    events, chance = resumed_run(), random.Random(7)
    rewinder = Rewinder(Progress(events), least_stride=3)
    for count in (chance.randint(1, len(events)) for _ in range(300)):
        assert picture(rewinder.at(count)) == picture(Progress(events[:count]))


def test_the_clock_stands_still_while_the_run_is_paused():
    moments = [("run_started", 0), ("paused", 1), ("resumed", 500), ("node_started", 500), ("node_finished", 502)]
    progress = Progress(Event(name, "g>a", "g>a", at, {"input": {}, "dry_run": False}) for name, at in moments)
    assert progress.times == [0, 1, 1, 1, 3]

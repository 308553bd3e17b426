"""Short ways to write graph files, and to run them."""

import asyncio
import itertools
from dataclasses import replace

from studio.document.document import Document
from studio.engine.log.trace import Trace
from studio.runs.origin import resuming
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.runs.stores import run_store
from studio.runs.threads import threads_in
from studio.store.store import new_run_id
from studio.user.plans import plan_of


def node(name, kind, **config):
    return {"name": name, "type": kind, "config": config}


def put(name, **values):
    return node(name, "set", values=values)


def calc(name, **expressions):
    return node(name, "set", compute=expressions)


def call(name, function, **config):
    return node(name, "function", forward=function, **config)


def edge(source, target, **options):
    return {"from": source, "to": target, **options}


def wires(text):
    """`ENTRY a b EXIT, a c` is three edges in a row and one more."""
    return [edge(*pair) for row in text.split(",") for pair in itertools.pairwise(row.split())]


def _edges(edges, nodes, first, last):
    if edges is None:
        edges = " ".join([first, *(each["name"] for each in nodes), last])
    return wires(edges) if isinstance(edges, str) else edges


def box(name, kind, nodes, edges=None, **config):
    ports = ("CONTROLLER", "CONTROLLER") if kind == "loop" else ("ENTRY", "EXIT")
    return node(name, kind, **config, nodes=nodes, edges=_edges(edges, nodes, *ports))


def graph(nodes, edges=None, **extra):
    """A graph named `g`. Without `edges`, its nodes run in a row."""
    return {"format": 1, "name": "g", "nodes": nodes, "edges": _edges(edges, nodes, "ENTRY", "EXIT"), **extra}


def new_run(
    document, fields, *, plan=None, vars=None, model=None, dry_run=False, trial=False, journal=False, **options
):
    setup = Setup(document, plan or plan_of(document, vars=vars), vars or {}, model, dry_run, trial)
    run_id = journal if isinstance(journal, str) else new_run_id() if journal else ""
    return _started(RunSpec(setup, fields, run_id), **options)


def resume_run(run_id, *, vars=None, plan=None, **options):
    return _started(resuming(run_store(), run_id, vars or {}, plan=plan, has_pins="pins" in options), **options)


def _started(spec, person=None, debugger=None, calls=None, **changes):
    return Runner().start(replace(spec, **changes), person=person, debugger=debugger, calls=calls)


def stored_ids():
    """Newest first."""
    return [run.id for run in run_store().find()]


def thread_named(name):
    return next(thread for thread in threads_in(run_store()) if thread.name == name)


def traced(run):
    trace = Trace()
    run.subscribe(trace.add)
    return trace


async def execute(data, fields=None, **options):
    """The run's trace."""
    run = new_run(Document(data), fields or {}, **options)
    trace = traced(run)
    await run.execute()
    return trace


def stored(data, fields=None, **options):
    """The id of a stored run, and its trace as it was seen live."""
    run = new_run(Document(data), fields or {}, **{"journal": True, **options})
    trace = traced(run)
    asyncio.run(run.execute())
    return run.id, trace


def play(data, fields=None, **options):
    return asyncio.run(execute(data, fields, **options))


def output(data, fields=None, **options):
    trace = play(data, fields, **options)
    assert trace.status == "done", trace.error
    return trace.output


def failure(data, fields=None, **options):
    trace = play(data, fields, **options)
    assert trace.status == "failed"
    return trace.error


def runs_of(trace, path):
    return sum(record.status == "done" for record in trace.by_path.get(path, ()))

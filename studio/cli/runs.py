"""`studio runs`."""

import argparse
import contextlib
import itertools
import sys
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from studio.base.problems import StudioError, counted
from studio.base.typed_text import from_text
from studio.base.values import Json, thaw
from studio.base.variables import as_text
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, say, shortened, typed_text
from studio.engine.log.calls import calls_of
from studio.engine.log.trace import SpanRecord
from studio.runs.stores import run_store
from studio.sdk.output import Usage
from studio.store.spending import spending
from studio.store.store import RATINGS, STATUSES, Filter, Store
from studio.store.summary import RunSummary

_LISTED = 50


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    unsaid: dict[str, Json] = {"default": argparse.SUPPRESS}  # Or an action would undo what was given before it.
    listing = actions.add_parser("list", help="list runs, newest first (the default)")
    show = actions.add_parser("show", help="show a run node by node, or the rows of a batch or an experiment")
    stats = actions.add_parser("stats", help="sum up tokens, cost and calls")
    stats.add_argument("--by", choices=("day", "agent", "model"), default="day", help="(default: day)")
    rate = actions.add_parser("rate", help="mark a run as good or bad")
    for each in (show, rate):
        each.add_argument("run", metavar="RUN", help="its id, or either end of it")
    rate.add_argument("given", choices=(*RATINGS, "none"))
    rate.add_argument("--comment", type=typed_text, default="", metavar="TEXT")
    actions.add_parser("delete", help="delete runs").add_argument("runs", nargs="+", metavar="RUN")
    retry = actions.add_parser("retry", help="have a server go on with served runs that failed")
    retry.add_argument("runs", nargs="*", metavar="RUN", help="without any, all that a trigger started and that failed")
    prune = actions.add_parser("prune", help="delete old runs")
    days = arguments.number_from_zero
    prune.add_argument("--older-than", type=days, metavar="DAYS", help="only those last written before then")
    prune.add_argument("--keep", type=int, metavar="N", help="spare the newest N runs and the newest N batches")
    for each in (parser, listing, show, stats):
        each.add_argument("--json", action="store_true", help="print JSON, not a table", **unsaid)
    for each in (parser, listing, stats, prune, retry):
        each.add_argument("--graph", type=Path, metavar="FILE", help="only those of this graph", **unsaid)
    for each in (parser, listing, stats):
        each.add_argument("--status", type=str.lower, choices=STATUSES, **unsaid)
        each.add_argument("--thread", type=typed_text, metavar="NAME", help="only its turns", **unsaid)
        each.add_argument(
            "--since", type=_moment, metavar="DATE", help="such as 2026-03-01 or 2026-03-01T14:30", **unsaid
        )
        each.add_argument("--triggered", action="store_true", help="only those that a trigger started", **unsaid)
        each.add_argument("--rating", type=str.lower, choices=RATINGS, **unsaid)
        each.add_argument("--search", type=typed_text, metavar="WORDS", help="in the input, reply or error", **unsaid)
    for each in (parser, listing):
        each.add_argument(
            "--limit", type=int, metavar="N", help=f"only the newest N ({_LISTED} at a terminal)", **unsaid
        )


def main(args: argparse.Namespace) -> int:
    store, as_json = run_store(), "json" in args
    filters = ("status", "thread", "since", "rating", "search", "triggered")
    given = {name: getattr(args, name) for name in filters if name in args}
    if given and args.action not in (None, "list", "stats"):
        raise StudioError(f"--{next(iter(given))} does not go with {args.action}")
    wanted = Filter(arguments.identity_of(args.graph).keys if "graph" in args else (), **given)
    if args.action == "show":
        _show(store, store.summary(store.whole_id(args.run)), as_json)
    elif args.action == "stats":
        _stats(store, wanted, args)
    elif args.action == "rate":
        store.rate(store.whole_id(args.run), args.given.replace("none", ""), args.comment)
    elif args.action == "delete":
        for run_id in [store.whole_id(text) for text in args.runs]:
            store.delete(run_id)
            say(f"deleted {run_id}")
    elif args.action == "retry":
        failed = (run.id for run in store.find(replace(wanted, status="failed", triggered=True)))
        for run_id in (ids := list(map(store.whole_id, args.runs) if args.runs else failed)):
            store.retry(run_id)
        say(f"studio serve will go on with {counted(len(ids), 'run')}" if ids else "no trigger's run has failed")
    elif args.action == "prune":
        if (args.older_than, args.keep) == (None, None) or (args.keep or 0) < 0:
            raise StudioError("say what to prune: --older-than DAYS, --keep N, or both")
        deleted = store.prune(older_than_days=args.older_than or 0, keep=args.keep or 0, graphs=wanted.graphs)
        say(f"runs deleted: {deleted}")
    else:
        limit = abs(args.limit) if "limit" in args else _LISTED if sys.stdout.isatty() and not as_json else None
        _list(list(itertools.islice(found := store.find(wanted), limit)), as_json, wanted != Filter())
        if "limit" not in args and next(found, None):
            say("there are more: give --limit N, or narrow the list with a filter")
    return DONE


def _moment(text: str) -> float:
    try:
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(text.strip()).timestamp()
        return datetime.fromisoformat(from_text(text, {"type": "string", "format": "date"})).timestamp()
    except (StudioError, ValueError, OverflowError) as error:
        raise argparse.ArgumentTypeError(f"expected a date such as 2026-03-01 ({error})") from None


def _list(summaries: list[RunSummary], as_json: bool, is_filtered: bool) -> None:
    if as_json:
        print_json([summary.to_json() for summary in summaries])
    elif summaries:
        print_table([("RUN", "GRAPH", "STATUS", "STARTED", "USAGE", "INPUT", "REPLY"), *map(_summary_row, summaries)])
    else:
        say("no stored run fits" if is_filtered else "there are no stored runs")


def _summary_row(run: RunSummary) -> tuple[str, ...]:
    started = f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}" if run.started else ""
    marks = ", ".join(filter(None, (run.trigger, "" if run.mode == "live" else run.mode)))
    status = run.status + f" ({marks})" * bool(marks)
    result = run.reply or run.error if run.rows is None else counted(run.rows, "run") * bool(run.ended)
    texts = shortened(run.input, 30), shortened(f"[{run.rating}] {result}" if run.rating else result, 40)
    return run.id, run.name, status, started, str(run.usage) if run.usage.calls else "", *texts


def _stats(store: Store, wanted: Filter, args: argparse.Namespace) -> None:
    sums = spending(store, wanted, args.by)
    if "json" in args:
        print_json({key: asdict(usage) for key, usage in sums.items()})
    elif sums:
        rows = [*sums.items(), ("total", sum(sums.values(), Usage()))]
        print_table([(args.by.upper(), "CALLS", "USAGE"), *((key, f"{u.calls:,}", str(u)) for key, u in rows)])
    else:
        say("no stored run that fits has called a model")


def _show(store: Store, summary: RunSummary, as_json: bool) -> None:
    if summary.rows is not None:
        _list(list(store.find(Filter(group=summary.id))), as_json, False)
        return
    trace = store.trace(summary.id)
    if as_json:
        spans = [
            {"span": r.span, "path": r.path, "status": r.status, "deltas": r.deltas, "error": r.error}
            | {"calls": calls_of(r)}
            for r in trace.spans.values()
        ]
        print_json({**summary.to_json(), "input": thaw(trace.input), "output": thaw(trace.output), "spans": spans})
        return
    print_table([_summary_row(summary)])
    print_table([("SPAN", "STATUS", "TIME", "USAGE", ""), *map(_span_row, trace.spans.values())])
    if rows := [_call_row(record, call) for record in trace.spans.values() for call in calls_of(record)]:
        print_table([("SPAN", "CALL", "ARGUMENTS", "APPROVAL", "RESULT"), *rows])
    if trace.output is not None:
        print_json(thaw(trace.output))
    elif summary.error:
        print_table([(summary.error,)])


def _call_row(record: SpanRecord, call: dict[str, Json]) -> tuple[str, ...]:
    arguments, result = (shortened(as_text(call[key] or ""), 60) for key in ("arguments", "result"))
    return record.span, call["name"], arguments, call["approval"] or "", result


def _span_row(record: SpanRecord) -> tuple[str, ...]:
    mark = " (pinned)" if record.pinned else " (reused)" if record.reused else " (edited)" if record.edits else ""
    seconds = f"{record.ended - record.started:.2f} s" if record.ended else ""
    detail = record.error or ", ".join(dict.fromkeys(delta.key for delta in record.deltas))
    return (
        record.span,
        record.status + mark,
        seconds,
        str(record.usage) if record.usage.calls else "",
        shortened(detail, 80),
    )

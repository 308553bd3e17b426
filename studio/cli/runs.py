"""`studio runs`."""

import argparse
import itertools
from datetime import datetime

from studio.base.problems import StudioError
from studio.base.values import Json, thaw
from studio.base.variables import as_text
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, say, shortened
from studio.engine.log.calls import calls_of
from studio.engine.log.trace import SpanRecord
from studio.runs.assembly import run_store
from studio.store.journal import Journal
from studio.store.summary import RunSummary


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="list runs, newest first (the default)")
    show = actions.add_parser("show", help="show one run, node by node")
    show.add_argument("run", metavar="RUN", help="its id, or either end of it")
    for each in (parser, listing, show):
        each.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON, not a table")
    for each in (parser, listing):
        each.add_argument("--limit", type=int, default=argparse.SUPPRESS, metavar="N", help="only the newest N")
    actions.add_parser("delete", help="delete runs").add_argument("runs", nargs="+", metavar="RUN")
    prune = actions.add_parser("prune", help="delete old runs")
    prune.add_argument(
        "--older-than", type=arguments.number_from_zero, metavar="DAYS", help="only those last written before then"
    )
    prune.add_argument("--keep", type=int, metavar="N", help="spare the newest N runs and the newest N batches")


def main(args: argparse.Namespace) -> int:
    store, as_json = run_store(), "json" in args
    if args.action == "show":
        _show(store, store.find(args.run), as_json)
    elif args.action == "delete":
        for run_id in [store.find(text) for text in args.runs]:
            store.delete(run_id)
            say(f"deleted {run_id}")
    elif args.action == "prune":
        if (args.older_than, args.keep) == (None, None) or min(args.older_than or 0, args.keep or 0) < 0:
            raise StudioError("say what to prune: --older-than DAYS, --keep N, or both")
        say(f"runs deleted: {store.prune(older_than_days=args.older_than or 0, keep=args.keep or 0)}")
    else:
        _list(list(itertools.islice(store.summaries(), abs(args.limit) if "limit" in args else None)), as_json)
    return DONE


def _list(summaries: list[RunSummary], as_json: bool) -> None:
    if as_json:
        print_json([summary.to_json() for summary in summaries])
    elif summaries:
        print_table([("RUN", "GRAPH", "STATUS", "STARTED", "USAGE"), *map(_summary_row, summaries)])
    else:
        say("there are no stored runs")


def _summary_row(summary: RunSummary) -> tuple[str, ...]:
    started = f"{datetime.fromtimestamp(summary.started):%Y-%m-%d %H:%M}" if summary.started else ""
    status = summary.status + (" (dry run)" if summary.dry_run else " (trial)" * summary.trial)
    return summary.id, summary.name, status, started, str(summary.usage) if summary.usage.calls else ""


def _show(store: Journal, run_id: str, as_json: bool) -> None:
    summary, trace = store.summary(run_id), store.reader(run_id).trace()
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

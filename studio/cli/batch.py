"""`studio batch`."""

import argparse
import asyncio
import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from studio.api.batch.results import dry_twin
from studio.api.batch.running import Batch
from studio.api.dry_runs import dry_run_warnings
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, RUN_FAILED, output_guarded, print_json, say, say_problems
from studio.cli.driver import stopping_on_interrupt
from studio.engine.execution.scope import Budget


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument(
        "rows", type=Path, metavar="ROWS", help="a CSV, Excel, ODS or JSONL file; each row is one input"
    )
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.jsonl", help="rows done here are skipped")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the results as a spreadsheet")
    parser.add_argument("--check", default="", metavar="EXPRESSION", help="what must hold for a row to pass")
    parser.add_argument(
        "--expect",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column for --check alone, kept from the graph",
    )
    parser.add_argument(
        "--min-pass", type=arguments.share, metavar="SHARE", help="succeed if this share of the rows passes, as in 0.9"
    )
    parser.add_argument(
        "--max-tokens", type=arguments.positive_integer, metavar="N", help="stop, resumably, at N tokens over all rows"
    )
    parser.add_argument(
        "--max-cost",
        type=arguments.positive_number,
        metavar="AMOUNT",
        help="stop, resumably, at this cost over all rows",
    )
    parser.add_argument(
        "--concurrency", type=arguments.positive_integer, default=8, metavar="N", help="rows at once (8)"
    )
    arguments.add_model(parser)
    arguments.add_answers(parser)


def main(args: argparse.Namespace) -> int:
    out, sheet = args.out, args.csv
    if out.suffix.lower() == ".csv":  # A batch can go on only from JSON Lines, so those are kept beside it.
        out, sheet = out.with_suffix(".csv.jsonl"), sheet or out
    if sheet and sheet.resolve() in (args.rows.resolve(), args.file.resolve(), out.resolve()):
        raise StudioError(f"the spreadsheet would overwrite {sheet}: choose another file")
    if args.min_pass is not None and not args.check:
        raise StudioError("--min-pass needs --check, which says what it is for a row to pass")
    document, plan = arguments.open_plan(args)
    batch = Batch(
        document,
        args.rows,
        out,
        plan=plan,
        vars=dict(args.var),
        dry_run=args.dry_run,
        model=args.model,
        answers=arguments.read_answers(args.answers),
        check=args.check,
        expect=args.expect,
        budget=Budget(args.max_tokens, args.max_cost) if args.max_tokens or args.max_cost else None,
        concurrency=args.concurrency,
    )
    if args.dry_run:
        say_problems(dry_run_warnings(plan))
    if batch.results.path != out:
        sheet = sheet and dry_twin(sheet)
        say(f"{out} holds real results, so this dry run writes {batch.results.path}")
    for column, path in batch.leaks.items():
        say(
            f"warning: the check reads the column '{column}', which {path} sends to a model; "
            f"if it holds the answer, add --expect {shlex.quote(column)}"
        )
    with stopping_on_interrupt(batch.stop), output_guarded(), _progress_bar(batch) as report:
        totals = asyncio.run(batch.execute(report))
    for notice in batch.notices:
        say(f"warning: {notice}")
    if sheet:
        batch.results.write_csv(sheet)
    say(f"{'dry run: ' if args.dry_run else ''}{totals}")
    print_json(asdict(totals))
    if batch.over_budget:
        say(f"{batch.over_budget}; the same command with another budget goes on from here")
        return RUN_FAILED
    if totals.done + totals.failed < totals.rows:
        say("stopped; the same command goes on from here")
        return INTERRUPTED
    if totals.meets(args.min_pass):
        return DONE
    if args.min_pass is not None:
        say(f"fewer than {args.min_pass * 100:g}% of the rows passed")
    return RUN_FAILED


@contextlib.contextmanager
def _progress_bar(batch: Batch) -> Iterator[Callable[[dict[str, Json]], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("rows", total=batch.totals.rows)

        def report(line: dict[str, Json]) -> None:
            bar.advance(task)
            if fault := line.get("error") or line.get("check_error"):
                say(f"row {line['row']}: {fault}")

        yield report

"""`studio batch`."""

import argparse
import asyncio
import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, RUN_FAILED, output_guarded, print_json, say
from studio.cli.driver import stopping_on_interrupt
from studio.engine.execution.scope import Budget
from studio.rows.batch.results import twin
from studio.rows.batch.runner import RowRunner
from studio.rows.batch.running import Batch

_SECONDS_BETWEEN_LINES = 10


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
    add_limits(parser)
    arguments.add_model(parser)
    arguments.add_trial(parser)
    parser.add_argument("--again", action="store_true", help="let a row that runs again repeat its side effects")
    arguments.add_recording(parser)
    arguments.add_live(parser, "a replay")
    arguments.add_answers(parser)
    arguments.add_workers(parser)


def add_limits(parser: argparse.ArgumentParser) -> None:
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


def runner_for(args: argparse.Namespace) -> Callable[..., RowRunner]:
    if not (sender := arguments.open_sender(args)):
        return RowRunner
    from studio.cluster.rows import RemoteRowRunner

    return functools.partial(RemoteRowRunner, sender)


def say_withheld(columns: list[str]) -> None:
    for column in columns:
        say(f"the column '{column}' is kept from the graph, since it is scored and no node names it")


def main(args: argparse.Namespace) -> int:
    out, sheet = args.out, args.csv
    if out.suffix.lower() == ".csv":  # A batch can go on only from JSON Lines, so those are kept beside it.
        out, sheet = out.with_suffix(".csv.jsonl"), sheet or out
    if sheet and sheet.resolve() in (args.rows.resolve(), args.file.resolve(), out.resolve()):
        raise StudioError(f"the spreadsheet would overwrite {sheet}: choose another file")
    if args.min_pass is not None and not args.check:
        raise StudioError("--min-pass needs --check, which says what it is for a row to pass")
    document, plan = arguments.open_plan(args)
    recorder, replay = arguments.open_recording(args)
    batch = Batch(
        document,
        args.rows,
        out,
        plan=plan,
        vars=dict(args.var),
        dry_run=args.dry_run,
        trial=arguments.is_trial(args),
        again=args.again,
        model=args.model,
        answers=arguments.read_answers(args.answers),
        check=args.check,
        expect=args.expect,
        budget=Budget(args.max_tokens, args.max_cost) if args.max_tokens or args.max_cost else None,
        concurrency=args.concurrency,
        recorder=recorder,
        replay=replay,
        make_runner=runner_for(args),
    )
    if batch.results.path != out:
        sheet = sheet and twin(sheet, batch.mode)
        say(f"{out} holds real results, so this {batch.mode} writes {batch.results.path}")
    say_withheld(batch.withheld)
    with stopping_on_interrupt(batch.stop), output_guarded(), progress_bar(batch.totals.rows) as advance:

        def report(line: dict[str, Json]) -> None:
            advance(str(batch.usage))
            if fault := line.get("error") or line.get("check_error"):
                say(f"row {line['row']}: {fault}")

        totals = asyncio.run(batch.execute(report))
    for notice in batch.notices:
        say(f"warning: {notice}")
    if sheet:
        batch.results.write_csv(sheet)
    say(str(totals) if batch.mode == "live" else f"{batch.mode}: {totals}")
    print_json(asdict(totals))
    if batch.runner.refusal:
        say(f"error: {batch.runner.refusal}")
        return RUN_FAILED
    if batch.over_budget:
        say(f"{batch.over_budget}; the same command with another budget goes on from here")
        return RUN_FAILED
    if totals.done + totals.failed < totals.rows:
        say("stopped; the same command goes on from here")
        return INTERRUPTED
    if not arguments.is_replayed_whole(replay):
        return RUN_FAILED
    if totals.meets(args.min_pass):
        return DONE
    if args.min_pass is not None:
        say(f"fewer than {args.min_pass * 100:g}% of the rows passed")
    return RUN_FAILED


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function that counts one more, with a text to show. Without a terminal, that is a line now and then."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task, said = bar.add_task("", total=total), time.monotonic()

        def advance(text: str) -> None:
            nonlocal said
            bar.update(task, advance=1, description=text)
            if bar.disable and time.monotonic() - said > _SECONDS_BETWEEN_LINES:
                say(f"{bar.tasks[0].completed:,.0f} of {total:,}; {text}")
                said = time.monotonic()

        yield advance

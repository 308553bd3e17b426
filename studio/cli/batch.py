"""`studio batch`."""

import argparse
import asyncio
import contextlib
import functools
import gc
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, RUN_FAILED, output_guarded, print_json, say
from studio.cli.driver import stopping_on_interrupt
from studio.rows.batch import Batch
from studio.rows.results import twin
from studio.rows.runner import Options, RowRunner

_SECONDS_BETWEEN_LINES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("rows", type=Path, metavar="ROWS", help="a CSV, Excel, ODS or JSONL file, or a folder of files")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.jsonl", help="rows done here are skipped")
    add_sheets(parser)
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


def add_sheets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the results as a CSV file")
    parser.add_argument("--xlsx", type=Path, metavar="FILE", help="also write the results as an Excel workbook")


def sheets_of(args: argparse.Namespace) -> dict[str, Path]:
    return {suffix: path for suffix, path in ((".csv", args.csv), (".xlsx", args.xlsx)) if path}


def add_limits(parser: argparse.ArgumentParser) -> None:
    arguments.add_budget(parser, " over all rows")
    parser.add_argument(
        "--concurrency", type=arguments.positive_integer, default=8, metavar="N", help="rows at once (8)"
    )


def read_options(args: argparse.Namespace, is_experiment: bool = False) -> Options:
    recorder, replay = arguments.open_recording(args)
    options = Options(
        vars=dict(args.var),
        model=args.model,
        dry_run=args.dry_run,
        live=not arguments.is_trial(args, unless_live=is_experiment),
        answers=arguments.read_answers(args.answers),
        budget=arguments.read_budget(args),
        concurrency=args.concurrency,
        recorder=recorder,
        replay=replay,
    )
    if not (sender := arguments.open_sender(args)):
        return options
    from studio.cluster.rows import RemoteRowRunner

    return replace(options, make_runner=functools.partial(RemoteRowRunner, sender))


def ending(runner: RowRunner, is_complete: bool) -> int:
    """Says why it did not get through. Gives the exit status, so far as the results do not decide it."""
    onward = f"the same command{' without --fresh' * (runner.options.fresh and not runner.options.replay)}"
    if runner.refusal:
        say(f"error: {runner.refusal}")
    elif runner.over_budget:
        say(f"{runner.over_budget}; {onward}{' with another budget' * (not runner.compares)} goes on from here")
    elif not is_complete:
        say(f"stopped; {onward} goes on from here")
        return INTERRUPTED
    elif arguments.is_replayed_whole(runner.options.replay):
        return DONE
    return RUN_FAILED


def say_withheld(columns: list[str]) -> None:
    for column in columns:
        say(f"the column '{column}' is kept from the graph, since it is scored and no node names it")


def main(args: argparse.Namespace) -> int:
    out, sheets = args.out, sheets_of(args)
    if (suffix := out.suffix.lower()) in (".csv", ".xlsx"):  # A batch can go on only from JSON Lines.
        out, sheets = out.with_suffix(f"{suffix}.jsonl"), {suffix: out, **sheets}
    for sheet in sheets.values():
        if sheet.resolve() in (args.rows.resolve(), args.file.resolve(), out.resolve()):
            raise StudioError(f"the spreadsheet would overwrite {sheet}: choose another file")
    for target in (out, *sheets.values()):
        if target.resolve().parent == args.rows.resolve():
            raise StudioError(f"{target} would be one of the files of the next batch: choose another folder")
    if args.min_pass is not None and not args.check:
        raise StudioError("--min-pass needs --check, which says what it is for a row to pass")
    options = replace(read_options(args), again=args.again)
    batch = Batch(arguments.open_graph(args.file), args.rows, out, options, args.check, args.expect)
    if batch.results.path != out:
        sheets = {suffix: twin(sheet, batch.mode) for suffix, sheet in sheets.items()}
        say(f"{out} holds real results, so this {batch.mode} writes {batch.results.path}")
    say_withheld(batch.table.withheld)
    with stopping_on_interrupt(batch.runner.stop), output_guarded(), progress_bar(batch.totals.rows) as advance:

        def report(line: dict[str, Json]) -> None:
            advance(str(batch.usage))
            if fault := line.get("error") or line.get("check_error"):
                say(f"row {line['row']}: {fault}")

        totals = asyncio.run(batch.execute(report))
    for notice in (*batch.runner.warnings, *batch.notices):
        say(f"warning: {notice}")
    for suffix, sheet in sheets.items():
        batch.results.write_sheet(sheet, suffix)
    say(f"{batch.mode}: " * (batch.mode != "live") + "; ".join(filter(None, (str(totals), batch.runner.kept_words))))
    print_json(asdict(totals))
    if status := ending(batch.runner, totals.done + totals.failed == totals.rows):
        return status
    if totals.meets(args.min_pass):
        return DONE
    if args.min_pass is not None:
        say(f"fewer than {args.min_pass * 100:g}% of the rows passed")
    return RUN_FAILED


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function that counts one more, with a text to show. Without a terminal, that is a line now and then."""
    gc.freeze()  # The plans and modules last as long as the process, and would be searched for garbage again and again.
    done, said = 0, time.monotonic()

    def say_now_and_then(text: str) -> None:
        nonlocal done, said
        done += 1
        if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            say(f"{done:,} of {total:,}; {text}")
            said = time.monotonic()

    if not sys.stderr.isatty():
        yield say_now_and_then
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda text: bar.update(task, advance=1, description=text)

"""`studio eval`."""

import argparse
import asyncio
from dataclasses import asdict, replace
from pathlib import Path

from studio.base.files import write_atomically
from studio.base.problems import StudioError
from studio.cli import arguments
from studio.cli.batch import add_limits, add_sheets, ending, progress_bar, read_options, say_withheld, sheets_of
from studio.cli.console import DONE, RUN_FAILED, output_guarded, print_json, print_table, say
from studio.cli.driver import stopping_on_interrupt
from studio.rows.experiments import reports
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.experiments.page import write_page
from studio.rows.results import Line

_MOST_FAILURES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="NAME.eval.json", help="an experiment")
    parser.add_argument("--json", action="store_true", help="print JSON, not tables")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with every row")
    add_sheets(parser)
    parser.add_argument("--fresh", action="store_true", help="take nothing from earlier commands")
    add_limits(parser)
    arguments.add_vars(parser)
    arguments.add_model(parser)
    arguments.add_recording(parser)
    arguments.add_live(parser, "every cell")
    arguments.add_answers(parser)
    arguments.add_workers(parser)


def main(args: argparse.Namespace) -> int:
    file = ExperimentFile.load(args.file)
    _check_targets(args, file)
    experiment = Experiment(file, replace(read_options(args, is_experiment=True), fresh=args.fresh))
    say_withheld(experiment.table.withheld)
    for warning in experiment.warnings:
        say(f"warning: {warning}")
    _execute(experiment)
    for warning in experiment.runner.warnings:
        say(f"warning: {warning}")
    _report(experiment, args)
    status = ending(experiment.runner, experiment.summary.is_complete)
    for fault in (faults := list(experiment.summary.faults()) if experiment.summary.is_complete else []):
        say(fault)
    return status or (RUN_FAILED if faults else DONE)


def _check_targets(args: argparse.Namespace, file: ExperimentFile) -> None:
    taken = [path.resolve() for path in (file.path, file.beside(file.spec.graph), file.beside(file.spec.rows))]
    for target in filter(None, (args.junit, args.html, args.csv, args.xlsx)):
        if target.resolve() in taken:
            raise StudioError(f"the report would overwrite {target}: choose another file")
        if target.is_dir() or not target.resolve().parent.is_dir():
            raise StudioError(f"cannot write {target}: {'it is a folder' if target.is_dir() else 'no such folder'}")
        taken.append(target.resolve())


def _execute(experiment: Experiment) -> None:
    runner, summary, failures = experiment.runner, experiment.summary, 0
    with stopping_on_interrupt(runner.stop), output_guarded(), progress_bar(summary.total) as advance:

        def report(cell: Line, _offset: int) -> None:
            nonlocal failures
            advance(reports.paid_words(runner.paid))
            if "error" in cell and (failures := failures + 1) <= _MOST_FAILURES_SHOWN:
                say(f"{reports.place_of(cell, summary)}: {cell['error']}")

        asyncio.run(experiment.execute(report))
    if failures > _MOST_FAILURES_SHOWN:
        say(f"{failures - _MOST_FAILURES_SHOWN:,} more failed; --json, --html and --csv list them all")


def _report(experiment: Experiment, args: argparse.Namespace) -> None:
    summary, cells, paid = experiment.summary, experiment.cells, experiment.runner.paid
    say("; ".join(filter(None, (reports.headline(summary), reports.paid_words(paid), experiment.runner.kept_words))))
    if summary.assumed:
        say(reports.assumption(summary))
    for note in summary.never_held():
        say(note)
    if args.json:
        parts = ("variant", "row", "repeat", "run", "error")
        failures = [{part: cell.get(part) for part in parts} for cell in cells.lines() if "error" in cell]
        print_json({**summary.to_json(), "paid": asdict(paid), "failures": failures})
    else:
        for table in filter(None, (reports.score_table(summary), reports.cost_table(summary))):
            print()
            print_table(table)
    if args.junit:
        write_atomically(args.junit, reports.junit(experiment.file.name, summary, cells))
    if args.html:
        write_page(args.html, experiment.file.name, summary, cells)
    for suffix, sheet in sheets_of(args).items():
        cells.write_sheet(sheet, suffix)

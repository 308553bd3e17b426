"""`studio tune`."""

import argparse
import asyncio
from dataclasses import asdict
from pathlib import Path

from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, output_guarded, print_json, printable, say
from studio.cli.driver import stopping_on_interrupt
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.experiments.reports import paid_words
from studio.rows.experiments.tuning import Tuning
from studio.rows.runner import Options


def configure(parser: argparse.ArgumentParser) -> None:
    count = arguments.positive_integer
    parser.add_argument("file", type=Path, metavar="NAME.eval.json", help="an experiment, which gains a variant")
    parser.add_argument("--path", required=True, metavar="FILTER", help="the agents whose instructions are tuned")
    parser.add_argument("--score", required=True, metavar="NAME", help="the score to raise")
    parser.add_argument("--max-calls", type=count, required=True, metavar="N", help="the most model calls of any kind")
    parser.add_argument("--variant", default="", metavar="NAME", help="the variant to start from (the first)")
    parser.add_argument("--teacher", default="", metavar="MODEL", help="the model that writes proposals (the default)")
    parser.add_argument("--model", metavar="NAME", help="the saved model to use as the default")
    parser.add_argument("--concurrency", type=count, default=8, metavar="N", help="rows at once (8)")
    parser.add_argument("--json", action="store_true", help="print JSON, not a diff")
    arguments.add_vars(parser)
    arguments.add_live(parser, "every try")
    arguments.add_answers(parser)


def main(args: argparse.Namespace) -> int:
    answers = arguments.read_answers(args.answers)
    options = Options(dict(args.var), args.model, live=args.live, answers=answers, concurrency=args.concurrency)
    experiment = Experiment(ExperimentFile.load(args.file), options)
    tuning = Tuning(experiment, args.path, args.score, args.max_calls, args.variant, args.teacher)
    runner, name, told = experiment.runner, None, ""
    for warning in experiment.warnings:
        say(f"warning: {warning}")

    def tell(text: str) -> None:
        nonlocal told
        if text != told:
            say(f"{runner.calls_begun} of {args.max_calls} calls: {(told := text)}")

    with stopping_on_interrupt(runner.stop), output_guarded():
        tuned = asyncio.run(tuning.execute(tell))
    say(paid_words(runner.paid))
    if not args.json:
        print(printable("\n".join([*tuned.diff, "", tuned.verdict]).strip()))
    if tuned.variant:
        # Read again, since the search may have taken hours.
        file, name = tuned.added_to(ExperimentFile.load(args.file))
        file.save()
        say(f"added the variant '{name}' to {args.file}; the graph is unchanged")
    if args.json:
        gain = tuned.gain and {**asdict(tuned.gain), "significant": tuned.gain.significant}
        result = {"variant": name, "instructions": tuned.after, "difference": gain, "verdict": tuned.verdict}
        print_json({**result, "calls": runner.calls_begun, "paid": asdict(runner.paid)})
    return INTERRUPTED if runner.stopping else DONE

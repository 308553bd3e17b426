"""`studio run`."""

import argparse

from studio.cli import arguments
from studio.cli.console import DONE, RUN_FAILED, say_problems
from studio.cli.driver import Driver, add_run_options
from studio.runs.assembly import new_run
from studio.runs.calls import Case, ModelCalls, calls_in
from studio.runs.inputs import converted


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--input", metavar="JSON|@FILE|-", help="the input's fields")
    arguments.add_fields(parser)
    parser.add_argument("--thread", metavar="NAME", help="make the run the next turn of this conversation")
    arguments.add_model(parser)
    arguments.add_trial(parser)
    arguments.add_recording(parser)
    arguments.add_live(parser, "a replay")
    add_run_options(parser)
    arguments.add_workers(parser)


def main(args: argparse.Namespace) -> int:
    document, plan = arguments.open_plan(args)
    fields = {**arguments.read_input(args.input), **converted(plan, dict(args.set))}
    say_problems(problem for problem in plan.problems if problem.severity == "warning")
    recorder, replay = arguments.open_recording(args)
    calls = ModelCalls(replay) if recorder or replay else None
    with Driver(args) as driver:
        options = {"dry_run": args.dry_run, "model": args.model, "thread": args.thread, **driver.options}
        options["trial"] = arguments.is_trial(args)
        make = remote.new_run if (remote := arguments.open_remote_runs(args)) else new_run
        run = make(document, fields, plan=plan, vars=dict(args.var), journal=True, calls=calls, **options)
        if recorder:
            run.subscribe(lambda event: recorder.keep(calls_in([event]), Case()))
        status = driver.drive(run)
    return status or (DONE if arguments.is_replayed_whole(replay) else RUN_FAILED)

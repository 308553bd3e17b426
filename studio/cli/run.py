"""`studio run`."""

import argparse

from studio.cli import arguments
from studio.cli.console import DONE, RUN_FAILED
from studio.cli.driver import Driver, add_run_options
from studio.runs.calls import Case, ModelCalls, calls_in
from studio.runs.inputs import as_owner, converted
from studio.runs.spec import RunSpec
from studio.store.store import new_run_id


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
    setup = arguments.open_setup(args, arguments.is_trial(args))
    fields = {**arguments.read_input(args.input), **converted(setup.plan, dict(args.set))}
    recorder, replay = arguments.open_recording(args)
    calls = ModelCalls(replay) if recorder or replay else None
    with Driver(args) as driver:
        spec = RunSpec(setup, as_owner(setup.plan, fields), new_run_id(), thread=args.thread)
        run = driver.start(arguments.open_runner(args), spec, calls)
        if recorder:
            run.subscribe(lambda event: recorder.keep(calls_in([event]), Case()))
        status = driver.drive(run)
    return status or (DONE if arguments.is_replayed_whole(replay) else RUN_FAILED)

"""`studio resume`."""

import argparse

from studio.cli import arguments
from studio.cli.driver import Driver, add_run_options
from studio.runs.origin import latest_unfinished, resuming


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="its id, or either end of it (default: the latest unfinished)"
    )
    arguments.add_vars(parser)
    add_run_options(parser)
    arguments.add_workers(parser)


def main(args: argparse.Namespace) -> int:
    runner = arguments.open_runner(args)
    run_id = runner.store.whole_id(args.run) if args.run else latest_unfinished(runner.store)
    with Driver(args) as driver:
        return driver.drive(driver.start(runner, resuming(runner.store, run_id, dict(args.var))))

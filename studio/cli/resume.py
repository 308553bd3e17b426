"""`studio resume`."""

import argparse

from studio.api.runs import latest_unfinished, resume_run, run_store
from studio.cli import arguments
from studio.cli.driver import Driver, add_run_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="its id, or either end of it (default: the latest unfinished)"
    )
    arguments.add_vars(parser)
    add_run_options(parser)


def main(args: argparse.Namespace) -> int:
    run_id = run_store().find(args.run) if args.run else latest_unfinished()
    with Driver(args) as driver:
        return driver.drive(resume_run(run_id, vars=dict(args.var), **driver.options))

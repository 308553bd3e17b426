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
    store = run_store()
    run_id = store.find(args.run) if args.run else latest_unfinished(store)
    with Driver(args) as driver:
        return driver.drive(resume_run(run_id, store=store, vars=dict(args.var), **driver.options))

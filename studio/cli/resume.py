"""`studio resume`."""

import argparse
from functools import partial

from studio.cli import arguments
from studio.cli.driver import Driver, add_run_options
from studio.runs.assembly import latest_unfinished, resume_run, run_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="its id, or either end of it (default: the latest unfinished)"
    )
    arguments.add_vars(parser)
    add_run_options(parser)
    arguments.add_workers(parser)


def main(args: argparse.Namespace) -> int:
    store = run_store()
    run_id = store.find(args.run) if args.run else latest_unfinished(store)
    with Driver(args) as driver:
        resume = remote.resume_run if (remote := arguments.open_remote_runs(args)) else partial(resume_run, store=store)
        return driver.drive(resume(run_id, vars=dict(args.var), **driver.options))

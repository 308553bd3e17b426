"""`studio worker`."""

import argparse
import asyncio

from studio.cli import arguments
from studio.cli.console import DONE, output_guarded, say
from studio.cli.driver import stopping_on_interrupt
from studio.runs.stores import run_store


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--temporal", required=True, metavar="HOST:PORT", help="the Temporal server")
    add("--queue", default=arguments.DEFAULT_QUEUE, metavar="NAME", help="the queue to work on (default: %(default)s)")
    add("--concurrency", type=arguments.positive_integer, default=8, metavar="N", help="runs at once (8)")
    add("--grace", type=arguments.positive_number, default=60, metavar="SECONDS", help="how long a shutdown waits (60)")
    add("--quiet", action="store_true", help="log no line for each run")


def main(args: argparse.Namespace) -> int:
    from studio.cluster.driving import Workshop
    from studio.cluster.worker import Worker

    shop = Workshop(run_store(), lambda line: say(line) if line.startswith("warning") or not args.quiet else None)
    worker = Worker(shop, args.temporal, args.queue, args.concurrency, args.grace)
    with stopping_on_interrupt(shop.close), output_guarded():
        asyncio.run(worker.work(lambda: say(f"working on the queue '{args.queue}' of {args.temporal}")))
    return DONE

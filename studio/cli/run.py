"""`studio run`."""

import argparse

from studio.api.inputs import converted
from studio.api.runs import new_run
from studio.cli import arguments
from studio.cli.console import say_problems
from studio.cli.driver import Driver, add_run_options


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--input", metavar="JSON|@FILE|-", help="the input's fields")
    arguments.add_fields(parser)
    parser.add_argument("--thread", metavar="NAME", help="make the run the next turn of this conversation")
    arguments.add_model(parser)
    add_run_options(parser)


def main(args: argparse.Namespace) -> int:
    document, plan = arguments.open_plan(args)
    fields = {**arguments.read_input(args.input), **converted(plan, dict(args.set))}
    say_problems(problem for problem in plan.problems if problem.severity == "warning")
    with Driver(args) as driver:
        options = {"dry_run": args.dry_run, "model": args.model, "thread": args.thread, **driver.options}
        return driver.drive(new_run(document, fields, plan=plan, vars=dict(args.var), journal=True, **options))

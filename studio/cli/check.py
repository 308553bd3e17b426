"""`studio check`."""

import argparse

from studio.base.problems import counted
from studio.cli import arguments
from studio.cli.console import DONE, UNUSABLE, print_table, printable
from studio.materialize.flow import flow_warnings
from studio.sdk.resource import Host
from studio.user.host import resource_problems
from studio.user.needs import needs_of
from studio.user.triggers import trigger_problems


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)


def main(args: argparse.Namespace) -> int:
    _, plan = arguments.open_plan(args)
    problems = [*plan.problems, *resource_problems(plan, Host()), *trigger_problems(plan)]
    errors = [problem for problem in problems if problem.severity == "error"]
    warnings = [problem for problem in problems if problem.severity == "warning"]
    warnings += [] if errors else flow_warnings(plan)
    for problem in errors + warnings:
        print(printable(f"{problem.severity}: {problem}"))
    if needs := needs_of(plan):
        print("A run would use:")
        print_table([(f"  {need.kind}", need.name) for need in needs])
    counts = [counted(len(plan.nodes), "node"), counted(len(errors), "error"), counted(len(warnings), "warning")]
    print(f"{args.file}: {', '.join(counts)}")
    return UNUSABLE if errors else DONE

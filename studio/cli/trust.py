"""`studio trust`."""

import argparse
from pathlib import Path

from studio.base.problems import GraphError
from studio.cli import arguments
from studio.cli.console import DONE, printable
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import SUFFIX, ExperimentFile
from studio.rows.runner import Options
from studio.user.plans import plan_of
from studio.user.trust import Uses, allow


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a graph, or an experiment with its graph")
    parser.add_argument("--revoke", action="store_true", help="allow it nothing")


def main(args: argparse.Namespace) -> int:
    if args.file.name.lower().endswith(SUFFIX):
        experiment = Experiment(ExperimentFile.load(args.file), Options(dry_run=True))
        trusted = [graph := Uses.of(plan_of(experiment.graph)), experiment.added_to(graph)]
    else:
        plan = plan_of(arguments.open_graph(args.file))
        if plan.errors and not args.revoke:  # A node with an error does not tell what it uses.
            raise GraphError(*plan.errors)
        trusted = [Uses.of(plan)]
    for uses in trusted:
        assert uses.file
        allow(uses.file, () if args.revoke else uses.marks)
        listing = f"is trusted with this, and with nothing that is added or changed later:\n\n{uses}"
        said = "is no longer trusted" if args.revoke else listing if uses.needs else "uses nothing that needs trust"
        print(printable(f"{uses.file.name} {said}"))
    return DONE

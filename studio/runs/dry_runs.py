"""Finds what a dry run would really do."""

from studio.base.problems import Problem
from studio.sdk.plan import Plan
from studio.sdk.resource import Host


def dry_run_warnings(plan: Plan) -> list[Problem]:
    """One for each node that has side effects even in a dry run."""
    host = Host(dry_run=True)
    return [
        problem
        for node in plan.nodes.values()
        if node.kind and node.settings is not None
        for problem in node.kind.check_host(node, host)
        if problem.severity == "warning"
    ]

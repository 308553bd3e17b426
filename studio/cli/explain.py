"""`studio explain`."""

import argparse
import json

from studio.api.runs import plan_of
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, say_problems, shortened
from studio.document.problems import GraphError
from studio.engine.plan import Plan
from studio.materialize.explain import explain


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")


def main(args: argparse.Namespace) -> int:
    plan = plan_of(arguments.open_graph(args.file), vars=dict(args.var))
    if plan.errors:
        raise GraphError(*plan.errors)
    say_problems(plan.problems)
    if args.json:
        print_json(explain(plan))
    else:
        print_table([("NODE", "SETTING", "VALUE", "FROM"), *_rows(plan)])
    return DONE


def _rows(plan: Plan) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for node in plan.nodes.values():
        rows.append((node.path, "type", node.type_name, f"template {node.templates[0]}" if node.templates else ""))
        for key, (winner, *losers) in node.origins.items():
            if key not in ("nodes", "edges"):
                value = json.dumps(node.config.get(key, winner.value), ensure_ascii=False, default=repr)
                beats = f" (beats {', '.join(loser.label for loser in losers)})" if losers else ""
                rows.append(("", key, shortened(value, 50), winner.label + beats))
    return rows

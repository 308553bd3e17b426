"""`studio explain`."""

import argparse
import json
from collections.abc import Iterator

from studio.base.problems import GraphError
from studio.base.values import Json
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, say_problems, shortened
from studio.materialize.explain import explain


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")


def main(args: argparse.Namespace) -> int:
    _, plan = arguments.open_plan(args)
    if plan.errors:
        raise GraphError(*plan.errors)
    say_problems(plan.problems)
    if args.json:
        print_json(explain(plan))
    else:
        print_table([("NODE", "SETTING", "VALUE", "FROM"), *_rows(explain(plan))])
    return DONE


def _rows(explained: dict[str, Json]) -> Iterator[tuple[str, ...]]:
    for path, node in explained.items():
        yield path, "type", node["type"], f"template {node['templates'][0]}" if node["templates"] else ""
        for key, origin in node["origins"].items():
            value = json.dumps(node["config"].get(key, origin["value"]), ensure_ascii=False)
            beats = f" (beats {', '.join(loser['source'] for loser in origin['beats'])})" if origin["beats"] else ""
            yield "", key, shortened(value, 50), origin["source"] + beats

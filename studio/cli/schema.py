"""`studio schema`."""

import argparse
import json

from studio.cli.console import DONE
from studio.materialize.schema import graph_schema


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def main(args: argparse.Namespace) -> int:
    print(json.dumps(graph_schema(), ensure_ascii=False, indent=2))
    return DONE

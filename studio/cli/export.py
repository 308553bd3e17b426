"""`studio export`."""

import argparse
from pathlib import Path

from studio.base.problems import StudioError
from studio.cli import arguments
from studio.cli.console import DONE, say, say_problems
from studio.exchange.export import FORMATS, export


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--to", type=str.lower, choices=FORMATS, help="the format; by default, as OUT's suffix says")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the file to write")


def main(args: argparse.Namespace) -> int:
    to = args.to or next((name for name, suffix in FORMATS.items() if suffix == args.output.suffix.lower()), None)
    if to is None:
        raise StudioError(f"say what to export with --to {'|'.join(FORMATS)}")
    if args.output.resolve() == args.file.resolve():
        raise StudioError(f"the export would replace {args.file} itself; choose another name")
    say_problems(export(arguments.open_graph(args.file), to, args.output, vars=dict(args.var)))
    say(f"wrote {args.output}")
    return DONE

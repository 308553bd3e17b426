"""`studio import`."""

import argparse
from pathlib import Path

from studio.base.problems import StudioError
from studio.cli.console import DONE, say, say_problems
from studio.document.storage import save_document
from studio.exchange.importing import import_file, importer_for


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a ChatDev 2 workflow, or a file that a plugin imports")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the graph file to write")


def main(args: argparse.Namespace) -> int:
    if importer_for(args.output) or args.output.resolve() == args.file.resolve():
        raise StudioError(f"the import writes a graph file; name it {args.output.stem}.graph.json")
    document, warnings = import_file(args.file, args.output)
    save_document(document)
    say_problems(warnings)
    say(f"wrote {args.output}; it reads and returns the field 'message'")
    return DONE

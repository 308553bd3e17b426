"""`studio import`."""

import argparse
from dataclasses import replace
from pathlib import Path

from studio.base.problems import StudioError, counted
from studio.cli.console import DONE, say, say_problems
from studio.document.storage import save_document
from studio.exchange.importing import import_file, importer_for, original_models, with_models
from studio.materialize.flow import input_fields
from studio.user.plans import plan_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a Dify app, a ChatDev 2 workflow, or a plugin's file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the graph file to write")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME=SAVED",
        help="use a saved model for one that the file names",
    )


def main(args: argparse.Namespace) -> int:
    if importer_for(args.output) or args.output.resolve() == args.file.resolve():
        raise StudioError(f"the import writes a graph file; name it {args.output.stem}.graph.json")
    if unpaired := [each for each in args.model if "=" not in each]:
        raise StudioError(f"write --model {unpaired[0]} as NAME=SAVED: the file's name for a model, then a saved one")
    chosen = {name.strip(): saved.strip() for name, _, saved in (each.rpartition("=") for each in args.model)}
    document, problems = import_file(args.file, args.output)
    save_document(with_models(document, chosen))
    say_problems([replace(each, severity="warning") for each in problems])  # The import itself has not failed.
    if others := [name for name in original_models(document) if name not in chosen]:
        say(f"your default model stands in for {', '.join(others)}; to choose, add --model {others[0]}=SAVED")
    say(f"wrote {args.output}; it takes {', '.join(input_fields(plan_of(document))) or 'no input'}")
    if errors := sum(each.severity == "error" for each in problems):
        say(f"it runs once you have mended {counted(errors, 'error')}, which `studio check {args.output}` lists")
    return DONE

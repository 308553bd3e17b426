"""`studio facts`."""

import argparse
from datetime import datetime
from pathlib import Path

from studio.base.problems import StudioError, counted
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, say
from studio.runs.facts import Fact, StoredFacts
from studio.runs.stores import run_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the graph whose facts they are")
    parser.add_argument("--about", metavar="SUBJECT", help="only those of this subject, such as a customer's name")
    parser.add_argument("--search", metavar="TEXT", help="only those that hold this text")
    parser.add_argument("--delete", action="store_true", help="delete those that --about and --search choose")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    if args.delete and not (args.about or args.search):
        raise StudioError("say which facts to delete, with --about or --search")
    stored, text = StoredFacts(run_store, arguments.identity_of(args.file)), (args.search or "").casefold()
    facts = [each for each in stored.listed() if _is_about(each, args.about) and text in each.text.casefold()]
    if args.delete and not facts:
        raise StudioError("no fact fits, so none was deleted")
    if args.delete:
        stored.delete(*facts)
        say(f"deleted {counted(len(facts), 'fact')}")
    elif args.json:
        print_json([{**each.subject._asdict(), "fact": each.text, "time": each.time} for each in facts])
    elif facts:
        rows = ((each.whose, f"{datetime.fromtimestamp(each.time):%Y-%m-%d}", each.text) for each in facts)
        print_table([("ABOUT", "SINCE", "FACT"), *rows])
    else:
        say("there are no facts")
    return DONE


def _is_about(fact: Fact, subject: str | None) -> bool:
    return subject is None or subject in (fact.whose, *fact.subject.values)

"""`studio diff`."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from studio.base.files import read_bytes
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cli import arguments
from studio.cli.console import DONE, UNUSABLE, print_json, printable, say
from studio.document.document import Document
from studio.document.storage import absolute, parse_document
from studio.exchange.diff.changes import Change, changes_between
from studio.exchange.diff.facts import Facts, facts_of
from studio.exchange.diff.lines import report, tally
from studio.exchange.diff.revision import at_revision
from studio.user.plans import plan_of

DIFFERENT = 1
_COLORS = {"+": 32, "-": 31, "~": 33}
_NO_FILE = ("/dev/null", "nul")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "studio diff [A] B [--json] [--var NAME=TEXT]"
    about = "a graph file, a bundle, or REVISION:FILE for one in git. B alone is compared with HEAD"
    parser.add_argument("sides", nargs="+", metavar="A B", help=about)
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments.add_vars(parser)


def main(args: argparse.Namespace) -> int:
    sides, variables = args.sides, dict(args.var)
    is_from_git = "GIT_DIFF_PATH_COUNTER" in os.environ
    if is_from_git and len(sides) in (7, 9):  # As a diff driver: the path, then each side's file, hash and mode.
        return _for_git((sides[0], sides[1]), (sides[7] if len(sides) == 9 else sides[0], sides[4]), args)
    if is_from_git and len(sides) == 2 and (path := os.environ.get("BASE")):  # As `git difftool -x`.
        return _for_git((path, sides[0]), (path, sides[1]), args)
    if is_from_git and len(sides) == 1:
        print(printable(f"{sides[0]} is not merged yet"))
        return DONE
    if len(sides) > 2:
        raise StudioError(f"diff takes one or two graphs, not {len(sides)}")
    sides = [f"HEAD:{sides[0]}", *sides][-2:]
    versions = [_version(side, variables) for side in sides]
    changes = changes_between(*versions)
    for side, version in zip(sides, versions, strict=True):
        for problem in version.plan.errors:
            say(f"error: in {side}: {problem}")
    # A commit's graph may name code that is no longer on disk. What differs from it differs all the same.
    if any(each.plan.errors and not (changes and _revision(side)) for side, each in zip(sides, versions, strict=True)):
        return UNUSABLE
    print_changes(changes, args.json)
    return DIFFERENT if changes else DONE


def _revision(side: str) -> str:
    revision, colon, _ = side.partition(":")
    return revision if colon and not Path(side).exists() and not Path(side).drive else ""


def _version(side: str, variables: Mapping[str, Json]) -> Facts:
    if revision := _revision(side):
        return at_revision(Path(side.partition(":")[2]), revision, variables)[1]
    return facts_of(plan_of(arguments.open_graph(Path(side)), vars=variables))


def _for_git(before: tuple[str, str], after: tuple[str, str], args: argparse.Namespace) -> int:
    """Git hands over copies, so each is read as if it lay in its place. Any status but 0 would stop git."""
    print(printable(f"diff {before[0]} {after[0]}"), flush=True)
    versions = []
    try:
        for path, copy in (before, after):
            document = Document.new() if copy in _NO_FILE else parse_document(read_bytes(Path(copy)), absolute(path))
            versions.append(facts_of(plan_of(document, vars=dict(args.var))))
    except StudioError as error:
        print(printable(f"error: {error}; git diff --no-ext-diff shows its text"))
        return DONE
    for name, version in zip(("before", "after"), versions, strict=True):
        for problem in version.plan.errors:
            print(printable(f"error, {name}: {problem}"))
    print_changes(changes_between(*versions), args.json)
    return DONE


def print_changes(changes: Sequence[Change], as_json: bool) -> None:
    if as_json:
        nodes, edges = ([each.as_json() for each in changes if bool(each.edge) == is_edge] for is_edge in (False, True))
        print_json({"version": 1, "same": not changes, "nodes": nodes, "edges": edges})
        return
    is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for sign, line in report(changes):
        print(f"\x1b[{_COLORS[sign]}m{printable(line)}\x1b[0m" if is_coloured and sign in _COLORS else printable(line))
    print(tally(changes) or "no difference in what would run")

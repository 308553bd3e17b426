"""`studio ask`."""

import argparse
import asyncio
import sys
from pathlib import Path

from studio.assistant.asking import Request
from studio.assistant.evidence import Evidence
from studio.assistant.folder import Draft, opened_or_new, write
from studio.assistant.outline import changes_of
from studio.assistant.trying import Trials
from studio.base.problems import StudioError
from studio.cli import arguments
from studio.cli.console import (
    DONE,
    INTERRUPTED,
    RUN_FAILED,
    WAITING,
    output_guarded,
    print_table,
    printable,
    say,
    shortened,
    typed_text,
)
from studio.cli.diff import print_changes
from studio.cli.driver import stopping_on_interrupt
from studio.cli.progress import Progress
from studio.cli.questions import next_line
from studio.document.document import SUFFIX
from studio.runs.stores import run_store
from studio.user.trust import Uses


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a graph file, which need not be there yet")
    parser.add_argument("request", type=typed_text, metavar="REQUEST", help="what you want, in plain words")
    parser.add_argument("--yes", action="store_true", help="apply the proposal without asking")
    parser.add_argument("--evidence", action="store_true", help="first try it on the experiment, or the latest runs")
    parser.add_argument("--run", default="", metavar="RUN", help="the run that the request is about")
    parser.add_argument("--model", metavar="NAME", help="the saved model to ask")
    arguments.add_budget(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def main(args: argparse.Namespace) -> int:
    if not args.request.strip():
        raise StudioError("the request is empty")
    if not (args.file.is_file() or args.file.name.endswith(SUFFIX)):
        raise StudioError(f"there is no file {args.file}, and the name of a new one must end in {SUFFIX}")
    draft, store = Draft(opened_or_new(args.file)), run_store()
    request = Request(
        draft, args.request, store, args.model, shown_run=args.run and store.whole_id(args.run), trusts_env=True
    )
    request.budget = arguments.read_budget(args) or request.budget
    run = request.start()
    with stopping_on_interrupt(run.stop), output_guarded(), Progress(args.quiet).showing(run):
        outcome = asyncio.run(run.execute())
    reply = request.reply(outcome)
    print(printable(reply.text), end="\n\n" if reply.text else "", flush=True)
    if not reply.proposal:
        say(reply.remark)
        return INTERRUPTED if outcome.status == "stopped" else RUN_FAILED if reply.failed or args.yes else DONE
    before, after = draft.plan(draft.base), draft.plan(proposed := reply.proposal.merged(draft.base))
    print_changes(changes_of(before, after), as_json=False)
    say(reply.remark)
    if added := [f"{need.kind} {need.name}" for need in Uses.of(after).missing(Uses.of(before).marks)]:
        say(f"It would newly use: {'; '.join(added)}")
    if args.evidence:
        _show_evidence(Evidence(Trials(draft, store, model=args.model), draft.base, proposed), args)
    if not _agrees("Apply it?", args):
        say(f"{args.file} is untouched" + "; give --yes to apply a proposal" * (not sys.stdin.isatty()))
        return DONE if sys.stdin.isatty() else WAITING
    write(reply.proposal.merged(opened_or_new(args.file)))  # It may have been saved meanwhile.
    say(f"applied to {args.file}")
    return DONE


def _agrees(question: str, args: argparse.Namespace) -> bool:
    try:
        return args.yes or (sys.stdin.isatty() and next_line(f"{question} [y/N] ").strip().lower() in ("y", "yes"))
    except EOFError:
        return False


def _show_evidence(evidence: Evidence, args: argparse.Namespace) -> None:
    say(evidence.offer)
    if not sys.stdin.isatty() or _agrees("Try it?", args):
        with output_guarded():
            findings = asyncio.run(evidence.gather())
        rows = ([shortened(text, 40) for text in pair] for pair in findings.pairs[:20])
        print_table([("INPUT", "NOW", "PROPOSED", ""), *rows])
        print(printable(findings.headline))

"""`studio chat`."""

import argparse
import asyncio
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, output_guarded, printable, say, typed_text
from studio.cli.driver import STATUS, Driver, add_run_options, stopping_on_interrupt
from studio.cli.questions import next_line
from studio.engine.log.events import Event
from studio.engine.reply import MESSAGE
from studio.engine.run import Outcome, Run
from studio.runs.inputs import as_owner, converted
from studio.runs.replies import ReplyStream
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec
from studio.store.store import new_run_id
from studio.user.imports import keep_code


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("--thread", metavar="NAME", help="the thread to go on with (default: a new one)")
    arguments.add_fields(parser)
    arguments.add_model(parser)
    arguments.add_trial(parser)
    add_run_options(parser)


def main(args: argparse.Namespace) -> int:
    setup, runner = arguments.open_setup(args, args.trial), Runner()
    setup = replace(setup, kept_code=keep_code(setup.plan))
    plan, thread, status = setup.plan, args.thread or new_run_id(), DONE
    if sys.stdin.isatty():
        say(f"Talking to {plan.root.name} in the thread {thread}. Ctrl+C stops a reply, and Ctrl+D leaves.")
    with Driver(args) as driver, os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace") as replies:
        for line in _lines():
            fields = converted(plan, {**dict(args.set), MESSAGE: line})
            run = driver.start(runner, RunSpec(setup, as_owner(plan, fields), thread=thread))
            driver.log_events(run)
            outcome = _reply(run, replies, args.quiet)
            if outcome.output is None:
                driver.explain(run, outcome)
                status = STATUS[outcome.status]
                if not sys.stdin.isatty():  # The lines that follow were written for a turn that did not happen.
                    return status
    return DONE if status == INTERRUPTED else status


def _lines() -> Iterator[str]:
    if sys.stdin.isatty():
        while True:
            try:
                if line := next_line("> ").strip():
                    yield line
            except EOFError:
                return
    for data in sys.stdin.buffer:
        if line := typed_text(data.decode("utf-8-sig", "surrogateescape")).strip():
            yield line


def _reply(run: Run, replies: TextIO, quiet: bool) -> Outcome:
    def show(text: str) -> None:
        print(printable(text) if replies.isatty() else text, end="", file=replies, flush=True)

    def warn(event: Event) -> None:
        if event.event == "note" and event.data["kind"] == "log" and event.data["details"].get("level") == "warning":
            say(f"warning: {event.path}: {event.data['details'].get('message')}")

    stream = ReplyStream(run, show, (lambda: show("\n")) if replies.isatty() else None)
    if not quiet:
        run.subscribe(warn)
    with stopping_on_interrupt(run.stop), output_guarded():
        outcome = asyncio.run(run.execute())
    if outcome.output is not None and not stream.finish(outcome.reply):
        say("warning: that reply broke off and was asked for again; the whole one follows")
        show("\n" + run.host.secrets.scrub(outcome.reply))
    if stream.sent or outcome.output is not None:
        show("\n")
    return outcome

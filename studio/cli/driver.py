"""Executes a run at the terminal: progress, questions, Ctrl+C, the result and the exit status."""

import argparse
import asyncio
import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self, TextIO

from studio.base.problems import StudioError, writing
from studio.cli import arguments
from studio.cli.console import DONE, INTERRUPTED, RUN_FAILED, WAITING, output_guarded, print_json, say
from studio.cli.progress import Progress
from studio.cli.questions import Terminal
from studio.engine.log.events import Event
from studio.engine.log.lines import EventLines
from studio.engine.run import Outcome, Run
from studio.runs.calls import ModelCalls
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec

STATUS = {"done": DONE, "failed": RUN_FAILED, "over_budget": RUN_FAILED, "waiting": WAITING, "stopped": INTERRUPTED}
STATUS["interrupted"] = INTERRUPTED


def add_run_options(parser: argparse.ArgumentParser) -> None:
    arguments.add_answers(parser)
    parser.add_argument("--events", type=Path, metavar="FILE", help="write every event as JSON Lines")
    arguments.add_budget(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")


@contextlib.contextmanager
def stopping_on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl+C, SIGTERM or SIGHUP stops in order. A second does not wait."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
        numbers.append(signal.SIGHUP)

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        stop()

    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Driver:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._progress = Progress(args.quiet)
        self._events: TextIO | None = None
        self._budget = arguments.read_budget(args)
        self._answers = arguments.read_answers(args.answers)
        self._person = Terminal(self._progress.hidden).ask if sys.stdin and sys.stdin.isatty() else None

    def start(self, runner: Runner, spec: RunSpec, calls: ModelCalls | None = None) -> Run:
        return runner.start(replace(spec, answers=self._answers, budget=self._budget), person=self._person, calls=calls)

    def __enter__(self) -> Self:
        if path := self._args.events:
            given = vars(self._args)
            inputs = (given.get("file"), given["answers"], (given.get("input") or "").removeprefix("@"))
            if path.is_file() and any(each and os.path.realpath(each) == os.path.realpath(path) for each in inputs):
                raise StudioError(f"the events would overwrite {path}: choose another file")
            with writing(path):
                self._events = path.open("w", buffering=1, encoding="utf-8", errors="backslashreplace")
        return self

    def __exit__(self, *_: object) -> None:
        if self._events:
            with contextlib.suppress(OSError):  # The run has reported it.
                self._events.close()

    def log_events(self, run: Run) -> None:
        secrets, file, lines = run.host.secrets, self._events, EventLines()

        def write(event: Event) -> None:
            # Streamed pieces are left out, as a secret that is split between two could not be masked.
            if file and event.event != "text":
                file.write(secrets.dumps(lines.line(event)) + "\n")

        if file:
            run.subscribe(write)

    def drive(self, run: Run) -> int:
        self.log_events(run)
        with stopping_on_interrupt(run.stop), output_guarded(), self._progress.showing(run):
            outcome = asyncio.run(run.execute())
        if outcome.output is None:
            self.explain(run, outcome)
        else:
            print_json(run.host.secrets.scrub_value(outcome.output))
        return STATUS[outcome.status]

    def explain(self, run: Run, outcome: Outcome) -> None:
        if self._args.debug and outcome.cause:
            say(run.host.secrets.scrub("".join(traceback.format_exception(outcome.cause))))
        for ask in outcome.unanswered:
            choices = f" [{' / '.join(ask.question.choices)}]" if ask.question.choices else ""
            say(run.host.secrets.scrub(f"{ask.path} asks: {ask.question.prompt}{choices}"))
        if outcome.status == "waiting":
            say(f"waiting for a person; answer at a terminal or with --answers: studio resume {run.id}")
        else:
            say(outcome.error if outcome.status == "stopped" else f"error: {outcome.error}")
            if run.id:
                say(f"to go on from here: studio resume {run.id}")

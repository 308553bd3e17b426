"""Picks the command, and turns errors into messages and exit statuses."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from studio.base.problems import StudioError, suggestion
from studio.cli.console import INTERRUPTED, RUN_FAILED, UNUSABLE, say, use_utf8

COMMANDS = {
    "run": "run a graph file or a bundle",
    "chat": "talk to a graph, a line at a time",
    "resume": "go on with a stored run",
    "batch": "run a graph once for each row of a CSV or JSONL file",
    "serve": "serve graphs over HTTP, as OpenAI-compatible models and as MCP tools",
    "eval": "compare variants of a graph on rows, with scores",
    "tune": "search for better instructions, and add them to an experiment as a variant",
    "worker": "run the work that --temporal sends",
    "check": "list a file's problems and what a run would use; runs no code",
    "trust": "allow a file what it uses now, for the window and for the tools that build graphs",
    "ask": "have the assistant propose a change to a graph",
    "mcp": "give a coding agent the tools that build and debug graphs",
    "explain": "show each node's settings and where they came from",
    "diff": "compare what two graphs would run, or a graph with its version in git",
    "runs": "list, show, delete or prune stored runs",
    "models": "list, add, test or remove saved models",
    "login": "sign in to a graph's MCP server",
    "threads": "list, show or delete conversations",
    "facts": "list or delete what a graph's agents have remembered",
    "export": "write a graph as Python, a bundle or a picture",
    "import": "turn a Dify app or a ChatDev workflow into a graph file",
    "schema": "print the JSON Schema of graph files",
    "completion": "print the script that makes a shell complete commands",
    "edit": "open files in the editor (the default)",
}


_COLLECTOR_THRESHOLDS = {False: (50_000, 20, 100), True: (10_000, 5, 5)}
"""A plan is many objects that live to the end. At Python's own rate, the cycle collector walks them again and again."""
_MAKE_MANY_RUNS = ("serve", "worker", "batch", "eval", "tune")
"""Each ended run is a cycle, which must not wait long to be collected."""


def main(argv: Sequence[str] | None = None) -> int:
    words = use_utf8() if argv is None else list(argv)
    debug = "--debug" in words
    try:
        words = _with_command([word for word in words if word != "--debug"])
        with _uncollected():
            arguments = _parser(words[0]).parse_args(words)
        arguments.debug = debug
        if arguments.command != "edit":  # A window must collect often, so that no pause is long.
            gc.set_threshold(*_COLLECTOR_THRESHOLDS[arguments.command in _MAKE_MANY_RUNS])
        return int(_module(arguments.command).main(arguments))
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or flushing at exit complains again.
        return RUN_FAILED
    except Exception as error:
        if debug:
            raise
        if isinstance(error, StudioError | OSError):
            say("\n".join(f"error: {line}" for line in str(error).splitlines()))
            return UNUSABLE
        say(f"error: something unexpected went wrong ({type(error).__name__}: {error}); --debug shows where")
        return RUN_FAILED


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is imported lives to the end, so the collector need not walk it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _with_command(words: list[str]) -> list[str]:
    if words and words[0] in (*COMMANDS, "-h", "--help", "--version"):
        return words
    if words and words[0].isalpha() and not Path(words[0]).exists():
        raise StudioError(f"'{words[0]}' is neither a command nor a file{suggestion(words[0], COMMANDS)}")
    return ["edit", *words]


def _module(command: str) -> Any:
    return import_module(f"studio.cli.{'import_' if command == 'import' else command}")


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="studio",
        usage="studio [FILE...]\n       studio COMMAND ...",
        description="Build, run and debug graphs of LLM agents. Without a command, opens the editor.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    parser.add_argument("--debug", action="store_true", help="show tracebacks")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="studio")
    completing = "_ARGCOMPLETE" in os.environ
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if completing or name == chosen:  # Loading only one command keeps the start quick.
            _module(name).configure(command)
    if completing:
        import argcomplete

        argcomplete.autocomplete(parser)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"Agent Graph Studio {version('agent-graph-studio')}")
        parser.exit()

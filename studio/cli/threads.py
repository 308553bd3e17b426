"""`studio threads`."""

import argparse
import os
from datetime import datetime
from pathlib import Path

from studio.base.problems import StudioError, missing_name
from studio.base.variables import as_text
from studio.cli import arguments
from studio.cli.console import DONE, print_json, print_table, printable, say
from studio.engine.log.trace import Mode, mode_of
from studio.runs.stores import run_store
from studio.runs.threads import Thread, threads_in
from studio.store.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="list threads, the last one used first (the default)")
    show = actions.add_parser("show", help="show a thread, turn by turn")
    delete = actions.add_parser("delete", help="forget a thread; its runs stay")
    for each in (show, delete):
        each.add_argument("name", metavar="NAME")
        each.add_argument("--dry-run", action="store_true", help="the thread of that name that dry runs made")
        each.add_argument("--trial", action="store_true", help="the thread of that name that trials made")
    for each in (parser, listing, show, delete):
        each.add_argument("--graph", default=argparse.SUPPRESS, metavar="FILE", help="only of this graph, or name")
    for each in (parser, listing, show):
        each.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")


def main(args: argparse.Namespace) -> int:
    store, graph = run_store(), getattr(args, "graph", None)
    mode = mode_of(getattr(args, "dry_run", False), getattr(args, "trial", False))
    if args.action == "show":
        _show(_find(store, args.name, graph, mode), "json" in args)
    elif args.action == "delete":
        _find(store, args.name, graph, mode).delete()
        say(f"deleted the thread {args.name}")
    else:
        _list(_threads(store, graph), "json" in args)
    return DONE


def _threads(store: Store, graph: str | None) -> list[Thread]:
    if graph and Path(graph).is_file():
        return list(threads_in(store, arguments.identity_of(Path(graph))))
    file = graph and os.path.abspath(graph)  # noqa: PTH100
    return [each for each in threads_in(store) if not graph or graph == each.graph.name or file == each.graph.file]


def _find(store: Store, name: str, graph: str | None, mode: Mode) -> Thread:
    known = _threads(store, graph)
    named = [thread for thread in known if thread.name == name and mode in (thread.mode, "live")]
    found = [thread for thread in named if thread.mode == mode] or named
    if not found:
        raise StudioError(missing_name("thread", name, [thread.name for thread in known]))
    if len(found) > 1:
        graphs = ", ".join((thread.graph.file or thread.graph.name) + _mark(thread) for thread in found)
        raise StudioError(f"these graphs each have a thread '{name}': {graphs}; choose one with --graph")
    return found[0]


def _list(threads: list[Thread], as_json: bool) -> None:
    if as_json:
        print_json([{**_about(thread), "turns": thread.state().turns} for thread in threads])
    elif threads:
        print_table([("THREAD", "GRAPH", "TURNS", "LAST USED", "FILE"), *map(_row, threads)])
    else:
        say("there are no threads")


def _about(thread: Thread) -> dict[str, object]:
    return {"name": thread.name, "graph": thread.graph.name, "file": thread.graph.file, **thread.flags}


def _mark(thread: Thread) -> str:
    return "" if thread.mode == "live" else f" ({thread.mode})"


def _row(thread: Thread) -> tuple[str, ...]:
    used = datetime.fromtimestamp(thread.last_used())
    name = thread.name + _mark(thread)
    return name, thread.graph.name, str(thread.state().turns), f"{used:%Y-%m-%d %H:%M}", thread.graph.file


def _show(thread: Thread, as_json: bool) -> None:
    turns, kept = thread.turns(), thread.state().fields
    if as_json:
        listed = [{"run": turn.run, "time": turn.time, "input": turn.input, "reply": turn.reply} for turn in turns]
        print_json({**_about(thread), "turns": listed, "kept": kept})
        return
    for number, turn in enumerate(turns, 1):
        print(
            printable(
                f"turn {number}, run {turn.run}\n> {as_text(turn.input.get('message', turn.input))}\n{turn.reply}\n"
            )
        )
    if kept:
        print(printable(f"kept: {as_text(kept)}"))

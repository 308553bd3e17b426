"""`studio mcp`."""

import argparse
import asyncio
import json
import shlex
import sys
from pathlib import Path

from studio.assistant.folder import Folder
from studio.assistant.trying import MOST_TOKENS, Trials
from studio.base.files import read_text
from studio.base.problems import StudioError
from studio.base.processes import own_command
from studio.base.shipped import shipped
from studio.cli import arguments
from studio.cli.console import DONE, say
from studio.runs.stores import run_store

NAME = "graph-studio"


def configure(parser: argparse.ArgumentParser) -> None:
    about = "the only folder that the tools reach (default: this one)"
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help=about)
    parser.add_argument("--settings", action="store_true", help="print what to add to each common coding agent")
    parser.add_argument("--skill", action="store_true", help="print the SKILL.md that teaches the tools")
    parser.add_argument("--model", metavar="NAME", help="the saved model to use as the default")
    about = f"for all trials together (default: {MOST_TOKENS:,})"
    parser.add_argument("--max-tokens", type=arguments.positive_integer, default=MOST_TOKENS, metavar="N", help=about)


def main(args: argparse.Namespace) -> int:
    if not args.folder.is_dir():
        raise StudioError(f"there is no folder {args.folder}")
    folder = Folder(args.folder)
    if args.skill or args.settings:
        print(read_text(shipped("assistant", NAME, "SKILL.md")) if args.skill else _settings(folder.root), end="")
        return DONE
    if sys.stdin.isatty():
        say("This waits for a coding agent. To set one up, see: studio mcp --settings")
    from studio.assistant.stdio import serve

    asyncio.run(serve(Trials(folder, run_store(), args.max_tokens, args.model)))
    return DONE


def _settings(folder: Path) -> str:
    program, *words = command = [*own_command(), "mcp", str(folder)]
    server = {"command": program, "args": words}
    clients = {
        "Claude Code": f"claude mcp add {NAME} -- {shlex.join(command)}",
        "Codex": f"codex mcp add {NAME} -- {shlex.join(command)}",
        "Cursor (.cursor/mcp.json), Gemini CLI (.gemini/settings.json), Claude Desktop (claude_desktop_config.json)": (
            json.dumps({"mcpServers": {NAME: server}})
        ),
        "VS Code (.vscode/mcp.json)": json.dumps({"servers": {NAME: {"type": "stdio", **server}}}),
        "The skill, to copy into your agent's skills folder": str(shipped("assistant", NAME)),
    }
    return "\n".join(f"{client}:\n  {text}\n" for client, text in clients.items())

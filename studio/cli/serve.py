"""`studio serve`."""

import argparse
import asyncio
import contextlib
import dataclasses
import logging
import os
import signal
import socket
import threading
from pathlib import Path

from studio.base.problems import StudioError
from studio.base.processes import allow_many_files
from studio.cli import arguments
from studio.cli.console import DONE, say
from studio.cli.driver import stopping_on_interrupt
from studio.server.graphs import Graphs, log
from studio.server.options import DEFAULT_MAX_TOKENS, GUEST_TOKEN_VARIABLE, TOKEN_VARIABLE, ServeOptions
from studio.server.service import Service
from studio.server.triggers import listing
from studio.user.tokens import tokens_in

_BACKLOG = 2048


def configure(parser: argparse.ArgumentParser) -> None:
    add, count, amount, usual = parser.add_argument, arguments.positive_integer, arguments.positive_number, ServeOptions
    add("files", type=Path, nargs="+", metavar="FILE", help="graph files or bundles; each is served under its name")
    add("--port", type=int, default=8000, help="0 takes any free one (default: %(default)s)")
    add("--host", default="127.0.0.1", help=f"any but loopback needs {TOKEN_VARIABLE} (default: %(default)s)")
    add("--tokens", type=Path, metavar="FILE", help="the owner's and the guests' token; made if it is missing")
    add("--stdio", action="store_true", help="speak MCP on standard input and output, and open no port")
    add("--reload", action="store_true", help="take up a changed file, if it checks")
    arguments.add_vars(parser)
    arguments.add_model(parser)
    arguments.add_trial(parser)
    add("--max-runs", type=count, default=usual.max_runs, metavar="N", help="runs at once (default: %(default)s)")
    add("--max-queue", type=int, metavar="N", help="runs that may wait for their turn (default: as --max-runs)")
    add("--max-body", type=count, default=usual.max_body, metavar="BYTES", help="of a request (default: %(default)s)")
    add("--max-upload", type=count, default=usual.max_upload, metavar="BYTES", help="of its files (%(default)s)")
    add("--max-tokens", type=count, metavar="N", help=f"for each run (default: {DEFAULT_MAX_TOKENS}, where known)")
    add("--max-cost", type=amount, metavar="AMOUNT", help="for each run")
    add("--guest-rate", type=count, default=usual.guest_rate, metavar="N", help="a guest's runs a minute (%(default)s)")
    add("--guest-tokens", type=count, default=usual.guest_tokens, metavar="N", help="all guests' a day (%(default)s)")
    add("--guest-cost", type=amount, metavar="AMOUNT", help="for all guests together, in a day")
    add("--keep-days", type=amount, metavar="DAYS", help="delete served runs that ended longer ago")
    add("--grace", type=amount, default=usual.grace, metavar="SECONDS", help="how long a shutdown waits for calls")
    arguments.add_workers(parser)
    add("--attached", action="store_true", help="end in order when standard input closes, as when a parent is gone")
    add("--quiet", action="store_true", help="log no line for each run")


def main(args: argparse.Namespace) -> int:
    from studio.server.app import serve_http, serve_stdio

    if args.attached and not args.stdio:
        _end_with_input()
    log.addHandler(_Said())
    log.setLevel(logging.WARNING if args.quiet else logging.INFO)
    given = {each.name: getattr(args, each.name) for each in dataclasses.fields(ServeOptions) if each.name in args}
    given["max_queue"] = args.max_runs if args.max_queue is None else max(args.max_queue, 0)
    token, guest_token = (os.environ.get(name, "").strip() for name in (TOKEN_VARIABLE, GUEST_TOKEN_VARIABLE))
    if args.tokens:
        token, guest_token = tokens_in(args.tokens)
    options = ServeOptions(**given, vars=dict(args.var), token=token, guest_token=guest_token)
    runner = arguments.open_runner(args)
    service = Service(Graphs(args.files, arguments.open_graph, options, runner), runner, options)
    asyncio.run(runner.connect())
    allow_many_files()
    triggers = list(listing(service))
    if args.stdio:
        for line in triggers:
            say(line)
        asyncio.run(serve_stdio(service))
        return DONE
    with _listener(args.host, args.port, options.token) as listener:
        host = f"[{args.host}]" if ":" in args.host else args.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        say(f"serving {', '.join(service.graphs.by_name)} at {url}")
        if guest_token and not args.attached:  # The window shows the link itself.
            if args.host in ("", "0.0.0.0", "::"):
                url = f"http://{socket.gethostname()}:{listener.getsockname()[1]}"
            place = f"the guest's token in {args.tokens}" if args.tokens else GUEST_TOKEN_VARIABLE
            say(f"the link for guests is {url}/#token= followed by {place}")
        for line in triggers:
            say(line)
        asyncio.run(serve_http(service, listener, stopping_on_interrupt))
    return DONE


def _end_with_input() -> None:
    watched = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123 - a node's code must not wait for the same input
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        while os.read(watched, 4096):
            pass
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="attached", daemon=True).start()


class _Said(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # Whoever read the log is gone.
            say(f"{record.levelname.lower()}: " * (record.levelno > logging.INFO) + record.getMessage().strip())


def _listener(host: str, port: int, token: str) -> socket.socket:
    from studio.server.guard import is_strictly_loopback

    if not (token or is_strictly_loopback(host)):
        raise StudioError(f"on {host}, other machines could start runs: set {TOKEN_VARIABLE}, or give --tokens FILE")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        raise StudioError(f"cannot listen on {host}:{port}: {error}; choose another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""`studio login`."""

import argparse
import asyncio
import threading
import webbrowser

from studio.base.problems import StudioError, missing_name
from studio.cli import arguments
from studio.cli.console import DONE, say
from studio.user.host import make_host, opened


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_file(parser)
    parser.add_argument("resource", metavar="RESOURCE", help="the server's name under `resources`")
    parser.add_argument("--sign-out", action="store_true", help="revoke and forget the sign-in instead")


def main(args: argparse.Namespace) -> int:
    _, plan = arguments.open_plan(args)
    declared = plan.root.body.resources.values() if plan.root.body else ()
    servers = {each.name: each for each in (*plan.resources, *declared) if each.kind and each.kind.signs_in(each)}
    if args.resource not in servers:
        raise StudioError(missing_name("server with an address", args.resource, list(servers)))

    async def work() -> None:
        async with opened(servers[args.resource], make_host(plan.root.place.file)) as server:
            await (server.sign_out() if args.sign_out else server.sign_in(_show))

    asyncio.run(work())
    say(f"signed {'out of' if args.sign_out else 'in to'} {args.resource}")
    return DONE


def _show(address: str) -> None:
    say(f"Sign in with your browser. If none opens, go to {address}")
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # Some block until they are closed.

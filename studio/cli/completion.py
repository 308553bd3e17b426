"""`studio completion`."""

import argparse

from studio.cli.console import DONE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])


def main(args: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["studio"], shell=args.shell))
    return DONE

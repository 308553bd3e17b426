"""The commands."""

from studio.cli.entry import main

__all__ = ["main"]

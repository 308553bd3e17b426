"""Lends the user's code a secret."""

import os
from contextvars import ContextVar
from pathlib import Path

from studio.base.files import read_env
from studio.sdk.resource import Host

running_on: ContextVar[Host] = ContextVar("host")


def secret(name: str) -> str:
    """A variable from the environment, or from the `.env` beside the graph. The run's log will not hold its value."""
    host = running_on.get(None) or Host(environment=lambda folder: {**read_env(folder / ".env"), **os.environ})
    return host.secret(name, host.plan.root.folder_of("") if host.plan else Path.cwd())

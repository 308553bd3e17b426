"""Lends the user's code a secret."""

import os
from contextvars import ContextVar
from pathlib import Path

from studio.base.files import read_env
from studio.base.problems import StudioError
from studio.sdk.resource import Host

running_on: ContextVar[Host] = ContextVar("host")


def secret(name: str) -> str:
    """A variable from the environment, or from the `.env` beside the graph. The run's log will not hold its value."""
    host = running_on.get(None)
    folder = host.plan.root.folder_of("") if host and host.plan else Path.cwd()
    value = (host.environment(folder) if host else {**read_env(folder / ".env"), **os.environ}).get(name)
    if not value:
        raise StudioError(f"the secret {name} is not set: set it in the environment, or in {folder / '.env'}")
    if host:
        host.secrets.add(value, name)
    return value

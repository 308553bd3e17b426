"""A server's two tokens in a file, so that its links outlast a restart and no service file has to hold them."""

import json
import secrets
from pathlib import Path
from typing import NamedTuple

from studio.base.files import read_json, write_atomically
from studio.base.problems import StudioError, writing
from studio.user.settings import locked

_FORMAT = 1


class Tokens(NamedTuple):
    owner: str
    guest: str = ""


def tokens_in(file: Path) -> Tokens:
    """Makes the file if there is none, for this user's eyes only."""
    with writing(file):
        if not (file.exists() and file.stat().st_size):
            _make(file)
    data = read_json(file)
    tokens = [data.get(name) for name in Tokens._fields] if isinstance(data, dict) else [None]
    if not all(isinstance(each, str) and each.strip() for each in tokens) or data.get("format") != _FORMAT:
        raise StudioError(f"{file} is no file of tokens of format {_FORMAT}; name one that does not exist, to make it")
    return Tokens(*(str(each).strip() for each in tokens))


def _make(file: Path) -> None:
    with locked(file):
        file.touch(0o600)
        if not file.stat().st_size:  # Else another server was quicker.
            made = {"format": _FORMAT, **{name: secrets.token_urlsafe(24) for name in Tokens._fields}}
            write_atomically(file, json.dumps(made, indent=2).encode())

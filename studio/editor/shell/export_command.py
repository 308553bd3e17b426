"""The command that runs what was just exported."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from studio.base.values import Json
from studio.document.secrets import names_a_secret


def command_for(to: str, out: Path, input: Mapping[str, Json]) -> str:
    """Empty for a picture."""
    program = {"python": ["python"], "bundle": ["studio", "run"]}.get(to)
    given = {name: "…" if names_a_secret(name) else value for name, value in input.items()}
    options = ["--input", json.dumps(given, ensure_ascii=False)] if given else []
    return shlex.join([*program, str(out), *options]) if program else ""

"""Throw-away virtual environments, held to the pinned versions."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXTRAS = "editor,knowledge,serve,cluster"
PINS = ROOT / "packaging" / "pins"


def run(*command: str | Path, cwd: Path | None = None) -> None:
    words = [str(word) for word in command]
    if subprocess.call(words, cwd=cwd):
        sys.exit(f"Failed: {' '.join(words)}")


def new_environment(folder: Path, *requirements: str | Path) -> Path:
    """Returns the environment's folder of programs."""
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    run(sys.executable, "-m", "venv", folder)
    run(scripts / "python", "-m", "pip", "install", "-qq", "--constraint", PINS / "app.txt", *requirements)
    return scripts

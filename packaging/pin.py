"""Rewrites packaging/pins/ from pyproject.toml. Needs uv, from the `package` group.

Versions that still fit are kept. Arguments go to `uv pip compile`: `--upgrade`, or `--upgrade-package NAME`.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

EXTRAS = ("editor", "serve", "cluster", "knowledge")
# Each file is resolved within the ones before it, so any of them can share an environment.
PINS = {
    "app": ["pyproject.toml", *(f"--extra={name}" for name in EXTRAS), "--group", "build"],
    "ocr": ["--group", "ocr"],
    "test": ["--group", "test"],
    "lint": ["--group", "lint"],
    "package": ["--group", "package"],
    "bench": ["--group", "bench"],
}
COMPILE = ["pip", "compile", "--universal", "--python-version", "3.11", "--no-header", "--no-annotate", "--quiet"]


def main() -> None:
    earlier: list[str] = []
    for name, sources in PINS.items():
        target = f"packaging/pins/{name}.txt"
        command = [sys.executable, "-m", "uv", *COMPILE, *sources, *earlier, "--output-file", target, *sys.argv[1:]]
        if subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL).returncode:
            sys.exit(f"Could not resolve {target}.")
        earlier += ["--constraints", target]
        print(target)


if __name__ == "__main__":
    main()

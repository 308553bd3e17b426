"""Builds the stand-alone app for this system, as one folder. Needs only Python 3.11+ and Qt's system libraries."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from environments import EXTRAS, PINS, ROOT, new_environment, run


def build_app(output: Path) -> Path:
    """Freezes a fresh install, so that nothing else on this machine ends up in the app."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        scripts = new_environment(work / "env", f"{ROOT}[{EXTRAS}]", "--requirement", PINS / "package.txt")
        options = ["--noconfirm", "--log-level", "WARN", "--distpath", output, "--workpath", work / "build"]
        run(scripts / "pyinstaller", *options, ROOT / "packaging" / "app" / "studio.spec", cwd=work)
    app = output / "agent-graph-studio"
    shutil.copy(ROOT / "LICENSE", app)
    if sys.platform == "linux":
        shutil.copytree(ROOT / "packaging" / "linux", app, dirs_exist_ok=True)
        shutil.copytree(ROOT / "resources" / "icons", app / "share", dirs_exist_ok=True)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="where the folder goes (default: dist)")
    print(build_app(parser.parse_args().output.resolve()))

"""Installs the product in each way that it ships, outside the checkout, and uses it there.

Linux only. Run it with .venv/bin/python. Needs git, Xvfb, xdotool, xprop, desktop-file-utils, shared-mime-info and
Qt's system libraries. The git install takes the last commit, not the working tree.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_app import build_app
from environments import EXTRAS, PINS, ROOT, new_environment, run

from tests.support import dify
from tests.support.model_server import ModelServer, calls
from tests.support.services import free_port

EXAMPLE = "review-phases"
WINDOW_DEADLINE_S = 120
SETTLE_S = 3


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"Packaging check failed: {failure}")


def output_of(*command: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    report = f"{' '.join(map(str, command))} ended with status {done.returncode}\n{done.stdout}{done.stderr}"
    require(done.returncode == status and "Traceback" not in done.stderr, report)
    return done


@contextmanager
def background(*command: str | Path, **options) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()


def files_under(folder: Path) -> set[Path]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


def installed_example(installation: Path) -> Path:
    """Also checks that every other example, library file and icon came along."""
    resources = next(installation.rglob("studio/resources"), None)
    require(resources, f"no resources in {installation}")
    missing = files_under(ROOT / "resources") - files_under(resources)
    require(not missing, f"{resources} lacks {sorted(map(str, missing))}")
    return resources / "examples" / f"{EXAMPLE}.graph.json"


def check_headless(studio: Path, example: Path, has_extras: bool = True) -> None:
    print(output_of(studio, "--version").stdout, end="")
    Path("answers.json").write_text(json.dumps({"*": ["approve"]}))
    for graph in sorted(example.parent.glob("*.graph.json")):
        if has_extras or '"knowledge"' not in graph.read_text(encoding="utf-8"):
            output_of(studio, "check", graph)
            output_of(studio, "run", graph, "--dry-run", "--answers", "answers.json")
    # The second run loads the real model client, which a dry run never imports.
    for options in (["--dry-run"], []):
        require(json.loads(output_of(studio, "run", example, *options).stdout), f"{example} gave no output")
    check_confinement(studio, example.with_name("supervisor-and-coder.graph.json"))
    check_import(studio)
    # These read data files and metadata of other packages, which freezing easily loses.
    require(output_of(studio, "completion", "bash").stdout, "no completion script")
    with tempfile.TemporaryDirectory() as folder:
        for form in ("bundle", "png"):
            output_of(studio, "export", example, "--to", form, "-o", Path(folder, f"example.{form}"))
    nowhere = f"127.0.0.1:{free_port()}"
    refusal = output_of(
        "env", f"STUDIO_STORE=postgresql://{nowhere}", studio, "worker", "--temporal", nowhere, status=2
    )
    require(("connection" if has_extras else "[cluster]") in refusal.stderr, f"a worker says: {refusal.stderr}")
    with background(studio, "serve", example, "--port", "0", stderr=subprocess.PIPE) as server:
        said = server.stderr.readline()
        require(said.startswith("serving"), f"{studio} does not serve: {said}")
        with urllib.request.urlopen(f"{said.split()[-1]}/v1/models", timeout=60) as models:
            require(json.load(models)["data"], "the server offers no model")
        with urllib.request.urlopen(said.split()[-1], timeout=60) as page:
            require(b"function chatView" in page.read(), "the page lacks its scripts")


def check_confinement(studio: Path, example: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        graph = shutil.copy(example, folder)
        command = "python3 -c 'print(6 * 7)' && git init -q && git commit --allow-empty -m first; touch ../outside"
        model.script = [calls(("coder", {"task": "Try."})), calls(("run_command", {"command": command})), ".", "."]
        output_of("env", *map("=".join, model.environment.items()), studio, "run", graph, "--answers", "answers.json")
        said = model.requests[2]["messages"][-1]["content"]
        require("42" in said and "root-commit" in said, f"a confined command says: {said}")
        require(not Path(folder, "outside").exists(), "a command is not confined")


def check_import(studio: Path) -> None:
    """The importer is a plugin, and the sandbox a program of its own."""
    double = dify.code("c", "def main(n):\n    return {'m': 2 * n}", {"m": "number"}, {"n": "start.n"})
    nodes = dify.start(n="number"), double, dify.template("t", "{{ m }}!", m="c.m"), dify.end(out="t.output")
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "app.graph.json")
        output_of(studio, "import", dify.write_app(Path(folder), dify.app(*nodes)), "-o", graph)
        said = output_of(studio, "run", graph, "--set", "n=21").stdout
        require(json.loads(said) == {"out": "42!"}, f"an imported app gives: {said}")


def find_window(editor: subprocess.Popen[str]) -> str:
    deadline = time.monotonic() + WINDOW_DEADLINE_S
    search = ["xdotool", "search", "--onlyvisible", "--name", EXAMPLE]
    while editor.poll() is None and time.monotonic() < deadline:
        if windows := subprocess.run(search, capture_output=True, text=True).stdout.split():
            return windows[0]
        time.sleep(0.5)
    return ""


def check_editor(studio: Path, example: Path) -> None:
    with tempfile.TemporaryFile("w+") as log, background(studio, example, stdout=log, stderr=log) as editor:
        window = find_window(editor)
        time.sleep(SETTLE_S)
        log.seek(0)
        said = log.read()
        require(window, f"{studio} showed no window titled {EXAMPLE}\n{said}")
        require(editor.poll() is None and "Traceback" not in said, f"{studio} broke after opening\n{said}")
        icon = output_of("xprop", "-id", window, "-len", "8", "32c", "_NET_WM_ICON").stdout
        require("=" in icon, "the window has no icon")


def check_wheel(work: Path) -> None:
    # Built by way of the source archive, which proves that one complete too.
    builder = new_environment(work / "builder", "build", "--constraint", PINS / "package.txt")
    output_of(builder / "python", "-m", "build", "--outdir", work / "dist", ROOT)
    wheel = next((work / "dist").glob("*.whl"))

    scripts = new_environment(work / "server", wheel)
    packages = output_of(scripts / "python", "-m", "pip", "freeze").stdout.lower().split()
    require(not [name for name in packages if name.startswith(("pyside", "pyqt", "qt"))], "a plain install has Qt")
    example = installed_example(work / "server")
    require((example.parents[2] / "py.typed").is_file(), "the wheel lacks py.typed")
    check_headless(scripts / "studio", example, has_extras=False)
    refusal = output_of(scripts / "studio", example, status=2).stderr
    require("[editor]" in refusal, f"without Qt, `studio FILE` does not say what to install:\n{refusal}")

    scripts = new_environment(work / "wheel", f"{wheel}[{EXTRAS}]")
    check_editor(scripts / "studio", installed_example(work / "wheel"))


def check_git(work: Path) -> None:
    # The pip that comes with Python 3.11 refuses a URL with no host.
    url = ROOT.as_uri().replace("file://", "git+file://localhost", 1)
    scripts = new_environment(work / "git", f"agent-graph-studio[{EXTRAS}] @ {url}")
    example = installed_example(work / "git")
    check_headless(scripts / "studio", example)
    check_editor(scripts / "studio", example)


def check_app(work: Path) -> None:
    home = work / "user"
    run("env", "-u", "XDG_DATA_HOME", f"HOME={home}", build_app(work / "dist") / "install.sh")
    studio, example = home / ".local/bin/studio", installed_example(home)
    check_headless(studio, example)
    check_editor(studio, example)
    share = home / ".local/share"
    run("desktop-file-validate", share / "applications/agent-graph-studio.desktop")
    require("*.graph.json" in (share / "mime/globs2").read_text(), "graph files have no MIME type")
    require("x-agent-graph" in (share / "applications/mimeinfo.cache").read_text(), "nothing opens graph files")


@contextmanager
def new_user(work: Path) -> Iterator[None]:
    """An empty home, a screen and a default model, with nothing of the checkout or the caller in reach."""
    for name in list(os.environ):
        if name.startswith(("STUDIO_", "OPENAI_", "QT_", "WAYLAND_", "PYTHONPATH")):
            del os.environ[name]
    os.chdir(work)
    screen = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1600x1000x24"]
    with background(*screen, stdout=subprocess.PIPE) as xvfb, ModelServer() as model:
        display = xvfb.stdout.readline().strip()
        require(display, "Xvfb did not start")
        os.environ.update(model.environment, DISPLAY=f":{display}", STUDIO_HOME=str(work / "home"))
        os.environ.update(NO_PROXY="127.0.0.1", PYTHON_KEYRING_BACKEND="keyring.backends.null.Keyring")
        yield


CHECKS = {"wheel": check_wheel, "git": check_git, "app": check_app}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CHECKS, help="make this check alone; may be repeated")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder and leave it in place")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        require(not any(work.iterdir()), f"{work} is not empty")
        with new_user(work):
            for name in options.only or CHECKS:
                CHECKS[name](work)
                print(f"{name}: ok")


if __name__ == "__main__":
    main()

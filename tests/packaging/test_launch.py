"""The launcher, on a tiny project that pip can install without a network."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the launcher is only tested on Linux")

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""

BACKEND = '''
import zipfile

PROGRAM = """
import json, os, sys

def main():
    try:
        print(json.dumps({"arguments": sys.argv[1:], "folder": os.getcwd()}), flush=True)
        return int(sys.stdin.read() or 0)
    except KeyboardInterrupt:
        return 130
"""

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.writestr("tiny.py", PROGRAM)
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("tiny-1.dist-info/entry_points.txt", "[console_scripts]\\nstudio = tiny:main\\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return name

build_wheel = build_editable
'''


def start(project, *arguments, **options):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, project / "launch.py", *arguments], env=variables, **pipes, **options)


def load(project):
    spec = importlib.util.spec_from_file_location("launch", project / "launch.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tiny_project(folder):
    (folder / "packaging/pins").mkdir(parents=True)
    (folder / "packaging/pins/app.txt").write_text("")
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "backend.py").write_text(BACKEND)
    shutil.copy(ROOT / "launch.py", folder)
    return folder


@pytest.fixture(scope="module")
def first_starts(tmp_path_factory):
    """Two launchers at once, over what an interrupted set-up left behind."""
    project = tiny_project(tmp_path_factory.mktemp("launch") / "my clöne")
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/studio").write_text("half written")
    launchers = [start(project, "runs") for _ in range(2)]
    return project, [launcher.communicate("") for launcher in launchers]


@pytest.fixture
def project(first_starts):
    return first_starts[0]


def test_a_half_built_environment_is_remade_once_and_standard_output_stays_clean(first_starts):
    _, results = first_starts
    assert sum("Setting up" in errors for _, errors in results) == 1
    for output, errors in results:
        assert output, errors
        assert json.loads(output)["arguments"] == ["runs"]


def test_arguments_folder_input_and_status_pass_through(project, tmp_path):
    launcher = start(project, "run", "a b.json", "--set", "x=$HOME", cwd=tmp_path)
    output, errors = launcher.communicate("3")
    assert json.loads(output) == {"arguments": ["run", "a b.json", "--set", "x=$HOME"], "folder": str(tmp_path)}
    assert (launcher.returncode, errors) == (3, "")


def test_ctrl_c_reaches_the_command(project):
    with start(project, "run", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait() == 130


def test_without_a_display_it_offers_a_headless_run(project):
    launcher = start(project, cwd=project)
    output, errors = launcher.communicate("")
    assert (launcher.returncode, output) == (2, "")
    assert "run resources/examples/review-phases.graph.json --dry-run" in errors


@pytest.mark.parametrize("changed", ["pyproject.toml", "packaging/pins/app.txt"])
def test_changed_requirements_make_the_environment_stale(tmp_path, changed):
    launch = load(tiny_project(tmp_path))
    launch.ENVIRONMENT.mkdir()
    launch.stamp("app").write_text(launch.fingerprint())
    assert launch.is_installed("app")
    (tmp_path / changed).write_text("# changed")
    assert not launch.is_installed("app")


@pytest.mark.parametrize(
    ("arguments", "window"),
    [(["a.graph.json"], True), (["edit"], True), (["run", "a.graph.json"], False), (["--help"], False)],
)
def test_only_opening_a_file_needs_qt(arguments, window):
    assert load(ROOT).opens_editor(arguments) is window


@pytest.fixture
def lacking_a_library(tmp_path, monkeypatch):
    """The launcher on a machine whose apt-get only writes down what it was asked."""
    apt = tmp_path / "apt-get"
    apt.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/asked"\n')
    apt.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    launch = load(ROOT)
    launch.QT_LIBRARIES = {"libc.so.6": "libc6", "libabsent.so.1": "libabsent1"}
    launch.FONT_FOLDERS = [str(tmp_path)]
    return launch


def test_root_gets_what_is_missing_installed(lacking_a_library, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    lacking_a_library.install_system_packages(lacking_a_library.missing_for_qt(x11=False))
    assert "install -y --no-install-recommends libabsent1 fonts-dejavu-core" in (tmp_path / "asked").read_text()
    assert capfd.readouterr().out == ""


def test_other_users_get_the_exact_command(lacking_a_library, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    command = "sudo apt-get install -y --no-install-recommends libabsent1 fonts-dejavu-core"
    with pytest.raises(lacking_a_library.SetupError, match=command):
        lacking_a_library.install_system_packages(lacking_a_library.missing_for_qt(x11=False))
    assert not (tmp_path / "asked").exists()


def test_the_manual_lists_every_system_package():
    launch, manual = load(ROOT), (ROOT / "docs/install.md").read_text(encoding="utf-8")
    packages = {*launch.QT_LIBRARIES.values(), *launch.X11_LIBRARIES.values(), launch.FONT_PACKAGE}
    assert packages <= set(manual.split())

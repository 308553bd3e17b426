#!/usr/bin/env python3
"""Runs Agent Graph Studio from a checkout, with nothing but Python installed.

    python3 launch.py               open the editor on an example
    python3 launch.py test [ARGS]   run the tests on all cores; ARGS go to pytest
    python3 launch.py ocr           install OCR now, and not when the first scan is read
    python3 launch.py ARGS          run `studio ARGS`, such as `run FILE`

The first start makes .venv from the versions in packaging/pins/.
"""

# Python 3.6 must be able to parse this file, to get as far as saying that it is too old.
import ctypes
import hashlib
import importlib.util
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"Agent Graph Studio needs Python 3.11 or newer, and this is Python {sys.version.split()[0]}.\n"
        "Start it with a newer one, for example: python3.12 launch.py"
    )

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
EXAMPLE = ROOT / "resources" / "examples" / "review-phases.graph.json"
ENVIRONMENT = ROOT / ".venv"
WINDOWS = os.name == "nt"
SCRIPTS = ENVIRONMENT / ("Scripts" if WINDOWS else "bin")
PYTHON = SCRIPTS / ("python.exe" if WINDOWS else "python")
STUDIO = SCRIPTS / ("studio.exe" if WINDOWS else "studio")

# What Qt's wheels expect of the system, and the Debian or Ubuntu package that holds it.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
FONT_FOLDERS = ["/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"]
FONT_PACKAGE = "fonts-dejavu-core"
EXTRAS = {"test": "the test tools", "ocr": "OCR (240 MB), to read scans and photos"}


class SetupError(Exception):
    """Something that the user has to mend; the message says how."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run_step(command: list[str], failure: str, **variables: str) -> None:
    """Standard input and output are left alone: they belong to the command that the user asked for."""
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env={**os.environ, **variables}):
        raise SetupError(failure)


def install_system_packages(packages: list[str]) -> None:
    reason = "Agent Graph Studio needs system packages that this machine lacks."
    if not shutil.which("apt-get"):
        raise SetupError(f"{reason}\nInstall your system's equivalent of these Debian packages: {' '.join(packages)}")
    install = ["apt-get", "install", "-y", "--no-install-recommends", *packages]
    advice = f"{reason}\nInstall what is missing with:\n\n    sudo apt-get update && sudo {shlex.join(install)}\n"
    if os.geteuid() == 0:
        say(f"{reason}\nInstalling {' '.join(packages)}")
        prefix = []
    elif shutil.which("sudo") and user_agrees(f"{advice}\nRun that now?"):
        prefix = ["sudo"]
    else:
        raise SetupError(advice)
    # One unreachable source fails the update, and yet the install may well work.
    subprocess.call([*prefix, "apt-get", "update", "-qq"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    run_step([*prefix, *install, "-qq"], f"apt-get failed. {advice}", DEBIAN_FRONTEND="noninteractive")


def user_agrees(question: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def has_font() -> bool:
    return any(any(Path(folder).expanduser().rglob("*.[ot]t[fc]")) for folder in FONT_FOLDERS)


def missing_for_qt(x11: bool) -> list[str]:
    if sys.platform != "linux":
        return []
    libraries = QT_LIBRARIES | X11_LIBRARIES if x11 else QT_LIBRARIES
    missing = [package for library, package in libraries.items() if not can_load(library)]
    # Other distributions keep their fonts in places that only fontconfig knows.
    if shutil.which("apt-get") and not has_font():
        missing.append(FONT_PACKAGE)
    return missing


def missing_for_venv() -> list[str]:
    """Debian and Ubuntu ship part of `venv` as a package of its own."""
    return [] if importlib.util.find_spec("ensurepip") else [f"python3.{sys.version_info.minor}-venv"]


def qt_platform() -> str:
    """The platform plugin that Qt will use on Linux, or nothing when there is no display."""
    if os.environ.get("QT_QPA_PLATFORM"):
        return os.environ["QT_QPA_PLATFORM"]
    if os.environ.get("WAYLAND_DISPLAY"):
        return "wayland"
    return "xcb" if os.environ.get("DISPLAY") else ""


@contextmanager
def only_launcher() -> Iterator[None]:
    """Makes a second launcher wait, where it would otherwise delete the environment that the first is building."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with (ROOT / "pyproject.toml").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def fingerprint() -> str:
    """Changes with whatever makes an environment stale. Scripts in it hold absolute paths, so moving counts."""
    digest = hashlib.sha256(f"{ROOT!a} {sys.platform} {sys.version_info[:2]}".encode())
    for path in [ROOT / "pyproject.toml", *sorted((ROOT / "packaging" / "pins").glob("*.txt"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def stamp(pins: str) -> Path:
    """Written last, so an interrupted install is never taken for a finished one."""
    return ENVIRONMENT / f"installed-{pins}"


def is_installed(pins: str) -> bool:
    return stamp(pins).is_file() and stamp(pins).read_text(errors="replace") == fingerprint()


def pip_install(*arguments: str) -> None:
    run_step(
        [str(PYTHON), "-I", "-m", "pip", "install", "-qq", "--disable-pip-version-check", "--no-deps", *arguments],
        "pip failed; its message is above. The first start needs the network, and the pinned versions\n"
        "are for Python 3.11 to 3.13. Run the same command to try again.",
        PIP_USER="0",
    )


def install_pins(pins: str) -> None:
    pip_install("--requirement", str(ROOT / "packaging" / "pins" / f"{pins}.txt"))


def make_environment() -> None:
    say(f"Setting up {ENVIRONMENT}. This takes a minute or two, once.")
    venv.create(ENVIRONMENT, clear=True, symlinks=not WINDOWS, with_pip=True)
    install_pins("app")
    pip_install("--no-build-isolation", "--editable", str(ROOT))
    stamp("app").write_text(fingerprint())


def prepare(system_packages: list[str], *extras: str) -> None:
    with only_launcher():
        missing = system_packages + missing_for_venv()
        if missing:
            install_system_packages(missing)
        if not (is_installed("app") and PYTHON.exists() and STUDIO.exists()):
            make_environment()
        for pins in extras:
            if not is_installed(pins):
                say(f"Installing {EXTRAS[pins]}.")
                install_pins(pins)
                stamp(pins).write_text(fingerprint())


def hand_over(command: list[str]) -> NoReturn:
    """Becomes the command, so that its signals and exit status need no passing on."""
    if not WINDOWS:
        os.execv(command[0], command)
    # Windows has no real exec. Its console sends Ctrl+C to the child too, and the child decides.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def opens_editor(arguments: list[str]) -> bool:
    """Commands are bare words and options start with a dash; anything else names a file."""
    first = arguments[0]
    return first == "edit" or (not first.startswith("-") and (not first.isalpha() or Path(first).is_file()))


def run_tests(arguments: list[str]) -> NoReturn:
    prepare(missing_for_qt(x11=bool(shutil.which("Xvfb"))), "test", "ocr")
    os.chdir(ROOT)
    os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
    # A later --numprocesses wins, and a debugger needs the tests in its own process.
    parallel = [] if {"--pdb", "--trace", "-s"}.intersection(arguments) else ["--numprocesses", "logical"]
    hand_over([str(PYTHON), "-m", "pytest", *parallel, *arguments])


def run_studio(arguments: list[str]) -> NoReturn:
    window = sys.platform == "linux" and opens_editor(arguments)
    platform = qt_platform()
    prepare(missing_for_qt(x11=platform.startswith("xcb")) if window and platform else [])
    if window and not platform:
        dry_run = shlex.join(["python3", sys.argv[0], "run", os.path.relpath(EXAMPLE), "--dry-run"])
        raise SetupError(
            "The editor needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set.\n"
            f"Start it from a desktop or over `ssh -X`. Graphs also run without a window:\n\n    {dry_run}\n"
        )
    os.environ["STUDIO_INSTALL_OCR"] = json.dumps([sys.executable, str(ROOT / "launch.py"), "ocr"])
    hand_over([str(STUDIO), *arguments])


def main(arguments: list[str]) -> int:
    try:
        if arguments[:1] == ["test"]:
            run_tests(arguments[1:])
        if arguments == ["ocr"]:
            prepare([], "ocr")
            return 0
        run_studio(arguments or [str(EXAMPLE)])
    except SetupError as error:
        say(str(error))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        say(f"Could not set up {ENVIRONMENT}: {error}")
    except KeyboardInterrupt:
        return 130
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

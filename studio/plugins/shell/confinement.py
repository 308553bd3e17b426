"""Keeps a program to its workspace: what it may reach, and how a new process gives up the rest."""

import errno
import functools
import os
import re
import site
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pydantic import Field

from studio.plugins.shell.mounts import can_mount, mount_own_view
from studio.sdk import Host, Settings, ToolError, folded
from studio.sdk.helpers import python_program

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/opt", "/nix/store", "/proc"),
    *("/sys/devices/system", "/sys/fs/cgroup", "/dev/random", "/dev/urandom", "/System", "/Library/Developer"),
)
_SYSTEMS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/environment", "/etc/ssh", "/etc/ssl/private")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/shm")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_NO_SECRETS = ("example", "sample", "template")
_ENV_FILE = re.compile(rf"\.env(\.(?!({'|'.join(_NO_SECRETS)})$).+)?")
_NO_SCREEN = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "QT_QPA_PLATFORM": "offscreen"}
_SETTLED_NANOSECONDS = 2e9
"""Within a tick of the file system's clock, a folder can change and keep its time."""


class Confinement(Settings):
    network: bool = Field(
        default=False, description="Let confined commands use the network, as installing a package does."
    )
    confine: bool = folded(
        True, description="Keep commands to the workspace and the system's programs. Without, they have your rights."
    )

    @property
    def is_confined(self) -> bool:
        return self.confine and can_confine()

    @property
    def must_ask(self) -> bool:
        return self.confine and not can_confine()

    @property
    def stays_inside(self) -> bool:
        return self.is_confined and not self.network

    def reach(self, asks: bool) -> str:
        """For the user who is to trust it."""
        limits = f"confined to its workspace, {'with' if self.network else 'without'} the network"
        consent = "after asking" if asks or self.must_ask else "without always asking"
        return f"{consent}; {limits if self.is_confined else 'not confined, so with your rights'}"


@functools.cache
def can_confine() -> bool:
    try:
        import nono_py

        _socket_filter()
    except (ImportError, OSError):
        return False
    return nono_py.is_supported()


def confining(workspace: Path, scratch: Path, network: bool, host: Host) -> Callable[[], None]:
    """Blocks. Gives what a new process calls before it becomes the program."""
    import nono_py

    rights, writable = nono_py.CapabilitySet(), [workspace, scratch, *map(Path, _DEVICES)]
    graphs = [host.plan.root.folder_of(""), *(each.folder for each in host.plan.resources)] if host.plan else []
    private = frozenset(each.resolve() for each in (Path.home(), host.data_folder(), *graphs))
    programs = (each for each in map(Path, os.get_exec_path()) if not each.is_relative_to(workspace))
    readable = _readable(tuple(filter(Path.is_absolute, programs)), private)
    for paths, mode in ((readable, nono_py.AccessMode.READ), (writable, nono_py.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, paths):
            (rights.allow_path if path.is_dir() else rights.allow_file)(str(path), mode)
    if not network:
        rights.block_network()
    if sys.platform == "darwin":
        rights.platform_rule(r'(deny file-read-data file-write* (regex #"/\.env(\.[^/]+)?$"))')
        return lambda: nono_py.apply(rights)
    hidden, has_own_view, filter_sockets = list(_env_files(workspace)), can_mount(), _socket_filter()
    if hidden and not has_own_view:
        raise ToolError(
            f"no command was run: this system cannot hide {hidden[0]} from it. "
            'The user can move that file out of the workspace, or set "confine": false'
        )

    def confine() -> None:
        if has_own_view:
            mount_own_view(list(filter(Path.is_dir, writable)), hidden)
        nono_py.apply_seccomp(rights)
        filter_sockets()

    return confine


def confined_variables(variables: dict[str, str], scratch: Path) -> dict[str, str]:
    """Blocks. Programs get `scratch` for what they would keep in the user's folders, and draw on no screen."""
    (scratch / ".gitconfig").write_text(f"{_git_author()}[core]\nexcludesFile = ~/.gitignore\n", encoding="utf-8")
    # `git add .` would fail at a file that it cannot open.
    (scratch / ".gitignore").write_text(".env\n.env.*\n" + "".join(f"!.env.{each}\n" for each in _NO_SECRETS))
    kept = {name: value for name, value in variables.items() if not name.startswith(("XDG_", "DISPLAY", "WAYLAND_"))}
    return kept | _NO_SCREEN | {"HOME": str(scratch), "TMPDIR": str(scratch), "PYTHONUSERBASE": site.getuserbase()}


@functools.cache
def _git_author() -> str:
    """Git commits nothing without one, and the rest of the user's settings may hold tokens."""
    ask = "git config --global user.name || echo Agent; git config --global user.email || echo agent@localhost"
    said = subprocess.run(ask, shell=True, capture_output=True, encoding="utf-8", errors="replace", check=False).stdout
    name, _, email = re.sub(r'["\\]', r"\\\g<0>", said.strip()).partition("\n")
    return f'[user]\nname = "{name}"\nemail = "{email}"\n'


@functools.cache
def _socket_filter() -> Callable[[], object]:
    """Landlock lets a program talk to the user's services, such as the keyring or Docker, which would act for it."""
    if sys.platform != "linux":
        return lambda: None
    from seccompy import Action, ArgCmp, CmpOp, Filter

    calls = Filter(default=Action.ALLOW)
    calls.errno("socket", errno.EPERM, args=[ArgCmp(0, CmpOp.MASKED_EQ, socket.AF_UNIX, mask=0xFFFFFFFF)])
    calls.errno("io_uring_setup", errno.EPERM)
    return calls.load


@functools.lru_cache(16)
def _readable(programs: tuple[Path, ...], private: frozenset[Path]) -> list[Path]:
    python = Path(python_program()).absolute()
    places = [*map(Path, _SYSTEM), *(Path(each) for each in sys.path if each.endswith("-packages"))]
    for each in (*programs, python.parent, python.resolve().parent):
        # The shims of a version manager, such as pyenv, lead on into its own folder.
        places += [each.parent] if each.name == "shims" else [each, *map(each.parent.joinpath, _BESIDE_PROGRAMS)]
    left_out = {*private, *map(Path, _SYSTEMS_SECRETS), *filter(os.path.exists, (each / ".env" for each in places))}
    return [part for each in {Path(os.path.realpath(each)) for each in places} for part in _without(each, left_out)]


def _without(path: Path, left_out: Collection[Path]) -> Iterator[Path]:
    """A right holds for all below a folder, so one such as /opt is granted piece by piece if a graph lies in it."""
    if path in left_out:
        return
    if inside := [each for each in left_out if each.is_relative_to(path)]:
        for child in path.glob("*"):
            yield from () if child.is_symlink() else _without(child, inside)
    else:
        yield path


def _env_files(workspace: Path) -> Iterator[str]:
    folders, settled = [str(workspace)], time.time_ns() - _SETTLED_NANOSECONDS
    for folder in folders:
        try:
            changed = os.stat(folder).st_ctime_ns  # noqa: PTH116 (twice as fast, for thousands of folders)
            below, files = (_listed if changed < settled else _listed.__wrapped__)(folder, changed)
        except FileNotFoundError:
            continue
        except PermissionError:
            if os.stat(folder).st_uid == os.getuid():  # noqa: PTH116 (a command could open it again)
                raise
            continue
        folders += below
        yield from filter(os.path.isfile, files)


@functools.lru_cache(100_000)
def _listed(folder: str, _changed: int) -> tuple[list[str], list[str]]:
    entries = list(os.scandir(folder))
    below = [each.path for each in entries if each.is_dir(follow_symlinks=False)]
    return below, [each.path for each in entries if _ENV_FILE.fullmatch(each.name)]

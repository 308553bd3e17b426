"""What Landlock cannot do: hide one file in a folder that is granted, and keep the modes and times of the rest."""

import ctypes
import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

_NEW_USER_AND_MOUNTS = 0x10020000
_BIND_TREE, _WHOLE_TREE = 0x5000, 0x8000
_MOUNT_SETATTR, _READ_ONLY, _NO_DEVICES = 442, 1, 4
_SET_SECUREBITS, _ROOT_GAINS_NOTHING = 28, 3


@functools.cache
def can_mount() -> bool:
    """Containers and some distributions forbid it."""
    _libc()
    try:
        subprocess.run(["/bin/sh", "-c", ":"], cwd="/", preexec_fn=lambda: mount_own_view((), ()), check=True)
    except subprocess.SubprocessError:
        return False
    return True


def mount_own_view(writable: Sequence[Path], hidden: Sequence[str]) -> None:
    """For this process and its children, all else becomes read-only, and the `hidden` files cannot be opened."""
    libc, user, group = _libc(), os.geteuid(), os.getegid()
    _checked(libc.unshare(_NEW_USER_AND_MOUNTS))
    for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
        Path("/proc/self", name).write_bytes(text.encode())
    for target, source in ({str(each): str(each) for each in writable} | dict.fromkeys(hidden, os.devnull)).items():
        _checked(libc.mount(os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(_BIND_TREE), None))
    _checked(_mark("/", _READ_ONLY, 0))
    for folder in writable:
        _mark(folder, 0, _READ_ONLY)  # One that was read-only before stays so.
    for file in hidden:
        _checked(_mark(file, _NO_DEVICES, 0))
    os.chdir(Path.cwd())  # It was entered before it was mounted over.
    _checked(libc.prctl(_SET_SECUREBITS, *map(ctypes.c_ulong, (_ROOT_GAINS_NOTHING, 0, 0, 0))))


def _mark(path: str | Path, given: int, taken: int) -> int:
    marks = (ctypes.c_uint64 * 4)(given, taken)
    return int(_libc().syscall(_MOUNT_SETATTR, -1, os.fsencode(path), _WHOLE_TREE, marks, ctypes.c_size_t(32)))


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _checked(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

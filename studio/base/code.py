"""Finds and calls the user's Python code, named `file.py:name` or `module:name`."""

import ast
import functools
import importlib
import inspect
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from studio.base.code_files import file_digest, load_file, watching_call
from studio.base.problems import StudioError, suggestion
from studio.base.reads import reading
from studio.base.threads import in_thread as in_thread

_QUICK_SECONDS = 0.0003
_BINDS_ANY_NAME = frozenset(("*", "__getattr__", "globals", "vars", "locals", "exec", "setattr"))


class Code(NamedTuple):
    """A function that a setting names, and the folder of the file in which that is written."""

    reference: str
    folder: Path

    @property
    def file(self) -> Path | None:
        return None if self.problem() else code_file(*self)

    def problem(self) -> str | None:
        """What is visibly wrong with it, found without running the code."""
        try:
            file = code_file(*self)
        except (StudioError, ValueError) as error:
            return str(error)
        if file is None:
            return None
        try:
            names = _names_bound(file.read_bytes())
        except OSError as error:
            return f"the file {file} does not exist" if not file.exists() else f"cannot read {file}: {error.strerror}"
        except SyntaxError as error:
            return f"{file.name}, line {error.lineno}: {error.msg}"
        name = split_reference(self.reference)[1].partition(".")[0]
        if name in names or not names.isdisjoint(_BINDS_ANY_NAME):
            return None
        return f"{file.name} has no function '{name}'{suggestion(name, names)}"

    async def load(self) -> Callable[..., Any]:
        """On a thread, because importing runs the file, and that may take long."""
        return await in_thread(lambda: load_function(*self))

    def digest(self) -> str:
        """Changes when the file that defines the function does. Call it after `load`."""
        file = code_file(*self)
        if file is None:
            origin = getattr(sys.modules.get(split_reference(self.reference)[0]), "__file__", None)
            file = Path(origin) if origin else None
        return file_digest(file) if file and file.is_file() else ""


def split_reference(reference: str) -> tuple[str, str]:
    where, _, name = reference.strip().rpartition(":")
    if not where.strip() or not all(part.isidentifier() for part in name.strip().split(".")):
        raise StudioError(f"'{reference}' names no function: write file.py:name or module:name")
    return where.strip(), name.strip()


def code_file(reference: str, folder: Path) -> Path | None:
    """The file beside the graph that `reference` names, or None for an installed module. Runs nothing."""
    where, _ = split_reference(reference)
    if where.endswith(".py"):
        return folder / where
    beside = folder.joinpath(*where.split(".")).with_suffix(".py")
    return beside if beside.is_file() else None


@functools.lru_cache(64)
def _names_bound(source: bytes) -> frozenset[str]:
    """Every name that the code could define, and those by which it could define others."""
    try:
        tree = ast.parse(source)
    except (ValueError, RecursionError, MemoryError):
        return _BINDS_ANY_NAME  # Running it will tell.
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and (isinstance(node.ctx, ast.Store) or node.id in _BINDS_ANY_NAME):
            names.add(node.id)
    return frozenset(names)


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """Import the function. A file is run once, and again when it has changed."""
    where, name = split_reference(reference)
    file = code_file(reference, folder)
    found: Any = load_file(file) if file else importlib.import_module(where)
    for part in name.split("."):
        if not hasattr(found, part):
            raise StudioError(f"{where} has no function '{name}'{suggestion(part, dir(found))}")
        found = getattr(found, part)
    if not callable(found):
        raise StudioError(f"'{name}' in {where} is not a function")
    return found  # type: ignore[no-any-return]


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a plain one on a thread so that it blocks no other node."""
    if reads := reading.get():
        with watching_call(function, reads):
            return await _called(function, args, kwargs)
    return await _called(function, args, kwargs)


async def _called(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    # The flag settles the common case in a tenth of the time.
    is_async = type(function) is FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE
    if is_async or (type(function) is not FunctionType and inspect.iscoroutinefunction(function)):
        return await function(*args, **kwargs)
    result = await in_thread(lambda: function(*args, **kwargs), patience=_QUICK_SECONDS)
    return await result if type(result) is not dict and inspect.isawaitable(result) else result


def python_program() -> str:
    """The interpreter to start a script with. The stand-alone app is none."""
    return (shutil.which("python3") or "python") if getattr(sys, "frozen", False) else sys.executable

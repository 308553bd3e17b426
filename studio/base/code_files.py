"""Runs the user's Python files as modules: each once, and again when it or a neighbour that it imports has changed."""

from __future__ import annotations

import builtins
import contextlib
import hashlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from studio.base.problems import StudioError
from studio.base.reads import Reads, Stamps, are_unchanged, merged, note_import

_FILE_NAME = re.compile(r"""["']([\w./ -]{1,200}\.\w{1,8})["']""")


@dataclass
class KeptCode:
    """The code as a command or a server first saw it. Its runs take up no later edit."""

    sources: dict[Path, bytes] = field(default_factory=dict)
    current: set[_Loaded] = field(default_factory=set)


kept_code: ContextVar[KeptCode | None] = ContextVar("kept_code", default=None)


@dataclass(eq=False)
class _Loaded:
    file: Path
    """A folder stands for a package without `__init__.py`."""
    root: Path
    """Where its absolute imports start."""
    source: bytes
    module: ModuleType
    imports: dict[Path, _Loaded] = field(default_factory=dict)
    digest: str = ""
    is_inline: bool = False
    reads: Stamps = field(default_factory=dict)
    """The files that it opened while it was loaded, or may have kept from a call."""
    named: list[str] = field(default_factory=list)
    """The files whose names it holds."""

    def with_imports(self) -> list[_Loaded]:
        found = [self]
        for each in found:
            found += [other for other in list(each.imports.values()) if other not in found]
        return found

    def import_(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Python keeps one module for each name, so it would mix up the `util.py` or `helpers/` of two folders."""
        parts = name.split(".") if name else []
        base = self.file.parents[level - 1] if level else self.root
        stems = [base.joinpath(*parts[:count]) for count in range(0 if level else 1, len(parts) + 1)]
        if not (stems and all(map(_source_at, stems))) or (not level and _is_installed(parts[0])):
            return builtins.__import__(name, globals, locals, fromlist, level)
        modules: list[ModuleType] = []
        for stem in stems:
            modules.append(self._import_from(stem, modules[-1] if modules else None))
        last = modules[-1]
        for wanted in getattr(last, "__all__", ()) if "*" in (fromlist or ()) else fromlist or ():
            is_module = hasattr(last, "__path__") and isinstance(vars(last).get(wanted, last), ModuleType)
            if is_module and _source_at(stems[-1] / wanted):
                self._import_from(stems[-1] / wanted, last)
        return last if fromlist else modules[0]

    def _import_from(self, stem: Path, package: ModuleType | None) -> ModuleType:
        file = _source_at(stem) or stem
        self.imports[file] = loaded = _load(file, self.root)
        for each in loaded.with_imports():
            note_import(each.file, each.source)
        # A package may have replaced the module by a function of the same name.
        if package and isinstance(vars(package).get(stem.name, package), ModuleType):
            setattr(package, stem.name, loaded.module)
        return loaded.module


_loaded: dict[Path, _Loaded] = {}
_locks: dict[Path, threading.RLock] = {}
_added_folders: set[Path] = set()


def load_file(file: Path) -> ModuleType:
    return _load(file.resolve(), file.resolve().parent).module


def load_source(source: str, name: str, folder: Path) -> tuple[ModuleType, str]:
    """Run code that has no file as if it lay in `folder`. Gives its module and its digest."""
    file = folder.resolve() / name
    with _locks.setdefault(file.parent, threading.RLock()):
        known = _loaded.get(file)
        if not (known and known.source == source.encode() and all(map(_is_current, known.with_imports()))):
            known = _run(file, file.parent, source.encode())
            known.is_inline = True
    return known.module, known.digest


def file_digest(file: Path) -> str:
    """Covers the neighbours that the file imported while it was loaded."""
    loaded = _loaded.get(file.resolve())
    return loaded.digest if loaded else hashlib.sha256(_read(file)).hexdigest()


@contextlib.contextmanager
def watching_call(function: object, reads: Reads) -> Iterator[None]:
    """What its module read earlier counts too. A file that it names and has opened may since be kept in memory."""
    loaded: _Loaded | None = getattr(function, "__globals__", {}).get("__loaded__")
    reads.stamps = merged([reads.stamps, loaded.reads]) if loaded and loaded.reads else reads.stamps
    with reads.watching(loaded.named if loaded else ()):
        yield
    if loaded and loaded.named:
        loaded.reads = merged(
            [loaded.reads, {path: reads.stamps[path] for path in loaded.named if path in reads.opened}]
        )


def _load(file: Path, root: Path) -> _Loaded:
    with _locks.setdefault(root, threading.RLock()):  # For the folder, as its files may import each other.
        if (known := _loaded.get(file)) and all(map(_is_current, known.with_imports())):
            return known
        return _run(file, root, _read(file))


def _run(file: Path, root: Path, source: bytes) -> _Loaded:
    if str(root) not in sys.path:
        sys.path.append(str(root))  # For compiled modules beside it, which then shadow nothing.
        _added_folders.add(root)
    # Named by its path, so that two `tools.py` in different folders stay apart.
    module = ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}")
    _loaded[file] = loaded = _Loaded(file, root, source, module)
    vars(module).update(
        __file__=str(file), __loaded__=loaded, __builtins__={**vars(builtins), "__import__": loaded.import_}
    )
    if file.is_dir() or file.stem == "__init__":
        module.__path__ = [str(file if file.is_dir() else file.parent)]
    sys.modules[module.__name__] = module
    try:
        # Compiled from the bytes: a cached .pyc would miss an edit made within the same second.
        with (reads := Reads()).watching():
            exec(compile(loaded.source, str(file), "exec", dont_inherit=True), vars(module))
    except BaseException:
        _loaded.pop(file, None)
        raise
    loaded.digest = hashlib.sha256(b"\0".join(each.source for each in loaded.with_imports())).hexdigest()
    loaded.reads = merged([reads.stamps, *(each.reads for each in loaded.imports.values())])
    names = _FILE_NAME.findall(source.decode(errors="replace"))
    named = {os.path.abspath(folder / name) for name in names for folder in (Path(), file.parent)}  # noqa: PTH100
    loaded.named = sorted(
        {*filter(os.path.isfile, named), *(n for each in loaded.imports.values() for n in each.named)}
    )
    if kept := kept_code.get():
        kept.current.add(loaded)
    return loaded


def _is_current(loaded: _Loaded) -> bool:
    kept = kept_code.get() or KeptCode()
    is_loaded = _loaded.get(loaded.file) is loaded
    if is_loaded and loaded not in kept.current and are_unchanged(loaded.reads, Path()):
        is_same = loaded.is_inline or (loaded.file.exists() and _read(loaded.file) == loaded.source)
        kept.current.update([loaded] * is_same)
    return is_loaded and loaded in kept.current


def _is_installed(name: str) -> bool:
    """Whether Python would find it without the folders that were added here."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # It is imported already, and has no spec.
        return True
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return any(Path(place).parent not in _added_folders for place in places)


def _source_at(stem: Path) -> Path | None:
    files = (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in files if file.is_file()), stem if stem.is_dir() else None)


def _read(file: Path) -> bytes:
    sources = (kept_code.get() or KeptCode()).sources
    try:
        if file not in sources:
            sources[file] = b"" if file.is_dir() else file.read_bytes()
        return sources[file]
    except OSError as error:
        raise StudioError(f"cannot read {file}: {error.strerror}") from error

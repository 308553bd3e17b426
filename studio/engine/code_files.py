"""Runs the user's Python files as modules: each once, and again when it or a neighbour that it imports has changed."""

from __future__ import annotations

import builtins
import hashlib
import importlib.util
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from studio.document.problems import StudioError


@dataclass(eq=False)
class _Loaded:
    file: Path
    source: bytes
    module: ModuleType
    imports: dict[Path, _Loaded] = field(default_factory=dict)
    digest: str = ""

    def with_imports(self) -> list[_Loaded]:
        found = [self]
        for each in found:
            found += [other for other in list(each.imports.values()) if other not in found]
        return found

    def import_(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Python keeps one module for each name, so it would mix up the `util.py` of two folders."""
        neighbour = self.file.with_name(f"{name}.py") if name.isidentifier() and not level else None
        if neighbour is None or not neighbour.is_file() or _is_installed(name):
            return builtins.__import__(name, globals, locals, fromlist, level)
        self.imports[neighbour] = loaded = _load(neighbour)
        return loaded.module


_loaded: dict[Path, _Loaded] = {}
_locks: dict[Path, threading.RLock] = {}
_added_folders: set[Path] = set()


def load_file(file: Path) -> ModuleType:
    return _load(file.resolve()).module


def file_digest(file: Path) -> str:
    """Covers the neighbours that the file imported while it was loaded."""
    loaded = _loaded.get(file.resolve())
    return loaded.digest if loaded else hashlib.sha256(_read(file)).hexdigest()


def _load(file: Path) -> _Loaded:
    with _locks.setdefault(file.parent, threading.RLock()):  # For the folder, as its files may import each other.
        if (known := _loaded.get(file)) and all(map(_is_current, known.with_imports())):
            return known
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))  # For the packages beside it, which then shadow nothing.
            _added_folders.add(file.parent)
        # Named by its path, so that two `tools.py` in different folders stay apart.
        module = ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}")
        _loaded[file] = loaded = _Loaded(file, _read(file), module)
        vars(module).update(__file__=str(file), __builtins__={**vars(builtins), "__import__": loaded.import_})
        sys.modules[module.__name__] = module
        try:
            # Compiled from the bytes: a cached .pyc would miss an edit made within the same second.
            exec(compile(loaded.source, str(file), "exec", dont_inherit=True), vars(module))
        except BaseException:
            _loaded.pop(file, None)
            raise
        loaded.digest = hashlib.sha256(b"\0".join(each.source for each in loaded.with_imports())).hexdigest()
        return loaded


def _is_current(loaded: _Loaded) -> bool:
    return _loaded.get(loaded.file) is loaded and loaded.file.is_file() and _read(loaded.file) == loaded.source


def _is_installed(name: str) -> bool:
    """Whether Python would find it without the folders that were added here."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # It is imported already, and has no spec.
        return True
    return spec is not None and Path(spec.origin or "").parent not in _added_folders


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise StudioError(f"cannot read {file}: {error.strerror}") from error

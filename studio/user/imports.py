"""What a Python file imports, found without running it."""

import ast
import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from studio.base.code_files import KeptCode
from studio.base.encoding import file_error
from studio.base.files import read_bytes
from studio.base.problems import StudioError
from studio.sdk.plan import Plan
from studio.user.needs import needs_of


@dataclass
class Imports:
    neighbours: dict[Path, None] = field(default_factory=dict)
    """Files beside the code, and in packages beside it."""
    packages: set[str] = field(default_factory=set)
    """Top-level names that have to be installed."""
    mentioned: set[Path] = field(default_factory=set)
    """Other files and folders beside the code whose names it holds."""

    def follow(self, start: Path, root: Path) -> None:
        """Add all that `start` imports, when `root` is where Python looks for modules."""
        pending = [start]
        for file in pending:
            for node in ast.walk(_parsed(file)):
                for found in self._files(node, file, root):
                    if found not in self.neighbours:
                        self.neighbours[found] = None
                        pending.append(found)

    def _files(self, node: ast.AST, file: Path, root: Path) -> Iterator[Path]:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            if node.level:
                root = file.parents[min(node.level, len(file.parents)) - 1]
                yield from module_files(root, "__init__")
        else:
            if isinstance(node, ast.Constant) and _names_a_file(node.value, file.parent):
                self.mentioned.add(file.parent / str(node.value))
            return
        for name in names:
            top = name.partition(".")[0]
            is_relative = isinstance(node, ast.ImportFrom) and node.level
            if is_relative or top not in sys.stdlib_module_names:
                found = module_files(root, name)
                yield from found
                if not found and not is_relative:
                    self.packages.add(top)


def keep_code(plan: Plan, kept: KeptCode | None = None) -> KeptCode:
    """Reads the plan's Python files, and those that they import from beside them, as they are now."""
    kept, imports = kept or KeptCode(), Imports()
    for file in (own := [need.file for need in needs_of(plan) if need.file and need.file.suffix == ".py"]):
        with contextlib.suppress(StudioError):  # It is reported if it is ever imported.
            imports.follow(file, file.parent)
    for file in filter(Path.is_file, (*own, *imports.neighbours)):
        kept.sources.setdefault(file.resolve(), read_bytes(file))
    return kept


def module_files(root: Path, name: str) -> list[Path]:
    """The files under `root` that importing `name` runs."""
    parts = name.split(".")
    places = (root.joinpath(*parts[: length + 1]) for length in range(len(parts)))
    return [file for place in places for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]


def _parsed(file: Path) -> ast.AST:
    try:
        return ast.parse(read_bytes(file))
    except (SyntaxError, ValueError, RecursionError) as error:
        message = f"it is not valid Python: {getattr(error, 'msg', error)}"
        raise file_error(file, message, getattr(error, "lineno", None)) from None


def _names_a_file(value: object, folder: Path) -> bool:
    if not isinstance(value, str) or not 0 < len(value) < 100 or Path(value).is_absolute():
        return False
    try:
        return (folder / value).is_file() or (any(map(str.isalnum, value)) and (folder / value).is_dir())
    except (OSError, ValueError):
        return False

"""Widgets that name a file or a Python function. Files are read as syntax trees and never run."""

import ast
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from studio.base.code import Code
from studio.base.problems import StudioError, suggestion
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import VARIABLE, summary
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import IconButton, Menu
from studio.editor.kit.dialogs import FILE, browse
from studio.edits.paths import relative_path

_MAX_FILES = 30
_MAX_SOURCE_BYTES = 2_000_000


def functions_in(file: Path) -> dict[str, str]:
    """The public top-level functions of a Python file, each with the first line of its docstring."""
    try:
        status = file.stat()
        if status.st_size > _MAX_SOURCE_BYTES or not file.is_file():
            raise StudioError(f"{file.name} is not a source file of a size that can be listed")
        return _functions(file, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise StudioError(f"cannot read {file.name}: {error.strerror}") from error
    except SyntaxError as error:
        raise StudioError(f"{file.name}, line {error.lineno}: {error.msg}") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise StudioError(f"{file.name} is not Python source") from error


@lru_cache(maxsize=64)
def _functions(file: Path, _modified: int, _size: int) -> dict[str, str]:
    return {
        node.name: (ast.get_docstring(node) or "").partition("\n")[0]
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("_")
    }


def python_files(folder: Path) -> list[Path]:
    return sorted(islice(folder.glob("*.py"), _MAX_FILES))


def add_function_items(menu: Menu, button: QWidget, folder: Path, pick: Callable[[str], object]) -> None:
    """Offer the functions of the files in `folder`, and of any other file. `pick` gets `file.py:name`."""

    def list_functions(into: Menu, file: Path) -> None:
        try:
            functions = functions_in(file)
        except StudioError as error:
            into.item(summary(str(error), 80))
            return
        for name, about in functions.items():
            text = f"{name}  –  {summary(about, 50)}" if about else name
            into.item(text, partial(pick, f"{relative_path(file, folder)}:{name}"))
        if not functions:
            into.item(f"{file.name} defines no function")

    def list_other(file: Path) -> None:
        other = Menu(button)
        list_functions(other, file)
        other.show_below(button)

    for file in python_files(folder):
        list_functions(menu.submenu(file.name), file)
    menu.item("Function in another file…", lambda: browse(button, folder, FILE, list_other, "Python (*.py)"))


class CodeEditor(TextEditor):
    placeholder = "file.py:function"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.pick_button = IconButton("function-variant", f"Pick a function for {setting.title}", self._offer)
        self.line.addWidget(self.pick_button, 0, Qt.AlignmentFlag.AlignTop)

    def problem(self) -> str:
        text = self.text().strip()
        if not text or VARIABLE.search(text):
            return ""
        return Code(text, self.context.folder()).problem() or ""

    def warning(self) -> str:
        where, _, name = self.text().strip().rpartition(":")
        if not where.endswith(".py") or VARIABLE.search(self.text()) or "." in name or name.startswith("_"):
            return ""
        try:
            functions = functions_in(self.context.folder() / where)
        except StudioError as error:
            return str(error)
        return "" if name in functions else f"{where} has no 'def {name}'{suggestion(name, functions)}"

    def complete(self, before: str, asked: bool) -> Completion | None:
        where, colon, name = before.rpartition(":")
        folder = self.context.folder()
        if not colon:
            return assist.completion(name, {file.name: "" for file in python_files(folder)}, ":")
        try:
            return assist.completion(name, functions_in(folder / where))
        except StudioError:
            return None

    def _offer(self) -> None:
        menu = Menu(self)
        add_function_items(menu, self.pick_button, self.context.folder(), self.replace_text)
        menu.show_below(self.pick_button)


class FileEditor(TextEditor):
    mode, name_filter = FILE, "All files (*)"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.browse_button = IconButton("folder-open-outline", f"Browse for {setting.title}", self._browse)
        self.line.addWidget(self.browse_button, 0, Qt.AlignmentFlag.AlignTop)

    def _browse(self) -> None:
        folder = self.context.folder()
        browse(self, folder, self.mode, lambda path: self.replace_text(relative_path(path, folder)), self.name_filter)

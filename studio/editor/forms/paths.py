"""The widgets for a folder, and for a list of folders and files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from studio.editor.forms.base import Editor
from studio.editor.forms.code import FileEditor
from studio.editor.forms.tables import ListEditor
from studio.editor.forms.widgets import Menu
from studio.editor.kit.dialogs import theme_icons
from studio.edits.paths import relative_path

_FOLDER = QFileDialog.FileMode.Directory


def _browse(editor: Editor, mode: QFileDialog.FileMode, take: Callable[[list[Path]], None]) -> None:
    title = "Choose a folder" if mode == _FOLDER else "Choose files"
    dialog = QFileDialog(editor, title, str(editor.context.folder()))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    dialog.filesSelected.connect(lambda names: take(list(map(Path, names))))
    theme_icons(dialog)
    dialog.open()


def add_browse_items(menu: Menu, editor: Editor, take: Callable[[list[Path]], None]) -> None:
    menu.item("Folder…", partial(_browse, editor, _FOLDER, take))
    menu.item("Files…", partial(_browse, editor, QFileDialog.FileMode.ExistingFiles, take))


class FolderEditor(FileEditor):
    def _browse(self) -> None:
        _browse(self, _FOLDER, lambda paths: self.replace_text(relative_path(paths[0], self.context.folder())))


class PathsEditor(ListEditor):
    def add_blank(self) -> None:
        menu = Menu(self)
        add_browse_items(menu, self, self._add)
        menu.item("Type a path", super().add_blank)
        menu.show_below(self.add_button)

    def _add(self, paths: list[Path]) -> None:
        added = [relative_path(path, self.context.folder()) for path in paths]
        self.set_value(list(dict.fromkeys([*self.value(), *added])))
        self.choose()

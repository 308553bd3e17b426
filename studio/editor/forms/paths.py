"""The widget for a list of folders and files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from studio.editor.forms.base import Editor
from studio.editor.forms.tables import ListEditor
from studio.editor.forms.widgets import Menu
from studio.editor.kit.dialogs import theme_icons
from studio.edits.paths import relative_path


def add_browse_items(menu: Menu, editor: Editor, take: Callable[[list[Path]], None]) -> None:
    def browse(title: str, mode: QFileDialog.FileMode) -> None:
        dialog = QFileDialog(editor, title, str(editor.context.folder()))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(mode)
        dialog.filesSelected.connect(lambda names: take(list(map(Path, names))))
        theme_icons(dialog)
        dialog.open()

    menu.item("Folder…", partial(browse, "Choose a folder", QFileDialog.FileMode.Directory))
    menu.item("Files…", partial(browse, "Choose files", QFileDialog.FileMode.ExistingFiles))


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

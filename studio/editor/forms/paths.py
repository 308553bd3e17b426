"""The widget for a list of folders and files."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from studio.editor.forms.tables import ListEditor
from studio.editor.forms.widgets import Menu
from studio.editor.kit.dialogs import theme_icons
from studio.edits.paths import relative_path


class PathsEditor(ListEditor):
    def add_blank(self) -> None:
        menu = Menu(self)
        menu.item("Folder…", lambda: self._browse("Choose a folder", QFileDialog.FileMode.Directory))
        menu.item("Files…", lambda: self._browse("Choose files", QFileDialog.FileMode.ExistingFiles))
        menu.item("Type a path", super().add_blank)
        menu.show_below(self.add_button)

    def _browse(self, title: str, mode: QFileDialog.FileMode) -> None:
        dialog = QFileDialog(self, title, str(self.context.folder()))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(mode)
        dialog.filesSelected.connect(self._add)
        theme_icons(dialog)
        dialog.open()

    def _add(self, names: list[str]) -> None:
        added = [relative_path(Path(name), self.context.folder()) for name in names]
        self.set_value(list(dict.fromkeys([*self.value(), *added])))
        self.choose()

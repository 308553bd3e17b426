"""The widgets for a folder, and for a list of folders and files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from studio.editor.forms.base import Editor
from studio.editor.forms.code import FileEditor
from studio.editor.forms.tables import ListEditor
from studio.editor.forms.widgets import Menu
from studio.editor.kit.dialogs import FILES, FOLDER, browse
from studio.edits.paths import relative_path


def add_browse_items(menu: Menu, editor: Editor, take: Callable[[list[Path]], None]) -> None:
    for caption, mode in (("Folder…", FOLDER), ("Files…", FILES)):
        menu.item(caption, partial(browse, editor, editor.context.folder(), mode, lambda *paths: take(list(paths))))


class FolderEditor(FileEditor):
    mode, name_filter = FOLDER, ""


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

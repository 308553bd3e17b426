"""The Templates dock: this file's templates, the node types and the library."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, runtime_checkable

from PySide6.QtCore import QEvent, QFileSystemWatcher, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from studio.base.problems import Place
from studio.document.tree import Tree
from studio.editor.forms.widgets import Menu
from studio.editor.kit.rows import Row
from studio.editor.kit.widgets import ENTER_KEYS, column, label, row, tool_button
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.templates import catalog, files, linking, renaming
from studio.editor.templates.catalog import LIBRARY, NODE_TYPES, THIS_FILE, Entry, families
from studio.editor.templates.commands import add_commands
from studio.editor.templates.consequences import BrokenEdgeWatch
from studio.editor.templates.subjects import TemplateRef
from studio.editor.templates.tree import PaletteItem, PaletteTree, broken_item, entry_item
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window
from studio.user.library import LibraryFile, library_files, own_folders

_Command = tuple[str, Callable[[], object]]
_HOW_TO_MAKE_ONE = "Select nodes on the canvas and choose Graph › Save as Template, or drag one in from the library."


@runtime_checkable
class _Canvas(Protocol):
    def place(self, fragment: Tree) -> None: ...


class Palette(SessionPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search templates")
        self.search.installEventFilter(self)
        self.tree = PaletteTree()
        self._nothing = label("Nothing matches.", "muted")
        self._nothing.setContentsMargins(10, 4, 10, 4)
        self._nothing.hide()

        def offer_folders() -> None:
            self._pop_up(self._folder_commands(), folder_button.mapToGlobal(folder_button.rect().bottomLeft()))

        folder_button = tool_button("folder-plus-outline", "Library folders", offer_folders)
        self.setLayout(
            column(row(self.search, folder_button, margin=4, spacing=2), self._nothing, self.tree, spacing=0)
        )

        self._rescan = QTimer(self, singleShot=True, interval=100)
        self._rescan.timeout.connect(self._show_library)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda _: self._rescan.start())
        self._watcher.fileChanged.connect(lambda _: self._rescan.start())
        self.workspace.settings_changed.connect(self._show_library)
        self.search.textChanged.connect(self._filter)
        self.tree.itemDoubleClicked.connect(self._open)
        self.tree.key_pressed.connect(self._press)
        self.tree.customContextMenuRequested.connect(self._show_menu)
        self._show_library()
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.plan_changed, self.refresh)
        self.listen(session.location_changed, self.refresh)

    def refresh(self) -> None:
        types = catalog.type_entries(self.session)
        for section in (NODE_TYPES, *families()):
            if len(offered := [each for each in types if each.section == section]) != len(self.tree.items_of(section)):
                self.tree.fill(section, list(map(entry_item, offered)))
        items = [entry_item(entry) for entry in catalog.file_entries(self.session)] if self.session else []
        file = self.session.scope.file if self.session and self.session.scope.file != self.session.path else None
        heading = Row(THIS_FILE, file.name if file and is_editable(Place(file)) else "")
        if heading != self.tree.sections[THIS_FILE].row:
            self.tree.sections[THIS_FILE].row = heading
            self.tree.viewport().update()
        self.tree.fill(THIS_FILE, items or [PaletteItem(Row("", "No templates yet"), _HOW_TO_MAKE_ONE)])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress):
            return False
        if event.key() == Qt.Key.Key_Down:
            self.tree.setFocus()
        elif event.key() in ENTER_KEYS:
            self._press(Qt.Key.Key_Return)
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
        else:
            return False
        return True

    def _show_library(self) -> None:
        found = library_files()
        broken = [broken_item(file) for file in found if file.document is None]
        self.tree.fill(LIBRARY, [*map(entry_item, catalog.library_entries(found)), *broken])
        own = [path for file in found if not file.is_shipped for path in (file.path, file.path.parent)]
        wanted = {str(path) for path in (*own_folders(), *own) if path.exists()}
        watched = {*self._watcher.files(), *self._watcher.directories()}
        for path in watched ^ wanted:
            (self._watcher.addPath if path in wanted else self._watcher.removePath)(path)

    def _filter(self, query: str) -> None:
        self.tree.search(query)
        matches, wanted = self.tree.matches(), query.strip().casefold()
        self._nothing.setVisible(not matches)
        if wanted and matches:
            titles = [item.text(0).casefold() for item in matches]
            best = min(
                range(len(matches)),
                key=lambda i: (titles[i] != wanted, not titles[i].startswith(wanted), wanted not in titles[i]),
            )
            self.tree.setCurrentItem(matches[best])

    def _open(self, item: PaletteItem) -> None:
        """A double click opens a template of this file, and places anything else."""
        if self.session and (entry := item.entry):
            is_own = entry.section == THIS_FILE
            self.workspace.attempt(
                partial(linking.edit, self.session, self._own(self.session, entry))
                if is_own
                else partial(self._place, entry.fragment)
            )

    def _press(self, key: Qt.Key) -> None:
        item, session = self.tree.current, self.session
        if item is None or session is None or item.isHidden():
            return
        if key in ENTER_KEYS:
            self.workspace.attempt(
                partial(self._place, item.entry.fragment)
                if item.entry
                else lambda: item.setExpanded(not item.isExpanded())
            )
        elif item.entry and item.entry.section == THIS_FILE:
            template = self._own(session, item.entry)
            rename = partial(renaming.ask_to_rename, self._window, session, template.place)
            self.workspace.attempt(rename if key == Qt.Key.Key_F2 else partial(linking.delete, session, template))

    def _place(self, fragment: Callable[[], Tree]) -> None:
        if isinstance(canvas := self._window.canvas, _Canvas):
            canvas.place(fragment())

    @staticmethod
    def _own(session: Session, entry: Entry) -> TemplateRef:
        return TemplateRef(entry.title, catalog.shown_document(session).path)

    def _show_menu(self, at: QPoint) -> None:
        item = self.tree.itemAt(at)
        commands: list[_Command | None] = []
        if isinstance(item, PaletteItem) and self.session:
            if item.entry:
                commands.append(("Add to Canvas", partial(self._place, item.entry.fragment)))
            if item.entry and item.entry.section == THIS_FILE:
                commands += self._template_commands(self.session, self._own(self.session, item.entry))
            if item.file:
                commands += self._library_commands(item.file, item.entry)
        self._pop_up(commands or self._folder_commands(), self.tree.viewport().mapToGlobal(at))

    def _template_commands(self, session: Session, template: TemplateRef) -> list[_Command | None]:
        window = self._window
        return [
            None,
            ("Edit", partial(linking.edit, session, template)),
            ("Find Uses", partial(linking.find_uses, window, session, template)),
            ("Derive Template…", partial(linking.derive, window, session, template)),
            ("Copy to My Library", partial(files.copy_to_library, window, session, template)),
            None,
            ("Rename…", partial(renaming.ask_to_rename, window, session, template.place)),
            ("Describe…", partial(linking.describe, window, session, template)),
            ("Delete", partial(linking.delete, session, template)),
        ]

    def _library_commands(self, file: LibraryFile, entry: Entry | None) -> list[_Command | None]:
        commands: list[_Command | None] = []
        if entry and entry.is_template:
            link = partial(catalog.node_fragment, entry.title, {"template": f"{file.reference}#{entry.title}"})
            commands.append(("Add as Link to Library", partial(self._place, link)))
        if not file.is_shipped:
            commands += [None, (f"Open {file.path.name}", partial(self.workspace.open, file.path))] if entry else []
            commands.append((f"Stop Listing {file.folder}", partial(files.remove_folder, self.workspace, file.folder)))
        return commands

    def _folder_commands(self) -> list[_Command | None]:
        own = [
            (f"Stop Listing {folder}", partial(files.remove_folder, self.workspace, folder)) for folder in own_folders()
        ]
        return [("Add Library Folder…", partial(files.add_folder, self._window)), None, *own]

    def _pop_up(self, commands: list[_Command | None], at: QPoint) -> None:
        """None is a separator."""
        menu = Menu(self)
        for command in commands:
            if command is None:
                menu.addSeparator()
            else:
                menu.item(command[0], partial(self.workspace.attempt, command[1]))
        menu.popup(at)


def install(window: Window) -> None:
    window.add_dock("templates", "Templates", Palette(window), "left")
    window.workspace.opened.connect(lambda session: BrokenEdgeWatch(window.workspace, session))
    add_commands(window)

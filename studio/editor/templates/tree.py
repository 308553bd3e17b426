"""The palette's list: sections of entries that can be dragged onto the canvas."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QMimeData, Qt, Signal
from PySide6.QtGui import QCursor, QFont, QKeyEvent, QPainter
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from studio import edits
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowDelegate
from studio.editor.kit.widgets import ENTER_KEYS, Index, plain_tooltip
from studio.editor.templates.catalog import MIME_TYPE, Entry, families, sections
from studio.user.library import LibraryFile

_OWN_KEYS = (Qt.Key.Key_F2, Qt.Key.Key_Delete, *ENTER_KEYS)
_OUTDENT = 14
_STILL = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable


class PaletteItem(QTreeWidgetItem):
    def __init__(
        self, row: Row, tooltip: str = "", entry: Entry | None = None, file: LibraryFile | None = None
    ) -> None:
        super().__init__([row.text])
        self.row, self.entry, self.file = row, entry, file
        self.setToolTip(0, plain_tooltip(tooltip))
        self.setData(0, Qt.ItemDataRole.AccessibleDescriptionRole, f"{row.mark} {tooltip}".strip())
        self.setFlags(_STILL | Qt.ItemFlag.ItemIsDragEnabled if entry else _STILL)


def entry_item(entry: Entry) -> PaletteItem:
    mark = "" if entry.uses is None else f"{entry.uses:,}×" if entry.uses else "unused"
    where = "" if entry.file is None or entry.file.is_shipped else str(entry.file.path)
    tooltip = "\n".join(filter(None, (entry.title, entry.description, where)))
    return PaletteItem(Row(entry.title, entry.detail, theme.icon(entry.icon), mark), tooltip, entry, entry.file)


def broken_item(file: LibraryFile) -> PaletteItem:
    row = Row(file.path.name, "cannot be read", theme.icon("alert-outline", "warning"))
    return PaletteItem(row, file.problem, file=file)


class PaletteTree(QTreeWidget):
    key_pressed = Signal(object)
    """F2, Delete or Enter, which mean the current row here and not the canvas's selection."""

    def __init__(self) -> None:
        super().__init__()
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(12)
        self.setExpandsOnDoubleClick(False)
        self.setAccessibleName("Templates")
        self.setItemDelegate(_Delegate(self))
        self.setDragDropMode(QAbstractItemView.DragDropMode.DragOnly)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.sections = {name: PaletteItem(Row(name)) for name in sections()}
        self._folded = set(families())
        self._query = ""
        self.addTopLevelItems(list(self.sections.values()))
        self.itemClicked.connect(lambda item: item.parent() or item.setExpanded(not item.isExpanded()))
        self.itemExpanded.connect(self._remember_folding)
        self.itemCollapsed.connect(self._remember_folding)

    @property
    def current(self) -> PaletteItem | None:
        item = self.currentItem()
        return item if isinstance(item, PaletteItem) else None

    def items_of(self, section: str) -> list[PaletteItem]:
        owner = self.sections[section]
        return [item for index in range(owner.childCount()) if isinstance(item := owner.child(index), PaletteItem)]

    def matches(self) -> list[PaletteItem]:
        return [item for name in self.sections for item in self.items_of(name) if item.entry and not item.isHidden()]

    def fill(self, section: str, items: Sequence[PaletteItem]) -> None:
        old = self.items_of(section)
        if [(item.text(0), item.file, item.toolTip(0)) for item in old] == [
            (i.text(0), i.file, i.toolTip(0)) for i in items
        ]:
            for item, new in zip(old, items, strict=True):  # In place, so that a drag or the current row survives.
                if item.row != new.row:
                    self.viewport().update()
                item.row, item.entry = new.row, new.entry
            return
        self.sections[section].takeChildren()
        self.sections[section].addChildren(list(items))
        self.search(self._query)

    def search(self, query: str) -> None:
        self._query = query.strip()
        for name, section in self.sections.items():
            items = self.items_of(name)
            for item in items:
                item.setHidden(bool(self._query) and not (item.entry and item.entry.matches(query)))
            section.setHidden(all(item.isHidden() for item in items))
            section.setExpanded(bool(self._query) or name not in self._folded)

    def _remember_folding(self, section: QTreeWidgetItem) -> None:
        if not self._query:
            (self._folded.discard if section.isExpanded() else self._folded.add)(section.text(0))

    def mimeTypes(self) -> list[str]:
        return [MIME_TYPE]

    def mimeData(self, items: Sequence[QTreeWidgetItem]) -> QMimeData:
        mime = QMimeData()
        if items and isinstance(items[0], PaletteItem) and items[0].entry:
            mime.setData(MIME_TYPE, edits.dump_fragment(items[0].entry.fragment()).encode())
        return mime

    def startDrag(self, actions: Qt.DropAction) -> None:
        super().startDrag(actions)
        self.viewport().update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS and event.type() != QEvent.Type.KeyRelease:
            if event.type() == QEvent.Type.KeyPress:
                self.key_pressed.emit(Qt.Key(event.key()))
            event.accept()
            return True
        return super().event(event)


class _Delegate(RowDelegate):
    def __init__(self, tree: PaletteTree) -> None:
        super().__init__(tree)
        self._tree = tree

    def row_at(self, index: Index) -> Row:
        item = self._tree.itemFromIndex(index)
        return item.row if isinstance(item, PaletteItem) else Row("")

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        font = QFont(option.font)
        font.setWeight(QFont.Weight.Normal if index.parent().isValid() else QFont.Weight.DemiBold)
        painter.setFont(font)
        option, viewport = QStyleOptionViewItem(option), self._tree.viewport()
        if index.parent().isValid():  # Its icon sets it off from the heading, and a narrow panel needs the room.
            option.rect = option.rect.adjusted(-_OUTDENT, 0, 0, 0)
        if not viewport.rect().contains(viewport.mapFromGlobal(QCursor.pos())):  # After a drag, a row would stay lit.
            option.state &= ~QStyle.StateFlag.State_MouseOver
        super().paint(painter, option, index)

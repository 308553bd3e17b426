"""JSON values as a tree whose rows are made only when they are opened."""

from collections.abc import Iterator, Mapping
from itertools import islice

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTreeWidget, QTreeWidgetItem

from studio.base.file_values import by_name, is_file
from studio.base.masking import Secrets
from studio.base.problems import counted
from studio.base.values import Json
from studio.editor.kit import theme
from studio.editor.kit.file_view import file_icon, file_size, open_preview
from studio.editor.steps.page import as_text

Keys = tuple[str | int, ...]

_PAGE = 200
_MOST_SEARCHED = 200_000
_LINE = 300


def children_of(value: Json) -> Iterator[tuple[str | int, Json]]:
    if isinstance(value, Mapping):
        return iter(() if is_file(value) else value.items())
    return enumerate(value) if isinstance(value, list | tuple) else iter(())


def replaced(value: Json, keys: Keys, new: Json) -> Json:
    if not keys:
        return new
    copy: Json = dict(value) if isinstance(value, Mapping) else list(value)
    copy[keys[0]] = replaced(value[keys[0]], keys[1:], new)
    return copy


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def one_line(value: Json, secrets: Secrets) -> str:
    if is_file(value):
        return f"{secrets.scrub(value['name'])}  {file_size(value)}"
    if isinstance(value, Mapping):
        return secrets.scrub("{" + ", ".join(map(str, islice(value, 12))) + ("…}" if len(value) > 12 else "}"))
    if isinstance(value, list | tuple):
        return counted(len(value), "item")
    if isinstance(value, str):
        return '"' + " ".join(secrets.scrub(by_name(value[: _LINE * 20]))[:_LINE].split()) + '"'
    return secrets.dumps(value)


class ValueItem(QTreeWidgetItem):
    def __init__(self, keys: Keys, value: Json) -> None:
        super().__init__()
        self.keys, self.value = keys, value


class _MoreItem(QTreeWidgetItem):
    pass


class ValueTree(QTreeWidget):
    def __init__(self, name: str) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setAccessibleName(name)
        self.setMinimumSize(60, 30)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.header().setResizeContentsPrecision(0)
        self.values: Mapping[str, Json] = {}
        self.secrets = Secrets()
        self._remarks: Mapping[str, str] = {}
        self._query = ""
        self._open: set[Keys] = set()
        self.itemExpanded.connect(self._expand)
        self.itemCollapsed.connect(lambda item: self._open.discard(item.keys))
        self.currentItemChanged.connect(self._show_more)
        self.itemActivated.connect(self._open_file)
        theme.changed.connect(self._rebuild)

    @property
    def chosen(self) -> ValueItem | None:
        item = self.currentItem()
        return item if isinstance(item, ValueItem) and item.isSelected() else None

    def show_values(self, values: Mapping[str, Json], secrets: Secrets, remarks: Mapping[str, str]) -> None:
        """`remarks` gives some fields a word, such as `edited`."""
        is_same = list(values) == list(self.values) and all(values[key] is self.values[key] for key in values)
        if not is_same or remarks != self._remarks:
            self.values, self.secrets, self._remarks = values, secrets, remarks
            self._rebuild()

    def choose(self, keys: Keys) -> None:
        self._restore(self.invisibleRootItem(), keys)

    def search(self, query: str) -> None:
        self._query = query.strip().casefold()
        self._rebuild()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and self.chosen:
            QApplication.clipboard().setText(as_text(self.chosen.value, self.secrets))
        else:
            super().keyPressEvent(event)

    def _open_file(self, item: QTreeWidgetItem) -> None:
        if isinstance(item, ValueItem) and is_file(item.value):
            open_preview(self, item.value)

    def _rebuild(self) -> None:
        chosen = self.chosen.keys if self.chosen else None
        position = self.verticalScrollBar().value()
        with QSignalBlocker(self):
            self.clear()
            root = self.invisibleRootItem()
            if self._query:
                root.addChildren([self._item(keys, value, dotted(keys)) for keys, value in islice(self._hits(), _PAGE)])
            else:
                self._fill(root, (), self.values)
            if not root.childCount():
                nothing = QTreeWidgetItem(root, ["Nothing matches" if self._query else "No fields"])
                nothing.setFlags(Qt.ItemFlag.NoItemFlags)
            self._restore(root, chosen)
            self.verticalScrollBar().setValue(position)
        self.itemSelectionChanged.emit()

    def _restore(self, parent: QTreeWidgetItem, chosen: Keys | None) -> None:
        for item in map(parent.child, range(parent.childCount())):
            if isinstance(item, ValueItem):
                if item.keys == chosen:
                    self.setCurrentItem(item)
                if item.keys in self._open:
                    self._expand(item)
                    item.setExpanded(True)
                    self._restore(item, chosen)

    def _hits(self) -> Iterator[tuple[Keys, Json]]:
        for keys, value in islice(_walk((), self.values), _MOST_SEARCHED):
            text = (
                value["name"]
                if is_file(value)
                else ""
                if isinstance(value, Mapping | list | tuple)
                else as_text(value, self.secrets)
            )
            name = self.secrets.scrub(keys[-1]) if isinstance(keys[-1], str) else ""
            if self._query in name.casefold() or self._query in text.casefold():
                yield keys, value

    def _expand(self, item: ValueItem) -> None:
        self._open.add(item.keys)
        if not item.childCount():
            self._fill(item, item.keys, item.value)

    def _fill(self, parent: QTreeWidgetItem, keys: Keys, value: Json) -> None:
        start = parent.childCount()
        rows = islice(children_of(value), start, start + _PAGE)
        parent.addChildren([self._item((*keys, key), inner, str(key)) for key, inner in rows])
        if parent.childCount() and (left := len(value) - parent.childCount()) > 0:
            more = _MoreItem(parent, ["…", f"Show more ({left:,} left)"])
            more.setForeground(1, theme.color("accent"))

    def _show_more(self, item: QTreeWidgetItem | None) -> None:
        if isinstance(item, _MoreItem):
            parent = item.parent() or self.invisibleRootItem()
            at = parent.indexOfChild(item)
            parent.takeChild(at)
            self._fill(parent, *((parent.keys, parent.value) if isinstance(parent, ValueItem) else ((), self.values)))
            self.setCurrentItem(parent.child(at) or parent)

    def _item(self, keys: Keys, value: Json, name: str) -> ValueItem:
        item = ValueItem(keys, value)
        remark = self._remarks.get(name, "") if len(keys) == 1 else ""
        name = self.secrets.scrub(name)
        item.setText(0, (name if len(name) <= 40 else f"…{name[-39:]}") + (f"  ({remark})" if remark else ""))
        item.setForeground(0, theme.color("warning" if remark == "edited" else "muted" if remark else "accent"))
        item.setText(1, one_line(value, self.secrets))
        if is_file(value):
            item.setIcon(1, file_icon(value["name"]))
            item.setToolTip(1, "Double-click to open it")
        elif next(children_of(value), None):
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            item.setForeground(1, theme.color("muted"))
        return item


def _walk(keys: Keys, value: Json) -> Iterator[tuple[Keys, Json]]:
    for key, inner in children_of(value):
        yield (*keys, key), inner
        yield from _walk((*keys, key), inner)

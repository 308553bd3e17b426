"""What the experiment consists of: its rows, variants and scores, with the commands that change them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFont, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from studio.base.problems import counted
from studio.editor.experiments import rows, scores, variants
from studio.editor.experiments.desk import Desk
from studio.editor.forms.widgets import Link, Menu
from studio.editor.kit import theme
from studio.editor.kit.widgets import holding, plain_tooltip, row
from studio.editor.rules.panel import RulesPanel

ROWS, VARIANTS, SCORES = "Rows", "Variants", "Scores"
_PART = Qt.ItemDataRole.UserRole


class Parts(QTreeWidget):
    def __init__(self, desk: Desk, rules: RulesPanel) -> None:
        super().__init__(columnCount=2)
        self._rules = rules
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setIndentation(10)
        self.setItemsExpandable(False)
        self.setAccessibleName("Parts of the experiment")
        self.setAllColumnsShowFocus(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.header().setMaximumSectionSize(130)
        self._desk = desk
        self._shown: object = None
        self._sections = {name: self._section(name) for name in (ROWS, VARIANTS, SCORES)}
        self.itemActivated.connect(self._activate)
        self.customContextMenuRequested.connect(self._offer_at)

    @property
    def current(self) -> tuple[str, str]:
        """The section, and the name of the entry in it."""
        item = self.currentItem()
        return tuple(item.data(0, _PART)) if item else ("", "")

    def refresh(self) -> None:
        entries = self._entries()
        if entries == self._shown:
            return
        self._shown, current = entries, self.current
        for section, parent in self._sections.items():
            parent.takeChildren()
            for name, title, detail in entries[section]:
                item = QTreeWidgetItem(parent, [title, " ".join(detail[:300].split())])
                item.setData(0, _PART, (section, name))
                item.setForeground(1, theme.color("muted"))
                for column in (0, 1):
                    item.setToolTip(column, plain_tooltip(f"{title}\n{detail}"))
                if (section, name) == current:
                    self.setCurrentItem(item)
        self.expandAll()

    def fill_add_menu(self, menu: Menu, section: str) -> None:
        add = partial(self._item, menu)
        if section == ROWS:
            add("Choose a File…", rows.choose_file)
            add("Choose a Folder of Files…", rows.choose_folder)
            add("Paste Rows…", rows.paste)
            add("Type a Row…", rows.type_row)
            add("From Past Runs…", self._point_to_history)
        elif section == VARIANTS:
            add("With Other Instructions or Vars…", variants.edit_variant)
            add("From Rules of the Graph…", lambda _: self.variant_from_rules())
            add("From a List of Models…", variants.from_models)
        else:
            for kind, title in scores.TITLES.items():
                add(f"A {title}…", partial(scores.edit_score, kind=kind))

    def fill_variant_menu(self, menu: Menu, name: str) -> None:
        add, names = partial(self._item, menu), list(self._desk.file.variants)
        add("Edit…", partial(variants.edit_variant, old_name=name))
        add("Adopt", partial(variants.adopt, name=name) if self.can_adopt(name) else None)
        add("Make It the Baseline", partial(variants.make_first, name=name) if name != names[0] else None)
        add("Delete…", partial(variants.delete_variant, name=name) if len(names) > 1 else None)

    def can_adopt(self, name: str) -> bool:
        variant = self._desk.file.variants.get(name, {})
        return variants.is_a_change(variant) and not variants.is_adopted(self._desk.tab, variant)

    async def variant_from_rules(self) -> None:
        place = self._rules.current
        is_of_root = place and place.file == self._desk.tab.path and not place.declaration
        await variants.from_rules(self._desk, place.rule if place and is_of_root else None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        section, name = self.current
        if event.key() == Qt.Key.Key_Delete and name and section != ROWS:
            if section == SCORES or len(self._desk.file.variants) > 1:
                self._do(partial(variants.delete_variant if section == VARIANTS else scores.delete_score, name=name))
        else:
            super().keyPressEvent(event)

    def _section(self, name: str) -> QTreeWidgetItem:
        item, font = QTreeWidgetItem(self, [name]), self.font()
        font.setWeight(QFont.Weight.DemiBold)
        item.setFont(0, font)
        item.setData(0, _PART, (name, ""))
        link = Link("Add", lambda: self._offer(name, "", link.mapToGlobal(link.rect().bottomLeft())), icon="plus")
        link.setAccessibleName(f"Add {name.lower()}")
        self.setItemWidget(item, 1, holding(row(None, link)))
        return item

    def _entries(self) -> dict[str, list[tuple[str, str, str]]]:
        """For each: its name, its title and its detail."""
        desk, file, spec = self._desk, self._desk.file, self._desk.file.draft_spec
        entries: dict[str, list[tuple[str, str, str]]] = {ROWS: [], VARIANTS: [], SCORES: []}
        if "rows" in file.data:
            count = counted(len(desk.survey.rows), "row") if desk.survey.rows else "File"
            entries[ROWS].append(("file", count, file.beside(spec.rows).name))
            entries[ROWS].append(
                ("expect", "Expected", ", ".join([*spec.expect, *self._desk.survey.withheld]) or "no column")
            )
        for name, variant in file.variants.items():
            state = "adopted: " * variants.is_adopted(desk.tab, variant)
            entries[VARIANTS].append((name, name, state + (variant.get("description") or variants.describe(variant))))
        for name, score in file.data.get("scores", {}).items():
            required = f"≥ {spec.require[name] * 100:g}%  " if name in spec.require else ""
            entries[SCORES].append((name, name, required + score[scores.kind_of(score)]))
        return entries

    def _activate(self, item: QTreeWidgetItem) -> None:
        section, name = item.data(0, _PART)
        if name and section != ROWS:
            self._do(partial(variants.edit_variant if section == VARIANTS else scores.edit_score, old_name=name))
        else:
            self._offer(section, name, self.viewport().mapToGlobal(self.visualItemRect(item).bottomLeft()))

    def _offer_at(self, point: QPoint) -> None:
        if item := self.itemAt(point):
            section, name = item.data(0, _PART)
            self._offer(section, name, self.viewport().mapToGlobal(point))

    def _offer(self, section: str, name: str, at: QPoint) -> None:
        menu = Menu(self)
        add = partial(self._item, menu)
        if not name:
            self.fill_add_menu(menu, section)
        elif section == VARIANTS:
            self.fill_variant_menu(menu, name)
        elif section == SCORES:
            add("Edit…", partial(scores.edit_score, old_name=name))
            add("Delete…", partial(scores.delete_score, name=name))
        elif name == "expect":
            self.fill_expected_menu(menu)
        else:
            add("Choose Another File…", rows.choose_file)
            add("Choose a Folder of Files…", rows.choose_folder)
            add("Open in Its Own Program", self._open_rows)
        menu.popup(at)

    def fill_expected_menu(self, menu: Menu) -> None:
        expect, inputs = self._desk.file.draft_spec.expect, self._desk.subject().inputs
        withheld = self._desk.survey.withheld
        menu.item("Columns that only the scores read")
        for name in dict.fromkeys([*self._desk.survey.columns, *expect]):
            if name in withheld:
                menu.item(f"{name} (it is scored, and no node names it)", None, checked=True)
            elif name in expect or name not in inputs:
                menu.item(name, partial(self._do, partial(rows.toggle_expected, column=name)), checked=name in expect)
        menu.addSeparator()
        self._item(menu, "Add a Column…", rows.add_expected_column)

    def _item(self, menu: Menu, caption: str, command: Callable[[Desk], object] | None) -> None:
        menu.item(caption, command and partial(self._do, command))

    def _do(self, command: Callable[[Desk], object]) -> None:
        self._desk.workspace.attempt(partial(command, self._desk))

    def _open_rows(self, desk: Desk) -> None:
        path = desk.file.beside(desk.file.spec.rows)
        # The name comes from a file, and the desktop would run a program.
        is_safe = path.suffix.lower() in rows.SUFFIXES or (path.is_dir() and not path.suffix)
        if not is_safe or not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            desk.workspace.notify(f"No program opens {path}.", error=True)

    def _point_to_history(self, desk: Desk) -> None:
        desk.window.show_dock("runs", focus=True)
        desk.workspace.notify("Select runs, then press “Add as rows”.")

"""A column of settings. Rows are made when first shown, and then stay."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QInputDialog, QWidget

from studio.editor.forms.row import SettingRow
from studio.editor.forms.schema import UNSET, Setting, item_schema, kind_of
from studio.editor.forms.subject import Subject
from studio.editor.forms.widgets import Link
from studio.editor.kit.picker import Choice, Picker, rank
from studio.editor.kit.rows import Row
from studio.editor.kit.widgets import column, discard
from studio.editor.kit.wording import in_words


class Form(QWidget):
    typed = Signal()
    """A widget was changed. The change may not be written yet."""
    _hidden = Signal()

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject
        self.rows: dict[str, SettingRow] = {}
        self.unfolded = False
        self.shelved = False
        """It is no longer shown, and what it edits may be gone."""
        self._asked: dict[str, Setting] = {}
        self._settings: Sequence[Setting] = ()
        self._order: list[str] = []
        self._common, self._rare = column(spacing=5), column(spacing=5)
        self.add_link = Link("Add a setting", self._offer, icon="plus")
        self.fold_link = Link()
        self.setLayout(column(self._common, self.add_link, self._rare, self.fold_link, spacing=4))

    def refresh(self) -> None:
        if self.shelved:
            return
        known = {setting.key: setting for setting in self.subject.settings()}
        self._settings = [*known.values(), *(each for key, each in self._asked.items() if key not in known)]
        wanted, folded = [], 0
        for setting in self._settings:
            shown = self.subject.shown(setting.key)
            row = self.rows.get(setting.key)
            given = (shown.value is not UNSET or shown.mixed) and setting.schema.get("x-fold") != "always"
            in_use = (
                given or shown.problem is not None or setting.key in self._asked or (row is not None and row.touched)
            )
            if in_use or setting.tier == "common" or (setting.tier == "rare" and self.unfolded):
                self._row_for(setting).show_state(shown)
                wanted.append(setting.key)
            else:
                folded += setting.tier == "rare"
        self._arrange(wanted)
        self._show_links(folded)

    def start_over(self) -> None:
        self._asked.clear()
        for row in self.rows.values():
            row.start_over()

    def commit(self) -> None:
        for row in list(self.rows.values()):
            row.commit()

    def holds_draft(self) -> bool:
        return any(row.holds_draft for row in self.rows.values())

    def complains(self) -> bool:
        return any(row.editor.complains() for row in self.rows.values())

    def focus(self, key: str) -> SettingRow | None:
        """Show the row of `key`, even if it is folded away, and put the cursor in it."""
        setting = next((each for each in self._settings if each.key == key), None)
        return self._ask_for(setting) if setting else None

    def hideEvent(self, event: QHideEvent) -> None:
        self._hidden.emit()

    def _ask_for(self, setting: Setting) -> SettingRow:
        self._asked[setting.key] = setting
        self.refresh()
        row = self.rows[setting.key]
        row.editor.setFocus()
        return row

    def _add(self, setting: Setting) -> None:
        row = self._ask_for(setting)
        if kind_of(setting.schema) in ("flag", "choice") and setting.default is not UNSET:
            row.editor.set_value(setting.default)  # These cannot look empty, so make true what they show.
            row.editor.choose()
        elif kind_of(setting.schema) == "resource" and setting.nullable:
            row.editor.choose()

    def _row_for(self, setting: Setting) -> SettingRow:
        row = self.rows.get(setting.key)
        if row is None or row.setting.schema != setting.schema:
            if row is not None:
                self._drop(setting.key)
            row = self.rows[setting.key] = SettingRow(setting, self.subject, self)
            row.left.connect(self.refresh)
            row.typed.connect(self.typed)
            row.reset_button.clicked.connect(partial(self._forget, setting.key))
            self._order = []
        return row

    def _forget(self, key: str) -> None:
        if row := self.rows.get(key):
            row.touched = False
            self._asked.pop(key, None)
            self.refresh()

    def _drop(self, key: str) -> None:
        row = self.rows.pop(key)
        row.editor.blockSignals(True)
        discard(row)

    def _arrange(self, keys: list[str]) -> None:
        if keys == self._order:
            return
        for key in self.rows.keys() - keys:
            self._drop(key)
        self._order = keys
        for row in map(self.rows.__getitem__, keys):
            part = self._rare if row.setting.tier == "rare" else self._common
            part.removeWidget(row)
            part.addWidget(row)
            row.show()

    def _show_links(self, folded: int) -> None:
        groups = [setting.key for setting in self._settings if setting.by_entry]
        optional = [setting.key for setting in self._settings if setting.tier == "optional"]
        only_entries = len(groups) == 1 and all(key.partition(".")[0] == groups[0] for key in optional)
        self.add_link.point(
            f"Add to {in_words(groups[0]).lower()}" if only_entries else "Add a setting", self._offer, icon="plus"
        )
        self.add_link.setVisible(bool(groups) or any(key not in self.rows for key in optional))
        has_rare = any(setting.tier == "rare" for setting in self._settings)
        self.fold_link.setVisible(has_rare and (self.unfolded or folded > 0))
        text, icon = ("Fewer", "chevron-up") if self.unfolded else (f"{folded} more", "chevron-down")
        self.fold_link.point(text, self._toggle, tone="muted", icon=icon)

    def _toggle(self) -> None:
        self.commit()
        self.unfolded = not self.unfolded
        self.refresh()

    def _offer(self) -> None:
        below = self.add_link.mapTo(self.window(), self.add_link.rect().bottomLeft())
        picker = Picker(self.window(), "Type a setting's name", self._addable, near=below)
        self._hidden.connect(picker.dismiss)  # An undo may take away what the form edits.
        picker.drop_down()

    def _addable(self, typed: str) -> list[Choice]:
        unused = (each for each in self._settings if each.tier == "optional" and each.key not in self.rows)
        ranked = [
            (found, each)
            for each in unused
            if (found := rank(typed, each.key, f"{each.caption} {each.help}")) is not None
        ]
        ranked.sort(key=lambda pair: (pair[0], typed not in pair[1].key))
        choices = [
            Choice(Row(one.caption, one.help, mark=one.key), partial(self._add, one))
            for _, one in ranked
            if not one.by_entry
        ]
        groups = [each for each in self._settings if each.by_entry]
        return choices + [Choice(Row(f"Other entry of {one.key}…"), partial(self._name_entry, one)) for one in groups]

    def _name_entry(self, group: Setting) -> None:
        def add(name: str) -> None:
            key = f"{group.key}.{name.strip()}"
            if name.strip() and not self.focus(key):
                self._ask_for(Setting(key, item_schema(group.schema), "optional"))

        dialog = QInputDialog(self)
        dialog.setWindowTitle(group.key)
        dialog.setLabelText("Name of the entry")
        dialog.textValueSelected.connect(add)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

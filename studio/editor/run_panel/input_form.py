"""The form for a run's input and budget."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QScrollArea, QSizePolicy, QWidget

from studio.editor.forms.base import Editor
from studio.editor.forms.widgets import IconButton, Link
from studio.editor.inspector.pages import Page
from studio.editor.kit.widgets import ElidedLabel, column, discard_all, holding, label, line_edit, row
from studio.editor.run_panel.input_fields import field_for
from studio.editor.runs.inputs import Inputs
from studio.user.money import currency


class InputForm(QScrollArea):
    field_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Input")
        self.setMinimumWidth(180)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.inputs: Inputs | None = None
        self._fields: dict[str, str] = {}
        self._schemas: object = None
        self._editors: dict[str, Editor] = {}
        self._holders: list[QWidget] = []
        self._list = column(spacing=6)
        self._nothing = label("This graph asks for no input.", "muted", wrap=True)
        self._new_name = _narrow_field("Name of the new field", "Name of the field, then Enter")
        self._limits = {
            "tokens": _narrow_field("Token budget", "tokens"),
            "cost": _narrow_field("Cost budget", f"cost in {currency()}"),
        }
        self._budget = holding(row(label("Stop at", "muted"), *self._limits.values()))
        self._budget.setToolTip("No further call starts once the run has used this much. It can be resumed.")
        self._budget_link = Link("Set a budget", self._ask_for_budget, icon="wallet-outline")
        self._add_link = Link("Add a field", self._ask_for_name, icon="plus")
        links = column(self._add_link, self._budget_link, spacing=2)
        page = Page()
        page.column.addLayout(column(self._nothing, self._list, self._new_name, self._budget, links))
        self.setWidget(page)
        self._new_name.hide()
        self._new_name.editingFinished.connect(self._add_field)
        for unit, field in self._limits.items():
            field.textEdited.connect(partial(self._set_limit, unit))

    def show_inputs(self, inputs: Inputs) -> None:
        fields = inputs.fields()
        if inputs is not self.inputs:
            for unit, field in self._limits.items():
                field.setText(inputs.limits.get(unit, ""))
            self._show_budget(any(inputs.limits.values()))
        if inputs is not self.inputs or fields != self._fields or inputs.schemas != self._schemas:
            self.inputs, self._fields, self._schemas = inputs, fields, inputs.schemas
            self._rebuild(inputs)
        for editor in self._editors.values():
            editor.refresh()

    def field_of(self, part: QWidget | None) -> str:
        return next((name for name, editor in self._editors.items() if part and editor.isAncestorOf(part)), "")

    def _rebuild(self, inputs: Inputs) -> None:
        discard_all(self._holders)
        self._editors = {name: self._add_row(inputs, name, about) for name, about in self._fields.items()}
        self._nothing.setVisible(not self._fields)
        self._add_link.setVisible(inputs.schemas is None)

    def _add_row(self, inputs: Inputs, name: str, about: str) -> Editor:
        editor = field_for(inputs, name, about)
        title = row(self._title(name), (described := ElidedLabel(about, "muted"), 1))
        described.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        if name in inputs.added and inputs.schemas is None:
            title.addWidget(IconButton("close", f"Remove the field {name}", partial(self._remove_field, name)))
        holder = holding(column(title, editor, spacing=2))
        self._holders.append(holder)
        self._list.addWidget(holder)
        holder.show()
        return editor

    def _title(self, name: str) -> Link:
        title = Link(name, partial(self.field_chosen.emit, name), tone="text")
        title.setAccessibleName(f"Field {name}")
        title.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        title.setToolTip("Light up who reads it")
        return title

    def _ask_for_name(self) -> None:
        self._new_name.show()
        self._new_name.setFocus()

    def _add_field(self) -> None:
        name = self._new_name.text().strip()
        self._new_name.clear()
        self._new_name.hide()
        if name and self.inputs:
            self.inputs.add(name)
            self.show_inputs(self.inputs)
            self._editors[name].setFocus()

    def _remove_field(self, name: str) -> None:
        if self.inputs:
            self.inputs.remove(name)
            self._fields = {"": ""}  # The graph may ask for it too, and then only its button goes.
            self.show_inputs(self.inputs)

    def _ask_for_budget(self) -> None:
        self._show_budget(True)
        self._limits["tokens"].setFocus()

    def _show_budget(self, is_shown: bool) -> None:
        self._budget.setVisible(is_shown)
        self._budget_link.setVisible(not is_shown)

    def _set_limit(self, unit: str, text: str) -> None:
        if self.inputs:
            self.inputs.set_limit(unit, text)


def _narrow_field(name: str, placeholder: str) -> QLineEdit:
    field = line_edit(name, placeholder)
    field.setMinimumWidth(40)
    return field

"""A step's input: a searchable tree, and a box for the chosen value."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from studio.base.file_values import is_file
from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import InvalidValueError, Json, freeze
from studio.editor.forms.widgets import IconButton
from studio.editor.kit import theme
from studio.editor.kit.file_view import FileView
from studio.editor.kit.widgets import ElidedLabel, column, discard_all, holding, push_button, row, split
from studio.editor.runs.recording import Draft
from studio.editor.steps.value_box import ValueBox
from studio.editor.steps.value_tree import ValueTree, dotted, replaced


class InputView(QWidget):
    edited = Signal(str, object)
    """A field and its new value."""
    typed = Signal(object)
    """The Draft in the box; None if that is as it was."""
    leaving = Signal()
    """The box shows another value in place of one that was typed."""
    field_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.tree, self.box = ValueTree("Fields"), ValueBox("Value")
        self.search = QLineEdit(placeholderText="Search names and values", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the state")
        self.search.setMinimumWidth(60)
        self.add_button = IconButton("plus", "Add a field to the state")
        self._hint, self._button = ElidedLabel(role="muted"), push_button("", self._submit)
        self._button.setToolTip("Ctrl+Enter")
        self._subject = ""
        self._shown: tuple[object, ...] = ()
        listing = holding(column(row(self.search, self.add_button, margin=4, spacing=2), self.tree, spacing=0))
        self._editor = holding(column(self.box, row(self._hint, None, self._button), margin=4, spacing=4))
        self._parts, self._previews = split((listing, 1), (self._editor, 1)), list[QWidget]()
        self.setLayout(row(self._parts))
        self._editor.hide()
        self.search.textChanged.connect(self.tree.search)
        self.tree.itemSelectionChanged.connect(self._show_chosen)
        self.tree.itemActivated.connect(lambda: self.box.setFocus(Qt.FocusReason.OtherFocusReason))
        self.box.textChanged.connect(self._typed)
        self.tree.itemClicked.connect(self._choose_field)
        self.box.submitted.connect(self._button.click)

    def show_input(
        self, subject: str, values: Mapping[str, Json], remarks: Mapping[str, str], secrets: Secrets, verb: str
    ) -> None:
        """`verb` names what an edit does; without one, nothing can be edited."""
        self._subject = subject
        self._button.setText(verb)
        self._button.setVisible(bool(verb))
        self.tree.show_values(values, secrets, remarks)
        self._show_chosen()

    def begin_editing(self, field: str) -> None:
        self.search.clear()
        self.tree.choose((field,))
        self.box.setFocus()
        self.box.selectAll()

    def _show_chosen(self) -> None:
        item = self.tree.chosen
        self._editor.setVisible(item is not None and not is_file(item.value))
        if item is None:
            discard_all(self._previews)
            self._shown = ()
            return
        if (shown := (self._subject, item.keys, id(item.value))) != self._shown:
            was_changed, self._shown = self.box.is_changed, shown
            self.box.show_value(item.value, self.tree.secrets)
            discard_all(self._previews)
            if is_file(item.value):
                self._previews.append(preview := FileView([item.value]))
                self._parts.addWidget(preview)
                self._parts.setSizes([1000] * self._parts.count())
            if was_changed:
                self.leaving.emit()
        self.box.setReadOnly(bool(self.box.obstacle) or not self._button.text())
        self._judge()

    def _choose_field(self) -> None:
        if item := self.tree.chosen:
            self.field_chosen.emit(str(item.keys[0]))

    def _typed(self) -> None:
        problem, item = self._judge(), self.tree.chosen
        if item and self.box.is_changed:
            field = str(item.keys[0])
            value = None if problem else replaced(self.tree.values[field], item.keys[1:], self.box.value())
            self.typed.emit(Draft(self._subject, field, value, problem))
        else:
            self.typed.emit(None)

    def _judge(self) -> str:
        item, problem = self.tree.chosen, ""
        try:
            if self.box.is_changed:
                freeze(self.box.value())
        except (StudioError, InvalidValueError) as error:
            problem = str(error)
        name = self.tree.secrets.scrub(dotted(item.keys)) if item else ""
        self._hint.setText(problem or (f"{self.box.obstacle} It cannot be edited." if self.box.obstacle else name))
        theme.set_role(self._hint, "error" if problem else "muted")
        self._button.setEnabled(self.box.is_changed and not problem and not self.box.isReadOnly())
        return problem

    def _submit(self) -> None:
        if item := self.tree.chosen:
            field = str(item.keys[0])
            self.edited.emit(field, replaced(self.tree.values[field], item.keys[1:], self.box.value()))

"""What all of a form's value widgets have in common."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from studio.base.values import Json
from studio.editor.forms.context import FormContext
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.widgets import Message
from studio.editor.kit.widgets import column

MIXED = "several values"


def is_blank(value: Json) -> bool:
    return value is UNSET or value in ("", [], {})


class Editor(QWidget):
    """Shows one JSON value. It never writes to the document: whoever holds it reads `value` when told."""

    changed = Signal()
    """The user changed the value, and may be about to change it further."""
    finished = Signal()
    """The user is done for now."""

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__()
        self.setting, self.context = setting, context
        self.tools: Sequence[QWidget] = ()
        """Small buttons for the line that holds its title."""
        self.above: Sequence[QWidget] = ()
        """In a form, the parts that go over its title."""
        self.below: Sequence[QWidget] = ()
        """In a row of a table, the parts that go under it at its full width."""
        self.column = column(spacing=3)
        self.setLayout(self.column)

    def value(self) -> Json:
        """The value, or UNSET. Raises `StudioError` if what is entered cannot be written as a value at all."""
        raise NotImplementedError

    def set_value(self, value: Json) -> None:
        """Show a value that `fits` the schema, or UNSET. Emits nothing."""
        raise NotImplementedError

    def is_empty(self, value: Json) -> bool:
        """Whether `value` is what the widget gives when nothing is entered."""
        return is_blank(value)

    def set_mixed(self) -> None:
        """Show that the nodes being edited disagree."""
        self.set_value(UNSET)

    def refresh(self) -> None:
        """The context may have new answers."""

    def complains(self) -> bool:
        return any(message.text() and message.property("role") != "muted" for message in self.findChildren(Message))

    def choose(self) -> None:
        """Report a change that is whole in itself, such as a click."""
        self.changed.emit()
        self.finished.emit()

    def forward(self, part: "Editor") -> None:
        part.changed.connect(self.changed)
        part.finished.connect(self.finished)

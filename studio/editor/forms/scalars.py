"""Widgets for text, numbers, flags, choices, expressions and raw JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox

from studio.base.values import Json
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion, Mark
from studio.editor.forms.base import MIXED, Editor
from studio.editor.forms.context import Arriving, FormContext
from studio.editor.forms.notation import (
    VARIABLE,
    json_problem,
    number_problem,
    read_loose,
    read_number,
    summary,
    write_loose,
)
from studio.editor.forms.schema import UNSET, Setting, choices_of, kind_of
from studio.editor.forms.textbox import TextBox
from studio.editor.forms.widgets import Combo, Message
from studio.editor.kit import theme
from studio.editor.kit.widgets import row


class TextEditor(Editor):
    """Plain text, and the base of everything that is typed. `${` completes vars in all of them."""

    lines = (1, 5)
    multiline = False
    placeholder = ""
    box_kind: ClassVar[type[TextBox]] = TextBox

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box = self.box_kind(lines=self.lines, multiline=self.multiline)
        self.box.setAccessibleName(setting.title)
        self.box.setAccessibleDescription(setting.help)
        self.box.marks = lambda line: [*self.marks(line), *assist.variable_marks(line)]
        self.box.complete = self._complete
        self.box.field_clicked = context.light_field
        self.box.offers_on_click = "examples" in setting.schema
        self.box.typed.connect(self._typed)
        self.box.finished.connect(self.finished)
        self.message = Message()
        self.line = row(self.box, spacing=3)
        self.column.addLayout(self.line)
        self.column.addWidget(self.message)
        self.setFocusProxy(self.box)
        self._show_placeholder()

    def text(self) -> str:
        return self.box.text()

    def value(self) -> Json:
        return self.text()

    def set_value(self, value: Json) -> None:
        self.box.set_text("" if value is UNSET else self.written(value))
        self._show_placeholder()
        self.check()

    def set_mixed(self) -> None:
        self.set_value(UNSET)
        self.box.setPlaceholderText(MIXED)

    def refresh(self) -> None:
        self.check()

    def written(self, value: Json) -> str:
        return str(value)

    def problem(self) -> str:
        """Why the text cannot be used."""
        return ""

    def warning(self) -> str:
        return ""

    def marks(self, line: str) -> Iterable[Mark]:
        return ()

    def complete(self, before: str, asked: bool) -> Completion | None:
        return assist.completion(before, self.suggestions(), everything=asked) if before or asked else None

    def suggestions(self) -> Mapping[str, str]:
        """Likely values of the whole field, each with a few words about it."""
        return {text: "" for text in self.setting.schema.get("examples", ()) if isinstance(text, str)}

    def check(self) -> None:
        problem = self.problem()
        self.box.set_invalid(bool(problem))
        self.message.say(problem or self.warning(), "error" if problem else "warning")

    def replace_text(self, text: str) -> None:
        """Put in something that the user picked."""
        self.box.set_text(text)
        self.check()
        self.choose()

    def take_typing(self, text: str) -> None:
        """Put in what the user is typing in a larger box."""
        self.box.set_text(text)
        self._typed()

    def _complete(self, before: str, asked: bool) -> Completion | None:
        return assist.complete_variable(before, self.context.variables()) or self.complete(before, asked)

    def _show_placeholder(self) -> None:
        default = self.setting.default
        hint = self.setting.schema.get("x-placeholder", self.placeholder)
        self.box.setPlaceholderText(hint if default in (UNSET, "", [], {}) else summary(default, 36))

    def _typed(self) -> None:
        self.check()
        self.changed.emit()


class MultilineEditor(TextEditor):
    lines = (2, 10)
    multiline = True


class NumberEditor(TextEditor):
    def value(self) -> Json:
        return read_number(self.text())

    def problem(self) -> str:
        return number_problem(self.value(), self.setting.schema)


class TargetEditor(TextEditor):
    """The name of a node that an outgoing edge leads to."""

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box.offers_on_click = True

    def value(self) -> Json:
        return self.text().strip()

    def suggestions(self) -> Mapping[str, str]:
        return dict.fromkeys(self.context.targets(), "")


class ReadsFields(TextEditor):
    """Text that names the fields which reach the node."""

    _arriving: Arriving | None = None

    @property
    def arriving(self) -> Arriving:
        if self._arriving is None:
            self._arriving = self.context.arriving(self.setting.key)
        return self._arriving

    def refresh(self) -> None:
        before, self._arriving = self._arriving, None
        if before is not None and before != self.arriving:
            self.box.rehighlight()
        super().refresh()


class FieldEditor(ReadsFields):
    """The name of one field."""

    def value(self) -> Json:
        return self.text().strip()

    def suggestions(self) -> Mapping[str, str]:
        return self.arriving.sources


class ExpressionEditor(ReadsFields):
    """A condition or formula, with completion and its syntax checked as it is typed."""

    placeholder = "expression"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box.setFont(theme.mono_font())

    def problem(self) -> str:
        return assist.expression_problem(self.text())

    def warning(self) -> str:
        return assist.arrival_warning(assist.expression_names(self.text()), self.arriving)

    def marks(self, line: str) -> Iterable[Mark]:
        return assist.expression_marks(line, self.arriving)

    def complete(self, before: str, asked: bool) -> Completion | None:
        return assist.complete_expression(before, self.arriving, asked)


class LooseEditor(TextEditor):
    """Any value: JSON if it reads as JSON, and otherwise text."""

    placeholder = "text or JSON"

    def value(self) -> Json:
        return read_loose(self.text())

    def written(self, value: Json) -> str:
        return write_loose(value)

    def warning(self) -> str:
        text = self.text()
        meant_as_json = text.lstrip().replace(" ", "").startswith(('{"', '["', "[{")) and json_problem(text)
        return f"Kept as text. {meant_as_json}" if meant_as_json else ""


class JsonEditor(LooseEditor):
    """The last resort, and the way to put `${VAR}` in place of a list, flag or choice."""

    lines = (1, 14)
    multiline = True
    placeholder = "JSON or ${VAR}"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(replace(setting, schema={**setting.schema, "x-placeholder": self.placeholder}), context)
        self.box.setFont(theme.mono_font())

    def value(self) -> Json:
        return read_loose(self.text()) if self.text().strip() else UNSET

    def written(self, value: Json) -> str:
        return write_loose(value, indent=2)

    def problem(self) -> str:
        text = self.text()
        takes_text = kind_of(self.setting.schema) in ("any", "choice") or self.setting.schema.get("type") == "string"
        return "" if takes_text or not text.strip() or VARIABLE.fullmatch(text) else json_problem(text)

    def warning(self) -> str:
        return "" if self.problem() else super().warning()


class FlagEditor(Editor):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box = QCheckBox()
        self.box.setAccessibleName(setting.title)
        self.box.setAccessibleDescription(setting.help)
        self.box.clicked.connect(self._clicked)
        self.column.addWidget(self.box)
        self.setFocusProxy(self.box)
        self._given = False

    def value(self) -> Json:
        return self.box.isChecked() if self._given else UNSET

    def set_value(self, value: Json) -> None:
        self._given = value is not UNSET
        self.box.setTristate(False)
        checked = (value if self._given else self.setting.default) is True
        self.box.setCheckState(Qt.CheckState.Checked if checked else Qt.CheckState.Unchecked)
        if not self._given and self.setting.nullable:  # Its default depends on other things.
            self.set_mixed()

    def set_mixed(self) -> None:
        self._given = False
        self.box.setCheckState(Qt.CheckState.PartiallyChecked)

    def _clicked(self) -> None:
        self.set_value(self.box.isChecked())
        self.choose()


class ChoiceEditor(Editor):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self._choices = choices_of(setting.schema)
        if setting.default is UNSET and not setting.required:
            self._choices.insert(0, UNSET)
        self._given = False
        unset = setting.schema.get("x-unset") or summary(UNSET)
        self.box = Combo(setting.title, [unset if choice is UNSET else summary(choice) for choice in self._choices])
        self.box.activated.connect(self._chosen)
        self.column.addWidget(self.box)
        self.setFocusProxy(self.box)

    def value(self) -> Json:
        return self._choices[self.box.currentIndex()] if self._given else UNSET

    def set_value(self, value: Json) -> None:
        self._given = value is not UNSET
        shown = value if self._given else self.setting.default
        self.box.setCurrentIndex(self._choices.index(shown) if shown in self._choices else -1)

    def set_mixed(self) -> None:
        self._given = False
        self.box.setPlaceholderText(MIXED)
        self.box.setCurrentIndex(-1)

    def _chosen(self) -> None:
        self._given = True
        self.choose()

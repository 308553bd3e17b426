"""The prompt editor: it knows which fields reach the node, previews the result and pops out large."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QPlainTextEdit,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
)

from studio.base.file_values import by_name
from studio.base.placeholders import placeholders, render
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import as_text, substitute
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion, Mark
from studio.editor.forms.context import Arriving, FormContext
from studio.editor.forms.scalars import JsonEditor, ReadsFields
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.widgets import IconButton, Message
from studio.editor.kit import theme
from studio.editor.kit.widgets import label

_PREVIEW_LENGTH = 1500


def preview(text: str, arriving: Arriving, context: FormContext) -> str:
    """The prompt as it would be sent, with ‹name› standing in for each value that only a run can tell."""
    try:
        text = substitute(text, context.variables())
        text = text if isinstance(text, str) else as_text(text)
        values: dict[str, Json] = {}
        for each in sorted(placeholders(text), key=lambda each: -len(each.path)):
            if each.field not in arriving.samples and not (each.optional and arriving.lacks(each.field)):
                note = " cannot arrive" if arriving.lacks(each.field) else ""
                *parents, last = names = (each.field, *map(str, each.path))
                holder = values
                for name in parents:
                    holder = holder.setdefault(name, {})
                holder.setdefault(last, f"‹{'.'.join(names)}{note}›")
        return render(text, {**arriving.samples, **values}, lambda value: as_text(by_name(value)))
    except StudioError as error:
        return f"No preview: {error}"


class PromptLine(ReadsFields):
    """A short text with placeholders."""

    placeholder = "Type { to insert a field"

    def warning(self) -> str:
        if "{" not in self.text():
            return ""
        return assist.arrival_warning(assist.needed_placeholders(self.text()), self.arriving)

    def marks(self, line: str) -> Iterable[Mark]:
        return assist.placeholder_marks(line, self.arriving) if "{" in line else ()

    def complete(self, before: str, asked: bool) -> Completion | None:
        return assist.complete_placeholder(before, self.arriving)

    def rendered(self) -> str:
        return preview(self.text(), self.arriving, self.context)


class JsonPrompt(PromptLine, JsonEditor):
    """JSON with placeholders in its texts."""

    placeholder = '{"name": "{field}"}'

    def is_empty(self, value: Json) -> bool:
        return value is UNSET

    def problem(self) -> str:
        text = self.text().strip()
        return "" if [str(each) for each in placeholders(text)] == [text] else super().problem()

    def complete(self, before: str, asked: bool) -> Completion | None:
        """Outside quotes, a brace begins an object."""
        return super().complete(before, asked) if before.count('"') % 2 else None


class _PromptText(PromptLine):
    lines = (3, 12)
    multiline = True


class PromptEditor(_PromptText):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.preview = Message(tone="muted")
        self.preview.setAccessibleName(f"Preview of {setting.title}")
        self.preview.setContentsMargins(6, 2, 0, 2)
        self.column.addWidget(self.preview)
        self.preview_button = IconButton("eye-outline", f"Preview {setting.title}", self.check)
        self.preview_button.setCheckable(True)
        self.large_button = IconButton("arrow-expand", f"Edit {setting.title} in a large window", self.pop_out)
        self.tools = (self.preview_button, self.large_button)
        self.dialog: PromptDialog | None = None

    def check(self) -> None:
        super().check()
        self.preview.setVisible(self.preview_button.isChecked())
        if self.preview_button.isChecked():
            text = self.rendered() or "Nothing is sent."
            self.preview.setText(text[:_PREVIEW_LENGTH] + "…" * (len(text) > _PREVIEW_LENGTH))

    def pop_out(self) -> None:
        self.dialog = PromptDialog(self)
        self.dialog.open()


class PromptDialog(QDialog):
    """Writes through to the small editor as the user types, so closing it in any way loses nothing."""

    def __init__(self, small: PromptEditor) -> None:
        super().__init__(small)
        self._small = small
        self.setWindowTitle(small.setting.title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.editor = _PromptText(small.setting, small.context)
        self.editor.box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.editor.set_value(small.text())
        self.editor.changed.connect(self._write_through)
        self.preview = QPlainTextEdit(self.editor.rendered(), readOnly=True, tabChangesFocus=True)
        self.preview.setAccessibleName("Preview")
        self.fields = self._field_list(small.arriving)
        buttons = QDialogButtonBox()
        buttons.addButton("Done", QDialogButtonBox.ButtonRole.AcceptRole).setAutoDefault(False)
        buttons.accepted.connect(self.accept)
        self.finished.connect(small.finished)

        grid = QGridLayout(self)
        grid.addWidget(label(small.setting.title, "heading"), 0, 0)
        grid.addWidget(self.editor, 1, 0, 3, 1)
        grid.addWidget(label("Fields that reach this node", "heading"), 0, 1)
        grid.addWidget(self.fields, 1, 1)
        grid.addWidget(label("Preview", "heading"), 2, 1)
        grid.addWidget(self.preview, 3, 1)
        grid.addWidget(label("{field} inserts a value, {field?} may be missing, ${NAME} is a var.", "muted"), 4, 0)
        grid.addWidget(buttons, 4, 1)
        for index, stretch in enumerate((3, 2)):
            grid.setColumnStretch(index, stretch)
        grid.setRowStretch(1, 1)
        grid.setRowStretch(3, 2)
        self.resize(small.window().size() * 0.8)
        self.editor.setFocus()

    def _field_list(self, arriving: Arriving) -> QTreeWidget:
        fields = QTreeWidget(columnCount=2)
        fields.setHeaderHidden(True)
        fields.setRootIsDecorated(False)
        fields.setAccessibleName("Fields that reach this node")
        fields.setToolTip("Double-click a field to insert it")
        for name in arriving.sources:
            QTreeWidgetItem(fields, [arriving.placeholder(name), arriving.about(name)]).setForeground(
                1, theme.color("muted")
            )
        if arriving.open or not arriving.sources:
            others = QTreeWidgetItem(fields, ["Other fields may arrive in a run" if arriving.open else "None yet"])
            others.setFlags(Qt.ItemFlag.NoItemFlags)
            others.setFirstColumnSpanned(True)
        fields.setColumnWidth(0, 140)
        fields.itemActivated.connect(self._insert)
        return fields

    def _insert(self, item: QTreeWidgetItem) -> None:
        self.editor.box.insertPlainText(f"{{{item.text(0)}}}")
        self.editor.setFocus()

    def _write_through(self) -> None:
        self.preview.setPlainText(self.editor.rendered())
        self._small.take_typing(self.editor.text())

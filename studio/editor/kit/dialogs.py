"""Dialogs to await. None of them runs a loop of its own, which would stall every other task."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from studio.base.problems import objection
from studio.editor.kit import theme
from studio.editor.kit.widgets import column, label, plain_caption, row

CANCEL = "Cancel"
_WIDTH, _MOST_LINES = 460, 18
_FILE_DIALOG_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus-outline",
    "listModeButton": "view-grid-outline",
    "detailModeButton": "view-list-outline",
}

FILE, FILES, FOLDER = (QFileDialog.FileMode[name] for name in ("ExistingFile", "ExistingFiles", "Directory"))

AnyDialog = TypeVar("AnyDialog", bound=QDialog)


async def show(dialog: QDialog) -> bool:
    """Open `dialog` over its window, and return whether it was accepted. The caller deletes it; see `owning`."""
    finished: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    dialog.finished.connect(lambda code: None if finished.done() else finished.set_result(code))
    dialog.open()
    try:
        return await finished == QDialog.DialogCode.Accepted
    finally:
        dialog.hide()


@contextmanager
def owning(dialog: AnyDialog) -> Iterator[AnyDialog]:
    """Delete `dialog` once its fields have been read."""
    try:
        yield dialog
    finally:
        dialog.deleteLater()


class ChoiceDialog(QDialog):
    """A question and a row of buttons, of which the first is the default. Esc chooses none."""

    def __init__(self, parent: QWidget, title: str, text: str, choices: Sequence[str], details: str = "") -> None:
        super().__init__(parent)
        self.choice: str | None = None
        self.setAccessibleName(title)
        self.setAccessibleDescription(text)
        self.setMinimumWidth(_WIDTH + 200 if details else _WIDTH)
        message = label(text, wrap=True)
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        buttons = [self._button(choice) for choice in choices]
        layout = column(label(title, "heading", wrap=True), message, margin=18, spacing=10)
        if details:
            view = QPlainTextEdit(details, readOnly=True, tabChangesFocus=True)
            view.setFont(theme.mono_font())
            view.setAccessibleName("Details")
            view.setMinimumHeight(_height_for(view, details))
            view.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
            layout.addWidget(view, 1)
        layout.addSpacing(4)
        layout.addLayout(row(None, *buttons))
        self.setLayout(layout)
        self.setMinimumHeight(layout.totalMinimumHeightForWidth(self.minimumWidth()))  # Qt would reckon with one line.
        buttons[0].setDefault(True)
        buttons[0].setFocus()

    def _button(self, choice: str) -> QPushButton:
        button = QPushButton(plain_caption(choice))
        button.clicked.connect(lambda: self._choose(choice))
        return button

    def _choose(self, choice: str) -> None:
        self.choice = None if choice == CANCEL else choice
        self.accept()


def _height_for(view: QPlainTextEdit, text: str) -> int:
    metrics = view.fontMetrics()
    lines = sum(1 + metrics.horizontalAdvance(line) // _WIDTH for line in text.splitlines()[:_MOST_LINES])
    return min(lines, _MOST_LINES) * metrics.lineSpacing() + 20


async def choose(parent: QWidget, title: str, text: str, choices: Sequence[str], details: str = "") -> str | None:
    """The button that was pressed; None for `CANCEL` or Esc."""
    with owning(ChoiceDialog(parent, title, text, choices, details)) as dialog:
        await show(dialog)
        return dialog.choice


async def confirm(parent: QWidget, title: str, text: str, action: str) -> bool:
    return await choose(parent, title, text, (action, CANCEL)) == action


async def tell(parent: QWidget, title: str, text: str, details: str = "") -> None:
    await choose(parent, title, text, ("Close",), details)


async def ask_text(
    parent: QWidget, title: str, prompt: str, text: str = "", check: Callable[[str], object] | None = None
) -> str | None:
    """One line of text, or None if cancelled. `check` refuses it by raising `StudioError`, which is shown as typed."""
    with owning(QDialog(parent)) as dialog:
        field, refusal = QLineEdit(text), label(role="error", wrap=True)
        field.setAccessibleName(prompt)
        field.selectAll()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(dialog.accept)
        buttons.rejected.connect(dialog.reject)

        def judge() -> None:
            typed = field.text().strip()
            refusal.setText(objection(check, typed) if check and typed else "")
            buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(bool(typed) and not refusal.text())

        field.textChanged.connect(judge)
        judge()
        dialog.setWindowTitle(title)
        dialog.setMinimumWidth(_WIDTH)
        dialog.setLayout(column(label(prompt, wrap=True), field, refusal, buttons, margin=18))
        return field.text().strip() if await show(dialog) else None


async def ask_open_path(parent: QWidget, title: str, folder: Path, name_filter: str = "") -> Path | None:
    """`name_filter` is such as `Rows (*.csv *.jsonl)`."""
    return await _chosen_path(_file_dialog(parent, title, folder, FILE, _or_any(name_filter)))


async def ask_open_paths(parent: QWidget, title: str, folder: Path, *, several: bool = True) -> list[Path]:
    with owning(_file_dialog(parent, title, folder, FILES if several else FILE)) as dialog:
        return list(map(Path, dialog.selectedFiles())) if await show(dialog) else []


async def ask_folder(parent: QWidget, title: str, folder: Path) -> Path | None:
    return await _chosen_path(_file_dialog(parent, title, folder, FOLDER))


def browse(
    parent: QWidget, folder: Path, mode: QFileDialog.FileMode, take: Callable[..., object], name_filter: str = ""
) -> None:
    """For a widget that awaits nothing. `take` is given each chosen path as an argument."""
    title = {FILE: "Choose a file", FILES: "Choose files", FOLDER: "Choose a folder"}[mode]
    dialog = _file_dialog(parent, title, folder, mode, name_filter)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: take(*map(Path, names)))
    dialog.open()


async def ask_save_path(parent: QWidget, title: str, proposal: Path, name_filter: str = "") -> Path | None:
    """A name typed without a suffix gets that of `proposal`. Replacing a file is confirmed."""
    suffix = "".join(proposal.suffixes[-2:]) if proposal.suffixes[-2:-1] == [".graph"] else proposal.suffix
    dialog = _file_dialog(parent, title, proposal.parent, QFileDialog.FileMode.AnyFile, _or_any(name_filter))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # Qt's own question blocks, and misses the suffix.
    dialog.selectFile(proposal.name)
    path = await _chosen_path(dialog)
    if path is None:
        return None
    path = path if path.suffix else path.with_name(path.name + suffix)
    return path if await may_write(parent, path) else None


async def may_write(parent: QWidget, path: Path) -> bool:
    return not path.exists() or await confirm(parent, f"Replace {path.name}?", f"{path} already exists.", "Replace")


def _or_any(name_filter: str) -> str:
    return f"{name_filter};;All files (*)" if name_filter else "All files (*)"


def _file_dialog(parent: QWidget, title: str, folder: Path, mode: QFileDialog.FileMode, names: str = "") -> QFileDialog:
    dialog = QFileDialog(parent, title, str(folder), names)
    dialog.setFileMode(mode)
    # Where the system has no file dialog, Qt's own has black arrows, which a dark theme hides.
    for button in dialog.findChildren(QToolButton):
        if name := _FILE_DIALOG_ICONS.get(button.objectName()):
            button.setIcon(theme.icon(name))
    return dialog


async def _chosen_path(dialog: QFileDialog) -> Path | None:
    with owning(dialog):
        return Path(dialog.selectedFiles()[0]) if await show(dialog) and dialog.selectedFiles() else None

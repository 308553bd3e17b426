"""The Help menu: the keys, and what this is."""

import platform
from functools import partial
from importlib import metadata

from PySide6.QtCore import qVersion
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox

from studio.editor.kit import dialogs
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import column
from studio.editor.window.actions import Action
from studio.editor.window.window import APP_NAME, Window
from studio.user.settings import APP_NAME as DISTRIBUTION, home


def install(window: Window) -> None:
    row = partial(Action, menu="Help", needs_session=False)
    window.commands.add(
        row("help.keys", "Keys", partial(_show_keys, window), shortcut="F1", icon="keyboard-outline"),
        row("help.about", f"About {APP_NAME}", partial(_show_about, window), group="9"),
    )


def versions() -> str:
    try:
        version = metadata.version(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        version = "(not installed)"
    return f"Version {version} · Python {platform.python_version()} · Qt {qVersion()} · {platform.system()}"


async def _show_keys(window: Window) -> None:
    with dialogs.owning(QDialog(window)) as dialog:
        rows, buttons = RowList("Keys"), QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        for group in window.commands.grouped(window.commands):
            for action in group:
                keys = window.commands[action.id].shortcuts()
                if shown := "  or  ".join(key.toString(QKeySequence.SequenceFormat.NativeText) for key in keys):
                    rows.add_row(Row(action.title, action.menu.partition("/")[0], mark=shown, mark_color="text"))
        buttons.rejected.connect(dialog.reject)
        dialog.setWindowTitle("Keys")
        dialog.setLayout(column(rows, buttons, margin=12, spacing=10))
        dialog.resize(560, min(640, window.height() - 80))
        await dialogs.show(dialog)


async def _show_about(window: Window) -> None:
    text = (
        "Draw, run and debug graphs of LLM agents.\n\n"
        f"{versions()}\nSettings and runs are kept in {home()}\n\n"
        "Apache License 2.0. It uses Qt and PySide under the LGPL 3, and Material Design Icons."
    )
    await dialogs.tell(window, APP_NAME, text)

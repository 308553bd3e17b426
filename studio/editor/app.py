"""Starts the editor: the application, its asyncio loop, and a window with every feature installed."""

import asyncio
import importlib
from collections.abc import Sequence
from pathlib import Path

import qasync
from PySide6.QtCore import QByteArray
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from studio.document.shipped import shipped
from studio.editor import theme
from studio.editor.window import APP_NAME, Window

DESKTOP_NAME = "agent-graph-studio"


def build_window() -> Window:
    theme.set_mode("system")
    window = Window()
    window.resize(1280, 720)
    for name in ("canvas", "templates", "inspector", "rules", "connect", "running"):
        try:
            feature = importlib.import_module(f"studio.editor.{name}")
        except ImportError:
            continue
        if hasattr(feature, "install"):
            feature.install(window)
    window.arrange_commands()
    window.docks.put_away(QByteArray())
    return window


def main(files: Sequence[Path | str] = ()) -> int:
    application = QApplication([DESKTOP_NAME])
    application.setApplicationDisplayName(APP_NAME)
    application.setDesktopFileName(DESKTOP_NAME)
    application.setWindowIcon(QIcon(str(shipped("icons", "studio.svg"))))
    application.setQuitOnLastWindowClosed(False)
    with asyncio.Runner(loop_factory=qasync.QEventLoop) as runner:
        return runner.run(_edit([Path(file) for file in files]))


async def _edit(files: list[Path]) -> int:
    window, finished = build_window(), asyncio.Event()
    window.finished.connect(finished.set)
    window.show()
    for file in files:
        window.workspace.open(file)
    await finished.wait()
    return 0

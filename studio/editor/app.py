"""Starts the editor: the application, its asyncio loop, and a window with every feature installed."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qasync
from PySide6.QtWidgets import QApplication

from studio.editor import changes, chat, connect, rules, serving
from studio.editor.assistant import panel as assistant
from studio.editor.canvas import menu as canvas
from studio.editor.experiments.panel import ExperimentsPanel
from studio.editor.history.panel import HistoryPanel
from studio.editor.inspector import dropping, panel as inspector
from studio.editor.kit import preferences
from studio.editor.run_panel import install as running
from studio.editor.runs import trust
from studio.editor.runs.archive import Archive
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.shell import command_palette, faults, find, help, outline, problems, view
from studio.editor.shell.disk import DiskWatch
from studio.editor.shell.files import Files
from studio.editor.shell.recovery import Recovery
from studio.editor.shell.start import StartPage, app_icon
from studio.editor.templates import palette as templates
from studio.editor.window.interpreter import favour_the_window
from studio.editor.window.window import APP_NAME, Window
from studio.user.settings import APP_NAME as DESKTOP_NAME, load_settings


def build_window(paths: Sequence[Path] = ()) -> Window:
    """A window, not yet shown, that opens recovered work and then `paths` once the loop runs."""
    view.restore_theme()
    window = Window()
    window.finished.connect(preferences.settle)
    launcher = Launcher(window)
    archive, files, recovery = Archive(launcher), Files(window, launcher), Recovery(window)
    following = Following(launcher, archive)
    DiskWatch(window)
    for part in (view, command_palette, find, outline, problems, help, faults):
        part.install(window)
    dropping.install(window, canvas.install(window))
    for part in (templates, inspector, changes, trust):
        part.install(window)
    history = HistoryPanel(launcher, archive)
    window.add_dock("runs", "Runs", history, "bottom", 30).visibilityChanged.connect(history.set_in_front)
    running.install(launcher, archive)
    history.thread_chosen.connect(chat.install(launcher, archive).visit)
    ExperimentsPanel(window, archive, rules.install(window)).install(history)
    assistant.install(launcher, archive)
    serving.install(launcher, archive, following)
    connect.install(window)
    window.set_start_page(StartPage(window, files))
    window.arrange_commands()
    view.restore_layout(window)
    window.workspace.spawn(_begin(window, files, recovery, paths))
    return window


async def _begin(window: Window, files: Files, recovery: Recovery, paths: Sequence[Path]) -> None:
    window.focus_canvas()
    window.workspace.attempt(load_settings)
    recovery.restore()
    await files.open(paths)


def main(files: Sequence[Path | str] = ()) -> int:
    """Run the editor until it is quit, and return the exit status."""
    application = QApplication([DESKTOP_NAME, "-name", DESKTOP_NAME])
    application.setApplicationDisplayName(APP_NAME)
    application.setDesktopFileName(DESKTOP_NAME)
    application.setWindowIcon(app_icon())
    application.setQuitOnLastWindowClosed(False)
    with asyncio.Runner(loop_factory=qasync.QEventLoop) as runner:
        return runner.run(_edit([Path(file) for file in files]))


async def _edit(paths: list[Path]) -> int:
    loop = asyncio.get_running_loop()
    window, finished, status = build_window(paths), asyncio.Event(), 0

    def interrupt(number: int, _: object) -> None:
        """Quit without a question. Unsaved work comes back at the next start."""
        nonlocal status
        status = 128 + number
        loop.call_soon_threadsafe(lambda: window.workspace.spawn(window.quit(ask=False)))

    def report_from_loop(_: object, context: dict[str, Any]) -> None:
        window.workspace.report(context.get("exception") or RuntimeError(context["message"]))

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)  # Python handles it when the disk watch next wakes it.
    loop.set_exception_handler(report_from_loop)
    sys.excepthook = lambda _, error, __: window.workspace.report(error)
    favour_the_window(window)
    window.finished.connect(finished.set)
    window.show()
    try:
        await finished.wait()
    finally:
        sys.excepthook = sys.__excepthook__
        loop.set_exception_handler(None)
    return status

"""Shows an unexpected error and lets the user carry on."""

import sys
import traceback

from PySide6.QtWidgets import QApplication

from studio.editor.kit import dialogs
from studio.editor.shell.help import versions
from studio.editor.window.window import Window

_COPY = "Copy Details"


def install(window: Window) -> None:
    window.workspace.crashed.connect(_Faults(window))


class _Faults:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._seen: set[str] = set()
        self._is_showing = False

    def __call__(self, error: BaseException) -> None:
        summary = "".join(traceback.format_exception_only(error)).strip()
        origin = "".join(traceback.format_tb(error.__traceback__)[-1:]) + type(error).__name__
        if origin in self._seen:  # A fault in painting comes again at every frame.
            if not self._window.notice.isVisible():
                self._window.workspace.notify(f"The same fault came again: {summary}", error=True)
            return
        self._seen.add(origin)
        details = f"{versions()}\n\n{''.join(traceback.format_exception(error))}"
        if sys.stderr:
            print(details, file=sys.stderr)
        if not self._is_showing and self._window.isVisible():
            self._is_showing = True
            self._window.workspace.spawn(self._show(summary, details))

    async def _show(self, summary: str, details: str) -> None:
        text = f"{summary[:300]}\n\nThis is a fault in the program. Your files are still open and can be saved."
        try:
            if await dialogs.choose(self._window, "Something went wrong", text, ("Continue", _COPY), details) == _COPY:
                QApplication.clipboard().setText(details)
        finally:
            self._is_showing = False

"""Drives the editor as a person does. Events enter at the window, so hit-testing, focus and shortcuts are real."""

import json
import time

from PySide6.QtCore import QEvent, QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDragMoveEvent, QDropEvent, QKeyEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractScrollArea, QApplication, QFileDialog, QLabel, QLineEdit

LEFT = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


def pump(milliseconds=0):
    """Let the window, its timers and its asyncio tasks run.

    A wait ends with a few more turns of the loop, since on a busy machine all of it may pass in the first.
    """
    for wait in (milliseconds, 0, 0, 0, 0) if milliseconds else (0,):
        loop = QEventLoop()
        QTimer.singleShot(wait, loop.quit)
        loop.exec()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, seconds=60):
    """Return the first true value of `condition()`. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        pump(5)
    return value


def settle(session):
    """Wait until a tab's plan and problems are those of its documents."""
    wait_until(lambda: not session.planner.busy)
    pump()


def finish(window, coroutine):
    """Run a coroutine on the window's loop, and return its result."""
    task = window.workspace.spawn(coroutine)
    wait_until(task.done)
    return task.result()


def write_graph(path, **data):
    path.parent.mkdir(parents=True, exist_ok=True)
    graph = {"format": 1, "name": path.name.partition(".")[0], "nodes": [], "edges": [], **data}
    path.write_text(json.dumps(graph, ensure_ascii=False), encoding="utf-8")
    return path


def _aim(widget, point):
    """The native window and the point in it. For a view, `point` is in its viewport; the default is the centre."""
    target = widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget
    assert target.isVisible(), f"{widget} cannot be seen"
    point = target.rect().center() if point is None else QPointF(point).toPoint()
    return target.window().windowHandle(), target.mapTo(target.window(), point)


def hover(widget, point=None):
    QTest.mouseMove(*_aim(widget, point))
    pump()


def click(widget, point=None, button=LEFT, modifiers=NO_MODIFIER):
    handle, at = _aim(widget, point)
    QTest.mouseClick(handle, button, modifiers, at)
    pump()


def double_click(widget, point=None):
    handle, at = _aim(widget, point)
    QTest.mouseDClick(handle, LEFT, NO_MODIFIER, at)
    pump()


def click_row(view, index, *, double=False):
    view.scrollTo(index)
    (double_click if double else click)(view, view.visualRect(index).center())


def drag(widget, start, end, button=LEFT, modifiers=NO_MODIFIER, steps=4, before_release=None):
    handle, first = _aim(widget, start)
    last = _aim(widget, end)[1]
    QTest.mouseMove(handle, first)
    QTest.mousePress(handle, button, modifiers, first)
    for step in range(1, steps + 1):
        QTest.mouseMove(handle, first + (last - first) * (step / steps))
    if before_release:
        before_release()
    QTest.mouseRelease(handle, button, modifiers, last)
    pump()


def drop(widget, mime, point=None):
    """Drag `mime` in from elsewhere and let go. Returns whether the drop was accepted."""
    handle, at = _aim(widget, point)
    for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
        event = kind(QPointF(at), Qt.DropAction.CopyAction, mime, LEFT, NO_MODIFIER)
        QApplication.sendEvent(handle, event)
    pump()
    return event.isAccepted()


def drop_files(widget, *paths, point=None):
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    return drop(widget, mime, point)


def context_menu(widget, point=None):
    """Ask for the context menu at `point`, and return it."""
    handle, at = _aim(widget, point)
    QTest.mouseMove(handle, at)  # Qt sends the event to the widget that last saw the mouse.
    QApplication.sendEvent(handle, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, handle.mapToGlobal(at)))
    return wait_until(QApplication.activePopupWidget)


def pick(menu, text):
    action = next(action for action in menu.actions() if action.iconText() == text.rstrip("…") or action.text() == text)
    click(menu, menu.actionGeometry(action).center())


def _keyboard_target():
    """With no window manager, nothing hands the focus back when a dialog closes; this does."""
    if popup := QApplication.activePopupWidget():
        return popup.focusWidget() or popup
    shown = [
        widget for widget in QApplication.topLevelWidgets() if widget.isVisible() and widget.inherits("QMainWindow")
    ]
    active = QApplication.activeWindow()
    top = QApplication.activeModalWidget() or (active if active and active.isVisible() else shown[-1])
    if top is not active:
        top.activateWindow()
        wait_until(top.isActiveWindow)
    return QApplication.focusWidget() or top


def press(*keys):
    """Press keys such as `Ctrl+S` or `Return`, wherever the focus is."""
    for key in keys:
        combination = QKeySequence(key)[0]
        QTest.keyClick(_keyboard_target(), combination.key(), combination.keyboardModifiers())
        pump()


def type_text(text):
    for character in text:
        if character.isascii() and character.isprintable():
            QTest.keyClicks(_keyboard_target(), character)
        elif character == "\n":
            press("Return")
        else:
            QApplication.sendEvent(_keyboard_target(), QKeyEvent(QEvent.Type.KeyPress, 0, NO_MODIFIER, character))
    pump()


def fill(field, text):
    """Click a text field and type over what it holds."""
    click(field, QPoint(6, 6))
    press("Ctrl+A", "Delete")
    type_text(text)


def find(parent, kind, name):
    """The visible child of class `kind` with this accessible name, object name or text."""

    def names(child):
        text = child.text().replace("&", "") if isinstance(child, QAbstractButton | QLabel) else None
        return child.accessibleName(), child.objectName(), text

    return wait_until(lambda: next((c for c in parent.findChildren(kind) if c.isVisible() and name in names(c)), None))


def dialog():
    """Wait for a modal dialog, and return it."""
    return wait_until(QApplication.activeModalWidget)


def texts(widget):
    """All that the visible labels inside `widget` say."""
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def answer(button):
    """Press a button of the open dialog, and return what the dialog said."""
    shown = dialog()
    said = texts(shown)
    click(find(shown, QAbstractButton, button))
    pump(5)
    return said


def choose_file(path):
    """Type a path into the open file dialog and confirm it."""
    shown = wait_until(lambda: isinstance(modal := QApplication.activeModalWidget(), QFileDialog) and modal)
    field = shown.findChild(QLineEdit, "fileNameEdit")
    field.setText(str(path))
    QTest.keyClick(field, Qt.Key.Key_Return)
    pump(5)

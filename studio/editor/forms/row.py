"""One setting in a form: its title and origin, its widget, and what there is to say about it."""

import itertools
import time
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.forms.base import Editor, is_blank
from studio.editor.forms.factory import editor_for
from studio.editor.forms.notation import same
from studio.editor.forms.prompt import PromptEditor
from studio.editor.forms.scalars import FlagEditor, JsonEditor
from studio.editor.forms.schema import UNSET, Setting, fits, kind_of
from studio.editor.forms.subject import Jump, Notice, Shown, Subject
from studio.editor.forms.tables import Rows
from studio.editor.forms.textbox import TextBox
from studio.editor.forms.widgets import IconButton, Link, Menu, Message
from studio.editor.kit.widgets import (
    ElidedLabel,
    column,
    discard,
    discard_all,
    holding,
    holds_focus,
    plain_tooltip,
    row,
)

PAUSE_MS = 250
"""Typing is written to the document when it rests this long."""
NEW_STEP_SECONDS = 2.0
"""After a rest this long, more typing is an undo step of its own."""
_INLINE_TITLE_WIDTH = 74
_TITLE_KEPT_WIDTH = 110
_bursts = itertools.count()


class Remarks(QWidget):
    """Notices with their links. The widgets stay for as long as the words do, so that none is lost in mid-click."""

    def __init__(self) -> None:
        super().__init__()
        self._column = column(spacing=1)
        self.setLayout(self._column)
        self._words: object = []
        self._parts: list[QWidget] = []
        self.links: list[Link] = []
        self.hide()

    def say(self, notices: Sequence[Notice]) -> None:
        words = [(notice.text, notice.tone, len(notice.jumps)) for notice in notices]
        if words != self._words:
            self._words = words
            self._rebuild(notices)
        for link, jump in zip(self.links, (jump for notice in notices for jump in notice.jumps), strict=True):
            point(link, jump)

    def _rebuild(self, notices: Sequence[Notice]) -> None:
        discard_all(self._parts)
        self.links = []
        for notice in notices:
            if notice.text:
                self._parts.append(Message(notice.text, notice.tone))
            if links := [Link() for _ in notice.jumps]:
                self._parts.append(holding(row(*links, None, spacing=10)))
                self.links += links
        for part in self._parts:
            self._column.addWidget(part)
            part.show()
        self.setVisible(bool(notices))


def point(link: Link, jump: Jump) -> None:
    link.point(jump.text, jump.command, tone=jump.tone)
    link.setToolTip(plain_tooltip(jump.tip))


class SettingRow(QWidget):
    """Its widget is never replaced or reset under the user's hands, whatever the plan does meanwhile."""

    typed = Signal()
    left = Signal()
    """The user is done with it, so it should show the value in effect again."""

    def __init__(self, setting: Setting, subject: Subject, parent: QWidget) -> None:
        super().__init__(parent)
        self.setting, self._subject = setting, subject
        self.shown = Shown()
        self.touched = False
        self._pending = self._as_json = self._mixed = False
        self._burst, self._last_change = next(_bursts), 0.0
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self.commit)

        self.title = ElidedLabel(setting.caption)
        self.title.setToolTip(plain_tooltip(setting.tooltip))
        self.title.setMinimumWidth(min(self.title.sizeHint().width(), _TITLE_KEPT_WIDTH))
        self.source = Link()
        self.reset_button = IconButton("restore", f"Reset {setting.title}", self.reset)
        self.more_button = IconButton("dots-vertical", f"More for {setting.title}", self._offer_more)
        self.more_button.setFixedWidth(16)
        self.more_button.setToolTip("More (Alt+Enter)")
        if not setting.inline:  # Tab goes from field to field; the menu has what these two do.
            for button in (self.reset_button, self.more_button):
                button.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            keys = QShortcut(QKeySequence("Alt+Return"), self, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
            keys.activated.connect(self._offer_more)
        self._tools = row(spacing=0)
        self._header = row(self.title, *([] if setting.inline else [None]), self.source, spacing=6)
        buttons = row(self.reset_button, self.more_button, spacing=0)
        buttons.insertLayout(1, self._tools)  # They stay put when Reset appears, so a second click cannot hit that.
        self._header.addLayout(buttons)
        self.refusal = Message()
        self.remarks = Remarks()
        self._column = column(self._header, self.refusal, self.remarks, spacing=1)
        self.setLayout(self._column)
        if setting.inline:
            self.title.setFixedSize(_INLINE_TITLE_WIDTH, 26)
            self._header.setAlignment(self.title, Qt.AlignmentFlag.AlignTop)
        self.editor = self._usual_editor()
        self._install(self.editor)

    @property
    def holds_draft(self) -> bool:
        """What the user entered could not be written, and exists only here."""
        return bool(self.refusal.text())

    def tab_stops(self, in_reading_order: Sequence[QWidget]) -> list[QWidget]:
        """The field comes before the small buttons above it, so that typing after Tab lands in it."""
        return sorted(in_reading_order, key=lambda stop: not self.editor.isAncestorOf(stop))

    def show_state(self, shown: Shown) -> None:
        self.shown = shown
        self._show_value(shown)
        self.editor.refresh()
        for box in self.editor.findChildren(TextBox):
            box.shares_undo = box.window() is self.window()
        source = Jump("mixed", tone="muted") if shown.mixed else shown.source
        self.source.setVisible(source is not None)
        if source:
            point(self.source, source)
        self.reset_button.setVisible((shown.resettable and not self.setting.inline) or self.holds_draft)
        problem = [shown.problem] if shown.problem and not (self.editor.complains() or self.holds_draft) else []
        self.remarks.say([*problem, *shown.notices, *(Notice("", [jump]) for jump in shown.beaten)])

    def start_over(self) -> None:
        """Forget what the user did here: the row is about to show another node."""
        if self.touched or self._as_json or isinstance(self.editor, Rows):
            self.touched = self._as_json = self._mixed = False
            self._put(UNSET)
        self._burst = next(_bursts)

    def commit(self) -> None:
        """Write what is waiting to be written."""
        self._pause.stop()
        if not self._pending:
            return
        self._pending = False
        self.refusal.say("")
        try:
            self._subject.write(self.setting.key, self._entered(), f"form {self._burst}")
        except StudioError as error:
            self.refusal.say(str(error))
            self.reset_button.show()

    def reset(self) -> None:
        """Drop a draft if there is one, and else the value."""
        self._pending = False
        if self.holds_draft:
            self.refusal.say("")
            self._put(self.shown.value)
            self.left.emit()
        else:
            self._replace(UNSET)

    def _entered(self) -> Json:
        value = self.editor.value()
        picked_nothing = value is UNSET and kind_of(self.setting.schema) in ("resource", "choice")
        if picked_nothing and self.shown.inherits and self.setting.nullable and not self._is_json():
            return None
        means_default = self.editor.is_empty(value) and not self.shown.inherits and not self._as_json
        return UNSET if means_default else value

    def _replace(self, value: Json) -> None:
        try:
            self._subject.write(self.setting.key, value, "")
        except StudioError as error:
            self.refusal.say(str(error))

    def _show_value(self, shown: Shown) -> None:
        if self._pending or self.holds_draft or (self.touched and self._subject.is_behind()):
            return
        try:
            entered = self.editor.value()
        except StudioError:
            entered = None
        if self.touched and holds_focus(self.editor) and self._alike(entered, self._visible(shown.own)):
            return
        if shown.mixed:
            if not (self._mixed and is_blank(entered)):
                self.editor.set_mixed()
        elif (
            self._mixed
            or not self._alike(entered, self._visible(shown.value))
            or self._needs_json(shown.value) != self._is_json()
        ):
            self._put(shown.value)
        self._mixed = shown.mixed

    def _alike(self, entered: Json, value: Json) -> bool:
        return same(entered, value) or (self.editor.is_empty(entered) and value is UNSET)

    def _needs_json(self, value: Json) -> bool:
        return (
            self._as_json
            or kind_of(self.setting.schema) == "json"
            or not fits(self.setting.schema, self._visible(value))
        )

    def _visible(self, value: Json) -> Json:
        return UNSET if value is None and self.setting.nullable else value

    def _is_json(self) -> bool:
        return type(self.editor) is JsonEditor

    def _put(self, value: Json) -> None:
        value = self._visible(value)
        if self._needs_json(value) != self._is_json():
            old = self.editor
            self.editor = self._usual_editor() if self._is_json() else JsonEditor(self.setting, self._subject.context)
            old.blockSignals(True)
            self._install(self.editor)
            if holds_focus(old):
                self.editor.setFocus()
            for widget in (old, *old.tools, *old.above):
                discard(widget)
        self.editor.set_value(value)

    def _usual_editor(self) -> Editor:
        return self._subject.special_editor(self.setting) or editor_for(self.setting, self._subject.context)

    def _install(self, editor: Editor) -> None:
        editor.set_value(UNSET)
        if self.setting.inline:
            self._header.insertWidget(1, editor, 1)
        elif isinstance(editor, FlagEditor):
            self._header.insertWidget(0, editor)
        else:
            self._column.insertWidget(self._column.indexOf(self.refusal), editor)
        for part in editor.above:
            self._column.insertWidget(0, part)
        if self.setting.inline or isinstance(editor, PromptEditor):
            self.more_button.hide()
        for tool in editor.tools:
            self._tools.addWidget(tool)
        editor.changed.connect(self._changed)
        editor.finished.connect(self._finished)

    def _changed(self) -> None:
        now = time.monotonic()
        if now - self._last_change > NEW_STEP_SECONDS:
            self._burst = next(_bursts)
        self._pending, self.touched, self._last_change = True, True, now
        if self.setting.live:
            self._pause.start()
        self.typed.emit()

    def _finished(self) -> None:
        self.commit()
        self._burst = next(_bursts)
        if self.touched:
            self.left.emit()

    def _offer_more(self) -> None:
        self.commit()
        menu = Menu(self)
        self._add_more(menu)
        menu.show_below(self.more_button if self.more_button.isVisible() else self.editor)

    def _add_more(self, menu: Menu) -> None:
        variables = menu.submenu("Use a var")
        for name in self._subject.context.variables():
            variables.item(name, partial(self._replace, f"${{{name}}}"))
        if variables.isEmpty():
            variables.item("The graph has no vars yet")
        if not self._is_json():
            menu.item("Edit as JSON", partial(self._switch, True))
        elif kind_of(self.setting.schema) != "json" and fits(self.setting.schema, self.shown.value):
            menu.item("Edit in the form", partial(self._switch, False))
        menu.item("Reset", self.reset if self.shown.resettable or self.holds_draft else None)

    def _switch(self, as_json: bool) -> None:
        self._as_json = as_json
        self.refusal.say("")
        self._put(self.shown.value)
        self.editor.setFocus()

"""The list of breakpoints, and a form for the chosen one."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QHeaderView, QScrollArea, QTreeWidgetItem, QWidget

from studio.base.problems import StudioError, counted
from studio.base.values import Json
from studio.editor.debugger.known_fields import KnownFields
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import ExpressionEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.widgets import IconButton, Link, Message
from studio.editor.kit import theme
from studio.editor.kit.widgets import column, holding, holds_focus, label, row, split, table
from studio.editor.rules.completion import PathCompleter
from studio.editor.rules.path_field import PathEditor
from studio.editor.rules.subjects import WhereContext
from studio.editor.runs.breakpoints import Mark
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session
from studio.editor.steps.panel import RunningPanel
from studio.materialize.field_use import fields_reaching
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.registry import agent_types


class _NameField(TextEditor):
    placeholder = "any"

    def __init__(self, title: str, names: Callable[[], Iterable[str]]) -> None:
        super().__init__(Setting(title, {"examples": []}), FormContext())
        self._names = names

    def suggestions(self) -> Mapping[str, str]:
        return dict.fromkeys(sorted(set(self._names())), "")


class BreakpointsPanel(RunningPanel):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.list = table("Breakpoints", ("Where", "Condition", "Matches"))
        self.list.setHeaderHidden(True)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self._on_failure, self._exact = QCheckBox("Break on any failure"), QCheckBox("Whole path")
        self._remove = IconButton("minus", "Remove the breakpoint", self._remove_current)
        self._completer: tuple[Plan, PathCompleter] | None = None
        self._drawn: object = None
        self._in_form: Mark | None = None
        self._selectors: dict[str, TextEditor] = {
            "path": PathEditor(Setting("Path", {}), self._path_completer),
            "name": _NameField("Name", lambda: (node.name for node in self._nodes())),
            "type": _NameField("Type", lambda: (node.type_name for node in self._nodes())),
            "template": _NameField("Template", lambda: (name for node in self._nodes() for name in node.templates)),
            "name_regex": TextEditor(Setting("Name regex", {"x-placeholder": "any"}), FormContext()),
            "where": ExpressionEditor(Setting("Where", {"x-placeholder": 'such as name != "judge"'}), WhereContext()),
        }
        hint = {"x-placeholder": "always; or such as iteration == 3"}
        self.condition = ExpressionEditor(Setting("Condition", hint), KnownFields(self._known_fields))
        self._problem, self._form = Message(), QWidget()
        self._lay_out()
        self._connect()
        self.follow_workspace()

    def _lay_out(self) -> None:
        self._hint = label(
            "F9 sets a breakpoint on the selected node; Shift+F9 on every instance of it.", "muted", wrap=True
        )
        grid, fields = QGridLayout(self._form), self._selectors
        grid.setContentsMargins(0, 0, 0, 0)
        lines = [
            {"Condition": row(self.condition)},
            {"Path": row(fields["path"], self._exact)},
            {"Where": row(fields["where"])},  # Not last, or a low panel would cut off its syntax error.
            {"Name": row(fields["name"]), "Regex": row(fields["name_regex"])},
            {"Type": row(fields["type"]), "Template": row(fields["template"])},
        ]
        for number, line in enumerate(lines):
            for index, (title, cell) in enumerate(line.items()):
                grid.addWidget(label(title, "muted"), number, 2 * index)
                grid.addLayout(cell, number, 2 * index + 1, 1, 3 if len(line) == 1 else 1)
        area = QScrollArea(widgetResizable=True)
        area.setWidget(holding(column(self._hint, self._form, None, margin=8)))
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        top = row(
            self._on_failure, None, Link("Add by selector", self._add, icon="plus"), self._remove, margin=(8, 3, 2, 3)
        )
        self._problem.setContentsMargins(8, 4, 8, 4)  # Under the list, since the form fills a low panel.
        left = holding(column(top, self.list, self._problem, spacing=0))
        self.setLayout(row(split((left, 1), (area, 1))))

    def _connect(self) -> None:
        self._on_failure.clicked.connect(lambda: self.launcher.window.commands.trigger("run.break_on_failure"))
        self.list.currentItemChanged.connect(self.refresh)
        self.list.itemChanged.connect(self._switch_on_or_off)
        self.list.itemActivated.connect(self._reveal)
        self._exact.clicked.connect(self._apply)
        for field in (*self._selectors.values(), self.condition):
            field.finished.connect(self._apply)

    def attach(self, session: Session) -> None:
        super().attach(session)
        self._in_form = None
        self.listen(self.launcher[session].breakpoints.condition_wanted, partial(self._open, field=self.condition))
        self.listen(session.committing, self._apply)

    @property
    def _index(self) -> int:
        return self.list.currentIndex().row()

    @property
    def _mark(self) -> Mark | None:
        marks = self.controller.breakpoints.marks if self.controller else []
        return marks[self._index] if 0 <= self._index < len(marks) else None

    def draw(self, controller: RunController) -> None:
        breakpoints, plan = controller.breakpoints, controller.session.plan
        self._on_failure.setChecked(breakpoints.on_failure)
        if (state := (breakpoints.marks, plan)) != self._drawn:
            self._drawn, index = state, self._index
            with QSignalBlocker(self.list):
                self.list.clear()
                self.list.addTopLevelItems([_item(mark, plan) for mark in breakpoints.marks])
                self._choose(min(max(index, 0), len(breakpoints.marks) - 1))
        mark = self._mark
        self._remove.setEnabled(mark is not None)
        self._form.setVisible(mark is not None)
        self._hint.setVisible(mark is None)
        self._problem.say(_problem_of(mark, plan) if mark else "")
        if mark and mark != self._in_form:
            self._fill_form(mark)

    def draw_progress(self, controller: RunController) -> None:
        """Nothing here follows a run."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and not holds_focus(self._form):
            self._remove_current()
        else:
            super().keyPressEvent(event)

    def _choose(self, index: int) -> None:
        self.list.setCurrentIndex(self.list.model().index(index, 0))

    def _fill_form(self, mark: Mark) -> None:
        self._in_form = mark
        for key, field in self._selectors.items():
            field.set_value(mark.select.get(key, UNSET))
            field.setEnabled(not mark.declaration)
        self._exact.setChecked(bool(mark.select.get("exact")))
        self._exact.setEnabled(not mark.declaration)
        self.condition.set_value(mark.condition)
        self.condition.refresh()

    def _apply(self) -> None:
        """The form's breakpoint may no longer be the chosen one: a click on the list comes before the focus leaves."""
        breakpoints, mark = self.controller.breakpoints if self.controller else None, self._in_form
        if breakpoints is None or mark is None or mark not in breakpoints.marks:
            return
        select: dict[str, Json] = {
            key: text for key, field in self._selectors.items() if (text := field.text().strip())
        }
        if self._exact.isChecked() and "path" in select:
            select["exact"] = True
        if (select, condition := self.condition.text().strip()) != (mark.select, mark.condition):
            index = breakpoints.marks.index(mark)
            breakpoints.update(index, select=select, condition=condition)
            self._in_form = breakpoints.marks[index]

    def _add(self) -> None:
        if controller := self.controller:
            kind = agent_types(controller.session.plan.nodes.values())[0]
            controller.breakpoints.replace_all([*controller.breakpoints.marks, Mark(select={"type": kind})])
            self._open(len(controller.breakpoints.marks) - 1, self._selectors["path"])

    def _open(self, index: int, field: TextEditor) -> None:
        if controller := self.controller:
            self.draw(controller)
            self._choose(index)
            self.draw(controller)
            field.setFocus()

    def _remove_current(self) -> None:
        if self.controller:
            marks = self.controller.breakpoints.marks
            self.controller.breakpoints.replace_all([mark for index, mark in enumerate(marks) if index != self._index])

    def _switch_on_or_off(self, item: QTreeWidgetItem) -> None:
        if self.controller:
            is_on = item.checkState(0) == Qt.CheckState.Checked
            self.controller.breakpoints.update(self.list.indexOfTopLevelItem(item), enabled=is_on)

    def _matches(self) -> list[str]:
        return self.controller.breakpoints.matches(self._mark) if self.controller and self._mark else []

    def _reveal(self) -> None:
        if self.session and (paths := self._matches()):
            self.session.reveal(paths[0])

    def _nodes(self) -> Iterable[PlannedNode]:
        return self.session.plan.nodes.values() if self.session else ()

    def _known_fields(self) -> Mapping[str, str]:
        paths = self._matches()
        fields = fields_reaching(self.session.plan, paths[0]).fields if self.session and paths else {}
        return {**dict.fromkeys(fields, ""), "round": "the round of the cycle or loop around it"}

    def _path_completer(self) -> PathCompleter:
        assert self.session is not None
        if self._completer is None or self._completer[0] is not self.session.plan:
            self._completer = (self.session.plan, PathCompleter([self.session.plan.root]))
        return self._completer[1]


def _problem_of(mark: Mark, plan: Plan) -> str:
    try:
        return "" if mark.paths(plan) else "It matches no node."
    except StudioError as error:
        return f"It is not in use: {error}"


def _item(mark: Mark, plan: Plan) -> QTreeWidgetItem:
    try:
        count = counted(len(paths := mark.paths(plan)), "node")
    except StudioError:
        count, paths = "invalid", []
    item = QTreeWidgetItem([mark.title, f"if {mark.condition}" if mark.condition else "", count])
    item.setCheckState(0, Qt.CheckState.Checked if mark.enabled else Qt.CheckState.Unchecked)
    item.setForeground(2, theme.color("muted" if paths else "warning"))
    return item

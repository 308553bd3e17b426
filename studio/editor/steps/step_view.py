"""The step that is looked at: its round, input, output and model calls."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QSizePolicy, QStackedWidget, QTabBar, QWidget

from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.spans import is_inside
from studio.base.values import Json
from studio.editor.forms.widgets import Combo, IconButton, Menu
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import ElidedLabel, column, plain_tooltip, row
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.recording import Draft
from studio.editor.steps import pages
from studio.editor.steps.input_view import InputView
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.engine.control import Stop
from studio.engine.log.trace import SpanRecord

INPUT, OUTPUT, CHANGES, CALLS = "Input", "Output", "Changes", "Model"
_TABS = {
    INPUT: "The fields that it gets",
    OUTPUT: "What it wrote, or its error",
    CHANGES: "Its changes as a difference; before it runs, those of the step before",
    CALLS: "Requests, thinking, replies, tool calls and retries; before it runs, the request that it will send",
}
_COMMANDS = ("run.fork_here", "run.alone", "run.pin")
_MOST_ROUNDS = 200


class StepView(QWidget):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher = launcher
        self.rounds, self.tabs = Combo("Round"), QTabBar(expanding=False, usesScrollButtons=False)
        self.input, self.report = InputView(), Report("Step")
        self.raw = IconButton("code-json", "Show requests and replies as raw JSON", self.draw)
        self.raw.setCheckable(True)
        self._more = IconButton("dots-horizontal", "More for this step", self._show_menu)
        self._facts = ElidedLabel(role="muted")
        self._listed: list[tuple[SpanRecord, str]] = []
        self._drawn: tuple[object, ...] = ()
        self._previewed: tuple[Stop, dict[str, Json]] | None = None
        self._preview: Json | StudioError = None
        self._lay_out()
        self._is_at_stop, self._other_tab = False, list(_TABS).index(INPUT)
        """A step that is paused and one that has run each keep the tab that was last chosen for them."""
        self.tabs.setCurrentIndex(list(_TABS).index(OUTPUT))
        self.tabs.currentChanged.connect(self.draw)
        self.rounds.activated.connect(self._choose_round)
        self.input.edited.connect(self._edit)
        self.input.typed.connect(self._keep_draft)
        self.input.leaving.connect(self._leave_draft)
        self.input.field_chosen.connect(self._light)
        self.input.add_button.clicked.connect(lambda: launcher.workspace.spawn(self._add_field()))

    def _lay_out(self) -> None:
        self.tabs.setAccessibleName("Parts of the step")
        self.tabs.setStyleSheet("QTabBar::tab { padding: 5px 6px 4px; }")
        for name, about in _TABS.items():
            self.tabs.setTabToolTip(self.tabs.addTab(name), about)
        self.rounds.setMaximumWidth(260)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.input)
        self._pages.addWidget(self.report)
        header = row(self.rounds, self.tabs, (self._facts, 1), self.raw, self._more, margin=(4, 2, 2, 2), spacing=4)
        header.setStretch(0, 20)  # Where room is short, the round matters more than its time.
        self._facts.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._facts.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(column(header, self._pages, spacing=0))

    @property
    def _tab(self) -> str:
        return self.tabs.tabText(self.tabs.currentIndex())

    def draw(self) -> None:
        controller = self._launcher.current
        record = controller.focused if controller else None
        if controller is None or controller.recording is None or record is None:
            return
        secrets, stop = controller.recording.secrets, controller.focused_stop
        if self._is_at_stop != (stop is not None):
            self._is_at_stop, wanted, self._other_tab = stop is not None, self._other_tab, self.tabs.currentIndex()
            self.tabs.setCurrentIndex(wanted)
        self._list_rounds(controller.shown.trace.by_path[record.path], record)
        took = words.duration(controller.shown.seconds(record)) if record.ended and not record.reused else ""
        self._facts.setText(words.joined(took, words.tokens(record.usage), words.cost(record.usage)))
        self.raw.setEnabled(self._tab == CALLS)
        self._pages.setCurrentWidget(self.input if self._tab == INPUT else self.report)
        if self._tab == INPUT:
            can_fork = record.start and controller.recording is controller.whole_run and not controller.live
            verb = "Set value" if stop else "Fork with this value" if can_fork else ""
            self.input.add_button.setVisible(stop is not None)
            self.input.show_input(record.span, values_of(record, stop), _remarks(record, stop), secrets, verb)
        else:
            self._draw_report(controller, record, stop, secrets)

    def _draw_report(self, controller: RunController, record: SpanRecord, stop: Stop | None, secrets: Secrets) -> None:
        if stop and self._tab == CALLS:
            self._ask_for_preview(stop)
        subject = (record.span, self._tab)
        grown = (
            record.status,
            len(record.notes),
            len(record.text),
            len(record.thinking),
            stop and dict(stop.edits),
            self._preview,
        )
        if (state := (subject, record, self.raw.isChecked(), grown)) == self._drawn:
            return
        self._drawn, page = state, Page(secrets)
        if self._tab == CALLS:
            self._write_calls(page, record, stop)
        elif stop and stop.reason == "failure":
            page.heading("Error")
            page.say(stop.error, "error")
        elif self._tab == CHANGES and not record.ended and (before := _step_before(controller, record)):
            page.say(f"The last changes, by {words.step_name(before.span)}:")
            pages.write_output(page, before, as_difference=True)
        else:
            pages.write_output(page, record, as_difference=self._tab == CHANGES)
        self.report.show_page(page, subject, grows=record.status == "running")

    def _write_calls(self, page: Page, record: SpanRecord, stop: Stop | None) -> None:
        pages.write_calls(page, record, raw=self.raw.isChecked())
        if stop and isinstance(self._preview, StudioError):
            page.say(f"The request cannot be made: {self._preview}", "error")
        elif stop and self._preview is not None:
            pages.write_request(page, self._preview, "About to send", raw=self.raw.isChecked())
        elif not page.lines:
            page.say("No request in this step.")

    def _ask_for_preview(self, stop: Stop) -> None:
        async def fetch() -> None:
            try:
                preview = await stop.preview()
            except Exception as error:  # The node's own code runs here, and will fail the same way when it goes on.
                preview = StudioError(str(error))
            if self._previewed is wanted:
                self._preview = preview
                self.draw()

        wanted = (stop, dict(stop.edits))
        if wanted != self._previewed:
            self._previewed, self._preview = wanted, None
            self._launcher.workspace.spawn(fetch())

    def _list_rounds(self, rounds: Sequence[SpanRecord], current: SpanRecord) -> None:
        start = max(0, min(rounds.index(current) - _MOST_ROUNDS // 2, len(rounds) - _MOST_ROUNDS))
        listed = [(record, str(record.status)) for record in rounds[start : start + _MOST_ROUNDS]]
        if listed != self._listed and not self.rounds.view().isVisible():
            self._listed = listed
            self.rounds.clear()
            for record, status in listed:
                self.rounds.addItem(theme.status_icon(status), words.round_name(record.span), record.span)
            self.rounds.view().setMinimumWidth(self.rounds.view().sizeHintForColumn(0) + 24)
        self.rounds.setCurrentIndex(self.rounds.findData(current.span))
        self.rounds.setToolTip(plain_tooltip(f"{words.step_name(current.span)}: {current.status}"))

    def _choose_round(self, index: int) -> None:
        if controller := self._launcher.current:
            record = self._listed[index][0]
            controller.focus(record.span, record.path, reveal=False)

    def _edit(self, field: str, value: Json) -> None:
        controller = self._launcher.current
        self._keep_draft(None)
        if controller and (stop := controller.focused_stop):
            stop.edit(field, value)
            controller.changed.emit()
        elif controller and (record := controller.focused):
            self._launcher.fork(controller.session, edits={record.span: {field: value}})

    def _keep_draft(self, draft: Draft | None) -> None:
        if (controller := self._launcher.current) and controller.recording:
            controller.recording.draft = draft

    def _leave_draft(self) -> None:
        """In a paused run it is set. No fork may use a value that is out of sight."""
        controller = self._launcher.current
        if controller and controller.live:
            self._launcher.workspace.attempt(controller.live.set_draft)
            controller.changed.emit()
        self._keep_draft(None)

    def _light(self, field: str) -> None:
        if controller := self._launcher.current:
            controller.session.select_field(field)

    async def _add_field(self) -> None:
        name = await dialogs.ask_text(self, "Add a Field", "The name of the field")
        if name and self._launcher.current and (stop := self._launcher.current.focused_stop):
            if name not in stop.values:
                self._edit(name, None)
            self.draw()
            self.input.begin_editing(name)

    def _show_menu(self) -> None:
        menu, commands = Menu(self), self._launcher.window.commands
        commands.refresh()
        menu.addActions([commands[name] for name in _COMMANDS])
        menu.addSeparator()
        menu.item(f"Copy {self._tab} as JSON", self._copy)
        menu.show_below(self._more)

    def _copy(self) -> None:
        controller = self._launcher.current
        if controller and controller.recording and (record := controller.focused):
            stop = controller.focused_stop
            parts = {
                INPUT: values_of(record, stop),
                OUTPUT: record.output if record.has_result else {"error": record.error},
                CHANGES: record.deltas,
                CALLS: self._preview if stop and not record.notes else pages.notes_as_json(record.notes),
            }
            QApplication.clipboard().setText(controller.recording.secrets.dumps(parts[self._tab], indent=2))


def values_of(record: SpanRecord, stop: Stop | None) -> dict[str, Json]:
    """All that a step can read."""
    return stop.values if stop else {**record.attributes, **record.input}


def _remarks(record: SpanRecord, stop: Stop | None) -> dict[str, str]:
    fields = stop.state.fields if stop else record.input
    around = {key: "attribute" for key in values_of(record, stop) if key not in fields}
    return {**around, **dict.fromkeys(stop.edits if stop else record.edits, "edited")}


def _step_before(controller: RunController, record: SpanRecord) -> SpanRecord | None:
    """The latest to finish in its container, so that a parallel branch elsewhere is not taken for it."""
    trace, body = controller.shown.trace, record.span.rpartition(">")[0]
    earlier = trace.events[: controller.shown.extents[record.span][0]]
    spans = [event.span for event in earlier if event.event == "node_finished"]
    span = next((each for each in reversed(spans) if is_inside(each, body)), spans[-1] if spans else "")
    return trace.spans.get(span)

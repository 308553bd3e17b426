"""The input on the left; on the right an open question, else the clicked node, else the result."""

from functools import partial

from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

from studio.base.problems import counted
from studio.base.values import Json
from studio.editor.forms.widgets import Command, IconButton, Link
from studio.editor.kit.widgets import column, holding, row, split
from studio.editor.run_panel.input_form import InputForm
from studio.editor.run_panel.notice_bar import NoticeBar
from studio.editor.run_panel.questions import Questions
from studio.editor.run_panel.status import StatusLine
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.progress import streamed
from studio.editor.runs.recording import Recording
from studio.editor.sessions.session import Session
from studio.editor.steps.input_view import InputView
from studio.editor.steps.page import Page
from studio.editor.steps.pages import write_fields
from studio.editor.steps.panel import RunningPanel
from studio.editor.steps.report import Report
from studio.editor.steps.step_view import OUTPUT, StepView
from studio.engine.execution.scope import Ask
from studio.engine.log.trace import Trace

_MOST_STREAMS = 3
_STREAM_TAIL = 12_000
_SHARED_TAIL = 200


class RunPanel(RunningPanel):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.form, self.notice, self.status = InputForm(), NoticeBar(), StatusLine()
        self.questions, self.step, self.result = Questions(), StepView(launcher, OUTPUT), Report("Result")
        self._links = [Link() for _ in range(5)]
        self._copy = IconButton("content-copy", "Copy the result as JSON", self._copy_result)
        self.tree, self._as_tree = (
            InputView(),
            IconButton("file-tree", "Show the result as a tree of plain values", self.refresh),
        )
        self._as_tree.setCheckable(True)
        self.tree.add_button.hide()
        self._written: object = None
        self._front: QWidget | None = None
        self._pages = QStackedWidget()
        for page in (self.result, self.tree, self.step, self.questions):
            self._pages.addWidget(page)
        header = holding(
            row(self.status, None, *self._links, self._as_tree, self._copy, margin=(8, 3, 2, 3), spacing=10)
        )
        header.setFixedHeight(28)
        right = holding(column(header, self._pages, spacing=0))
        self.setLayout(column(self.notice, (split((self.form, 3), (right, 7)), 1), spacing=0))
        for link in self._links:
            link.hide()
        self.notice.dismissed.connect(self._dismiss)
        self.form.field_chosen.connect(self._light)
        self.tree.field_chosen.connect(self._light)
        self.questions.located.connect(self._locate)
        self.workspace.mode_changed.connect(self.refresh)
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        super().attach(session)
        self.listen(session.problems_changed, self.refresh)

    def draw(self, controller: RunController) -> None:
        if not controller.session.planner.busy:  # Until then, finding the fields of a large graph would be done here.
            self.form.show_inputs(controller.inputs)
        self.form.setEnabled(self.form.inputs is controller.inputs)
        self.notice.show_notice(controller.notice)
        self._front = None
        self.draw_progress(controller)

    def draw_progress(self, controller: RunController) -> None:
        recording, questions = controller.recording, controller.questions
        self.status.show_run(controller, next_mode=self.workspace.mode)
        self.questions.show_questions(questions, controller.secrets)
        shows_step = controller.focused is not None and not controller.prefers_result
        asks = questions and (controller.live or not shows_step)
        page: QWidget = self.questions if asks else self.step if shows_step else self.result
        has_output = page is self.result and recording is not None and recording.trace.output is not None
        if has_output and recording and self._as_tree.isChecked():
            page = self.tree
            self.tree.show_input(recording.id, _latest_first(recording.trace), {}, recording.secrets, "")
        if page is not self._front:
            self._front = page
            self._pages.setCurrentWidget(page)
            self._copy.setVisible(has_output)
            self._as_tree.setVisible(has_output)
            self._offer_links(controller)
        if page is self.step:
            self.step.draw()
        elif page is self.result:
            self._draw_result(recording)

    def _draw_result(self, recording: Recording | None) -> None:
        is_alive = recording is not None and recording.alive
        subject = (recording, is_alive, 0 if recording is None or is_alive else len(recording.trace.events))
        if is_alive or subject != self._written:
            self._written = subject
            self.result.show_page(_result_page(recording), subject, grows=is_alive)

    def _offer_links(self, controller: RunController) -> None:
        recording, commands = controller.recording, self.launcher.window.commands
        step = (recording and recording.trace.spans.get(recording.failed_span)) or controller.focused
        links: list[tuple[str, Command]] = []
        if self._pages.currentWidget() is self.step:
            links.append(("Show the result", partial(controller.show_result, True)))
        elif step and self._pages.currentWidget() is self.result:
            links.append((f"Go to {words.round_name(step.span)}", partial(controller.focus, step.span, step.path)))
        if commands["run.resume"].isEnabled():
            links.append(("Resume", partial(commands.trigger, "run.resume")))
        if recording and recording.forked_from and commands["run.compare"].isEnabled():
            links.append(("Compare", partial(commands.trigger, "run.compare")))
        if commands["run.fork"].isEnabled():
            links.append(("Fork", partial(commands.trigger, "run.fork")))
        if pins := controller.pins.in_use():
            links.append((f"Remove {counted(len(pins), 'pin')}", partial(commands.trigger, "run.unpin_all")))
        for link, (caption, command) in zip(self._links, links, strict=False):
            link.point(caption, command)
            link.setToolTip(_TIPS.get(caption, ""))
        for index, link in enumerate(self._links):
            link.setVisible(index < len(links))

    def _light(self, field: str) -> None:
        if self.session:
            self.session.select_field("" if field == self.session.field else field)

    def _dismiss(self) -> None:
        if self.controller:
            self.controller.say(None)

    def _locate(self, ask: Ask) -> None:
        if self.controller:
            self.controller.focus(ask.span, ask.path)

    def _copy_result(self) -> None:
        if self.controller and (recording := self.controller.recording):
            QApplication.clipboard().setText(recording.secrets.dumps(recording.trace.output, indent=2))


_TIPS = {
    "Resume": "Go on where it stopped, with the graph as it was then.",
    "Fork": "Run the graph as it is now, reusing every result that your changes leave alone.",
    "Compare": "Compare this fork with its original, node by node.",
}


def _result_page(recording: Recording | None) -> Page:
    page = Page(recording.secrets if recording else None)
    if recording is None:
        page.say("Press F5 to run. F9 sets a breakpoint on the selected node, and F11 starts step by step.")
    elif recording.alive:
        _write_streams(page, recording)
    elif recording.trace.output is not None:
        write_fields(page, _latest_first(recording.trace))
        if not recording.trace.output:
            page.say("No field reached EXIT.")
    elif recording.status in ("stopped", "interrupted"):
        page.say("The finished steps are kept. Resume goes on from there, and repeats none of them.")
    else:
        page.say(recording.trace.error, "error" if recording.status == "failed" else "warning")
    return page


def _latest_first(trace: Trace) -> dict[str, Json]:
    """The result, led by what was written last. Fields that came with the input follow."""
    output, order = trace.output or {}, dict[str, None]()
    for event in reversed(trace.events):
        if len(order) == len(output):
            break
        if event.event == "node_finished" and not trace.spans[event.span].is_container:
            order.update((key, None) for _, key, _ in trace.spans[event.span].deltas if key in output)
    return {key: output[key] for key in (*order, *output)}


def _write_streams(page: Page, recording: Recording) -> None:
    spans = sorted(recording.progress.working)
    if len(spans) > _MOST_STREAMS:
        page.say(f"{len(spans):,} nodes are running. Click one to read its reply as it comes.")
        return
    tail = _STREAM_TAIL if len(spans) == 1 else _SHARED_TAIL
    step = tail // 2  # The start moves seldom, so that most updates only add to the end.
    for span in spans:
        record = recording.trace.spans[span]
        is_thinking = bool(record.thinking and not record.text)
        page.heading(words.step_name(span), "thinking" if is_thinking else "")
        if text := streamed(record.text or record.thinking, recording.secrets):
            shown = text if len(text) <= tail else "…" + text[(len(text) // step - 1) * step :]
            page.value(shown, "aside" if is_thinking else "")

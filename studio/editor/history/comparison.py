"""Two runs side by side, node by node."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QSizePolicy, QWidget

from studio.base.code import in_thread
from studio.base.values import Json
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import ElidedLabel, column, holding, label, push_button, row, split
from studio.editor.kit.wording import capitalized, spaced
from studio.editor.runs import figures as words
from studio.editor.runs.recording import Recording
from studio.editor.runs.stored import StoredRun
from studio.editor.steps.page import Page
from studio.editor.steps.pages import requests_of, write_output
from studio.editor.steps.report import Report
from studio.editor.window.window import Window
from studio.engine.log.trace import Difference, SpanRecord, compare
from studio.exchange.diff.runs import Changed, changed_settings

_LOOKS = {
    "same": ("equal", "muted"),
    "changed": ("not-equal-variant", "warning"),
    "request changed": ("approximately-equal", "warning"),
    "only in A": ("minus", "error"),
    "only in B": ("plus", "success"),
}
_MOST_LISTED = 5000


async def compare_runs(window: Window, first_id: str, second_id: str, names: Sequence[str] = ("", "")) -> None:
    """`names` stand in for the graphs'. Raises `StudioError` if one of them cannot be read."""

    def read() -> tuple[StoredRun, StoredRun, list[tuple[Difference, str]], list[Changed]]:
        first, second = (StoredRun.load(window.workspace.store, each) for each in (first_id, second_id))
        steps = compare(first.recording.trace, second.recording.trace)
        if first.recording.only or second.recording.only:
            steps = (step for step in steps if step.first and step.second)
        return first, second, [(step, _verdict(step)) for step in steps], changed_settings(first.setup, second.setup)

    Comparison(window, *await in_thread(read), names).show()


class Comparison(QDialog):
    def __init__(
        self,
        parent: QWidget,
        first: StoredRun,
        second: StoredRun,
        steps: list[tuple[Difference, str]],
        settings: list[Changed],
        names: Sequence[str],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Compare Runs")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(min(1160, parent.width() - 80), min(720, parent.height() - 80))
        self._runs, self._steps = (first.recording, second.recording), steps
        self._listed: list[Difference] = []
        self._settings = settings
        self.list, self.report = RowList("Steps"), Report("Differences")
        self._only_changed = QCheckBox("Only differences")
        counts = Counter(verdict for _, verdict in steps)
        tally = ElidedLabel(words.joined(*(f"{counts[name]:,} {name}" for name in _LOOKS if counts[name])), "muted")
        right = holding(
            column(
                row(_title("A", first, "error", names[0]), _title("B", second, "success", names[1]), margin=10),
                self.report,
                spacing=0,
            )
        )
        close = push_button("Close", self.close)
        body = split((self.list, 1), (right, 3))
        self.setLayout(column((body, 1), row(tally, None, self._only_changed, close, margin=8, spacing=12), spacing=0))
        self.list.currentRowChanged.connect(self._show_step)
        self._only_changed.toggled.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        steps = [each for each in self._steps if each[1] != "same" or not self._only_changed.isChecked()][:_MOST_LISTED]
        self.list.clear()
        self._listed = [step for step, _ in steps]
        self.list.add_row(Row("Settings, input and result", icon=theme.icon("flag-checkered")))
        for step, verdict in steps:
            icon, tone = _LOOKS[verdict]
            mark = "reused" if verdict == "same" and step.second and step.second.reused else verdict
            self.list.add_row(Row(words.step_name(step.span), "", theme.icon(icon, tone), mark, tone))
        differing = (n for n, (step, verdict) in enumerate(steps, 1) if verdict != "same" and not _is_container(step))
        self.list.setCurrentRow(0 if self._settings else next(differing, 0))

    def _show_step(self, index: int) -> None:
        page = Page()
        if index == 0:
            for change in self._settings:
                where = spaced(change.where) if change.is_path else capitalized(change.where)
                _write_differences(page, where, change.first, change.second, "not set")
            first, second = (run.trace for run in self._runs)
            _write_differences(page, "Input", first.input, second.input)
            _write_differences(
                page, "Result", first.output or {"error": first.error}, second.output or {"error": second.error}
            )
            if not page.lines:
                page.say("Both runs had the same settings, the same input and the same result.")
        elif index > 0:
            self._write_step(page, self._listed[index - 1])
        self.report.show_page(page, index)

    def _write_step(self, page: Page, step: Difference) -> None:
        first, second = step.first, step.second
        facts = (
            _facts(record, run) if record else "did not run"
            for record, run in zip((first, second), self._runs, strict=True)
        )
        page.columns(*facts)
        if first and second:
            _write_differences(page, "Request", *_requests(first, second))
            _write_differences(page, "Output", _outcome(first), _outcome(second))
            _write_differences(page, "Input", first.input, second.input)
        if (not first or not second or step.verdict == "same") and (record := second or first):
            page.heading("Output", "the same in both" if first and second else "")
            write_output(page, record)


def _is_container(step: Difference) -> bool:
    return any(record and record.is_container for record in (step.first, step.second))


def _verdict(step: Difference) -> str:
    if step.first and step.second and step.verdict == "same" and operator.ne(*_requests(step.first, step.second)):
        return "request changed"
    return step.verdict.replace("first", "A").replace("second", "B")


def _title(letter: str, run: StoredRun, tone: str, name: str) -> QWidget:
    summary, recording = run.summary, run.recording
    facts = words.joined(
        name or summary.name,
        words.clock_time(summary.started),
        words.status_words(summary.status),
        summary.mode != "live" and summary.mode,
        words.duration(recording.seconds),
        words.tokens(recording.trace.usage),
        words.cost(recording.trace.usage),
    )
    line = holding(row(label(letter, tone), ElidedLabel(facts), None))
    line.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return line


def _facts(record: SpanRecord, run: Recording) -> str:
    took = "reused" if record.reused else "pinned" if record.pinned else words.duration(run.progress.seconds(record))
    return words.joined(record.status, took, words.tokens(record.usage))


def _requests(first: SpanRecord, second: SpanRecord) -> tuple[dict[str, Json], dict[str, Json]]:
    """A pinned step sent nothing, which is no change to its request."""
    return ({}, {}) if first.pinned or second.pinned else (_request(first), _request(second))


def _request(record: SpanRecord) -> dict[str, Json]:
    """The first request, with each message as a field."""
    body = next((each for each in requests_of(record) if isinstance(each, dict)), {})
    messages = {f"{n}. {each.get('role')}": each.get("content") for n, each in enumerate(body.get("messages", ()), 1)}
    return {**{key: value for key, value in body.items() if key != "messages"}, **messages}


def _outcome(record: SpanRecord) -> dict[str, Json]:
    output = record.output
    written = {key: output.get(key) for _, key, _ in record.deltas}
    others = {"(error)": record.error, "(next)": record.end.get("next")}
    return {**written, **{key: value for key, value in others.items() if value}}


def _write_differences(
    page: Page, part: str, first: Mapping[str, Json], second: Mapping[str, Json], absent: str = "not there"
) -> None:
    for key in {**first, **second}:
        if key not in first or key not in second or first[key] != second[key]:
            page.heading(f"{part}: {key}", "" if key in first and key in second else f"only in {'AB'[key in second]}")
            page.side_by_side(first.get(key, f"({absent})"), second.get(key, f"({absent})"))

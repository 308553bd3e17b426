"""Makes rows of past runs, and asks what the right answer would have been."""

from collections.abc import Sequence

from PySide6.QtWidgets import QCheckBox

from studio.base.code import in_thread
from studio.base.file_values import by_name
from studio.base.problems import StudioError
from studio.base.values import thaw
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form
from studio.editor.experiments.rows import Row, add, ask_row
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.engine.log.trace import Trace
from studio.rows.conversations import CONVERSATION, messages_of, row_of_run
from studio.rows.experiments.survey import one_line
from studio.store.summary import RunSummary

_EXPECTED, _SCORE = "expected", "right"
_JUDGE = "Does the reply agree with the right answer, in all that matters?\n\nReply: {reply}\n\nRight answer: {right}"
_MOST_MESSAGES = 20


async def add_runs(desk: Desk, run_ids: Sequence[str]) -> None:
    """Each run's input becomes a row, with the conversation before it."""
    desk.require_editable()
    store, plan = desk.workspace.store, desk.tab.plan
    runs = await in_thread(lambda: [(store.summary(run_id), store.trace(run_id)) for run_id in run_ids])
    rows = await in_thread(lambda: [row_of_run(store, run, trace, plan) for run, trace in runs])
    if not all(rows):
        raise StudioError("That run had no input that this graph takes, so it gives no row.")
    desk.window.show_dock("experiments")
    if len(rows) == 1 and (desk.file.draft_spec.expect or runs[0][0].rating == "down"):
        await _add_corrected(desk, rows[0], *runs[0])
    else:
        await add(desk, rows)


async def _add_corrected(desk: Desk, row: Row, run: RunSummary, trace: Trace) -> None:
    """An experiment that has nothing yet gets a column for the answer and a judge, so that it is ready to run."""
    spec, taken = desk.file.draft_spec, {*row, *desk.subject().inputs, *_written(trace)}
    expect = spec.expect or [_EXPECTED if _EXPECTED not in taken else f"{_EXPECTED}_answer"]
    form = Form(desk.window, "Add the Run as a Row", "Fill in what it should have answered.", "Save", 680)
    form.fields.addRow(_account(row, run, trace))
    judged = QCheckBox("Let a model judge whether a reply agrees with it")
    judged.setChecked(is_new := not spec.scores and "rows" not in desk.file.data)
    ticks = [is_new]
    judged.toggled.connect(ticks.append)  # The box goes with its dialog.
    given = {name: value for name, value in row.items() if name != CONVERSATION}
    typed = await ask_row(form, given, expect, below=judged if is_new else None, needs_answer=run.rating == "down")
    if typed is None:
        return
    await add(desk, [row | typed])
    fields = trace.reply_fields or ()
    question = _JUDGE.format(reply=f"{{{fields[0] if len(fields) == 1 else 'output'}}}", right=f"{{{expect[0]}}}")
    scores = {"scores": {_SCORE: {"judge": question}}} if ticks[-1] else {}
    desk.edit(desk.file.with_keys(expect=list(expect), **scores))


def _written(trace: Trace) -> Row:
    output, given = thaw(dict(trace.output or {})), thaw(dict(trace.input))
    return {name: value for name, value in output.items() if name not in given or given[name] != value}


def _account(row: Row, run: RunSummary, trace: Trace) -> Report:
    report, page, before = Report("The run"), Page(None), messages_of(row.get(CONVERSATION))
    if run.comment:
        page.heading(f"Rated {run.rating}")
        page.value(run.comment)
    page.heading("The run gave")
    written = _written(trace)
    page.value((one_line(written) if len(written) > 1 else trace.reply) or trace.error or "no result")
    if before:
        page.heading("The conversation before it", "goes with the row")
    for message in before[-_MOST_MESSAGES:]:
        page.say(f"{'Asked' if message['role'] == 'user' else 'Replied'}: {by_name(message['content'])}")
    report.show_page(page)
    report.setMinimumHeight(260 if before else 130)
    return report

"""How an experiment runs, and where its results can be written."""

import math
import tempfile
from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QSpinBox

from studio.base.code import in_thread
from studio.base.files import write_atomically
from studio.base.problems import StudioError
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form
from studio.editor.experiments.running import Running
from studio.editor.kit.dialogs import ask_save_path
from studio.editor.kit.widgets import line_edit
from studio.editor.shell.saving import working_folder
from studio.engine.execution.scope import Budget
from studio.rows.experiments.file import MOST_REPEATS
from studio.rows.experiments.page import write_page
from studio.rows.experiments.reports import junit
from studio.rows.results import Results
from studio.rows.runner import Options
from studio.user.money import currency

EXPORTS = {
    ".html": "Report",
    ".xlsx": "Excel workbook",
    ".csv": "Spreadsheet",
    ".xml": "JUnit XML",
    ".jsonl": "JSON Lines",
}


async def edit_options(desk: Desk, running: Running) -> None:
    desk.require_editable()
    about = "Repeats show how much a model's answers vary. No call starts once a run has spent its budget."
    form, budget = Form(desk.window, "Repeats and Limits", about, "Save", 420), running.limits.budget or Budget()
    repeats = QSpinBox(minimum=1, maximum=MOST_REPEATS, value=desk.file.draft_spec.repeats)
    at_once = QSpinBox(minimum=1, maximum=256, value=running.limits.concurrency)
    repeats.setAccessibleName("Repeats")
    at_once.setAccessibleName("Rows at once")
    tokens, cost = line_edit("Most tokens", "no limit"), line_edit("Most cost", f"no limit, in {currency()}")
    tokens.setText(str(budget.tokens or ""))
    cost.setText(str(budget.cost or ""))
    for field in (repeats, at_once, tokens, cost):
        form.add(field.accessibleName(), field)

    def commit() -> None:
        most_tokens, most_cost = _limit(tokens), _limit(cost)
        chosen = Budget(math.ceil(most_tokens) if most_tokens else None, most_cost)
        running.limits = Options(budget=chosen if most_tokens or most_cost else None, concurrency=at_once.value())
        if repeats.value() != desk.file.draft_spec.repeats:
            desk.edit(desk.file.with_keys(repeats=repeats.value()))

    await form.ask(commit)


async def export(desk: Desk, suffix: str) -> None:
    desk.require_idle()
    await desk.settle()
    file, sheet = desk.file, desk.sheet
    if sheet.figures.outdated:
        raise StudioError("The experiment has changed since these results. Run it again first.")
    proposal = working_folder(desk.tab) / f"{file.name}.results{suffix}"
    target = await ask_save_path(desk.window, "Export", proposal, f"{EXPORTS[suffix]} (*{suffix})")
    if target is None:
        return
    if target.resolve() in [each.resolve() for each in (file.path, file.beside(file.spec.rows), desk.tab.path) if each]:
        raise StudioError(f"The export would overwrite {target.name}, which the experiment needs.")

    def write() -> None:
        with tempfile.TemporaryDirectory() as folder:
            sheet.write_to(cells := Results(target if suffix == ".jsonl" else Path(folder, "cells.jsonl")))
            if suffix == ".html":
                write_page(target, file.name, sheet.summary, cells)
            elif suffix in (".csv", ".xlsx"):
                cells.write_sheet(target, suffix)
            elif suffix == ".xml":
                write_atomically(target, junit(file.name, sheet.summary, cells))

    await in_thread(write)
    desk.workspace.notify(f"Wrote {target.name}.")


def _limit(field: QLineEdit) -> float | None:
    if not (text := field.text().strip()):
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise StudioError(f"'{field.accessibleName()}' must be a number above 0, or empty; it is '{text}'.")

"""Starts and stops a batch, and shows its progress, totals and rows."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QModelIndex, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QProgressBar, QPushButton, QTreeView, QWidget

from studio.api.batch.results import Results, Totals
from studio.api.batch.running import Batch
from studio.base.code import in_thread
from studio.base.problems import StudioError, writing
from studio.base.values import Json
from studio.editor.batch.form import BatchForm
from studio.editor.batch.survey import Choices, Survey, survey
from studio.editor.batch.table import ResultsTable
from studio.editor.debugger.install import show_run
from studio.editor.kit import preferences, theme
from studio.editor.kit.dialogs import ask_save_path, confirm
from studio.editor.kit.widgets import ElidedLabel, column, label, row
from studio.editor.runs.dry_runs import may_dry_run
from studio.editor.runs.trust import is_trusted
from studio.editor.runs.worker import on_own_loop
from studio.editor.sessions.session import Session
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window
from studio.materialize.flow import input_fields

_REMEMBERED = "batches"
_MOST_COMPARED = 3
_HINT = "Each row is one input, and its columns are the fields. Double-click a result to see its run."


class BatchPanel(SessionPanel):
    """One batch runs at a time. While it does, the panel stays with it whichever tab is shown."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self._batch: Batch | None = None
        self._owner: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._survey, self._fault = Survey(), ""
        self._surveying: asyncio.Task[None] | None = None
        self._form, self._table = BatchForm(self.workspace), ResultsTable(self)
        self._start, self._export = QPushButton(), QPushButton("Export CSV…")
        self._failures = QCheckBox("Only failures")
        self._bar = QProgressBar(textVisible=False)
        self._status = label(wrap=True)
        self._status.setMinimumWidth(1)  # Else a long path in an error would widen the dock.
        self._warning, self._withhold = label(role="warning", wrap=True), QPushButton("Keep it from the graph")
        self._warning.setMinimumWidth(1)
        self._resurvey = QTimer(self, interval=300, singleShot=True)
        self._others = [ElidedLabel(role="muted") for _ in range(_MOST_COMPARED)]
        self._view = QTreeView(rootIsDecorated=False, uniformRowHeights=True)
        self._timer = QTimer(self, interval=200)
        self._arrange()
        self._start.clicked.connect(self._start_or_stop)
        self._export.clicked.connect(lambda: self.workspace.spawn(self._write_csv()))
        self._failures.toggled.connect(self._filter)
        self._view.activated.connect(self._open_row)
        self._form.files_changed.connect(self._show_results)
        self._form.scoring_changed.connect(self._resurvey.start)
        self._resurvey.timeout.connect(self._show_results)
        self._withhold.clicked.connect(self._expect_leaked)
        self._timer.timeout.connect(self._catch_up)
        self.workspace.close_guards.append(self._may_close)
        self.workspace.on_shutdown.append(self._stop)
        self.follow_workspace()

    def _arrange(self) -> None:
        theme.set_role(self._start, "primary")
        self._bar.setMaximumHeight(6)
        self._bar.setAccessibleName("Batch progress")
        self._view.setAccessibleName("Batch results")
        self._view.setModel(self._table)
        for section, width in enumerate((48, 110, 60, 150)):
            self._view.setColumnWidth(section, width)
        controls = QWidget()
        controls.setFixedWidth(350)
        buttons = row(self._start, self._form.at_once, None, self._export)
        controls.setLayout(column(self._form, buttons, self._bar, None, margin=8))
        headline = row(self._status, self._failures)
        headline.setStretch(0, 1)
        warning = row(self._warning, self._withhold)
        warning.setStretch(0, 1)
        totals = column(headline, warning, *self._others, margin=6, spacing=2)
        self.setLayout(row(controls, column(totals, self._view, spacing=0), spacing=0))

    def attach(self, session: Session) -> None:
        self.listen(session.problems_changed, self._form.refresh)  # By then the flow of fields is worked out.
        self.listen(session.plan_changed, lambda *_: self._resurvey.start() if self.isVisible() else None)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._resurvey.start()

    def refresh(self) -> None:
        self._form.refresh()
        if self._task is None:
            self._form.restore(_remembered(self.session))

    def _show_results(self) -> None:
        out, shown = self._form.out, self._table.results
        if self._task is None and (shown is None or out != shown.path):
            self._survey = Survey()
            self._catch_up(Results(out) if out else None, anew=True)
        if self._surveying:
            self._surveying.cancel()
        if self._task is None and self.session and (rows := self._form.rows) and rows.is_file():
            self._surveying = self.workspace.spawn(self._take_survey(self.session, rows))

    async def _take_survey(self, session: Session, rows: Path) -> None:
        form, workspace = self._form, self.workspace
        plan, results = session.plan, form.alternatives()
        choices = Choices(rows, form.out, form.check, form.expect, workspace.dry_run, workspace.model)
        self._survey = await in_thread(lambda: survey(plan, choices, results, _MOST_COMPARED))
        form.offer_columns(self._survey.columns)
        self._show_state(self._fault)

    def _catch_up(self, results: Results | None = None, *, anew: bool = False) -> None:
        try:
            self._table.show(results) if anew else self._table.catch_up()
        except (StudioError, OSError) as error:
            self._show_state(str(error))
        else:
            self._show_state()

    def _show_state(self, error: str = "") -> None:
        self._fault = error
        totals, running = self._table.totals, self._task is not None
        finished = totals.done + totals.failed
        totals.rows = max(self._survey.rows, finished)
        unfinished = 0 < finished < totals.rows
        caption = "Resume" if unfinished else "Retry failures" if totals.failed else "Run batch"
        caption = "Run batch" if self._survey.outdated else caption
        self._start.setText("Stop" if running else caption)
        self._start.setEnabled(running or self._form.rows is not None)
        self._export.setEnabled(finished > 0 and not running)
        self._failures.setVisible(finished > 0)
        self._form.setEnabled(not running)
        self._form.at_once.setEnabled(not running)
        self._bar.setVisible(running or unfinished)
        self._bar.setRange(0, totals.rows)
        self._bar.setValue(finished)
        self._show_totals(error or self._survey.fault, totals if finished or running else None)
        self._show_warning()

    def _show_warning(self) -> None:
        name, path = next(iter(self._survey.leaks.items()), ("", ""))
        lines = [f"The check reads the column '{name}', which {path} sends to a model."] if name else []
        is_optional = self.session is not None and bool(name) and name not in input_fields(self.session.plan)
        self._withhold.setVisible(is_optional and self._task is None)
        if self._survey.outdated:
            lines.append("The graph, its code or the model has changed since these results.")
        self._warning.setText("\n".join(lines))
        self._warning.setVisible(bool(lines))

    def _expect_leaked(self) -> None:
        for name in list(self._survey.leaks)[:1]:
            self._form.add_expected(name)
        self._show_results()

    def _show_totals(self, error: str, totals: Totals | None) -> None:
        survey = self._survey
        model = f"{survey.model}: " if survey.model and survey.others else ""
        text, mark = f"{model}{totals}" if totals and totals.rows else survey.about or _HINT, self._form.min_pass
        missed = False
        if totals and mark and totals.checked == totals.rows > 0:
            missed = not totals.meets(mark)
            text += f". That {'is below' if missed else 'meets'} the pass mark of {mark:.0%}."
        self._status.setText(error or text)
        theme.set_role(self._status, "error" if error or missed else "" if totals else "muted")
        for index, line in enumerate(self._others):
            line.setText(survey.others[index] if index < len(survey.others) else "")
            line.setVisible(bool(line.text()))

    def _filter(self, only_failures: bool) -> None:
        self._table.only_failures = only_failures
        self._catch_up(self._table.results, anew=True)

    def _start_or_stop(self) -> None:
        if self._task:
            self.workspace.spawn(self._stop())
        elif self.session:
            self._owner, self._task = self.session, self.workspace.spawn(self._run(self.session))

    async def _run(self, session: Session) -> None:
        error = ""
        try:
            self._show_state()
            if await is_trusted(self._window, session) and (
                not self.workspace.dry_run or await may_dry_run(self._window, session)
            ):
                await self._execute(session)
        except StudioError as fault:
            error = str(fault)
        finally:
            self._timer.stop()
            self._batch = self._owner = self._task = None
            self._catch_up(self._table.results, anew=True)
        self._form.propose_results() if session is self.session else self.refresh()
        if error:
            self._show_state(error)

    async def _execute(self, session: Session) -> None:
        form, workspace = self._form, self.workspace
        rows, out, plan, document = form.rows, form.out, session.fresh_plan(), session.document
        if rows is None or out is None:
            raise StudioError("Choose a file of rows first.")
        expect, budget, before = form.expect, form.budget(), _remembered(session)
        same_check = all(before.get(name, "") == form.values()[name] for name in ("check", "expect"))
        if session.path:
            preferences.remember(
                **{_REMEMBERED: (preferences.recall(_REMEMBERED) or {}) | {str(session.path): form.values()}}
            )
        check, at_once, dry_run, model = form.check, form.concurrency, workspace.dry_run, workspace.model
        batch = await in_thread(
            lambda: Batch(
                document,
                rows,
                out,
                plan=plan,
                dry_run=dry_run,
                model=model,
                check=check,
                expect=expect,
                budget=budget,
                concurrency=at_once,
                store=workspace.store,
            )
        )
        self._batch = batch
        self._survey = replace(self._survey, rows=batch.totals.rows, fault="", leaks=batch.leaks, outdated=False)
        self._catch_up(batch.results, anew=True)
        self._timer.start()
        totals = await on_own_loop(batch.execute)
        for notice in batch.notices:
            workspace.notify(f"The batch {notice}.")
        if batch.over_budget:
            raise StudioError(f"{totals}. Stopped: {batch.over_budget}. Change the budget to go on.")
        if batch.results.path != out:
            message = f"{out.name} holds real results, so this dry run wrote {batch.results.path.name}."
            workspace.notify(message)
            return
        if totals.kept < totals.rows or batch.notices:
            return
        if not same_check:
            workspace.notify("Every row was done already, so only the check was applied again.")
        elif await confirm(self._window, "Run every row again?", f"This replaces the results in {out.name}.", "Run"):
            with writing(out):
                out.unlink()
            self._catch_up(batch.results, anew=True)
            await self._execute(session)

    async def _stop(self) -> None:
        if task := self._task:
            self._batch.stop() if self._batch else task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def _may_close(self, session: Session) -> bool:
        if session is not self._owner:
            return True
        if not await confirm(self._window, "Stop the batch?", "It can be resumed from where it stops.", "Stop"):
            return False
        await self._stop()
        return True

    def _open_row(self, index: QModelIndex) -> None:
        if run_id := self._table.line(index.row()).get("run"):
            self.workspace.spawn(show_run(self._window, run_id))
        else:
            self.workspace.notify("This row never started, so it has no run to show.")

    async def _write_csv(self) -> None:
        results = self._table.results
        if results and (
            path := await ask_save_path(self._window, "Export CSV", results.path.with_suffix(".csv"), "CSV (*.csv)")
        ):
            await in_thread(lambda: results.write_csv(path))
            self.workspace.notify(f"Wrote {path.name}.")


def _remembered(session: Session | None) -> dict[str, Json]:
    values: dict[str, Json] = (preferences.recall(_REMEMBERED) or {}).get(str(session and session.path), {})
    return values

"""Starts and stops a batch, and shows its progress, totals and rows."""

import asyncio
from contextlib import suppress

from PySide6.QtCore import QModelIndex, QTimer
from PySide6.QtWidgets import QCheckBox, QProgressBar, QPushButton, QTreeView, QWidget

from studio.api.batch import Batch
from studio.api.batch_results import Results
from studio.document.problems import StudioError
from studio.editor import preferences, theme
from studio.editor.batch.form import BatchForm
from studio.editor.batch.table import ResultsTable
from studio.editor.dialogs import ask_save_path, confirm
from studio.editor.panel import SessionPanel
from studio.editor.running import show_run
from studio.editor.running.control.worker import on_own_loop
from studio.editor.session import Session
from studio.editor.trust import is_trusted
from studio.editor.widgets import column, label, row
from studio.editor.window import Window
from studio.engine.code import in_thread

_REMEMBERED = "batches"
_HINT = "Each row is one input, and its columns are the fields. Open a result to see its run on the canvas."


class BatchPanel(SessionPanel):
    """One batch runs at a time. While it does, the panel stays with it whichever tab is shown."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self._batch: Batch | None = None
        self._owner: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._row_count = 0
        self._form, self._table = BatchForm(self.workspace), ResultsTable(self)
        self._start, self._export = QPushButton(), QPushButton("Export CSV…")
        self._failures = QCheckBox("Only failures")
        self._bar = QProgressBar(textVisible=False, maximumHeight=6)
        self._status = label(wrap=True)
        self._view = QTreeView(rootIsDecorated=False, uniformRowHeights=True)
        self._timer = QTimer(self, interval=200)
        self._arrange()
        self._start.clicked.connect(self._start_or_stop)
        self._export.clicked.connect(lambda: self.workspace.spawn(self._write_csv()))
        self._failures.toggled.connect(self._filter)
        self._view.activated.connect(self._open_row)
        self._form.files_changed.connect(self._show_results)
        self._timer.timeout.connect(self._catch_up)
        self.workspace.close_guards.append(self._may_close)
        self.workspace.on_shutdown.append(self._stop)
        self.follow_workspace()

    def _arrange(self) -> None:
        theme.set_role(self._start, "primary")
        self._bar.setAccessibleName("Batch progress")
        self._view.setAccessibleName("Batch results")
        self._view.setModel(self._table)
        for section, width in enumerate((48, 130, 60, 170)):
            self._view.setColumnWidth(section, width)
        controls = QWidget()
        controls.setFixedWidth(390)
        buttons = row(self._start, self._export, None, self._failures)
        controls.setLayout(column(self._form, buttons, self._bar, self._status, None, margin=8))
        self.setLayout(row(controls, self._view, spacing=0))

    def refresh(self) -> None:
        if self._task is None:
            remembered = preferences.recall(_REMEMBERED) or {}
            self._form.restore(remembered.get(str(self.session and self.session.path), {}))

    def _show_results(self) -> None:
        out, shown = self._form.out, self._table.results
        if self._task is None and (shown is None or out != shown.path):
            self._row_count = 0
            self._catch_up(Results(out) if out else None, anew=True)

    def _catch_up(self, results: Results | None = None, *, anew: bool = False) -> None:
        try:
            self._table.show(results) if anew else self._table.catch_up()
        except (StudioError, OSError) as error:
            self._show_state(str(error))
        else:
            self._show_state()

    def _show_state(self, error: str = "") -> None:
        totals, running = self._table.totals, self._task is not None
        finished = totals.done + totals.failed
        totals.rows = max(self._row_count, finished)
        unfinished = 0 < finished < totals.rows
        caption = "Resume" if unfinished else "Retry failures" if totals.failed else "Run batch"
        self._start.setText("Stop" if running else caption)
        self._start.setEnabled(running or self._form.rows is not None)
        self._export.setEnabled(finished > 0 and not running)
        self._form.setEnabled(not running)
        self._bar.setVisible(running or unfinished)
        self._bar.setRange(0, totals.rows)
        self._bar.setValue(finished)
        self._status.setText(error or (str(totals) if totals.rows else _HINT))
        theme.set_role(self._status, "error" if error else "" if totals.rows else "muted")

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
            if await is_trusted(self._window, session):
                await self._execute(session)
        except StudioError as fault:
            error = str(fault)
        finally:
            self._timer.stop()
            self._batch = self._owner = self._task = None
            self._catch_up()
        if error:
            self._show_state(error)

    async def _execute(self, session: Session) -> None:
        form, workspace = self._form, self.workspace
        rows, out, plan, document = form.rows, form.out, session.fresh_plan(), session.document
        if rows is None or out is None:
            raise StudioError("Choose a file of rows first.")
        if session.path:
            preferences.remember(
                **{_REMEMBERED: (preferences.recall(_REMEMBERED) or {}) | {str(session.path): form.values()}}
            )
        check, at_once, dry_run, model = form.check, form.concurrency, workspace.dry_run, workspace.model
        batch = await in_thread(
            lambda: Batch(
                document, rows, out, plan=plan, dry_run=dry_run, model=model, check=check, concurrency=at_once
            )
        )
        self._batch, self._row_count = batch, batch.totals.rows
        self._catch_up(batch.results, anew=True)
        self._timer.start()
        totals = await on_own_loop(batch.execute)
        if totals.kept == totals.rows:
            workspace.notify("Every row was done already. To run them again, name another results file.")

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

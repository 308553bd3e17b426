"""What a batch runs on, where its results go, what makes a row pass, and what it may spend."""

import glob
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QSpinBox, QWidget

from studio.api.host import MODEL_VARIABLE, make_host
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.workbooks import WORKBOOK_SUFFIXES
from studio.editor.forms.context import INPUT, Arriving, FormContext
from studio.editor.forms.scalars import ExpressionEditor
from studio.editor.forms.schema import Setting
from studio.editor.inspector.arriving import arriving_at
from studio.editor.kit.dialogs import ask_open_path
from studio.editor.kit.widgets import line_edit, row, tool_button
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.engine.execution.scope import Budget
from studio.materialize.flow import input_fields

_ROW_FILES = f"Rows ({' '.join(f'*{suffix}' for suffix in ('.csv', '.tsv', *WORKBOOK_SUFFIXES, '.jsonl', '.txt'))})"


class _ResultFields(FormContext):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.columns: Sequence[str] = ()

    def arriving(self, key: str) -> Arriving:
        if self._workspace.current is None:
            return Arriving()
        plan = self._workspace.current.plan
        results = arriving_at(plan, f"{plan.root.path}>EXIT").sources
        return Arriving({**dict.fromkeys([*input_fields(plan), *self.columns], INPUT), **results})


class BatchForm(QWidget):
    files_changed = Signal()
    scoring_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._rows = line_edit("Rows file", "a CSV, Excel, ODS or JSONL file")
        self._out = line_edit("Results file")
        hint = {"x-placeholder": 'optional: "yes" in answer'}
        self._fields = _ResultFields(workspace)
        self._check = ExpressionEditor(Setting("check", hint, label="Passes if"), self._fields)
        self._expect = line_edit("Expected columns", "answer columns")
        self._expect.setToolTip("Columns that only the check reads, with commas between. The graph never sees them.")
        self._min_pass = QSpinBox(minimum=0, maximum=100, prefix="pass mark ", suffix="%")
        self._min_pass.setSpecialValueText("no pass mark")
        self._min_pass.setAccessibleName("Pass mark")
        self._min_pass.setToolTip("The share of the rows that must pass.")
        self._tokens, self._cost = line_edit("Batch token budget", "tokens"), line_edit("Batch cost budget", "cost")
        for field in (self._tokens, self._cost):
            field.setToolTip("No call starts once all rows together have used this much. The batch can be resumed.")
        self.at_once = QSpinBox(minimum=1, maximum=256, value=8, suffix=" at once")
        """Stands beside the buttons, where the panel puts it."""
        self.at_once.setAccessibleName("Rows at once")
        browse = tool_button("folder-open-outline", "Choose the rows file")
        browse.clicked.connect(lambda: workspace.spawn(self._browse()))
        layout = QFormLayout(self, verticalSpacing=4)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow("Rows", row(self._rows, browse, spacing=2))
        layout.addRow("Results", self._out)
        layout.addRow("Passes if", self._check)
        layout.addRow("Expected", row(self._expect, self._min_pass, spacing=4))
        layout.addRow("Budget", row(self._tokens, self._cost, spacing=4))
        for changed in (self._check.changed, self._expect.textChanged, self._min_pass.valueChanged):
            changed.connect(lambda *_: self.scoring_changed.emit())
        for signal in (self._rows.textEdited, self._out.editingFinished, workspace.settings_changed):
            signal.connect(self.propose_results)
        workspace.dry_run_changed.connect(self.propose_results)

    @property
    def rows(self) -> Path | None:
        return self._resolved(self._rows.text())

    @property
    def out(self) -> Path | None:
        return self._resolved(self._out.text()) or self._proposal()

    @property
    def check(self) -> str:
        return self._check.text().strip()

    @property
    def expect(self) -> list[str]:
        return [name.strip() for name in self._expect.text().split(",") if name.strip()]

    def add_expected(self, column: str) -> None:
        self._expect.setText(", ".join([*self.expect, column]))

    @property
    def min_pass(self) -> float | None:
        return self._min_pass.value() / 100 or None

    def budget(self) -> Budget | None:
        tokens, cost = _limit(self._tokens, "tokens"), _limit(self._cost, "cost")
        return Budget(None if tokens is None else math.ceil(tokens), cost) if tokens or cost else None

    @property
    def concurrency(self) -> int:
        return self.at_once.value()

    def values(self) -> dict[str, Json]:
        texts = {name: field.text() for name, field in self._texts().items()}
        return {**texts, "check": self.check, "at_once": self.concurrency, "min_pass": self._min_pass.value()}

    def _texts(self) -> dict[str, QLineEdit]:
        return {
            "rows": self._rows,
            "out": self._out,
            "expect": self._expect,
            "tokens": self._tokens,
            "cost": self._cost,
        }

    def restore(self, values: dict[str, Json]) -> None:
        for name, field in self._texts().items():
            field.setText(values.get(name, ""))
        self._min_pass.setValue(values.get("min_pass", 0))
        self._check.set_value(values.get("check", ""))
        self.at_once.setValue(values.get("at_once", 8))
        self.propose_results()

    def offer_columns(self, columns: Sequence[str]) -> None:
        self._fields.columns = columns
        self.refresh()

    def refresh(self) -> None:
        self._check.refresh()

    def alternatives(self) -> dict[str, Path]:
        """By model, the results of the same rows and graph that lie under a proposed name. The latest come first."""
        proposal = self._proposal()
        if proposal is None:
            return {}
        start = proposal.name.rsplit(".", 2)[0]
        found = sorted(proposal.parent.glob(f"{glob.escape(start)}.*.jsonl"), key=lambda path: -path.stat().st_mtime)
        return {path.stem.removeprefix(f"{start}."): path for path in found}

    def propose_results(self) -> None:
        if not self.isEnabled():  # A batch is running, and its file stays on show.
            return
        proposal = self._proposal()
        self._out.setPlaceholderText(proposal.name if proposal else "beside the rows")
        self.files_changed.emit()

    def _proposal(self) -> Path | None:
        """Named after the graph and the model, so that trying another does not find every row done."""
        rows, session, workspace = self.rows, self._workspace.current, self._workspace
        if rows is None or session is None or not rows.name:
            return None
        model = "dry-run" if workspace.dry_run else re.sub(r"[^\w-]+", "-", workspace.model or _default_model(session))
        return rows.with_name(f"{rows.stem}.{session.document.name}.{model}.jsonl")

    def _resolved(self, text: str) -> Path | None:
        session = self._workspace.current
        return session.document.folder / text.strip() if session and text.strip() else None

    async def _browse(self) -> None:
        session = self._workspace.current
        folder = session.document.folder if session else Path.cwd()
        if path := await ask_open_path(self.window(), "Choose the rows", folder, _ROW_FILES):
            self._rows.setText(str(path.relative_to(folder) if path.is_relative_to(folder) else path))
            self.propose_results()


def _limit(field: QLineEdit, unit: str) -> float | None:
    if not (text := field.text().strip()):
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise StudioError(f"The budget for {unit} must be a number above 0, or empty; it is '{text}'.")


def _default_model(session: Session) -> str:
    """As the toolbar names it."""
    with suppress(StudioError):  # The batch reports it.
        if default := make_host(session.path).default_model:
            resource = default.resource
            return str(resource.config["model_name"]) if resource.name == MODEL_VARIABLE else resource.name
    return "results"

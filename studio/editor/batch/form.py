"""What a batch runs on, where its results go, and what makes a row pass."""

import glob
import re
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget

from studio.api.host import MODEL_VARIABLE, make_host
from studio.document.problems import StudioError
from studio.document.values import Json
from studio.editor.dialogs import ask_open_path
from studio.editor.forms.context import INPUT, Arriving, FormContext
from studio.editor.forms.scalars import ExpressionEditor
from studio.editor.forms.schema import Setting
from studio.editor.inspector.context import arriving_at
from studio.editor.session import Session
from studio.editor.widgets import line_edit, row, tool_button
from studio.editor.workspace import Workspace
from studio.materialize.flow import input_fields


class _ResultFields(FormContext):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def arriving(self, key: str) -> Arriving:
        if self._workspace.current is None:
            return Arriving()
        plan = self._workspace.current.plan
        results = arriving_at(plan, f"{plan.root.path}>EXIT").sources
        return Arriving({**dict.fromkeys(input_fields(plan), INPUT), **results})


class BatchForm(QWidget):
    files_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._rows = line_edit("Rows file", "a CSV or JSONL file")
        self._out = line_edit("Results file")
        hint = {"x-placeholder": 'optional: "yes" in answer'}
        self._check = ExpressionEditor(Setting("check", hint, label="Passes if"), _ResultFields(workspace))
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
    def concurrency(self) -> int:
        return self.at_once.value()

    def values(self) -> dict[str, Json]:
        return {"rows": self._rows.text(), "out": self._out.text(), "check": self.check, "at_once": self.concurrency}

    def restore(self, values: dict[str, Json]) -> None:
        self._rows.setText(values.get("rows", ""))
        self._out.setText(values.get("out", ""))
        self._check.set_value(values.get("check", ""))
        self.at_once.setValue(values.get("at_once", 8))
        self.propose_results()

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
        if path := await ask_open_path(self.window(), "Choose the rows", folder, "Rows (*.csv *.tsv *.jsonl *.txt)"):
            self._rows.setText(str(path.relative_to(folder) if path.is_relative_to(folder) else path))
            self.propose_results()


def _default_model(session: Session) -> str:
    """As the toolbar names it."""
    with suppress(StudioError):  # The batch reports it.
        if default := make_host(session.path).default_model:
            resource = default.resource
            return str(resource.config["model_name"]) if resource.name == MODEL_VARIABLE else resource.name
    return "results"

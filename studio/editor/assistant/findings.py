"""Shows how the graph and a proposal did, side by side."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from studio.editor.kit import dialogs
from studio.editor.kit.widgets import column, label
from studio.editor.steps.page import Page, clipped
from studio.editor.steps.report import Report

if TYPE_CHECKING:
    from studio.assistant.evidence import Findings

_TONES = {"better": "success", "worse": "error", "mixed": "warning"}
_LONGEST_INPUT = 200


async def show_findings(parent: QWidget, findings: "Findings") -> None:
    page, report = Page(), Report("Before and after")
    page.columns("Now", "Proposed")
    for pair in findings.pairs:
        page.heading(
            " ".join(clipped(pair.input, _LONGEST_INPUT).split()), pair.verdict, _TONES.get(pair.verdict, "muted")
        )
        page.side_by_side(pair.before, pair.after)
    report.show_page(page)
    with dialogs.owning(QDialog(parent)) as dialog:
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(dialog.reject)
        dialog.setWindowTitle("Before and After")
        dialog.setLayout(column(label(findings.headline, "heading", wrap=True), (report, 1), buttons, margin=14))
        dialog.resize(820, 540)
        await dialogs.show(dialog)

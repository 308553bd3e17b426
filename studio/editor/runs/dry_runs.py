"""Asks before a dry run does something real."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from studio.editor.kit.dialogs import CANCEL, choose
from studio.editor.kit.wording import below_root
from studio.editor.sessions.session import Session
from studio.runs.dry_runs import dry_run_warnings

SHOW, RUN_ANYWAY = "Show the Node", "Run Anyway"


async def may_dry_run(window: QWidget, session: Session, runs: Callable[[str], bool] = bool) -> bool:
    """`runs` says by its path whether a node is part of the run."""
    acting = [problem for problem in dry_run_warnings(session.plan) if runs(problem.path)]
    if not acting:
        return True
    choice = await choose(
        window,
        "This dry run would have side effects",
        "These nodes have side effects and no stand-in, so a dry run really calls them. "
        "Give a node a stand-in, and a dry run writes that in its place.",
        (SHOW, RUN_ANYWAY, CANCEL),
        "\n".join(below_root(problem.path) for problem in acting),
    )
    if choice == SHOW:
        session.reveal(acting[0].place, acting[0].path)
    return choice == RUN_ANYWAY

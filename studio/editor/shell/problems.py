"""The list of what is wrong with the current file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, Qt
from PySide6.QtWidgets import QListView, QPlainTextEdit

from studio.base.problems import Problem
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowDelegate
from studio.editor.kit.widgets import Index, column, label, plain_tooltip
from studio.editor.kit.wording import below_root
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window

_ROOT = QModelIndex()


def install(window: Window) -> None:
    panel = Problems(window)
    dock = window.add_dock("problems", "Problems", panel, "bottom", order=90)
    panel.windowTitleChanged.connect(dock.setWindowTitle)
    window.commands.add(
        Action(
            "view.next_problem",
            "Next Problem",
            lambda _: panel.go_to_next(),
            "View",
            "1 go",
            "F8",
            enabled=lambda session: session.problems,
        )
    )


class _Model(QAbstractListModel):
    problems: Sequence[Problem] = ()
    _session: Session | None = None

    def show(self, session: Session | None) -> None:
        self.beginResetModel()
        self._session, self.problems = session, session.problems if session else ()
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.problems)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        problem = self.problems[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{problem.severity}: {problem}"
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(str(problem))
        if role == Qt.ItemDataRole.UserRole:
            icon = theme.icon(theme.SEVERITY_ICONS[problem.severity], problem.severity)
            return Row(problem.message, icon=icon, mark=self._where(problem))
        return None

    def _where(self, problem: Problem) -> str:
        """Without the names of the tab's own file and root, which every row would repeat."""
        is_own = self._session is not None and problem.place.file == self._session.path
        place = replace(problem.place, file=None) if is_own else problem.place
        return replace(problem, place=place, path=below_root(problem.path)).where


class Problems(SessionPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._model = _Model(self)
        self.list = QListView(uniformItemSizes=True, layoutMode=QListView.LayoutMode.Batched)
        self.list.setAccessibleName("Problems")
        self.list.setModel(self._model)
        self.list.setItemDelegate(RowDelegate(self))
        self.list.clicked.connect(self._jump)
        self.list.activated.connect(self._jump)
        self._all_clear = label("No problems in this file.", "muted")
        self._all_clear.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.whole_text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.whole_text.setAccessibleName("The whole message")
        self.whole_text.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 14)
        self.list.selectionModel().currentChanged.connect(self._spell_out)
        self.setLayout(column(self.list, self.whole_text, self._all_clear, spacing=0))
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.problems_changed, self.refresh)

    def refresh(self) -> None:
        self._model.show(self.session)
        problems = self._model.problems
        self.list.setVisible(bool(problems))
        self.whole_text.hide()
        self._all_clear.setVisible(not problems)
        self.setWindowTitle(f"Problems ({len(problems):,})" if problems else "Problems")

    def go_to_next(self) -> None:
        position = (self.list.currentIndex().row() + 1) % len(self._model.problems)
        self.list.setCurrentIndex(index := self._model.index(position))
        if not self.list.isVisible() or self.list.visibleRegion().isEmpty():
            self.workspace.notify(str(self._model.problems[position]))
        self._jump(index)

    def _spell_out(self, index: QModelIndex) -> None:
        """Show a message in full under the list if its row may cut it short."""
        text = self._model.problems[index.row()].message if index.isValid() else ""
        self.whole_text.setPlainText(text)
        self.whole_text.setVisible("\n" in text or self.fontMetrics().horizontalAdvance(text) > self.width() * 0.7)

    def _jump(self, index: QModelIndex) -> None:
        if self.session:
            problem = self._model.problems[index.row()]
            self.session.reveal(problem.place, problem.path)

"""The list beside a canvas that shows changes: what differs, and for one node or edge how."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from studio.base.names import without_root
from studio.editor.changes.marks import word_for
from studio.editor.changes.watch import HEAD, OTHER, SAVED, watch_of
from studio.editor.forms.widgets import IconButton, Link, Menu, Message
from studio.editor.kit import dialogs, theme
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import ElidedLabel, column, row
from studio.editor.kit.wording import capitalized, spaced
from studio.editor.sessions.change_marks import CHANGE_COLORS
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import GRAPH_FILTER, working_folder
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window
from studio.exchange.diff.changes import NOT_SET, Change
from studio.exchange.diff.lines import in_short, line_by_line, tally

KINDS = {"saved": SAVED, "head": HEAD, "other": OTHER}
_ICONS = {"added": "plus", "removed": "minus", "changed": "pencil-outline", "changed by a rule": "tune-variant"}
_MOST_LISTED = 1000


class ChangesPanel(SessionPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self._listed: list[Change] = []
        self.summary, self._fault = ElidedLabel(role="muted"), Message()
        self._base = Link()
        stop = IconButton("close", "Stop comparing", partial(window.commands.trigger, "file.compare_stop"))
        self.list, self.report = RowList("Changes"), Report("How it changed")
        self.list.currentRowChanged.connect(self._show_change)
        self.list.itemClicked.connect(self._reveal)
        self.list.itemActivated.connect(self._reveal)
        header = column(row(self._base, None, stop), self.summary, self._fault, margin=(8, 2, 2, 4), spacing=2)
        self.setLayout(column(header, (self.list, 1), (self.report, 1), spacing=0))
        self.setMinimumWidth(260)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.applicationStateChanged.connect(self._come_back)
        self.follow_workspace()

    async def compare(self, kind: str, session: Session) -> None:
        other = None
        if kind == OTHER:
            other = await dialogs.ask_open_path(self._window, "Compare With", working_folder(session), GRAPH_FILTER)
        if other or kind != OTHER:
            session.commit_pending()
            watch_of(session).start(kind, other)

    def attach(self, session: Session) -> None:
        watch = watch_of(session)
        self.listen(watch.changed, self.refresh)
        self.listen(watch.due, lambda: self.workspace.spawn(watch.update()))
        self.listen(session.selection_changed, self._follow_selection)
        watch.read_again()

    def refresh(self) -> None:
        watch = watch_of(self.session) if self.session else None
        changes = (watch and watch.changes) or []
        if watch and watch.changes is not None:
            self.summary.setText(tally(changes) if changes else f"It would run as {watch.title} does.")
        else:
            self.summary.setText(f"Reading {watch.title}…" if watch and watch.title and not watch.fault else "")
        self._fault.say(watch.fault if watch else "")
        self._base.point(f"Changes from {watch and watch.title} ▾", self._offer_others)
        self.setVisible(bool(watch and watch.title))
        self._window.commands.refresh()
        current = self._current()
        self._listed = changes[:_MOST_LISTED]
        self.list.clear()
        for change in self._listed:
            word = word_for(change)
            keys = ", ".join(each.key for each in change.differences[:8]) if change.verb == "changed" else ""
            icon = theme.icon(_ICONS[word], CHANGE_COLORS[word])
            self.list.add_row(Row(_title(change), keys, icon, word, CHANGE_COLORS[word]))
        if len(changes) > _MOST_LISTED:
            self.list.add_row(Row("", f"and {len(changes) - _MOST_LISTED:,} more, which the canvas marks"))
        same = (number for number, each in enumerate(self._listed) if current and each.title == current.title)
        self.list.setCurrentRow(next(same, 0))
        self._show_change()

    def _offer_others(self) -> None:
        menu = Menu(self)
        menu.addActions([self._window.commands[f"file.compare_{name}"] for name in KINDS])
        menu.show_below(self._base)

    def _come_back(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive and self.session:
            watch_of(self.session).read_again()

    def _current(self) -> Change | None:
        return self._listed[number] if 0 <= (number := self.list.currentRow()) < len(self._listed) else None

    def _show_change(self) -> None:
        page, change = Page(), self._current()
        for each in change.differences if change else ():
            assert change
            page.heading(each.key, each.cause, "highlight" if each.is_by_rule else "muted")
            if each.before is NOT_SET or each.after is NOT_SET:
                page.value(*((each.after, "added") if each.before is NOT_SET else (each.before, "removed")))
            elif in_short(each, whole=False) or all(map(_is_one_line, (each.before, each.after))):
                page.difference(each.before, each.after)
            else:
                for sign, line in line_by_line(each):
                    page.value(line or " ", {"+": "added", "-": "removed"}.get(sign, "muted"))
        if change and not change.differences:
            page.say(f"This edge was {change.verb}.")
        elif not change:
            page.say("What would run is compared, after templates, rules and vars. Where a node lies does not count.")
        self.report.show_page(page, change and change.title)

    def _follow_selection(self) -> None:
        assert self.session
        paths = [without_root(node.path) for node in self.session.selected_nodes[:1]]
        for number, change in enumerate(self._listed):
            if [change.path] == paths and not change.edge and not self.list.hasFocus():
                self.list.setCurrentRow(number)

    def _reveal(self) -> None:
        if not (change := self._current()) or not (session := self.session):
            return
        path = change.path.rpartition(">")[0] if change.verb == "removed" and not change.edge else change.path
        node = session.plan.nodes.get(f"{session.plan.root.path}>{path}", session.plan.root)
        marked = session.change_marks.edges if change.verb != "removed" else {}
        for edge in node.body.edges if node.body and change.edge else ():
            if node.body and (edge.source, edge.target) == change.edge and (node.path, edge.index) in marked:
                session.reveal(replace(node.body.edges_place, edge=edge.index), node.path)
                return
        session.reveal(node.path)


def _is_one_line(value: object) -> bool:
    return isinstance(value, str) and "\n" not in value


def _title(change: Change) -> str:
    return spaced(change.title) if change.path or change.edge else capitalized(change.title)

"""A proposal in a tab of its own, drawn as changes to the graph, until it is accepted or discarded."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from studio.assistant.proposal import Part, Proposal
from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.document.document import SUFFIX, Document
from studio.document.tree import REMOVE, with_root
from studio.editor.changes.watch import version_of, watch_of
from studio.editor.kit.wording import capitalized
from studio.editor.runs.trust import granted_to, withhold
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.sdk.plan import Plan
from studio.user.plans import plan_of
from studio.user.trust import Uses, withhold_from

_LOCKED = "This tab shows a proposal. Accept it, and then edit your graph."


class Review(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace, session: Session, proposal: Proposal, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self.session, self.proposal = workspace, session, proposal
        self.chosen = list(proposal.parts)
        self.conflict = ""
        """Why the chosen parts cannot be accepted."""
        self.tab: Session | None = None
        self.is_open = True
        self._follow_graph()
        session.document_changed.connect(self._follow_graph)
        workspace.closed.connect(self._forget)

    @property
    def merged(self) -> Document:
        return self.proposal.merged(self.session.document, self.chosen)

    @property
    def obstacle(self) -> str:
        """Parts may lean on each other in ways that only planning them shows."""
        return self.conflict or (self._new_error(self.tab.plan) if self.tab else "")

    def choose(self, part: Part, is_chosen: bool) -> None:
        self.chosen = [each for each in self.proposal.parts if (is_chosen if each == part else each in self.chosen)]
        self._follow_graph()

    def show(self) -> None:
        if self.tab is None:
            tab = self.tab = Session(self._drawn(), self._workspace, stored_sources={})
            tab.locked, tab.caption = _LOCKED, f"Proposal for {self.session.document.name}"
            tab.refused.connect(self._workspace.notify)
            tab.plan_changed.connect(self.changed)
            tab.file_changed.connect(self._note_saving)
            self._workspace.show(tab)
            watch_of(tab).start_against("your graph", lambda: version_of(self.session.document))
        self._workspace.activate(self.tab)

    async def accept(self, tell: Callable[[bool], None]) -> None:
        """As one step of undo. `tell` learns whether it is in effect: at once, and after each undo and redo."""
        session = self.session
        before, merged, modules = Uses.of(session.fresh_plan()), self.merged, session.open_documents
        after = await in_thread(lambda: plan_of(merged, open_documents=modules))
        if error := self._new_error(after):
            raise StudioError(error)
        if Uses.of(after).missing(before.marks):
            granted = await granted_to(session, before)
            if merged.path:  # Other files may use this one.
                await in_thread(partial(withhold_from, merged))
            await withhold(session, granted)
        if self.is_open:
            merged = self.merged  # The graph may have been edited while that was worked out.
            self.close()
            earlier = session.document
            session.apply("Accept the Proposal", merged)
            if session.document is not earlier:
                session.undo_stack.done[-1].followers.append(tell)
            tell(True)

    def close(self) -> None:
        self.is_open = False
        self.session.document_changed.disconnect(self._follow_graph)
        if tab := self.tab:
            if tab is self._workspace.current and self.session in self._workspace.sessions:
                self._workspace.activate(self.session)
            self._workspace.discard(tab)
        self.changed.emit()

    def _new_error(self, plan: Plan) -> str:
        known = {problem.message for problem in self.session.plan.errors}
        added = (problem.message for problem in plan.errors if problem.message not in known)
        return next((f"That would leave an error in the graph: {message}" for message in added), "")

    def _drawn(self) -> Document:
        """It lies beside the graph, so that relative paths hold, but shares no runs or conversations with it."""
        document, self.conflict = self.session.document, ""
        try:
            document = self.merged
        except StudioError as error:
            self.conflict = f"{capitalized(str(error))}. Untick it, or ask again."
        path = document.path and document.path.with_name(f"{document.name}-proposal{SUFFIX}")
        return Document(with_root(document, {"id": REMOVE}).data, path)

    def _follow_graph(self) -> None:
        document = self._drawn()
        if tab := self.tab:
            tab.main.mark_saved(document := Document(document.data, tab.path))
            tab.adopt([(tab.main, document)])
            watch_of(tab).read_again()
        self.changed.emit()

    def _note_saving(self) -> None:
        """Saved under a name of its own, it is a graph like any other."""
        if (tab := self.tab) and not tab.is_draft:
            tab.locked, tab.caption, self.tab = "", "", None
            tab.file_changed.emit()

    def _forget(self, session: Session) -> None:
        if session is self.tab:
            self.tab = None
            self.changed.emit()

"""The Inspector: a page for whatever is selected."""

from functools import partial

from studio.base.problems import Place
from studio.editor.forms.widgets import Message
from studio.editor.inspector.edge_page import EdgePage, edges_place
from studio.editor.inspector.fields import FieldCard
from studio.editor.inspector.graph_page import EntryPage, GraphPage
from studio.editor.inspector.node_page import NodePage, node_identity, node_shape
from studio.editor.inspector.pages import Page, PagePanel
from studio.editor.inspector.resource_dialog import open_resource
from studio.editor.kit.widgets import column
from studio.editor.sessions.builds import Location
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window

NAME = "inspector"


class Inspector(PagePanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setAccessibleName("Inspector")
        self.setLayout(column(self.frame, FieldCard(window), spacing=0))
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        super().attach(session)
        self.listen(session.selection_changed, self.refresh_soon)
        self.listen(session.revealed, self._reveal)
        self.listen(session.runs.attention, self.refresh_soon)  # Previews show the values of the last run.

    def show_session(self, session: Session) -> None:
        window, selection = self.editor_window, session.selection
        if selection.edges and not selection.nodes:
            place = edges_place(session)
            page = partial(EdgePage, window, session, place) if place else _fixed_edges
            self.frame.show_page((session, session.location, place, selection.edges), page)
        elif session.selected_nodes or session.location != Location():
            self.frame.show_page(node_identity(session), partial(NodePage, window, session), node_shape(session))
        elif selection.is_entry:
            self.frame.show_page((session, EntryPage), partial(EntryPage, window, session))
        else:
            self.frame.show_page((session,), partial(GraphPage, window, session))

    def _reveal(self, place: Place) -> None:
        assert self.session
        if place.resource:
            open_resource(self.editor_window, self.session, place)
        elif place.rule is None and (place.key or place.edge is not None):
            self.editor_window.show_dock(NAME)
            self.refresh()
            any(form.focus(place.key) for form in self.frame.page.forms)


def _fixed_edges() -> Page:
    page = Page()
    page.column.addWidget(Message("These edges belong to a module that is not a file, so they are fixed.", "muted"))
    return page


def install(window: Window) -> None:
    panel = Inspector(window)
    window.add_dock(NAME, "Inspector", panel, "right", 10).visibilityChanged.connect(panel.set_in_view)

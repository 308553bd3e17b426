"""The Assistant panel, and the places that offer it."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QScrollArea, QSizePolicy

from studio.base.shipped import shipped
from studio.editor.assistant.exchange_view import ExchangeView
from studio.editor.assistant.talk import Talk
from studio.editor.chat.composer import Composer
from studio.editor.forms.widgets import IconButton, Link, Message
from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, column, discard, holding, row
from studio.editor.kit.wording import below_root, listing
from studio.editor.runs import figures
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window

NAME = "assistant"
_WHY = "Why did this fail?"
_INTRODUCTION = (
    "Describe a graph or a change, or ask about this one. It sees your selection and the run on the canvas.\n\n"
    "It only proposes: nothing changes until you accept."
)


class AssistantPanel(SessionPanel):
    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(launcher.workspace)
        self._launcher, self._archive, self._window = launcher, archive, launcher.window
        self._talks: dict[Session, Talk] = {}
        self._talk: Talk | None = None
        self._views: list[ExchangeView] = []
        self._list, self._hint, self._activity = column(spacing=14), Message(_INTRODUCTION, "muted"), Message()
        self._suggestion = Link(_WHY, self.explain_failure, icon="help-circle-outline")
        page = holding(column(self._hint, self._list, self._activity, self._suggestion, None, margin=8))
        page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(page)
        bar = scroll.verticalScrollBar()
        bar.rangeChanged.connect(lambda _, end: bar.setValue(end))
        self._about, self.composer = ElidedLabel(role="muted"), Composer()
        self.composer.setAccessibleName("Request")
        self._send = IconButton("send", "Send", self._send_or_stop)
        self._clear = IconButton(
            "broom", "Start a new conversation", lambda: self._talk.clear() if self._talk else None
        )
        self.composer.submitted.connect(self._submit)
        self.composer.escaped.connect(lambda: self._talk.stop() if self._talk else None)
        self.composer.recalled.connect(self._recall)
        below = column(
            row((self._about, 1), self._clear),
            row(self.composer, self._send, spacing=2),
            margin=(8, 0, 4, 8),
            spacing=0,
        )
        self.setLayout(column((scroll, 1), below, spacing=0))
        self.setFocusProxy(self.composer)
        self.workspace.closed.connect(lambda session: self._talks.pop(session, None))
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        """The tab of a proposal shares the conversation of its graph."""
        reviews = (talk.pending.review for talk in self._talks.values() if talk.pending)
        owner = next((review.session for review in reviews if review and review.tab is session), session)
        if owner not in self._talks:
            self._talks[owner] = Talk(self._launcher, owner)
        if self._talk is not (talk := self._talks[owner]):
            if self._talk:
                self._talk.typed = self.composer.text()
            self._talk = talk
            self.composer.set_text(talk.typed)
        for signal in (talk.changed, session.selection_changed, self._launcher[owner].changed, session.plan_changed):
            self.listen(signal, self.refresh)

    def refresh(self) -> None:
        talk = self._talk = self._talk if self.session else None
        exchanges = talk.exchanges if talk else []
        if [view.exchange for view in self._views] != exchanges[: len(self._views)]:
            while self._views:
                discard(self._views.pop())
        if not (talk and self.session and self.isVisible()):
            return
        for exchange in exchanges[len(self._views) :]:
            self._views.append(ExchangeView(self._window, talk, exchange, self._show_run))
            self._list.addWidget(self._views[-1])
        for view in self._views:
            view.draw()
        recording, names = self._launcher[talk.session].recording, [below_root(path) for path in self._selected()]
        run = [f"the run shown ({figures.status_words(recording.status).lower()})"] if recording else []
        self._about.setText(f"About {listing([*(names or ['the graph']), *run])}")
        self._hint.setVisible(not exchanges)
        self._clear.setVisible(bool(exchanges))
        self._activity.say(talk.activity, "muted")
        is_asked = bool(exchanges) and exchanges[-1].message == _WHY
        self._suggestion.setVisible(self.has_failure(talk.session) and not (is_asked or talk.activity or talk.pending))
        self._send.setIcon(theme.icon("stop" if talk.activity else "send"))
        self._send.setAccessibleName(name := "Stop" if talk.activity else "Send")
        self._send.setToolTip(name)
        wish = "Describe what to build" if not talk.session.document.nodes() else "Ask, or describe a change"
        self.composer.setPlaceholderText("Refine the proposal" if talk.pending else wish)
        self.composer.viewport().update()  # Qt repaints no placeholder that it already shows.

    def showEvent(self, event: QEvent) -> None:
        self.refresh()

    def has_failure(self, session: Session) -> bool:
        recording = self._launcher[session].recording
        return bool(recording and recording.status == "failed")

    def explain_failure(self) -> None:
        self._window.show_dock(NAME, focus=True)
        self._ask(_WHY)

    def _selected(self) -> list[str]:
        """A container that is worked in stands for itself while nothing in it is selected."""
        session = self.session
        nodes = (session.selected_nodes or session.trail[1:][-1:]) if session else []
        return [node.path for node in nodes if session and node.path in session.plan.nodes]

    def _ask(self, message: str) -> bool:
        if not self._talk or self._talk.activity or not message.strip():
            return False
        self._talk.ask(message.strip(), self._selected())
        return True

    def _submit(self) -> None:
        if self._ask(self.composer.text()):
            self.composer.clear()

    def _send_or_stop(self) -> None:
        self._talk.stop() if self._talk and self._talk.activity else self._submit()

    def _recall(self) -> None:
        if self._talk and self._talk.exchanges:
            self.composer.set_text(self._talk.exchanges[-1].message)

    def _show_run(self, run_id: str) -> None:
        self.workspace.spawn(self._archive.show(run_id))
        self._window.show_dock("run")


class _Invitation(SessionPanel):
    """On an empty canvas, under its advice."""

    _BELOW_THE_CENTRE = 118

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace, window.canvas)
        ask = partial(window.commands.trigger, "assistant.ask")
        self.setLayout(row(Link("Or describe it to the Assistant", ask, icon="creation-outline")))
        window.canvas.installEventFilter(self)
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.document_changed, self.refresh)

    def refresh(self) -> None:
        document, canvas = self.session and self.session.document, self.parentWidget()
        is_empty = bool(
            document and not (document.nodes() or document.edges() or document.notes() or document.templates)
        )
        self.setVisible(is_empty)
        if is_empty and canvas:
            self.adjustSize()
            self.move((canvas.width() - self.width()) // 2, canvas.height() // 2 + self._BELOW_THE_CENTRE)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.refresh()
        return False


def install(launcher: Launcher, archive: Archive) -> None:
    window, panel = launcher.window, AssistantPanel(launcher, archive)
    window.add_dock(NAME, "Assistant", panel, "right", 30)
    action = partial(Action, menu="Graph", group="7 assistant", context=("node",))
    ask = action(
        "assistant.ask",
        "Ask the Assistant",
        lambda _: window.show_dock(NAME, focus=True),
        shortcut="Ctrl+I",
        icon="creation-outline",
        context=("node", "canvas"),
    )
    why = action("assistant.why", "Ask Why It Failed", lambda _: panel.explain_failure(), enabled=panel.has_failure)
    own_graph = partial(window.workspace.open, shipped("assistant", "assistant.graph.json"))
    window.commands.add(
        ask, why, Action("assistant.graph", "Open the Assistant’s Graph", own_graph, "Help", "2", needs_session=False)
    )
    _Invitation(window)

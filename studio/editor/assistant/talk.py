"""One tab's conversation with the assistant. It does one job at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from studio.base.code import in_thread
from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError
from studio.editor.assistant.findings import show_findings
from studio.editor.kit import dialogs
from studio.editor.kit.wording import capitalized
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.trust import granted_to, is_trusted
from studio.editor.sessions.session import Session
from studio.engine.log.events import RunEvent
from studio.engine.run import Outcome
from studio.sdk.output import Usage
from studio.user.trust import Uses

if TYPE_CHECKING:
    from studio.assistant.evidence import Findings
    from studio.assistant.folder import Draft
    from studio.assistant.proposal import Part
    from studio.editor.assistant.review import Review

_MOST_RECALLED = 4
_ACTIVITIES = {
    "describe": "Looking up a type…",
    "read_graph": "Reading the graph…",
    "edit_graph": "Editing a draft…",
    "run_graph": "Trying the draft…",
    "find_runs": "Searching the runs…",
    "read_run": "Reading a run…",
    "run_experiment": "Running the experiment…",
}


@dataclass(eq=False)
class Exchange:
    message: str
    reply: str = ""
    remark: str = ""
    failed: bool = False
    needs_model: bool = False
    run: str = ""
    usage: Usage = field(default_factory=Usage)
    review: "Review | None" = None
    verdict: str = ""
    """What the user did with its proposal."""
    findings: "Findings | None" = None


class Talk(QObject):
    changed = Signal()
    _heard = Signal(str)

    def __init__(self, launcher: Launcher, session: Session) -> None:
        super().__init__(session)
        self._launcher, self._workspace, self.session = launcher, launcher.workspace, session
        self.exchanges: list[Exchange] = []
        self.typed = ""
        self.activity = ""
        """Empty unless it is at work."""
        self._task: asyncio.Task[None] | None = None
        self._heard.connect(self._note)
        session.closing.connect(self._close)

    @property
    def pending(self) -> Exchange | None:
        """The one whose proposal waits for the user."""
        return next((each for each in self.exchanges if each.review and each.review.is_open), None)

    def ask(self, message: str, selected: list[str]) -> None:
        self.exchanges.append(exchange := Exchange(message))
        self._begin("Thinking…", exchange, lambda: self._ask(exchange, selected))

    def gather_evidence(self, exchange: Exchange) -> None:
        self._begin("Working out the cost…", exchange, lambda: self._try(exchange))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def choose(self, exchange: Exchange, part: "Part", is_chosen: bool) -> None:
        assert exchange.review
        exchange.findings = None  # They were of other parts.
        exchange.review.choose(part, is_chosen)

    async def accept(self, exchange: Exchange) -> None:
        review = exchange.review
        assert review

        def tell(is_in_effect: bool) -> None:
            taken, offered = len(review.chosen), len(review.proposal.parts)
            accepted = "Accepted" if taken == offered else f"Accepted {taken} of {offered} parts"
            exchange.verdict = accepted if is_in_effect else "Undone"
            self.changed.emit()

        before = self.session.document
        await review.accept(tell)
        if self._workspace.current is self.session and self.session.document.data.get("layout") != before.data.get(
            "layout"
        ):
            self._launcher.window.commands.trigger("view.fit")

    def discard(self, exchange: Exchange, verdict: str = "Discarded") -> None:
        assert exchange.review
        exchange.verdict = verdict
        exchange.review.close()

    def clear(self) -> None:
        self._close()
        self.exchanges = []
        self.changed.emit()

    def _begin(self, activity: str, exchange: Exchange, work: Callable[[], Awaitable[None]]) -> None:
        async def see_through() -> None:
            try:
                await work()
            except StudioError as error:
                exchange.remark, exchange.failed = capitalized(str(error)), True
            except asyncio.CancelledError:
                exchange.remark = exchange.remark or "Stopped. Nothing is proposed."
            finally:
                self.activity, self._task = "", None
                if self.session in self._workspace.sessions:
                    self.changed.emit()

        self.activity, self._task = activity, self._workspace.spawn(see_through())
        self.changed.emit()

    async def _draft(self) -> "Draft":
        from studio.assistant.folder import Draft

        session, plan = self.session, self.session.fresh_plan()
        document, modules, identity = session.document, session.open_documents, self._launcher[session].identity
        granted = await granted_to(session, await in_thread(lambda: Uses.of(plan)))
        return Draft(document, granted, modules, identity)

    async def _ask(self, exchange: Exchange, selected: list[str]) -> None:
        await in_thread(lambda: import_module("studio.assistant.asking"))  # That takes a moment, the first time.
        from studio.assistant.asking import NO_MODEL_TO_ASK, Request
        from studio.editor.assistant.review import Review

        draft, earlier, shown = await self._draft(), self.pending, self._launcher[self.session].recording
        if earlier and earlier.review and not earlier.review.obstacle:  # "Shorter, please" is about the proposal.
            draft.go_on_from(earlier.review.proposal.edits_of(earlier.review.chosen))
        request = Request(draft, exchange.message, self._workspace.store, self._workspace.model, selected)
        request.shown_run, request.history = shown.id if shown else "", self._history(exchange)

        async def work() -> Outcome:
            run = request.start()
            exchange.run = run.id
            run.subscribe(self._hear)
            return await run.execute()

        try:
            outcome = await on_own_loop(work)
        except StudioError as error:
            exchange.needs_model = str(error) == NO_MODEL_TO_ASK
            raise (
                StudioError("The assistant needs a model that can call tools.") if exchange.needs_model else error
            ) from None
        reply = await in_thread(lambda: request.reply(outcome))
        exchange.reply, exchange.remark, exchange.failed = reply.text, reply.remark, reply.failed
        exchange.usage = outcome.usage
        if reply.proposal:
            is_in_view = self._workspace.current in (self.session, earlier and earlier.review and earlier.review.tab)
            if earlier := self.pending:
                self.discard(earlier, "Replaced by the next proposal")
            exchange.review = Review(self._workspace, self.session, reply.proposal, self)
            exchange.review.changed.connect(self.changed)
            if is_in_view:
                exchange.review.show()

    async def _try(self, exchange: Exchange) -> None:
        from studio.assistant.evidence import Evidence
        from studio.assistant.trying import Trials

        assert exchange.review
        window, proposed = self._launcher.window, exchange.review.merged
        if not await is_trusted(window, self.session):
            return
        trials = Trials(await self._draft(), self._workspace.store, model=self._workspace.model)
        try:
            evidence = await in_thread(lambda: Evidence(trials, self.session.document, proposed))
            text = f"{await in_thread(lambda: evidence.offer)} Nothing outside the runs is changed."
            if await dialogs.confirm(window, "Try the proposal?", text, "Try It"):
                self._note("Trying it…")
                exchange.findings = await on_own_loop(evidence.gather)
                self._workspace.spawn(show_findings(window, exchange.findings))
        except StudioError as error:
            self._workspace.notify(capitalized(str(error)), error=True)

    def _history(self, current: Exchange) -> list[dict[str, str]]:
        answered = [each for each in self.exchanges if each is not current and each.reply][-_MOST_RECALLED:]
        pairs = ((each.message, each.reply + f" [{each.verdict}]" * bool(each.verdict)) for each in answered)
        return [
            {"role": role, "content": text}
            for pair in pairs
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]

    def _hear(self, event: RunEvent) -> None:
        """On the run's thread."""
        if event.event == "note" and event.data["kind"] == "tool_call":
            self._heard.emit(_ACTIVITIES.get(event.data["details"]["name"], "Thinking…"))
        elif event.event == "node_started" and event.path.endswith(">check"):
            self._heard.emit("Checking the draft…")

    def _note(self, activity: str) -> None:
        if self._task:
            self.activity = activity
            self.changed.emit()

    def _close(self) -> None:
        self.stop()
        if self.pending:
            self.discard(self.pending)

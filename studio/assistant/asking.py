"""Runs the assistant's graph on one request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from studio.assistant import guide, history, outline
from studio.assistant.folder import Draft
from studio.assistant.proposal import Proposal
from studio.assistant.trying import Trials
from studio.assistant.types import GraphTools
from studio.base.names import without_root
from studio.base.problems import GraphError, StudioError
from studio.base.shipped import shipped
from studio.document.document import Document
from studio.document.storage import load_document
from studio.engine.execution.scope import Budget
from studio.engine.log.events import RunEvent
from studio.engine.run import Outcome, Run
from studio.runs.identity import Identity
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.sdk.model import Message
from studio.sdk.resource import NO_MODEL
from studio.store.store import Store, new_run_id
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from studio.user.trust import Uses

MOST_TOKENS = 300_000
"""For one request, its trials included."""
NO_MODEL_TO_ASK = "the assistant needs a model that can call tools. Connect one in the window, or set STUDIO_MODEL"
_MOST_SELECTED = 6
_FULL = "The request does not fit the model's context"
_MORE_ROOM = "The assistant needs a context of 8,000 tokens or more: choose another model, or give this one more."
"""In place of the advice for an agent, whose settings are not the user's here."""


def graph_file() -> Path:
    return shipped("assistant", "assistant.graph.json")


@dataclass(frozen=True)
class Reply:
    text: str
    proposal: Proposal | None = None
    remark: str = ""
    """What the check showed, or why there is no proposal."""
    failed: bool = False


@dataclass
class Request:
    draft: Draft
    message: str
    store: Store
    model: str | None = None
    selected: Sequence[str] = ()
    """Paths of nodes."""
    shown_run: str = ""
    history: Sequence[Message] = ()
    budget: Budget = field(default_factory=lambda: Budget(tokens_if_known=MOST_TOKENS))
    trusts_env: bool = False
    _has_called: bool = False
    _given: int = 0
    """How many edits the draft began with."""

    def start(self) -> Run:
        """It may block."""
        draft, own = self.draft, load_document(graph_file())
        # Beside the user's graph it reads the same `.env`, which may choose the model's server.
        plan = plan_of(document := Document(own.data, draft.base.path))
        redirect = Uses(draft.base.path, [need for need in needs_of(plan) if need.kind != "folder"])
        if not (draft.base.path and (self.trusts_env or not draft.untrusted(redirect))):
            plan = plan_of(document := own)
        self._given = len(draft.edits)
        trials = Trials(draft, self.store, self.budget.tokens or MOST_TOKENS, self.model)
        for resource in (each for each in plan.resources if each.kind is GraphTools):
            resource.make = lambda: GraphTools(file=draft.name).on(draft, trials)
        fields = {"message": self.message, "guide": guide.guide(), "context": draft.secrets.scrub(self._context())}
        setup = Setup(document, plan, model=self.model, trial=True, known_as=Identity.of(own))
        try:
            run = Runner(self.store).start(
                RunSpec(setup, fields, new_run_id(), history=self.history, budget=self.budget)
            )
        except GraphError as error:
            raise StudioError(NO_MODEL_TO_ASK) if error.problems[0].message == NO_MODEL else error from None
        run.host.secrets.include(draft.secrets)
        run.subscribe(self._hear)
        return run

    def reply(self, outcome: Outcome) -> Reply:
        if (output := outcome.output) is None:
            said, is_full, _ = outcome.error.rpartition(">builder: ")[2].partition(_FULL)
            return Reply("", None, f"Nothing is proposed: {said}{_MORE_ROOM * bool(is_full)}", True)
        text, proposal = self.draft.secrets.scrub(output["reply"]), Proposal(self.draft.base, output["edits"])
        if output["objection"]:
            return Reply(
                text, None, f"Nothing is proposed, as the last try was still wrong: {output['objection']}", True
            )
        if len(proposal.edits) > self._given and proposal.parts:
            detached = outline.detached(*map(self.draft.plan, (self.draft.base, self.draft.document)))
            return Reply(text, proposal, f"{output['remark']} {detached}".strip())
        doubt = " The model called no tool; if you asked for a change, choose one that can." * (not self._has_called)
        return Reply(text, None, f"No change is proposed.{doubt}")

    def _hear(self, event: RunEvent) -> None:
        self._has_called |= event.event == "note" and event.data["kind"] == "tool_call"

    def _context(self) -> str:
        draft = self.draft
        plan, is_open = draft.plan(draft.document), " It is shown with your last proposal, which is still open."
        parts = [f"The file is {draft.name}.{is_open * bool(draft.edits)}", outline.outline(draft.document, plan)]
        if selected := [plan.nodes[path] for path in self.selected if path in plan.nodes]:
            parts.append(f"The user has selected: {', '.join(without_root(node.path) for node in selected)}")
            parts.append(outline.in_full(plan, [node.path for node in selected[:_MOST_SELECTED]]))
        if self.shown_run and self.store.has(self.shown_run):
            trace = self.store.trace(self.shown_run)
            parts += ["The user is looking at this run:", history.run_outline(self.shown_run, trace)]
            failed = (each.span for each in trace.spans.values() if each.error and not each.is_container)
            parts += [history.step(trace, span) for span in [next(failed, "")] if span]
        return "\n".join(parts)

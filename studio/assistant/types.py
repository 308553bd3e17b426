"""The resource and the node of which the assistant's graph is made. Listing the types must not load the tools."""

import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field

from studio import sdk

if TYPE_CHECKING:
    from studio.assistant.folder import Draft
    from studio.assistant.trying import Trials


class GraphToolsConfig(sdk.ToolSourceConfig):
    file: str = Field(description="The graph to work on. Edits go into a draft, and never into the file.")


class GraphTools(sdk.ToolSource):
    type_name = "graph_tools"
    label = "The assistant's tools"
    summary = "Reads, edits and tries a draft of a graph"
    section = "Assistant"
    Config = GraphToolsConfig
    draft: "Draft"
    trials: "Trials"

    def on(self, draft: "Draft", trials: "Trials") -> Self:
        self.draft, self.trials = draft, trials
        return self

    async def open(self, host: sdk.Host, folder: Path) -> Self:
        from studio.assistant.folder import Draft, opened_or_new
        from studio.assistant.trying import Trials
        from studio.runs.stores import run_store

        if hasattr(self, "draft"):
            return self
        draft = Draft(opened_or_new(folder / self.config.file))
        return self.on(draft, Trials(draft, run_store()))

    async def all_tools(self) -> Sequence[sdk.Tool]:
        from studio.assistant.tools import Tools

        return Tools(self.trials).all()

    def version(self) -> sdk.Json:
        """A result that was reused would leave the draft without its edits."""
        return uuid.uuid4().hex

    @classmethod
    def needs(cls, resource: sdk.PlannedResource) -> Iterable[sdk.Need]:
        yield sdk.Need("folder", str((resource.folder / str(resource.config.get("file"))).parent))


class CheckConfig(sdk.NodeConfig):
    tools: Annotated[sdk.ResourceRef, sdk.resource_of("tool")] = Field(description="The tools that hold the draft.")


class CheckProposal(sdk.Node):
    type_name = "check_proposal"
    summary = "Dry-runs the assistant's draft, and says what it must mend"
    icon = "check-decagram-outline"
    section = "Assistant"
    Config = CheckConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        from studio.assistant.checking import Verdict, verdict_on

        tools = await sink.resource(self.config.tools)
        if not isinstance(tools, GraphTools):
            raise sdk.StudioError("its tools must be a graph_tools resource")
        verdict = await verdict_on(tools.draft, tools.trials.store) if tools.draft.edits else Verdict()
        # A warning may be meant, so the model hears of it only once.
        objection = verdict.objection or verdict.warnings * ("objection" not in state)
        written = {"edits": tools.draft.edits, "objection": objection}
        return sdk.Continue(sdk.NodeOutput(written | {"remark": f"{verdict.remark}\n{verdict.warnings}".strip()}))

    async def fingerprint(self, sink: sdk.Sink) -> sdk.Json:
        return (await sink.resource(self.config.tools)).version()

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return "edits", "objection", "remark"

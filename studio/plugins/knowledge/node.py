"""The `retrieve` node."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import render, required_fields


class RetrieveConfig(sdk.NodeConfig):
    knowledge: Annotated[sdk.ResourceRef, sdk.resource_of("knowledge")] | None = Field(
        None, description="The documents to search."
    )
    query: sdk.PromptText = Field("{message}", description="What to look for, in plain words.")
    output: str = Field(
        "passages",
        min_length=1,
        description="The field that takes the passages, best first.",
        json_schema_extra={"x-fields": "writes"},
    )


class Retrieve(sdk.Node):
    """Searches a `Knowledge`, and writes a list of `{"text", "source", "page", "score"}`."""

    type_name = "retrieve"
    label = "Search documents"
    summary = "Finds the passages of your documents that answer a question."
    icon = "book-search-outline"
    colour = "green"
    Config = RetrieveConfig
    config: RetrieveConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        assert self.config.knowledge is not None
        knowledge = await sink.resource(self.config.knowledge)
        passages = await knowledge.logged_search(render(self.config.query, state), sink)
        return sdk.Continue(sdk.NodeOutput({self.config.output: passages}))

    async def fingerprint(self, sink: sdk.Sink) -> sdk.Json:
        assert self.config.knowledge is not None
        return await (await sink.resource(self.config.knowledge)).fingerprint("")

    async def preview(self, state: sdk.State, sink: sdk.Sink) -> sdk.Json:
        return {"query": render(self.config.query, state)}

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        if node.settings.knowledge is None:
            yield node.problem("choose the documents to search, or drop a folder on the canvas", "knowledge")

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return required_fields([node.settings.query])

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        if node.settings.knowledge:
            yield sdk.Badge("book-open-variant", node.settings.knowledge.resource.name)

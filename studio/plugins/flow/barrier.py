"""Waits for a person."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import as_text, by_name, render, required_fields


class BarrierConfig(sdk.NodeConfig):
    prompt: sdk.PromptText = Field("Continue?", title="Question", description="What the person is asked.")
    output: str = Field(
        "answer",
        min_length=1,
        title="Field for the answer",
        description="The field that takes the answer.",
        json_schema_extra={"x-fields": "writes"},
    )
    choices: list[str] = Field(
        [], description="The answers to choose from, such as approve and reject. Each can have its own edge."
    )
    edit: list[str] = Field(
        [],
        title="Fields to edit",
        description="Fields that the person may change.",
        json_schema_extra={"x-fields": "changes"},
    )
    default: Any = Field(
        None,
        title="Answer if time runs out",
        description="The answer when the timeout passes. Without one, the node fails then.",
    )
    ask: Literal["owner", "caller"] = Field(
        "owner",
        title="Who is asked",
        description="When the graph is shared: you, or the guest who started the run. Keep approvals for the owner.",
    )


class Barrier(sdk.Node):
    type_name = "barrier"
    label = "Ask a person"
    summary = "Waits for a person to approve, choose, type or edit. Other branches go on."
    icon = "account-question-outline"
    colour = "orange"
    Config = BarrierConfig
    kind_metadata = sdk.NodeMetadata(from_person=True)
    keeps_time = True
    config: BarrierConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Pause:
        config = self.config
        question = sdk.Question(
            render(config.prompt, state, lambda value: as_text(by_name(value))),
            tuple(config.choices),
            {key: state[key] for key in config.edit},
            config.timeout,
            sdk.Answer(config.default) if "default" in config.model_fields_set else None,
            for_caller=config.ask == "caller",
        )
        return sdk.Pause(question, lambda answer: sdk.NodeOutput({**answer.edits, config.output: answer.value}))

    @classmethod
    def choices(cls, node: sdk.PlannedNode) -> sdk.Choices | None:
        return sdk.Choices(node.settings.output, node.settings.choices, node.settings.default)

    @classmethod
    def fires_one_edge(cls, node: sdk.PlannedNode) -> bool:
        choices = [edge.choice for edge in node.outgoing if not edge.on_error]
        return None not in choices and len(set(choices)) == len(choices)

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        config: BarrierConfig = node.settings
        return required_fields(config.prompt) + config.edit

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [*node.settings.edit, node.settings.output]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        return [sdk.Badge("comment-question-outline", node.config["prompt"])] if node.config.get("prompt") else []

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"choices": ["approve", "reject"]}

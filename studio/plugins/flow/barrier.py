"""Waits for a person."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from studio.sdk import (
    Answer,
    Badge,
    Node,
    NodeConfig,
    NodeMetadata,
    NodeOutput,
    Pause,
    PlannedNode,
    Problem,
    PromptText,
    Question,
    Sink,
    State,
)
from studio.sdk.helpers import render, required_fields


class BarrierConfig(NodeConfig):
    prompt: PromptText = Field("Continue?", title="Question", description="What the person is asked.")
    output: str = Field(
        "answer",
        min_length=1,
        title="Field for the answer",
        description="The field that takes the answer.",
        json_schema_extra={"x-fields": "writes"},
    )
    choices: list[str] = Field([], description="The answers to choose from, such as approve and reject.")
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


class Barrier(Node):
    type_name = "barrier"
    label = "Ask a person"
    summary = "Waits for a person to approve, choose, type or edit. Other branches go on."
    icon = "account-question-outline"
    colour = "orange"
    Config = BarrierConfig
    kind_metadata = NodeMetadata(from_person=True)
    keeps_time = True
    config: BarrierConfig

    async def execute_stream(self, state: State, sink: Sink, span_id: str) -> Pause:
        config = self.config
        question = Question(
            render(config.prompt, state),
            tuple(config.choices),
            {key: state[key] for key in config.edit},
            config.timeout,
            Answer(config.default) if "default" in config.model_fields_set else None,
        )
        return Pause(question, lambda answer: NodeOutput({**answer.edits, config.output: answer.value}))

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        config: BarrierConfig = node.settings
        if config.choices and config.default is not None and config.default not in config.choices:
            yield node.problem(f"{config.default!r} is not one of the choices", "default", "warning")

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        config: BarrierConfig = node.settings
        return required_fields(config.prompt) + config.edit

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str]:
        return [*node.settings.edit, node.settings.output]

    @classmethod
    def badges(cls, node: PlannedNode) -> Iterable[Badge]:
        return [Badge("comment-question-outline", node.config["prompt"])] if node.config.get("prompt") else []

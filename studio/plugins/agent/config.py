"""The settings of the nodes that ask a model."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from studio.plugins.agent.tools import ToolEntry
from studio.sdk import ANY_CASE, NodeConfig, PromptText, ResourceRef, Settings, ToolNames, folded, resource_of

_RESERVED_SETTINGS = {
    "messages": "the agent builds them from instructions, messages and prompt_template",
    "tools": "list them in the agent's own tools",
    "stream": "set it on the model resource",
    "model": "set model_name on the model resource",
}
_MODEL_SETTINGS: Any = {
    "temperature": {"type": "number", "description": "Higher values give more varied replies.", "x-shown": True},
    "max_tokens": {"type": "integer", "description": "The longest reply, in tokens."},
    "top_p": {"type": "number", "description": "Sample only from this share of the likeliest tokens."},
    "seed": {"type": "integer", "description": "Asks the server for repeatable sampling."},
    "stop": {"type": "array", "items": {"type": "string"}, "description": "Texts that end the reply."},
    "frequency_penalty": {"type": "number", "description": "Discourages tokens by how often they were used."},
    "presence_penalty": {"type": "number", "description": "Discourages tokens that were used at all."},
    "reasoning_effort": {
        "type": "string",
        "description": "How long a reasoning model thinks.",
        "examples": ["low", "medium", "high"],
    },
}


def _checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    for key in settings:
        if key in _RESERVED_SETTINGS:
            raise ValueError(f"'{key}' cannot be set here: {_RESERVED_SETTINGS[key]}")
    return settings


def _checked_outputs(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """One message, in place of one for each form that `outputs` can take."""
    try:
        return validate(value)
    except ValueError:
        raise ValueError("expected a list of field names, or field name → JSON Schema") from None


class WrittenMessage(Settings):
    role: Annotated[Literal["user", "assistant", "system"], ANY_CASE] = "user"
    content: PromptText = Field("", title="Text")


class ModelCallConfig(NodeConfig):
    """What every node that asks a model takes."""

    model: Annotated[ResourceRef, resource_of("model")] | None = Field(
        None, description="The model to ask. By default, your default model."
    )
    instructions: PromptText = Field("", description="The system message.")
    prompt_template: PromptText | None = Field(
        None, title="Prompt", description="The user message. Without one, the fields are sent."
    )
    messages: list[WrittenMessage] = folded(
        [], description="Sent after the instructions and before the prompt, such as examples of questions and answers."
    )
    exact_prompt: bool = folded(
        False,
        title="Send only what is written",
        description="No other field is sent, nor an empty message. Null and [] read as nothing, and true as True.",
    )
    role_name: str = folded("", description="Its name in a shared memory, and the value of {role_name}.")
    hide_unused_fields: bool = folded(False, description="Send only the values that placeholders use.")
    model_settings: Annotated[dict[str, Any], AfterValidator(_checked_settings)] = Field(
        {},
        description="Sent with each request, such as temperature or max_tokens.",
        json_schema_extra={"x-editor": "entries", "x-entries": _MODEL_SETTINGS},
    )
    memories: list[Annotated[ResourceRef, resource_of("memory")]] = Field(
        [],
        title="Documents",
        description="What it consults before asking: the conversation, documents and other memories.",
        json_schema_extra={"x-editor": "memories"},
    )
    images: list[PromptText] = folded([], description="Images to send: files, URLs, or {field} for one in a field.")
    image_folder: str = folded("", description="The only folder whose images a field may name.")
    first_if_unclear: bool = folded(
        False, description="If the reply's JSON names none of the choices, take the first and do not ask again."
    )
    max_retries: int = folded(3, ge=0, description="Further tries after a passing fault or a reply that does not fit.")


class AgentConfig(ModelCallConfig):
    tools: list[ToolEntry] = Field(
        [],
        description="Python functions (file.py:name), MCP servers and others.",
        json_schema_extra={"x-editor": "tools"},
    )
    outputs: Annotated[list[str] | dict[str, dict[str, Any] | str] | None, WrapValidator(_checked_outputs)] = Field(
        None,
        description="The fields that it writes: a list, or name → JSON Schema. By default, what its edges ask for.",
        json_schema_extra={"x-editor": "outputs", "x-empty": "Taken from its edges"},
    )
    otherwise: dict[str, Any] | None = folded(
        None,
        title="If no reply fits",
        description="The fields to write, in place of failing, if no reply fits its outputs.",
        json_schema_extra={"x-fields": "writes", "x-unset": "Fail"},
    )
    misfit_output: str = folded(
        "",
        title="Field for what did not fit",
        description="With one, the first reply counts: each value is converted, or else takes its fallback.",
        json_schema_extra={"x-fields": "writes"},
    )
    thinking_output: str = folded(
        "",
        title="Field for the thinking",
        description="If it is the reply's own field, the thinking comes first, in <think> tags.",
        json_schema_extra={"x-fields": "writes"},
    )
    delegates: list[Any] = Field([], description="Nodes that it may hand a task to. Each is offered as a tool.")
    approve_tools: ToolNames = folded(
        [], title="Tools that need approval", description="The tools that wait for a person's approval; * is all."
    )
    max_tool_rounds: int = folded(20, ge=1, description="The rounds of tool calls after which it must answer.")

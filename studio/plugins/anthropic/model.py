"""The `anthropic` resource: its settings, and the body of its requests."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from studio.plugins.anthropic.blocks import BlockReader, system_and_turns
from studio.plugins.anthropic.parameters import with_allowed_names
from studio.plugins.anthropic.schemas import enforceable
from studio.plugins.openai import Dialect, Remedy, ServerConfig, ServerModel, leave_out, settings_remedies
from studio.sdk import Json, Prompt, folded

_URL = "https://api.anthropic.com/v1"
_ANSWER_TOKENS = 16_000
"""The API demands a limit. This is the room for an answer, unless the agent sets `max_tokens`."""
_CACHED = {"cache_control": {"type": "ephemeral"}}
_EFFORTS = {"none": "low", "minimal": "low"}
_THOUGHTS = ("thinking", "redacted_thinking")


def _thoughts(turns: Json) -> list[Json]:
    return [block for turn in turns for block in turn["content"] if block["type"] in _THOUGHTS]


def _without_thoughts(body: Json) -> Json:
    turns = [
        {**turn, "content": [block for block in turn["content"] if block["type"] not in _THOUGHTS]}
        for turn in body["messages"]
    ]
    return {**body, "messages": turns}


_MESSAGES = Dialect(
    "messages",
    BlockReader,
    (
        *settings_remedies("output_config.effort"),
        leave_out("output_config.format", r"output_config(?!\.effort)|output.format|structured output|schema|grammar"),
        # Thinking is signed with all that came before it, and a resumed run may have other tools or masked text.
        Remedy(
            r"invalid .?signature|different conversation", _without_thoughts, lambda b: _thoughts(b["messages"])[:1]
        ),
    ),
    headers={"Anthropic-Version": "2023-06-01"},
    key_header="X-Api-Key",
    cache_write_factor=1.25,
    listing_query={"limit": "1000"},
)


class AnthropicConfig(ServerConfig):
    thinking: bool = Field(False, description="Let the model think before it answers, as much as it sees fit.")
    thinking_budget: int | None = folded(
        None, ge=1024, description="The most tokens to think with, for a model that cannot choose that itself."
    )
    cache: bool = folded(True, description="Have the server cache the instructions, the tools and a conversation.")


class AnthropicModel(ServerModel):
    """A chat model through Anthropic's Messages API: `AnthropicModel(model_name=…)`."""

    type_name = "anthropic"
    label = "Anthropic model"
    summary = "Claude, or any server that speaks Anthropic's Messages API"
    presets: ClassVar[Mapping[str, Mapping[str, Json]]] = {
        "Anthropic": {"base_url": _URL, "api_key_env": "ANTHROPIC_API_KEY"},
        "Any server with Anthropic's API": {"base_url": ""},
    }
    default_url, key_variable, url_variable = _URL, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
    Config = AnthropicConfig
    config: AnthropicConfig

    @property
    def dialect(self) -> Dialect:
        return _MESSAGES

    def identity(self) -> Json:
        return [*super().identity(), self.type_name, self.config.thinking, self.config.thinking_budget]

    def body(self, prompt: Prompt) -> dict[str, Json]:
        """Settings may be written as for Chat Completions, so that one rule serves every model."""
        config, settings = self.config, dict(prompt.settings)
        system, turns = system_and_turns(prompt.messages, config.model_name)
        if config.cache:
            # Writing costs more than plain input, so a lone prompt that nothing will follow is not cached.
            for blocks in (system, turns[-1]["content"] if prompt.tools or len(turns) > 1 else []):
                blocks[-1:] = [{**block, **_CACHED} for block in blocks[-1:]]
        body: dict[str, Json] = {"model": config.model_name, "system": system or None, "messages": turns}
        limits = [settings.pop(key, None) for key in ("max_tokens", "max_completion_tokens")]
        limit, budget = next(filter(None, limits), 0), config.thinking_budget or 0
        # The thinking counts towards the limit, which must leave room for an answer.
        body["max_tokens"] = limit if limit > budget else (limit or _ANSWER_TOKENS) + budget
        if isinstance(settings.get("temperature"), int | float) and 1 < settings["temperature"] <= 2:
            settings["temperature"] = 1
        # With a budget, a tool loop must begin with the model's own thinking, and one that it took over does not.
        if budget and (_thoughts(turns) or not any(message.get("tool_calls") for message in prompt.messages)):
            body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        elif config.thinking and not budget:
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if prompt.tools:
            body["tools"] = [_tool(tool["function"]) for tool in prompt.tools]
            body["tool_choice"] = _choice(settings.pop("tool_choice", None), settings.pop("parallel_tool_calls", True))
        if stop := settings.pop("stop", None):
            body["stop_sequences"] = [stop] if isinstance(stop, str) else list(stop)
        effort = settings.pop("reasoning_effort", None)
        output = {"effort": _EFFORTS.get(str(effort), effort), **(settings.pop("output_config", None) or {})}
        is_forced = settings.pop("response_format", True) and prompt.schema and not prompt.tools
        output["format"] = output.get("format") or (_format(prompt.schema) if is_forced else None)
        kept = {key: value for key, value in output.items() if value}
        body |= {"output_config": kept or None, "stream": config.stream or None, **settings}
        return {key: value for key, value in body.items() if value is not None}


def _tool(function: Json) -> Json:
    described = {"description": function["description"]} if function.get("description") else {}
    return {"name": function["name"], **described, "input_schema": with_allowed_names(function["parameters"])}


def _choice(choice: Json, in_parallel: Json) -> Json:
    if isinstance(choice, str):
        choice = {"type": "any" if choice == "required" else choice}
    elif isinstance(choice, dict) and "function" in choice:
        choice = {"type": "tool", "name": choice["function"]["name"]}
    if in_parallel is False and choice != {"type": "none"}:
        return {"type": "auto", **(choice or {}), "disable_parallel_tool_use": True}
    return choice


def _format(schema: Json) -> Json:
    try:
        return {"type": "json_schema", "schema": enforceable(schema)}
    except ValueError:
        return None

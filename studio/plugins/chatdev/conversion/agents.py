"""Reads an agent's config: its model, prompt, reflection and memories."""

from collections.abc import Mapping

from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.resources import Resources
from studio.plugins.chatdev.conversion.section import Section
from studio.plugins.chatdev.conversion.stores import read_stores
from studio.plugins.chatdev.conversion.tooling import read_skills, read_tools
from studio.plugins.chatdev.conversion.variables import REFERENCE
from studio.sdk.helpers import resource_without_secrets

GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai/"
_KEYS = (
    *("provider", "name", "role", "base_url", "api_key", "params", "input_mode", "tooling", "memories"),
    *("thinking", "skills", "retry", "agent_name", "task"),
)
_CONTROL_PARAMS = ("protocol", "tool_loop_limit")
_CLIENT_PARAMS = ("extra_body", "extra_headers", "extra_query")
_OWN_PARAMS = ("messages", "tools", "stream", "model")
_RETRY_FILTERS = ("retry_on_status_codes", "retry_on_exception_types", "retry_on_error_substrings")


def read_agent(config: Section, stores: Mapping[str, Section], resources: Resources) -> Tree:
    leftovers = [leftover(warning) for warning in config.misspellings(_KEYS)]
    tools = read_tools(config, resources, leftovers) + read_skills(config, resources, leftovers)
    settings = {
        "model": _model(config, resources, leftovers),
        "role_name": config.text("agent_name"),
        "instructions": _instructions(config),
        "model_settings": _parameters(config, leftovers),
        "input_mode": "prompt" if config.choice("input_mode", ("messages", "prompt"), "messages") == "prompt" else "",
        "reflection_prompt": _reflection(config, leftovers),
        "tools": tools,
        "max_tool_rounds": tools and config.section("params").integer("tool_loop_limit", 50, 1),
        **read_stores(config, stores, resources, lambda model: _embedding(model, resources, leftovers), leftovers),
    }
    settings = {key: value for key, value in settings.items() if value} | _retries(config, leftovers)
    return settings | ({"not_imported": leftovers} if leftovers else {})


def _written(config: Section, *keys: str) -> Tree:
    return {key: config.written(key) for key in keys if key in config}


def _instructions(config: Section) -> str:
    role, name, task = (config.text(key, prompt=True) for key in ("role", "agent_name", "task"))
    return "\n\n".join(filter(None, [role or (name and f"You are {name}."), task]))


def _model(config: Section, resources: Resources, leftovers: list[Tree]) -> Tree | None:
    """None stands for the user's default model."""
    provider, name, url = config.word("provider").lower() or "openai", config.text("name"), config.text("base_url")
    written = _written(config, "provider", "name", "base_url", "api_key")
    if provider != "openai":
        url = url or (GEMINI_URL if provider == "gemini" else "")
        instead = (
            "it is called through its server's OpenAI-compatible API" if url and name else "the default model is used"
        )
        leftovers.append(leftover(f"the provider '{provider}' is not available: {instead}", written))
    elif not name and url:
        leftovers.append(leftover("it names no model, so the default model is used", written))
    if not name or (provider != "openai" and not url):
        return None
    return _server(config, "name", url, resources, leftovers)


def _embedding(config: Section, resources: Resources, leftovers: list[Tree]) -> Tree | None:
    provider = config.word("provider").lower() or "openai"
    if provider == "openai" and config.text("model"):
        return _server(config, "model", config.text("base_url"), resources, leftovers)
    warning = f"the {provider} embedding is not carried over: documents are searched by words until you choose one"
    leftovers.append(leftover(warning, _written(config, "provider", "model")))
    return None


def _server(config: Section, name_key: str, url: str, resources: Resources, leftovers: list[Tree]) -> Tree:
    settings = {"type": "openai", "model_name": config.text(name_key).strip(), "base_url": url.strip()}
    settings["api_key_env"] = _key_variable(config, resources, leftovers)
    settings, warnings = resource_without_secrets({key: value for key, value in settings.items() if value})
    leftovers += map(leftover, warnings)
    return resources.reference(str(config.resolved(name_key)), settings, config.variables)


def _key_variable(config: Section, resources: Resources, leftovers: list[Tree]) -> str:
    key = str(config.resolved("api_key") or "").strip()
    if not key or REFERENCE.fullmatch(key):
        return key[2:-1]
    holders = REFERENCE.findall(config.prose("api_key"))
    resources.secret_vars.update(holders)
    advice = (
        f"set {holders[0]} in the environment or .env" if holders else "name its variable in the model's api_key_env"
    )
    leftovers.append(leftover(f"the literal API key was not copied: {advice}"))
    return holders[0] if holders else ""


def _parameters(config: Section, leftovers: list[Tree]) -> Tree:
    params = {key: config.variables.portable(value) for key, value in config.section("params").table.items()}
    if isinstance(params.get("extra_body"), dict):  # ChatDev's client merges it into the request, over the rest.
        extra = params.pop("extra_body")
        params |= extra
    if client := {key: params.pop(key) for key in _CLIENT_PARAMS if key in params}:
        leftovers.append(leftover(f"these params are no part of a request; set them on the model: {', '.join(client)}"))
    if refused := {key: params.pop(key) for key in _OWN_PARAMS if key in params}:
        leftovers.append(leftover(f"the agent sets these params itself: {', '.join(refused)}", {"params": refused}))
    if "max_output_tokens" in params:  # Its name in the Responses API.
        params.setdefault("max_tokens", params.pop("max_output_tokens"))
    return {"temperature": 0.7} | {key: value for key, value in params.items() if key not in _CONTROL_PARAMS}


def _reflection(config: Section, leftovers: list[Tree]) -> str:
    if not config.written("thinking"):
        return ""
    thinking = config.section("thinking")
    if thinking.word("type").lower() != "reflection":
        warning = f"thinking of the type '{thinking.word('type')}' is not available: the first reply is used"
        leftovers.append(leftover(warning, _written(config, "thinking")))
        return ""
    return thinking.section("config").text("reflection_prompt", prompt=True) or thinking.fail(
        "reflection needs a 'reflection_prompt' in its config"
    )


def _retries(config: Section, leftovers: list[Tree]) -> Tree:
    retry = config.section("retry")
    if any(map(retry.written, (*_RETRY_FILTERS, "non_retry_exception_types"))):
        warning = "the error filters of 'retry' are not applied: every passing fault is retried"
        leftovers.append(leftover(warning, _written(config, "retry")))
    if "retry" not in config:
        return {}
    return {"max_retries": retry.integer("max_attempts", 5, 1) - 1 if retry.flag("enabled", True) else 0}

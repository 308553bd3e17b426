"""The tools of one agent: gathering them, and answering the model's calls."""

import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from studio.plugins.agent.tool_names import by_wire_name
from studio.plugins.agent.tool_schemas import acceptable, decoded, parsed
from studio.sdk import (
    Json,
    Message,
    Question,
    ResourceRef,
    Sink,
    StudioError,
    Tool,
    ToolContext,
    ToolError,
    ToolSource,
    UnknownEffectError,
    function_tool,
)
from studio.sdk.helpers import Code, suggestion, well_formed

APPROVE, REJECT = "approve", "reject"
MAX_RESULT_CHARACTERS = 100_000


def _checked_entry(entry: object) -> object:
    kind = entry.resource.kind if isinstance(entry, ResourceRef) else None
    if not (isinstance(entry, str | ResourceRef) or callable(entry)) or (kind and kind.role != ToolSource.role):
        raise ValueError('expected "file.py:name", or a tool resource written {"$shared": "NAME"}')
    return entry


_RESOURCE = {"type": "object", "propertyNames": {"enum": ["$shared", "$factory"]}, "x-editor": "resource:tool"}
ToolEntry = Annotated[
    Any, PlainValidator(_checked_entry), WithJsonSchema({"anyOf": [{"type": "string", "x-editor": "code"}, _RESOURCE]})
]
"""`file.py:name`, a tool resource, or from Python a function."""


class Toolbox:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = by_wire_name(tools)
        self._calls = 0
        self._definitions = [_definition(name, tool) for name, tool in self._tools.items()]

    def definitions(self) -> list[Json]:
        return list(self._definitions)

    async def answer(self, call: Json, step: str, sink: Sink) -> Message:
        """The message that answers one call. The call is made at most once, even across a resume."""
        name, written = call["function"]["name"], call["function"]["arguments"]
        tool, arguments = self._tools.get(name), _parsed_arguments(written)
        if tool and arguments:
            arguments = decoded(arguments, tool.parameters)
        objection = ""
        if tool is None:
            objection = f"there is no tool '{name}'{suggestion(name, self._tools)}"
        elif arguments is None:
            objection = f"the arguments are not a valid JSON object: {written[:200]}"
        elif tool.needs_approval and not await _approved(tool, arguments, step, sink):
            objection = "the user rejected this call, so it was not made"

        self._calls += 1
        context = ToolContext(sink, step, self._calls)
        acts = tool is not None and not objection and not tool.read_only

        async def work() -> Json:
            sink.note("tool_call", id=call["id"], name=name, arguments=written if arguments is None else arguments)
            try:
                if objection or tool is None or arguments is None:
                    raise ToolError(objection)
                text, failed = await tool.call(arguments, context), False
            except (ToolError, UnknownEffectError) as error:
                if acts and isinstance(error, UnknownEffectError):
                    raise  # A model that heard of it would simply call again.
                text, failed = f"Error: {error}", True
            text = _shortened(sink.host.secrets.scrub(well_formed(text)))
            sink.note("tool_result", id=call["id"], name=name, result=text, failed=failed)
            return text

        content = await sink.step(f"{step}: {name}", work, side_effects=acts)
        return {"role": "tool", "tool_call_id": call["id"], "content": content}


def _definition(name: str, tool: Tool) -> Json:
    function = {"name": name, "description": tool.description, "parameters": acceptable(tool.parameters)}
    return {"type": "function", "function": function}


def sendable(message: Message) -> Message:
    """Some servers refuse a conversation that holds broken arguments, though they wrote them."""
    calls = [
        call
        if _parsed_arguments(call["function"]["arguments"]) is not None
        else {**call, "function": {**call["function"], "arguments": "{}"}}
        for call in message["tool_calls"]
    ]
    return {**message, "tool_calls": calls}


def tool_digest(entry: str | Callable[..., Any], folder: Path) -> str:
    """Changes when the tool's code does. Call it after `load_tool`."""
    if isinstance(entry, str):
        return Code(entry, folder).digest()
    try:
        return inspect.getsource(entry)
    except (OSError, TypeError):
        return repr(entry)


async def load_tool(entry: str | Callable[..., Any], folder: Path) -> Tool:
    if not isinstance(entry, str):
        return function_tool(entry)
    try:
        function = await Code(entry, folder).load()
    except StudioError:
        raise
    except Exception as error:
        raise StudioError(f"the tool {entry} could not be loaded: {type(error).__name__}: {error}") from error
    return function_tool(function, entry.replace(":", ".").rpartition(".")[2].strip())


async def _approved(tool: Tool, arguments: dict[str, Json], step: str, sink: Sink) -> bool:
    prompt = f"Run the tool {tool.name}?\n{json.dumps(arguments, indent=2, ensure_ascii=False)}"
    answer = await sink.ask(f"{step}: approval", Question(prompt, (APPROVE, REJECT), purpose="approval"))
    return answer.value is True or str(answer.value).strip().casefold() in (APPROVE, "yes")


def _parsed_arguments(text: str) -> dict[str, Json] | None:
    arguments = parsed(text)
    if isinstance(arguments, str):  # Some models encode them twice.
        arguments = parsed(arguments)
    return {} if arguments is None else arguments if isinstance(arguments, dict) else None


def _shortened(text: str) -> str:
    extra = len(text) - MAX_RESULT_CHARACTERS
    return f"{text[:MAX_RESULT_CHARACTERS]}\n[{extra:,} more characters were left out]" if extra > 0 else text

"""The tools of one agent: gathering them, and answering the model's calls."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from studio import sdk
from studio.plugins.agent.delegates import Delegate
from studio.plugins.agent.images import image_part
from studio.plugins.agent.tool_names import by_wire_name
from studio.plugins.agent.tool_schemas import acceptable, decoded, parsed
from studio.sdk.helpers import Code, read_text, suggestion, well_formed

APPROVE, REJECT = "approve", "reject"
MAX_RESULT_CHARACTERS = 100_000
_LISTED = ("name", "description", "parameters", "read_only", "needs_approval")
_NO_MATTER = {*sdk.ToolSourceConfig.model_fields, "timeout"}
"""Settings of a tool resource that do not change what a call does."""
_IMAGES_LEAD = {"type": "text", "text": "The images that the tools returned:"}


def _checked_entry(entry: object) -> object:
    kind = entry.resource.kind if isinstance(entry, sdk.ResourceRef) else None
    if not (isinstance(entry, str | sdk.ResourceRef) or callable(entry)) or (
        kind and not kind.serves(sdk.ToolSource.role)
    ):
        raise ValueError('expected "file.py:name", or a tool resource written {"$shared": "NAME"}')
    return entry


_RESOURCE = {"type": "object", "propertyNames": {"enum": ["$shared", "$factory"]}, "x-editor": "resource:tool"}
ToolEntry = Annotated[
    Any, PlainValidator(_checked_entry), WithJsonSchema({"anyOf": [{"type": "string", "x-editor": "code"}, _RESOURCE]})
]
"""`file.py:name`, a tool resource, or from Python a function."""


class Final(sdk.Tool):
    """A call of it that succeeds ends the agent's work."""


class Toolbox:
    def __init__(self, tools: Iterable[sdk.Tool] = ()) -> None:
        self._tools = by_wire_name(tools)
        self._calls = 0
        self._definitions = [_definition(name, tool) for name, tool in self._tools.items()]

    def definitions(self) -> list[sdk.Json]:
        return list(self._definitions)

    @property
    def has_only_final(self) -> bool:
        return all(isinstance(tool, Final) for tool in self._tools.values())

    def final_call(self, answered: Iterable[tuple[sdk.Json, str]]) -> tuple[str, dict[str, sdk.Json]] | None:
        """Of called functions, each with its result: the name and the arguments of the first `Final` one."""
        for function, result in answered:
            if isinstance(tool := self._tools.get(function["name"]), Final) and not result.startswith("Error: "):
                return tool.name, _parsed_arguments(function["arguments"]) or {}
        return None

    async def answers(
        self, calls: Sequence[sdk.Json], step: str, sink: sdk.Sink, *, fails: bool = False
    ) -> list[sdk.Message]:
        """The messages that answer one reply's calls. Delegates work at the same time, and other tools in turn.

        With `fails`, a tool's fault is raised, as there is no model to hear of it.
        """
        results: dict[int, sdk.Json] = {}
        first, self._calls = self._calls, self._calls + len(calls)

        async def in_turn(numbers: Iterable[int]) -> None:
            for n in numbers:
                results[n] = await self._result(calls[n], f"{step}, tool {n + 1}", first + n + 1, sink, fails)

        apart = [n for n, call in enumerate(calls) if isinstance(self._tools.get(call["function"]["name"]), Delegate)]
        lanes = [[n] for n in apart] + ([rest] if (rest := [n for n in range(len(calls)) if n not in apart]) else [])
        if len(lanes) == 1:
            await in_turn(lanes[0])
        else:  # When one fails the others finish, so that a resume finds their paid calls in the log.
            faults = [each for each in await asyncio.gather(*map(in_turn, lanes), return_exceptions=True) if each]
            if faults:
                raise next((each for each in faults if isinstance(each, Exception)), faults[0])
        messages: list[sdk.Message] = []
        images: list[sdk.Json] = []
        for n, call in enumerate(calls):
            text, *shown = [results[n]] if isinstance(results[n], str) else results[n]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
            images += map(image_part, shown)
        # A tool's own message can hold only text.
        return messages + ([{"role": "user", "content": [_IMAGES_LEAD, *images]}] if images else [])

    async def _result(self, call: sdk.Json, step: str, number: int, sink: sdk.Sink, fails: bool) -> sdk.Json:
        """Its text, or a list of that and its images. The call is made at most once, even across a resume."""
        name, written = call["function"]["name"], call["function"]["arguments"]
        tool, arguments = self._tools.get(name), _parsed_arguments(written)
        objection = remark = ""
        if tool is None:
            objection = f"there is no tool '{name}'{suggestion(name, self._tools)}"
        elif arguments is None:
            objection = f"the arguments are not a valid JSON object: {written[:200]}"
        else:
            arguments = decoded(arguments, tool.parameters)
            is_barred = sink.host.trial and sink.host.recorded is None and _acts(tool, sink.host)
            if tool.needs_approval and not is_barred:
                arguments, objection, remark = await _reviewed(tool, arguments, step, sink)
        context = sdk.ToolContext(sink, step, number)
        acts = tool is not None and not objection and _acts(tool, sink.host)

        async def announce() -> None:
            sink.note("tool_call", id=call["id"], name=name, arguments=written if arguments is None else arguments)

        async def attempt() -> tuple[str, bool]:
            try:
                if objection or tool is None or arguments is None:
                    raise sdk.ToolError(objection)
                return await tool.call(arguments, context), False
            except (sdk.ToolError, sdk.UnknownEffectError) as error:
                if acts and isinstance(error, sdk.UnknownEffectError):
                    raise  # A model that heard of it would simply call again.
                return f"Error: {error}", True

        async def report(text: str, failed: bool) -> sdk.Json:
            text = sink.host.secrets.scrub(well_formed(text if fails else remark + text))
            text = text if fails else shortened(text, MAX_RESULT_CHARACTERS)
            sink.note("tool_result", id=call["id"], name=name, result=text, failed=failed)
            if failed and fails:
                raise sdk.StudioError(f"{name} failed: {text.removeprefix('Error: ')}")
            return [text, *context.images] if context.images else text

        async def work() -> sdk.Json:
            await announce()
            return await report(*await attempt())

        def show(result: sdk.Json) -> None:
            text = result if isinstance(result, str) else result[0]
            sink.note("tool_call", id=call["id"], name=name, arguments=arguments)
            sink.note("tool_result", id=call["id"], name=name, result=text, failed=text.startswith("Error: "))

        if not isinstance(tool, Delegate):
            request = {"tool": name, "arguments": arguments}
            outside = sdk.OutsideCall(request, tool.origin, show) if tool and not objection else None
            return await sink.step(f"{step}: {name}", work, side_effects=acts, call=outside)
        # A delegate has a log of its own, through which a resume must pass to restore its memories.
        await sink.step(f"{step}: call", announce)
        outcome = await attempt()
        return await sink.step(f"{step}: {name}", lambda: report(*outcome))


def _acts(tool: sdk.Tool, host: sdk.Host) -> bool:
    return not (tool.read_only or (host.trial and tool.confined))


async def tools_of(source: sdk.ToolSource, name: str, sink: sdk.Sink) -> list[sdk.Tool]:
    """A recording holds the list too, so that a replay starts no server."""
    live: list[sdk.Tool] = []

    async def listing() -> sdk.Json:
        live.extend(await source.tools())
        return [{key: getattr(tool, key) for key in _LISTED} for tool in live]

    async def unreachable(_arguments: dict[str, sdk.Json], _context: sdk.ToolContext) -> str:
        raise sdk.StudioError("a replay calls no tool")

    choice = {key: getattr(source.config, key, None) for key in ("only", "approve", "prefix")}
    listed = await sink.host.call_out({"tools_of": name, **choice}, listing, sink)
    origin = repr([each for each in source.config if each[0] not in _NO_MATTER])
    return [replace(tool, origin=origin) for tool in live] or [sdk.Tool(call=unreachable, **each) for each in listed]


def without_tool_images(messages: Sequence[sdk.Message]) -> list[sdk.Message]:
    """The model is told, or it would describe what it has not seen."""
    unseen = {"role": "user", "content": "The tools returned images, which you cannot be shown."}
    return [
        unseen if isinstance(each.get("content"), list) and _IMAGES_LEAD in each["content"] else each
        for each in messages
    ]


def _definition(name: str, tool: sdk.Tool) -> sdk.Json:
    function = {"name": name, "description": tool.description, "parameters": acceptable(tool.parameters)}
    return {"type": "function", "function": function}


def sendable(message: sdk.Message) -> sdk.Message:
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


async def load_tool(entry: str | Callable[..., Any], folder: Path) -> sdk.Tool:
    if not isinstance(entry, str):
        return sdk.function_tool(entry)
    try:
        function = await Code(entry, folder).load()
    except sdk.StudioError:
        raise
    except Exception as error:
        raise sdk.StudioError(f"the tool {entry} could not be loaded: {type(error).__name__}: {error}") from error
    return sdk.function_tool(function, entry.replace(":", ".").rpartition(".")[2].strip())


async def _reviewed(
    tool: sdk.Tool, arguments: dict[str, sdk.Json], step: str, sink: sdk.Sink
) -> tuple[dict[str, sdk.Json], str, str]:
    """The arguments as a person left them, why they refused the call, and what else the model should hear."""
    prompt = f"Run the tool {tool.name}?\n{json.dumps(arguments, indent=2, ensure_ascii=False)}"
    answer = await sink.ask(f"{step}: approval", sdk.Question(prompt, (APPROVE, REJECT), arguments, purpose="approval"))
    if not (answer.value is True or str(answer.value).strip().casefold() in (APPROVE, "yes")):
        reason = f". They said: {answer.reason}" if answer.reason else ""
        return arguments, f"the user rejected this call, so it was not made{reason}", ""
    changed = {key: value for key, value in answer.edits.items() if value != arguments.get(key)}
    remark = f"[The user changed the arguments to {json.dumps(changed, ensure_ascii=False)}]\n" if changed else ""
    return {**arguments, **changed}, "", remark


def _parsed_arguments(text: str) -> dict[str, sdk.Json] | None:
    arguments = parsed(text)
    if isinstance(arguments, str):  # Some models encode them twice.
        arguments = parsed(arguments)
    return {} if arguments is None else arguments if isinstance(arguments, dict) else None


def shortened(text: str, length: int) -> str:
    """Its start and its end, where a log has its verdict."""
    extra, start = len(text) - length, length // 2
    return f"{text[:start]}\n[{extra:,} more characters were left out]\n{text[start + extra :]}" if extra > 0 else text


def may_act(entry: object, folder: Path) -> bool:
    """False only if it is plain, without running any code, that the entry offers nothing but read-only tools."""
    if isinstance(entry, sdk.ResourceRef):
        kind, config = entry.resource.kind, entry.resource.config
        safe = config.get("read_only_tools") or ()
        is_listed = all(any(fnmatchcase(name, each) for each in safe) for name in config.get("only") or "*")
        return not (is_listed or config.get("read_only") is True or getattr(kind, "only_reads", False))
    if isinstance(entry, str):
        file, name = Code(entry, folder).file, re.escape(entry.rpartition(":")[2].strip())
        return not (file and file.is_file() and re.search(rf"\b{name}\.read_only *= *True", read_text(file)))
    return getattr(entry, "read_only", False) is not True

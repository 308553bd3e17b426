"""The `agent` node: asks a model, lets it call tools, and writes its reply to fields."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from studio import sdk
from studio.plugins.agent.attachments import Attachments
from studio.plugins.agent.config import AgentConfig
from studio.plugins.agent.delegates import delegate
from studio.plugins.agent.dry_run import MadeUpReply
from studio.plugins.agent.field_uses import uses_in, uses_on
from studio.plugins.agent.handoffs import HISTORY, Membership
from studio.plugins.agent.history import HistoryMemory
from studio.plugins.agent.outputs import DEFAULT_OUTPUT, LenientFormat, ReplyFormat, output_schemas, reply_format
from studio.plugins.agent.prompt import (
    ROLE_PLACEHOLDER,
    image_files,
    prompt_texts,
    system_messages,
    text_of,
    user_message,
    user_text,
    written_messages,
)
from studio.plugins.agent.stand_in import StandIn
from studio.plugins.agent.tools import Final, Toolbox, load_tool, may_act, tool_digest, tools_of
from studio.plugins.agent.turns import Conversation, Exchange
from studio.sdk import NO_MODEL
from studio.sdk.helpers import Code, holds_conversation, required_fields, schema_problem, stack_of

_LONGEST_TEXT_BEFORE = 500
"""The start of a message names its subject. All of a long one would drown the question that follows it."""


class Agent(sdk.Node):
    """Asks a model. A subclass may override `messages`, `reply_format` and `output`."""

    type_name = "agent"
    summary = "Asks a model, which may call tools, and writes its reply"
    icon = "robot-outline"
    colour = "violet"
    Config: ClassVar[type[sdk.NodeConfig]] = AgentConfig
    kind_metadata = sdk.NodeMetadata(token_cost=1)
    model_setting, instructions_setting, memories_setting = "model", "instructions", "memories"

    def __init__(self, planned: sdk.PlannedNode) -> None:
        super().__init__(planned)
        self._functions: dict[int, sdk.Tool] = {}

    async def messages(self, state: sdk.State, sink: sdk.Sink) -> list[sdk.Message]:
        """The messages of the first request. Must contact nothing."""
        node, attached = self.planned, Attachments(sink.host.files, is_exact=self.config.exact_prompt)
        opening = [*system_messages(node, state, attached.shown), *written_messages(node, state, attached.shown)]
        text, inline = user_text(node, state, sink.host.plan, attached)
        takes_pdf = bool(attached.found or node.settings.images) and await _takes_pdf(await self._model(sink))
        member, demand = Membership.of(node, sink.host.plan, state), self.reply_format().demand()
        texts = [text, member.briefing() if member else "", demand]
        question = await user_message(node, state, texts, inline, attached, takes_pdf)
        opening += await self.recalled("\n\n".join(filter(None, [text, demand])), sink, state)
        if question["content"] or not (node.settings.exact_prompt or node.settings.messages):
            return [*opening, question]
        if not opening:
            raise sdk.StudioError("there is nothing to send: every message is empty")
        return opening

    def reply_format(self) -> ReplyFormat:
        """What a reply must be. One that is not is asked for again."""
        config, schemas = self.config, output_schemas(self.planned)
        misfit = getattr(config, "misfit_output", "")
        wanted = LenientFormat(schemas, misfit) if misfit else reply_format(schemas, config.first_if_unclear)
        wanted.otherwise = getattr(config, "otherwise", None)
        wanted.thinking_output = getattr(config, "thinking_output", "")
        return wanted

    def output(self, state: sdk.State, exchange: Exchange) -> sdk.NodeOutput:
        """The node's result. Its `memo` is filled in afterwards if the agent has memories."""
        return sdk.NodeOutput(exchange.values)

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        if member := Membership.of(self.planned, sink.host.plan, state):
            sink.note("speaker", name=self.planned.title or self.planned.name)
        messages = await self.messages(state, sink)
        exchange = await (await self.conversation(sink, state)).run(messages)
        if member and exchange.final:
            output = member.handed_on(exchange)
            output.memo = list(exchange.summaries) or None
            return sdk.Continue(output)
        output = self.output(state, exchange)
        if member:
            output.next = sdk.Next.to(*(edge.target for edge in self.planned.outgoing if edge.target == sdk.EXIT))
            output.deltas[:] = [each for each in output.deltas if (each.key, each.value) != (DEFAULT_OUTPUT, "")]
            if all(delta.key != DEFAULT_OUTPUT for delta in output.deltas):
                output.deltas.append(sdk.Delta.put(DEFAULT_OUTPUT, exchange.text))
        if self.config.memories or exchange.summaries:
            reply = {"role": "assistant", "content": exchange.text, "speaker": self.config.role_name}
            output.memo = [*exchange.summaries, {"role": "user", "content": text_of(exchange.asked[-1])}, reply]
        return sdk.Continue(output)

    async def conversation(self, sink: sdk.Sink, state: sdk.State | None = None) -> Conversation:
        config, member = self.config, Membership.of(self.planned, sink.host.plan, state)
        model, settings = await self._model(sink), config.model_settings
        # `approve_tools` may name a hand-off that is not offered just now.
        tools = await self._tools(sink, state, replace(member, state=None).tools() if member else [])
        offered = [each.name for each in member.tools(sink.host.dry_run)] if member else []
        toolbox = Toolbox(each for each in tools if each.name in offered or not isinstance(each, Final))
        if member and member.is_at_limit and toolbox.has_only_final:
            settings = {**settings, "tool_choice": "none"}
        rounds = getattr(config, "max_tool_rounds", 1)
        return Conversation(sink, model, self.reply_format(), toolbox, settings, config.max_retries, rounds)

    async def recalled(self, query: str, sink: sdk.Sink, state: sdk.State | None = None) -> list[sdk.Message]:
        reader, memories = self.config.role_name, await self._memories(sink, state)
        histories = (memory.carried() for memory in memories if isinstance(memory, HistoryMemory))
        before = "\n".join(text_of(each)[:_LONGEST_TEXT_BEFORE] for each in next(filter(None, histories), [])[-2:])
        recalled: list[sdk.Message] = []
        for memory in memories:
            follows = before and isinstance(memory, sdk.Memory)
            recalled += await (
                memory.recall_after(before, query, reader, sink) if follows else memory.recall(query, reader, sink)
            )
        return recalled

    async def commit(self, memo: sdk.Json, sink: sdk.Sink) -> None:
        own = [each for each in dict.fromkeys(self.written_memories()) if not holds_conversation(each.resource)]
        for summary in (each for each in memo or () if "summary" in each):
            conversations = filter(holds_conversation, sink.host.plan.resources if sink.host.plan else ())
            declared = (sdk.ResourceRef("shared", each) for each in conversations if each is not HISTORY.resource)
            for reference in (*own, *declared, *[HISTORY] * self.planned.is_member):
                if isinstance(memory := await sink.resource(reference), HistoryMemory):
                    await memory.condense(summary, self.config.role_name)
        for reference in own:
            await (await sink.resource(reference)).remember([each for each in memo or () if "summary" not in each])

    def written_memories(self) -> Iterable[sdk.ResourceRef]:
        return list(self.config.memories)

    async def preview(self, state: sdk.State, sink: sdk.Sink) -> sdk.Json:
        return (await self.conversation(sink, state)).request(await self.messages(state, sink))

    async def fingerprint(self, sink: sdk.Sink) -> sdk.Json:
        code = []
        if not sink.host.dry_run:
            for position, entry in enumerate(_tool_entries(self.planned)):
                if not isinstance(entry, sdk.ResourceRef):
                    code.append((await self._function(position)).origin)
                elif entry.resource.kind and issubclass(entry.resource.kind, sdk.ToolSource):
                    code += filter(None, [(await sink.resource(entry)).version()])
        images = [(file.stat().st_size, file.stat().st_mtime_ns) for file in image_files(self.planned) if file.exists()]
        model = (await self._model(sink)).identity()
        reader = self.config.role_name
        known = [each for memory in await self._memories(sink) for each in await memory.fingerprint(reader)]
        for entry in _tool_entries(self.planned):
            if isinstance(entry, sdk.ResourceRef) and entry.resource.kind and entry.resource.kind.serves("memory"):
                known += await (await sink.resource(entry)).fingerprint(reader)  # It can say what its tools will find.
        parts = [model, self.reply_format().schemas, known, code, images]
        if member := Membership.of(self.planned, sink.host.plan, None):
            conditions = [edge.when.text for edge in self.planned.outgoing if edge.when]
            parts += [Toolbox(member.tools()).definitions(), conditions, member.team.settings.max_handoffs]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    async def _model(self, sink: sdk.Sink) -> sdk.ChatModel:
        if sink.host.dry_run:
            return StandIn(lambda: self._made_up_reply(sink))
        reference = self.config.model or sink.host.default_model
        if reference is None:
            raise sdk.StudioError(NO_MODEL)
        model = await sink.resource(reference)
        if not isinstance(model, sdk.ChatModel):
            raise sdk.StudioError(f"its model is a {type(model).__name__}, and not a model such as OpenAIModel")
        return model

    def _made_up_reply(self, sink: sdk.Sink) -> str:
        uses = uses_in(sink.host.plan) if sink.host.plan else {}
        return MadeUpReply(sink.span, uses, list(self.writes(self.planned) or ())).text(self.reply_format())

    async def _memories(self, sink: sdk.Sink, state: sdk.State | None = None) -> list[sdk.Memory]:
        """The conversation comes first, so that what the others recall stands next to the question."""
        references = list(dict.fromkeys(self.config.memories))
        member = Membership.of(self.planned, sink.host.plan, state)
        is_delegated = member and any(frame.unit == "call" for frame in stack_of(sink.span))  # It gets only its task.
        if member and not is_delegated and not any(holds_conversation(each.resource) for each in references):
            references.append(HISTORY)
        references.sort(key=lambda each: not holds_conversation(each.resource))
        memories = [await sink.resource(reference) for reference in references]
        return [each.given(state) if state is not None and isinstance(each, sdk.Memory) else each for each in memories]

    async def _tools(self, sink: sdk.Sink, state: sdk.State | None, handoffs: list[sdk.Tool]) -> list[sdk.Tool]:
        tools: list[sdk.Tool] = [*map(delegate, self.planned.delegates.values()), *handoffs]
        if sink.host.dry_run or not isinstance(self.config, AgentConfig):
            return tools
        for memory in await self._memories(sink, state):
            tools += memory.own_tools() if isinstance(memory, sdk.Memory) else ()
        if not (tools or self.config.tools):
            return tools
        for position, entry in enumerate(self.config.tools):
            if not isinstance(entry, sdk.ResourceRef):
                tools.append(await self._function(position))
            elif callable(source := await sink.resource(entry)):  # A function in Shared or Factory.
                tools.append(await load_tool(source, self.planned.folder_of("tools")))
            else:
                tools += await tools_of(source, entry.resource.name, sink)
        return sdk.with_approval(tools, self.config.approve_tools, "approve_tools")

    async def _function(self, position: int) -> sdk.Tool:
        if position not in self._functions:
            entry, folder = self.config.tools[position], self.planned.folder_of("tools")
            self._functions[position] = replace(await load_tool(entry, folder), origin=tool_digest(entry, folder))
        return self._functions[position]

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        for entry in _tool_entries(node):
            if isinstance(entry, str) and (fault := Code(entry, node.folder_of("tools")).problem()):
                yield node.problem(fault, "tools")
        if isinstance(getattr(node.settings, "outputs", None), dict):
            for key, schema in output_schemas(node).items():
                if fault := schema_problem(schema):
                    yield node.problem(f"the JSON Schema of '{key}' is not valid: {fault}", "outputs")
        yield from _text_used_as_number(node)
        for file in image_files(node):
            if not file.is_file():
                yield node.problem(f"the image {file} does not exist", "images")

    @classmethod
    def check_host(cls, node: sdk.PlannedNode, host: sdk.Host) -> Iterable[sdk.Problem]:
        if not (host.dry_run or node.settings.model or host.default_model):
            yield node.problem(NO_MODEL)

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        needed = required_fields(prompt_texts(node.settings))
        for memory in (reference.resource for reference in node.settings.memories):
            needed += memory.kind.subject_fields(memory) if memory.kind else ()
        return [name for name in dict.fromkeys(needed) if name != ROLE_PLACEHOLDER or not node.settings.role_name]

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str] | None:
        return list(
            dict.fromkeys(
                [
                    *output_schemas(node),
                    *(getattr(node.settings, "otherwise", None) or ()),
                    *filter(None, (getattr(node.settings, key, "") for key in ("misfit_output", "thinking_output"))),
                    *[DEFAULT_OUTPUT] * node.is_member,
                ]
            )
        )

    @classmethod
    def streamed_field(cls, node: sdk.PlannedNode) -> str:
        """The field that is the model's text as it came; empty if the reply is taken apart, or a subclass may."""
        if any(getattr(cls, name) is not getattr(Agent, name) for name in ("reply_format", "output")):
            return ""
        key, *_ = schemas = output_schemas(node)
        key = DEFAULT_OUTPUT if node.is_member else key
        is_changed = getattr(node.settings, "misfit_output", "") or getattr(node.settings, "thinking_output", "") == key
        return key if reply_format(schemas).schemas is None and not is_changed else ""

    @classmethod
    def known_tools(cls, node: sdk.PlannedNode) -> Mapping[str, str] | None:
        names = dict.fromkeys(node.delegates, "a delegate")
        for memory in (each.resource for each in node.settings.memories if isinstance(node.settings, AgentConfig)):
            own = getattr(memory.kind, "tool_names", ())
            names |= {f"{memory.config.get('prefix', '')}{name}": memory.name for name in own}
        for tool in _tool_entries(node):
            if isinstance(tool, str):
                names[tool.rpartition(":")[2]] = tool.rpartition(":")[0]
            elif isinstance(tool, sdk.ResourceRef) and isinstance(only := tool.resource.config.get("only"), list):
                names |= {f"{tool.resource.config.get('prefix', '')}{name}": tool.resource.name for name in only}
        return names if names or _tool_entries(node) else None

    @classmethod
    def sends_all_fields(cls, node: sdk.PlannedNode) -> bool:
        return not (node.settings.exact_prompt or (node.settings.prompt_template and node.settings.hide_unused_fields))

    @classmethod
    def acts(cls, node: sdk.PlannedNode) -> bool:
        if any(each.sound_kind and each.sound_kind.acts(each) for each in node.walk()):
            return True
        is_asked_about = "*" in getattr(node.settings, "approve_tools", ())
        return not is_asked_about and any(may_act(entry, node.folder_of("tools")) for entry in _tool_entries(node))

    @classmethod
    def usual_input(cls, node: sdk.PlannedNode) -> str:
        return "" if node.settings.prompt_template or node.settings.exact_prompt else "message"

    @classmethod
    def needs(cls, node: sdk.PlannedNode) -> Iterable[sdk.Need]:
        folder = node.folder_of("tools")
        for entry in _tool_entries(node):
            if isinstance(entry, str):
                yield sdk.Need("code", entry, Code(entry, folder).file)
        for file in image_files(node):
            yield sdk.Need("folder", str(file), file)
        if node.settings.image_folder:
            yield sdk.Need("folder", str(node.folder_of("image_folder") / node.settings.image_folder))

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        if memories := [ref.resource for ref in node.settings.memories]:
            names = dict.fromkeys("conversation" if holds_conversation(each) else each.name for each in memories)
            has_documents = all(each.kind and each.kind.serves("knowledge") for each in memories)
            yield sdk.Badge("book-open-variant" if has_documents else "history", ", ".join(names))
        if tools := _tool_entries(node):
            yield sdk.Badge("wrench-outline", ", ".join(map(_tool_name, tools)))

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"outputs": [name]}


def _text_used_as_number(node: sdk.PlannedNode) -> Iterator[sdk.Problem]:
    if not any(edge.when for edge in node.outgoing) or not isinstance(node.settings, AgentConfig):
        return
    key = Agent.streamed_field(node)
    use = uses_on(node.outgoing).get(key)
    if use and use.as_number:
        advice = f'give it a type, as in "outputs": {{"{key}": "number"}}'
        yield node.problem(
            f"'{key}' is the reply's text, but an edge uses it as a number: {advice}", severity="warning"
        )


def _tool_entries(node: sdk.PlannedNode) -> list[Any]:
    return getattr(node.settings, "tools", [])


def _tool_name(entry: Any) -> str:
    if isinstance(entry, sdk.ResourceRef):
        return entry.resource.name
    return entry.rpartition(":")[2] if isinstance(entry, str) else str(getattr(entry, "__name__", "tool"))


async def _takes_pdf(model: sdk.ChatModel | None) -> bool:
    """Its fallbacks get the same messages."""
    return model is None or (model.takes_pdf and await _takes_pdf(await model.fallback()))

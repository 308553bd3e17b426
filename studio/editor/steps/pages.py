"""What there is to say about one step: its changes, and its talk with a model."""

from collections.abc import Mapping, Sequence

from studio.base.file_values import files_shown
from studio.base.problems import counted
from studio.base.values import Json
from studio.base.variables import as_text
from studio.editor.kit.passages import excerpt, source_address, source_name
from studio.editor.runs import figures as words
from studio.editor.steps.page import Page, clipped
from studio.engine.log.calls import READS, WHOLE_CALLS
from studio.engine.log.events import Event
from studio.engine.log.trace import SpanRecord

_NOT_SETTINGS = ("messages", "input", "system", "stream", "stream_options", "store", "include")


def write_fields(page: Page, fields: Mapping[str, Json]) -> None:
    for key, value in fields.items():
        page.heading(key)
        page.result(value)


def write_changes(page: Page, record: SpanRecord, *, as_difference: bool = True) -> None:
    before = record.input
    for op, key, value in record.deltas:
        if op == "delete":
            page.heading(key, "deleted", "error")
            page.value(before.get(key), "removed")
        elif op == "append" or key not in before:
            page.heading(key, "appended" if op == "append" else "new", "success")
            page.result(value)
        elif before[key] == value or not as_difference:
            page.heading(key, "unchanged" if before[key] == value else "changed")
            page.result(value)
        else:
            page.heading(key, "changed", "warning")
            page.difference(before[key], value)


def write_output(page: Page, record: SpanRecord, *, as_difference: bool = False) -> None:
    if record.error:
        page.heading("Error", "taken by an error edge" if record.end.get("handled") else "")
        page.say(record.error, "error")
        if places := record.end.get("traceback"):
            page.say(places if isinstance(places, str) else "\n".join(map(str, places)), "code")
    if record.has_result:
        _write_result(page, record, as_difference)
    elif record.question:
        page.say(f"Asks: {record.question.prompt}", "text")
    elif text := record.text or (record.ended and _last_reply(record)):
        page.stream(text)
    elif record.thinking and record.status == "running":
        page.thinking(record.thinking, streaming=True)
    elif not record.error:
        page.say(_WITHOUT_OUTPUT.get(record.status, "No output yet."))
    for key, value in record.edits.items():
        page.heading(key, "edited by you before this step", "warning")
        page.difference(record.edited_from.get(key), value)


_FULL_ENOUGH = 0.5
_WITHOUT_OUTPUT = {"skipped": "Skipped: no edge into it fired.", "cancelled": "Stopped before it had an output."}


def _last_reply(record: SpanRecord) -> str:
    """A stored run keeps the text of a finished reply only in its note."""
    replies = (note.data["details"] for note in reversed(record.notes) if note.data.get("kind") == "reply")
    return str(next((each.get("text") for each in replies), None) or "")


def _write_result(page: Page, record: SpanRecord, as_difference: bool) -> None:
    if record.pinned:
        stale = " Its settings or its input have changed since." if record.end.get("stale") else ""
        page.say(f"Pinned: the node did not run.{stale}", "warning")
    elif record.reused:
        page.say("Reused from the original run: nothing that it depends on has changed.")
    write_changes(page, record, as_difference=as_difference)
    if record.text and not record.notes and all(value != record.text for _, _, value in record.deltas):
        page.heading("Streamed", "not part of the output")
        page.value(record.text)
    if not record.deltas:
        page.say("It changed no field.")
    if (targets := record.end.get("next")) is not None:
        page.heading("Goes on to", ", ".join(targets) or "nothing", "text")
    if reason := record.end.get("reason"):
        page.heading("Ended by", str(reason), "text")


def write_request(page: Page, body: Json, title: str, *, raw: bool, known: int = 0) -> None:
    """The first `known` messages have been shown with an earlier request."""
    messages = _messages_of(body) if isinstance(body, dict) else None
    if raw or not isinstance(messages, list):
        page.heading(title)
        page.value(body)
        return
    page.heading(title, words.joined(*(_setting(key, value) for key, value in body.items())))
    if known:
        page.say("The messages above, and then:" if len(messages) > known else "The same messages again.")
    for message in messages[known:]:
        page.say(str(message.get("role")), "accent")
        _write_message(page, message)


def _setting(key: str, value: Json) -> str:
    match key, value:
        case "model", str():
            return value
        case "tools", list():
            return "tools: " + ", ".join(str(tool.get("function", tool).get("name")) for tool in value)
        case "response_format", {"type": str(kind)}:
            return kind
        case "text" | "output_config", {"format": {"type": str(kind)}}:
            return kind
    return "" if key in _NOT_SETTINGS else f"{key} {value}"


def _messages_of(body: Mapping[str, Json]) -> Json:
    """In whichever protocol the request is. Marks for the cache move from turn to turn, so they are left out."""
    messages = body.get("messages", body.get("input"))
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        return None
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    return [_as_chat(message) for message in (*system, *messages)]


def _as_chat(message: Json) -> Json:
    if "role" not in message:  # An item of the Responses API.
        role = "tool" if message.get("type") == "function_call_output" else "assistant"
        return {"role": role, "content": [_part_text(message)]}
    content = message.get("content")
    return {**message, "content": list(map(_part_text, content))} if isinstance(content, list) else message


def _part_text(part: Json) -> Json:
    match part:
        case {"text": text} | {"thinking": str(text)} | {"output": str(text)} | {"content": str(text)}:
            return text
        case {"name": name, "input": arguments} | {"name": name, "arguments": arguments}:
            return f"{name}({as_text(arguments)})"
        case dict():
            return f"[{part.get('type')}]"
    return part


def _write_message(page: Page, message: Mapping[str, Json]) -> None:
    if thinking := message.get("reasoning_content") or message.get("reasoning"):
        page.say(str(thinking), "aside")
    if refusal := message.get("refusal"):
        page.say(str(refusal), "error")
    content = message.get("content")
    for part in content if isinstance(content, list) else [content] if content else []:
        page.value(part.get("text", f"[{part.get('type')}]") if isinstance(part, dict) else part)
    for call in message.get("tool_calls") or ():
        function = call.get("function", {})
        page.say(f"{function.get('name')}({function.get('arguments', '')})", "code")


def write_calls(page: Page, record: SpanRecord, *, raw: bool) -> None:
    """Every request, reply, tool call and retry, in order."""
    requests, sent = 0, list[Json]()
    notes = [
        note
        for note in record.notes
        if note.data.get("kind") not in (*WHOLE_CALLS, READS, "numbered", "speaker", "fact")
    ]
    if not raw:
        _write_context(page, [note.data.get("details") or {} for note in notes])
    for note in notes:
        kind, details = note.data.get("kind", note.event), note.data.get("details", note.data)
        if kind == "request" and isinstance(body := details.get("body"), dict):
            requests, messages = requests + 1, _messages_of(body) or []
            known = len(sent) if messages[: len(sent)] == sent else 0
            write_request(page, body, f"Request {requests}", raw=raw, known=known)
            if requests == 1 and (files := files_shown(record.input)) and not raw:
                said = str(messages)
                page.files(file for file in files if file["name"] in said)
            sent = messages
        else:
            _write_note(page, kind, details, raw)
    if record.status == "running" and record.thinking:
        page.thinking(record.thinking, streaming=True)
    if record.text and (record.status == "running" or (notes and notes[-1].data.get("kind") == "request")):
        page.heading("Reply", "streaming" if record.status == "running" else "unfinished")
        page.stream(record.text)


def _write_context(page: Page, notes: Sequence[Mapping[str, Json]]) -> None:
    """Above the requests, since one that fills a context is too long to scroll through."""
    shares = [
        each["tokens"][0] / each["context_tokens"] for each in notes if each.get("context_tokens") and each["tokens"][0]
    ]
    cuts = [str(each["message"]) for each in notes if each.get("makes_room")]
    if cuts or max(shares, default=0) >= _FULL_ENOUGH:
        page.heading("Context", f"up to {max(shares):.0%} full" if shares else "")
        for cut in dict.fromkeys(cuts):
            page.say(cut, "muted")


def _write_note(page: Page, kind: str, details: Mapping[str, Json], raw: bool) -> None:
    match kind, details:
        case "reply", {"text": text, "thinking": thinking, "tokens": [sent, received]} if not raw:
            if thinking:
                page.thinking(thinking)
            usage = _usage({"prompt_tokens": sent, "completion_tokens": received})
            if sent and (size := details.get("context_tokens")):
                usage = words.joined(usage, f"context {sent / size:.0%} full")
            page.heading("Reply", words.joined(details.get("answered_by"), details.get("finish_reason"), usage))
            said = details.get("message", {})
            _write_message(
                page, {"content": text, "tool_calls": said.get("tool_calls"), "refusal": said.get("refusal")}
            )
        case "reply", {"message": dict(message)} if not raw:  # As runs of release 0.1 hold it.
            page.heading("Reply", words.joined(details.get("finish_reason"), _usage(details.get("usage"))))
            _write_message(page, message)
        case "retry" | "node_retrying", _:
            wait = details.get("wait")
            page.heading("Retry", f"after {words.duration(wait)}" if wait else "")
            page.say(str(details.get("reason") or details.get("error")), "warning")
        case "tool_call", {"name": name, "arguments": arguments}:
            page.heading("Tool call", str(name), "text")
            page.value(arguments, "code")
        case "tool_result", {"name": name, "result": result}:
            page.heading("Tool failed" if details.get("failed") else "Tool result", str(name), "text")
            page.value(result, "error" if details.get("failed") else "")
        case "passages", {"query": query, "passages": list(passages)} if not raw:
            page.heading(counted(len(passages), "passage"), f"for “{clipped(' '.join(str(query).split()), 120)}”")
            for passage in passages:
                address = source_address(details.get("folder", ""), passage)
                page.link(source_name(passage), address, f"score {passage['score']:.3g}")
                page.say(excerpt(passage), "aside")
        case "log", {"message": message}:
            page.say(str(message), "warning" if details.get("level") in ("warning", "error") else "muted")
        case "node_answered", _:
            page.heading("Timed out" if details.get("timed_out") else "Answered")
            page.value(details.get("value"))
        case _:
            page.heading(kind.capitalize())
            page.value(dict(details))


def _usage(usage: Json) -> str:
    match usage:
        case {"prompt_tokens": int(sent), "completion_tokens": int(received)}:
            return f"{sent:,} tokens in, {received:,} out"
    return ""


def requests_of(record: SpanRecord) -> list[Json]:
    return [note.data["details"].get("body") for note in record.notes if note.data.get("kind") == "request"]


def notes_as_json(notes: list[Event]) -> list[Json]:
    return [{note.data.get("kind", note.event): note.data.get("details", note.data)} for note in notes]

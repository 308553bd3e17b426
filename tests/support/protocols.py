"""Replies of the Responses API and of Anthropic's Messages API, for the script of a `ModelServer`."""

import json

from tests.support.model_server import Raw


def events(*sent):
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in sent)
    return Raw(body, content_type="text/event-stream")


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def responses(text="", calls=(), thinking="", end="", whole=False):
    """`end` is `length`, `refused`, `error` or `cut`. Of the 100 input tokens, 60 are cached."""
    output, sent = [], [{"type": "response.created", "response": {"status": "in_progress"}}]
    if thinking:
        summary = [{"type": "summary_text", "text": thinking}]
        output.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
        sent += [{"type": "response.reasoning_summary_text.delta", "delta": each} for each in halves(thinking)]
    if text:
        part = {"type": "refusal", "refusal": text} if end == "refused" else {"type": "output_text", "text": text}
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
        sent += [{"type": f"response.{part['type']}.delta", "delta": each} for each in halves(text)]
    for n, (name, arguments) in enumerate(calls):
        output.append(
            {
                "type": "function_call",
                "id": f"fc_{n}",
                "call_id": f"c{n}",
                "name": name,
                "arguments": json.dumps(arguments),
            }
        )
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 10}
    response = {"model": "mock", "status": "completed", "error": None, "output": output, "usage": usage}
    if end == "length":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if end == "error":
        response |= {"status": "failed", "error": {"code": "server_error", "message": "overloaded"}}
    last = [] if end == "cut" else [{"type": f"response.{response['status']}", "response": response}]
    return Raw(json.dumps(response)) if whole else events(*sent, *last)


def messages(text="", calls=(), thinking="", end="", whole=False):
    blocks = [{"type": "thinking", "thinking": thinking, "signature": "sealed"}] * bool(thinking)
    blocks += [{"type": "text", "text": text}] * bool(text)
    blocks += [
        {"type": "tool_use", "id": f"c{n}", "name": name, "input": given} for n, (name, given) in enumerate(calls)
    ]
    stop = {"stop_reason": {"length": "max_tokens", "refused": "refusal"}.get(end, "tool_use" if calls else "end_turn")}
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    message = {"type": "message", "model": "mock", "content": [], "usage": usage}
    if whole:
        return Raw(json.dumps(message | stop | {"content": blocks, "usage": usage | {"output_tokens": 10}}))
    sent = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        growing = [key for key in ("thinking", "signature", "text") if key in block]
        deltas = [{"type": f"{key}_delta", key: each} for key in growing for each in halves(block[key])]
        start = block | dict.fromkeys(growing, "")
        if "input" in block:
            start["input"] = {}
            deltas = [
                {"type": "input_json_delta", "partial_json": each} for each in ["", *halves(json.dumps(block["input"]))]
            ]
        sent.append({"type": "content_block_start", "index": index, "content_block": start})
        sent += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
        sent.append({"type": "content_block_stop", "index": index})
    if end == "error":
        sent.append({"type": "error", "error": {"type": "overloaded_error", "message": "overloaded"}})
    elif end != "cut":
        sent += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}, {"type": "message_stop"}]
    return events(*sent)

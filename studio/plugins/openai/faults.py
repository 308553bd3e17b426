"""Tells a server's passing faults from lasting ones, and says what to do about each."""

import contextlib
import json
import math
import re
from collections.abc import Mapping

from studio.sdk import Json, ModelError
from studio.sdk.helpers import retry_after

_PASSING_STATUSES = (408, 409, 425, 429)
_FULL_CONTEXT = re.compile(
    r"context_length_exceeded|exceed_context_size|context (length|size|window|limit)|(prompt|input) is too long"
    r"|maximum (prompt|model) length|input token count.*exceeds",
    re.I,
)
_NO_CREDIT = re.compile(r"insufficient_quota|insufficient (balance|credits)|credit.balance", re.I)
_CAPPED = re.compile(r"spend(ing)?[_ ](limit|cap)|api usage limits|billing_(hard_limit|error)|usage_limit_", re.I)
_STOPPED = re.compile(r"misalignment", re.I)
_POLICY = re.compile(r"\b(bio|cyber)_policy|misalignment|policy_violation|invalid_prompt", re.I)
_LASTING = re.compile(r"invalid_|unsupported_|_mismatch|image_")
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid", re.I)
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management policy)|ResponsibleAIPolicy|moderation|was flagged|data_inspection_failed"
    r"|prohibited_content|guardrail|content exists risk",
    re.I,
)
_RATE_LIMIT = re.compile(r"rate[_ ]?limit|too many requests|resource_exhausted|throttl", re.I)
_PAST_WHOLE_LIMIT = re.compile(r"request too large for", re.I)
_NAMED_WAIT = re.compile(
    r"""(?:retry_?delay|retry_after(?:_seconds)?|(?:try again|retry) (?:in|after))["':\s]+"""
    r"((?:[\d.]+ ?[a-z]* ?){1,3})",
    re.I,
)
_SECONDS_IN = {"": 1.0, "s": 1.0, "sec": 1.0, "second": 1.0, "ms": 0.001, "millisecond": 0.001}
_SECONDS_IN |= {"m": 60.0, "min": 60.0, "minute": 60.0, "h": 3600.0, "hour": 3600.0}
_MOST_WRAPPINGS = 5
_LONGEST_QUOTE = 600


class RefusalError(ModelError):
    """The server answered with an error. `said` is its own message, type and code."""

    status: int | None = None
    said: str = ""


def refusal(status: int | None, body: Json, headers: Mapping[str, str], key_advice: str) -> RefusalError:
    """The error for an HTTP error, or (with `status` None) for an error inside a response that claimed success."""
    layers = _layers(body)
    # A gateway's own status, such as 502, says less than that of the provider behind it.
    codes = [code for layer in layers if type(code := layer.get("code")) is int and 400 <= code < 600]
    cause = codes[-1] if codes and (status is None or len(layers) > 1) else status
    messages = dict.fromkeys(describe(each).rstrip(".") for layer in layers if (each := _message(layer)))
    message = ": ".join(messages) or describe(body)
    said = " ".join(
        [message, *(str(layer.get(key)) for layer in layers for key in ("type", "code", "param", "status"))]
        + [str(layer["details"].get("error_code")) for layer in layers if isinstance(layer.get("details"), dict)]
    )
    advice = _advice(cause, said, key_advice)
    transient = not _LASTING.search(said) if cause is None else cause in _PASSING_STATUSES or cause >= 500
    limited = 429 in (status, cause) or (transient and _RATE_LIMIT.search(said) is not None)
    named = retry_after(headers)
    error = RefusalError(
        f"answered {status or cause or 'with an error'}: {message}.{f' {advice}' if advice else ''}",
        passing=(transient or limited) and not advice,
        retry_after=_wait_in(str(layers)) if named is None else named,
        rate_limited=limited and not advice,
    )
    error.status, error.said = cause, said
    if _is_filtered(cause, said):
        error.retry_after, error.ends_conversation = math.inf, bool(_STOPPED.search(said))
    return error


def _layers(body: Json) -> list[dict[str, Json]]:
    """An error and those that it wraps, outermost first. A wrapped one is often JSON text."""
    layers: list[dict[str, Json]] = []
    while body and len(layers) < _MOST_WRAPPINGS:
        body = _decoded(body)
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict) and body.get("error"):
            body = body["error"] if isinstance(body["error"], dict) else {"message": body["error"], **body}
        layers.append(layer := dict(body) if isinstance(body, dict) else {"message": body})
        metadata = layer.get("metadata")
        body = (isinstance(metadata, dict) and metadata.get("raw")) or layer.get("innererror") or layer.get("cause")
        for key in ("message", "detail"):
            if not body and isinstance(inner := _decoded(layer.get(key)), dict) and inner.keys() & {"error", "message"}:
                body = inner
                del layer[key]
    return layers


def _decoded(value: Json) -> Json:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            return json.loads(value)
    return value


def _message(layer: Mapping[str, Json]) -> Json:
    return layer.get("message") or layer.get("detail") or layer.get("msg")


def describe(body: Json) -> str:
    """A server's text, fit for a one-line message."""
    text = " ".join(str(body or "").split())
    if re.match(r"<(!doctype|html|head|body|\?xml|h1)", text, re.I):
        title = re.search(r"<title>(.{1,80}?)</title>", text[:4000], re.I)
        return f"an HTML page ({title[1].strip()})" if title else "an HTML page"
    if len(text) > _LONGEST_QUOTE:
        # Cut between words, so that no half of a secret escapes scrubbing.
        return text[:_LONGEST_QUOTE].rpartition(" ")[0] + " …"
    return text or "an empty response"


def _advice(status: int | None, said: str, key_advice: str) -> str:
    if status == 402 or _NO_CREDIT.search(said):
        return "The account has no credit left: add some, or use another model."
    if _CAPPED.search(said):
        return "The account has reached its limit on spending: raise that, or use another model."
    if _STOPPED.search(said):
        return "The provider has stopped this conversation: review what the agent did before you run it again."
    if _is_filtered(status, said):
        return "The server's content filter stopped it: change the prompt or the input."
    if _PAST_WHOLE_LIMIT.search(said):
        return "This one request is larger than the rate limit, so no wait helps: send less, or lower max_tokens."
    if status in (401, 403) or _BAD_KEY.search(said):
        return key_advice
    if status == 413 or (status != 429 and _FULL_CONTEXT.search(said)):
        return (
            "The request does not fit the model's context: send less (hide_unused_fields, edge keys, a memory's "
            "top_k), or use a model or server setting with a larger context."
        )
    if status in (404, 405):
        return "Check model_name and base_url."
    if status is not None and 300 <= status < 400:
        return "Redirects are not followed: set base_url to the server's final address."
    return ""


def _is_filtered(status: int | None, said: str) -> bool:
    return status != 429 and bool(_POLICY.search(said) or ((status or 0) < 500 and _FILTERED.search(said)))


def _wait_in(text: str) -> float | None:
    """The longest wait that an error names, as in `"retryDelay": "3s"` or `try again in 1m2.5s`."""
    waits = []
    for named in _NAMED_WAIT.findall(text):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?([a-z]*)", named.lower())
        units = [_SECONDS_IN.get(unit, _SECONDS_IN.get(unit.removesuffix("s"))) for _, unit in parts]
        if units and units[0]:
            waits.append(sum(float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True)))
    return max(waits, default=None)

"""Tells a server's passing faults from lasting ones, and says what to do about each."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from studio.document.values import Json
from studio.models.chat import ModelError

_PASSING_STATUSES = (408, 409, 425, 429)
_FULL_CONTEXT = re.compile(
    r"context_length_exceeded|exceed_context_size|context (length|size|window)|prompt is too long", re.I
)
_NO_CREDIT = re.compile(r"insufficient_quota|insufficient (balance|credits)|credit balance", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid", re.I)
_LONGEST_QUOTE = 600


class RefusalError(ModelError):
    """The server answered with an error. `said` is its own message, type and code."""

    status: int | None = None
    said: str = ""


def refusal(status: int | None, body: Json, headers: Mapping[str, str], key_advice: str) -> RefusalError:
    """The error for an HTTP error, or (with `status` None) for an error inside a response that claimed success."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    details = body if isinstance(body, dict) else {"message": body}
    if status is None and isinstance(details.get("code"), int) and 400 <= details["code"] < 600:
        status = details["code"]
    message = describe(details.get("message") or details.get("detail") or body)
    said = f"{message} {details.get('type')} {details.get('code')} {details.get('param')}"
    advice = _advice(status, said, key_advice)
    transient = "invalid_request" not in said if status is None else status in _PASSING_STATUSES or status >= 500
    error = RefusalError(
        f"answered {status or 'with an error'}: {message.rstrip('.')}.{f' {advice}' if advice else ''}",
        passing=transient and not advice,
        retry_after=_retry_after(headers),
    )
    error.status, error.said = status, said
    return error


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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        text = headers.get(name, "")
        try:
            seconds = float(text) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None

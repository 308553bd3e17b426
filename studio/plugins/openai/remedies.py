"""What servers refuse in a request, and how to ask without it. Names of models would be out of date within months."""

import hashlib
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from studio.plugins.openai.reasoning import REASONING_KEYS
from studio.sdk import Json, Message

Body = dict[str, Json]
_UNWANTED = (
    r"unsupported|(not|n't) (be )?(support|permit|allow|accept|enabled)|unknown|unrecognized|unexpected|extra_forb"
    r"|deprecated|incompatible|cannot both|(must be|set to|only) 1(?![.\d]*\d)"
)
_SETTINGS = (
    "top_k", "top_p", "min_p", "temperature", "seed", "presence_penalty", "frequency_penalty", "logit_bias",
    "verbosity", "user", "stop", "parallel_tool_calls", "tool_choice",
)  # fmt: skip
"""A model can do without these. A misspelled key is not among them, so it still fails."""
_THINKING = ("reasoning_effort", "reasoning", "thinking")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""Google's stand-in for the signature of a call that another model made."""
_REMEMBERED_SECONDS = 600
learned: "dict[Hashable, tuple[Lessons, float]]" = {}


class Remedy(NamedTuple):
    words: str
    """A pattern for how the refusal reads."""
    mend: Callable[[Body], Body]
    case: Callable[[Body], Json] = lambda body: None
    """The refusal is expected again only of requests that agree in this."""


class Lessons:
    """What one server has refused so far."""

    def __init__(self, remedies: Sequence[Remedy]) -> None:
        self.begins_thinking = False
        self._remedies = remedies
        self._cases: dict[Remedy, set[str]] = {}

    def applied_to(self, body: Body) -> Body:
        for remedy in self._remedies if self._cases else ():
            if remedy in self._cases and repr(remedy.case(body)) in self._cases[remedy]:
                body = remedy.mend(body)
        return body

    def learn(self, refused: Body, said: str) -> bool:
        """False if no other request would do better."""
        for remedy in self._remedies:
            if re.search(remedy.words, said, re.I) and remedy.mend(refused) != refused:
                self._cases.setdefault(remedy, set()).add(repr(remedy.case(refused)))
                return True
        return False


def lessons_of(server: Hashable, remedies: Sequence[Remedy]) -> Lessons:
    """All runs of the process learn together, and anew after a while, since a server may be upgraded or replaced."""
    known, until = learned.get(server, (None, 0.0))
    if known is None or time.monotonic() > until:
        learned[server] = (known := Lessons(remedies)), time.monotonic() + _REMEMBERED_SECONDS
    return known


def leave_out(part: str, words: str) -> Remedy:
    """`part` is a key, or two with a dot. Another value of it may be taken, and so may this one without thinking."""
    key, _, inner = part.partition(".")

    def mend(body: Body) -> Body:
        rest = {name: value for name, value in body.items() if name != key}
        if not inner or not isinstance(body.get(key), dict):
            return body if inner else rest
        kept = {name: value for name, value in body[key].items() if name != inner}
        return {**body, key: kept} if kept else rest

    def case(body: Body) -> Json:
        value = body.get(key)
        return [value.get(inner) if inner and isinstance(value, dict) else value, *map(body.get, _THINKING)]

    return Remedy(words, mend, case)


def unwanted(name: str) -> str:
    return rf"^(?=.*\b(?:{name.replace('_', '.?')})\b)(?=.*(?:{_UNWANTED}))"


def settings_remedies(effort: str) -> list[Remedy]:
    """They let one rule's settings serve every model. The effort is first, since the others' cases name it."""
    thinks_not = unwanted("(reasoning_)?effort") + "|does not support thinking"
    return [leave_out(effort, thinks_not), *(leave_out(name, unwanted(name)) for name in _SETTINGS)]


def with_plain_ids(messages: Iterable[Message], allowed: str = r"[A-Za-z0-9_-]{1,64}") -> Iterator[Message]:
    """Another model may have made the calls, under ids that repeat or that this server refuses."""
    used: set[str] = set()
    renamed: dict[str, str] = {}
    for message in messages:
        if calls := message.get("tool_calls"):
            for old in (call["id"] for call in calls):
                is_plain = old not in used and re.fullmatch(allowed, old)
                renamed[old] = old if is_plain else hashlib.sha256(f"{len(used)}".encode()).hexdigest()[:9]
                used.add(renamed[old])
            yield {**message, "tool_calls": [{**call, "id": renamed[call["id"]]} for call in calls]}
        elif (old := message.get("tool_call_id")) in renamed:
            yield {**message, "tool_call_id": renamed[old]}
        else:
            yield message


def _each_message(words: str, mend: Callable[[Message], Message]) -> Remedy:
    return Remedy(words, lambda body: {**body, "messages": list(map(mend, body["messages"]))})


def _without(key: str) -> Remedy:
    return _each_message(unwanted(key), lambda message: {name: each for name, each in message.items() if name != key})


def _signed(message: Message) -> Message:
    first, *others = message.get("tool_calls") or [None]
    return {**message, "tool_calls": [{"extra_content": _UNSIGNED, **first}, *others]} if first else message


def _with_thinking(message: Message) -> Message:
    return {"reasoning_content": "", **message} if message.get("tool_calls") else message


def _newer_limit(body: Body) -> Body:
    return {"max_completion_tokens" if key == "max_tokens" else key: value for key, value in body.items()}


def _short_ids(body: Body) -> Body:
    return {**body, "messages": list(with_plain_ids(body["messages"], "[A-Za-z0-9]{9}"))}


CHAT_REMEDIES = (
    *settings_remedies("reasoning_effort"),
    leave_out("stream_options", r"stream_options|include_usage"),
    Remedy(r"max_tokens.*(not supported|unsupported).*max_completion_tokens", _newer_limit),
    *map(_without, REASONING_KEYS),
    _each_message(r"missing (a )?.?thought.?signature", _signed),
    _each_message(r"missing .?reasoning_content|reasoning_content.*(is missing|must be passed back)", _with_thinking),
    Remedy(r"tool.?(call|use)s?(\W*\d+)?\W*_?ids?\b.*(must|too long|unique|match)|duplicate.*call.?id", _short_ids),
    leave_out("response_format", r"response_format|schema|grammar"),
)

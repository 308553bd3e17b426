"""Joins the pieces in which Chat Completions servers send tool calls."""

import json
from dataclasses import dataclass, field

from studio.sdk import Json
from studio.sdk.helpers import well_formed

_SENT_BACK = ("extra_content", "provider_specific_fields")
"""Where gateways put the signature of the thinking that led to a call."""
_NO_ARGUMENTS = ("", "{}", "null", '""')


@dataclass(slots=True)
class _Call:
    index: Json
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: dict[str, Json] = field(default_factory=dict)


class ToolCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def __bool__(self) -> bool:
        return bool(self._calls)

    def take(self, piece: dict[str, Json]) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        text = "" if arguments is None else arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = self._repeated_call(index, call_id, name, text) or self._continued_call(index, call_id, name)
        if call is None:
            self._calls.append(call := _Call(index, call_id))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        if text:
            call.arguments.append(text)
        call.extras |= {key: piece[key] for key in _SENT_BACK if piece.get(key)}

    def _repeated_call(self, index: Json, call_id: str, name: str, text: str) -> _Call | None:
        """Some servers give the id and name with every piece. Only other whole arguments make that a second call."""
        same = (call for call in reversed(self._calls) if (call.index, call.id, call.name) == (index, call_id, name))
        if not call_id or (call := next(same, None)) is None:
            return None
        if text.strip() in _NO_ARGUMENTS or not _is_json(text):
            return call
        so_far = _joined(call.arguments)
        return call if so_far == "{}" or not _is_json(so_far) or json.loads(so_far) == json.loads(text) else None

    def _continued_call(self, index: Json, call_id: str, name: str) -> _Call | None:
        """Indexes may repeat or be missing, so a new id, or a name after whole arguments, also starts a call."""
        for call in reversed(self._calls):
            if index is not None and call.index != index:
                continue
            if call_id and call.id and call_id != call.id:
                if name:
                    continue
                return next((each for each in self._calls if each.id == call_id), call)
            if name and call.name and call.arguments and _is_json(_joined(call.arguments)):
                return None
            return None if name and call.name and name != call.name and index is None and not call_id else call
        return None

    def finish(self) -> list[Json]:
        calls: dict[str, Json] = {}
        for position, call in enumerate(self._calls, 1):
            call_id = call.id if call.id and call.id not in calls else f"{call.id or 'call'}_{position}"
            function = {"name": call.name, "arguments": well_formed(_joined(call.arguments))}
            calls[call_id] = {"id": call_id, "type": "function", "function": function, **call.extras}
        return list(calls.values())


def _joined(pieces: list[str]) -> str:
    """Besides true pieces, servers send an empty object before or after them, or all that they sent before again."""
    text = "".join(pieces).strip()
    if not text or _is_json(text):
        return text or "{}"
    first = next((at for at, piece in enumerate(pieces) if piece.strip() not in _NO_ARGUMENTS), len(pieces))
    pieces = pieces[first:]
    if not pieces:
        return "{}"
    *earlier, last = pieces
    options = ["".join(pieces).strip().removeprefix("{}")]
    if last.strip() in _NO_ARGUMENTS:
        options.append("".join(earlier))
    elif all(last.startswith(piece) for piece in earlier) or _bare("".join(earlier)) == _bare(last):
        options.append(last)
    return next((option.strip() for option in options if _is_json(option)), text)


def _bare(text: str) -> str:
    return "".join(text.split())


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

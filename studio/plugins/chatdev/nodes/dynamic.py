"""Splits a queue into units, and runs a node over them as a map or a tree."""

import json
from collections.abc import Awaitable, Callable, Sequence

from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import Dynamic
from studio.sdk import Json, StudioError
from studio.sdk.helpers import in_thread

RunAll = Callable[[Sequence[list[Message]]], Awaitable[list[Message]]]
"""Runs the node once on each queue, and returns all that it emitted, in their order."""

MAX_TREE_LEVELS = 100


async def spread(dynamic: Dynamic | None, queue: list[Message], run_all: RunAll) -> list[Message]:
    if dynamic is None:
        return await run_all([queue])
    static, units = await in_thread(lambda: _divided(dynamic, queue))
    if not units:
        return await run_all([static] if static else [])
    if dynamic.mode == "map":
        return await run_all([[*static, unit] for unit in units])
    for _ in range(MAX_TREE_LEVELS):
        if len(units) <= 1:
            return units
        starts = range(0, len(units), dynamic.group_size)
        outputs = await run_all([static + units[start : start + dynamic.group_size] for start in starts])
        static, units = [], [message._replace(role="user") for message in outputs]
    raise StudioError(f"the tree is past the limit of {MAX_TREE_LEVELS} levels: the node emits as much as it reads")


def first_queue(dynamic: Dynamic | None, queue: list[Message]) -> list[Message]:
    """What the first of the node's runs will read."""
    if dynamic is None:
        return queue
    static, units = _divided(dynamic, queue)
    return static + units[: 1 if dynamic.mode == "map" else dynamic.group_size]


def _divided(dynamic: Dynamic, queue: list[Message]) -> tuple[list[Message], list[Message]]:
    """The messages that every run gets, and the units."""
    marked = [message for message in queue if message.split]
    units = [unit for message in marked for unit in _units(dynamic, message)] or marked
    return [message for message in queue if not message.split], units


def _units(dynamic: Dynamic, message: Message) -> list[Message]:
    texts: list[str] | None = None
    if dynamic.regex:
        unmatched = [""] if dynamic.regex.on_no_match == "empty" else None
        texts = [part or "" for part in dynamic.regex.find_all(message.text)] or unmatched
    elif dynamic.json_path is not None:
        texts = _json_items(message.text, dynamic.json_path)
    if texts is None:
        return [message]
    return [Message(text, message.role, message.source, split=True) for text in texts]


def _json_items(text: str, path: str) -> list[str] | None:
    """The items at `path`, or None if `text` is not JSON."""
    try:
        value: Json = json.loads(text)
    except (ValueError, RecursionError):
        return None
    for part in path.split(".") if path else ():
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and value.get(part) is not None:
            value = value[part]
        else:
            return []
    items = value if isinstance(value, list) else [value]
    return [json.dumps(item, ensure_ascii=False) if isinstance(item, dict | list) else str(item) for item in items]

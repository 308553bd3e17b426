"""Numbers the passages that an agent is given, so that its reply can cite them."""

import re
from collections.abc import Iterable

from studio.sdk import Message

_LABEL = re.compile(r"^\[passage (\w+)\]", re.M)


def numbered(messages: Iterable[Message], keys: list[str]) -> list[Message]:
    """A line's `[passage KEY]` becomes `[N]`, by its place in `keys`, to which a new one is added.

    Only the order of the messages counts, so the numbers hold across several searches, parallel calls and a resume.
    """

    def number(label: re.Match[str]) -> str:
        if label[1] not in keys:
            keys.append(label[1])
        return f"[{keys.index(label[1]) + 1}]"

    return [
        {**each, "content": _LABEL.sub(number, text)}
        if isinstance(text := each.get("content"), str) and "[passage " in text
        else each
        for each in messages
    ]

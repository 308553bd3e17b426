"""Makes a conversation fit its model's context: long tool results are shortened, and old turns summarised."""

import bisect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from studio.plugins.agent.history import Earlier, as_summary, replacement
from studio.plugins.agent.prompt import text_of
from studio.plugins.agent.tools import shortened
from studio.sdk import Json, Message, Sink

BYTES_A_TOKEN = 4
_BYTES_AN_IMAGE = 1000 * BYTES_A_TOKEN
_SHORTEST_TEXT = 300
_LONGEST_SUMMARY = 6000

Summarise = Callable[[str, int], Awaitable[str]]
"""Takes a transcript, and the most characters for its summary."""


def size_of(messages: Iterable[Message]) -> int:
    """In bytes, which follow tokens more closely than characters do."""
    size = 0
    for message in messages:
        content = message.get("content") or ""
        size += 16 + len(text_of(message).encode(errors="replace")) if content else 16
        size += 0 if isinstance(content, str) else _BYTES_AN_IMAGE * sum("text" not in part for part in content)
        size += sum(len(call["function"]["arguments"]) + 40 for call in message.get("tool_calls") or ())
    return size


@dataclass
class Context:
    """All that was said, and the cuts by which less of it is sent."""

    asked: Sequence[Message]
    histories: Sequence[range]
    """The parts of `asked` that are earlier turns. Each memory has its own summary, so none learns of another's."""
    added: list[Message] = field(default_factory=list)
    cuts: Mapping[str, Json] = field(default_factory=dict)
    """Logged with the turn that changed them, so that a resume sends the same.

    `history N` and `rounds` are how many messages a summary replaces, and its text. `results` is the length to which
    tool results are shortened, and how many of `added` that holds for. `bare` leaves out the histories.
    """

    def messages(self) -> list[Message]:
        sent = list(self.asked)
        for number, part in reversed(list(enumerate(self.histories))):
            sent[part.start : part.stop] = [] if self.cuts.get("bare") else self._sent_of(f"history {number}")
        return sent + self._sent_of("rounds")

    def present(self) -> list[Message]:
        """The instructions and the request, which are never cut."""
        return [each for at, each in enumerate(self.asked) if not any(at in part for part in self.histories)]

    def summaries(self) -> Iterator[Message]:
        """For the memories to keep."""
        for name in (f"history {number}" for number in range(len(self.histories))):
            if name in self.cuts:
                count, text = self.cuts[name]
                yield replacement(self._whole(name)[:count], text)

    async def shrink(self, room: int, summarise: Summarise, sink: Sink) -> None:
        """To well under `room` bytes if it can, so that the next turns need no cut."""
        fixed = size_of(self.present())
        free = max(room - fixed, 0)
        longest = max((len(each["content"]) for each in self.added if each["role"] == "tool"), default=0)
        for name in [*(f"history {number}" for number in range(len(self.histories))), "rounds"]:
            if self._size_with(max(free // 8, _SHORTEST_TEXT)) > room:
                await self._summarise(name, free, summarise, sink)
        if size_of(self.messages()) <= room:
            return
        lengths = range(_SHORTEST_TEXT, longest, 50)
        roomy, tight = (bisect.bisect(lengths, each, key=self._size_with) for each in (fixed + free * 3 // 4, room))
        # Room to spare is not worth results that say nothing.
        fitting = min(max(roomy, bisect.bisect(lengths, free // 8)), tight)
        if lengths and self._size_with(length := lengths[max(fitting - 1, 0)]) < size_of(self.messages()):
            self.cuts = {**self.cuts, "results": [length, len(self.added)]}
            _say(sink, f"shortens the longest tool results to {length:,} characters, keeping start and end")

    def leave_out_histories(self, sink: Sink) -> bool:
        """The last resort, for a request that leaves no room even for a summary. The memories keep what they hold."""
        if self.cuts.get("bare") or not self.histories:
            return False
        self.cuts = {**self.cuts, "bare": True}
        message = "this request fills the context, so it is sent without earlier turns"
        sink.note("log", level="warning", message=message, makes_room=True)
        return True

    async def _summarise(self, name: str, free: int, summarise: Summarise, sink: Sink) -> None:
        whole, (done, earlier) = self._whole(name), self.cuts.get(name, (0, ""))
        starts = [
            at
            for at in range(done, len(whole))
            if (whole[at].get("tool_calls") if name == "rounds" else whole[at]["role"] == "user")
        ]
        latest = whole[starts[-1] :] if starts else []
        if name == "rounds":  # The latest results have not been read yet, and can be shortened instead.
            keeps_latest = size_of(each for each in latest if each["role"] != "tool") <= max(free, _SHORTEST_TEXT)
        else:
            keeps_latest = size_of(latest) <= free // 2
        last = len(whole) - len(latest) * keeps_latest
        first_kept = bisect.bisect_left(starts, True, key=lambda at: size_of(whole[at:]) <= free // 4)
        count = starts[first_kept] if first_kept < len(starts) else last
        length = min(max(free // 4, _SHORTEST_TEXT), _LONGEST_SUMMARY)
        if size_of(whole[done:count]) <= _SHORTEST_TEXT or (name != "rounds" and self.cuts.get("bare")):
            return
        what = "messages of its work with tools" if name == "rounds" else "messages of the conversation"
        _say(sink, f"summarises the {count:,} oldest {what}")
        lines = [f"Summary of what came before: {earlier}"] if earlier else []
        lines += [f"The task: {shortened(text_of(self.asked[-1]), length)}"] if name == "rounds" else []
        lines += [_line(each, max(free // 4, _SHORTEST_TEXT)) for each in whole[done:count]]
        text = await summarise("\n\n".join(lines), length)
        self.cuts = {**self.cuts, name: [count, text]}

    def _whole(self, name: str) -> Sequence[Message]:
        if name == "rounds":
            return self.added
        part = self.histories[int(name.split()[1])]
        return self.asked[part.start : part.stop]

    def _sent_of(self, name: str) -> list[Message]:
        count, text = self.cuts.get(name, (0, ""))
        rest = list(self._whole(name)[count:])
        if name != "rounds":
            return [*as_summary(text), *rest] if count else rest
        length, reach = self.cuts.get("results", (0, 0))
        for at, each in enumerate(rest[: max(reach - count, 0)]):
            if each["role"] == "tool":
                rest[at] = {**each, "content": shortened(each["content"], length)}
        summary = [
            {"role": "assistant", "content": f"A summary of my work so far:\n\n{text}"},
            {"role": "user", "content": "Go on with the task."},
        ]
        return [*summary, *rest] if count else rest

    def _size_with(self, length: int) -> int:
        """If every tool result were shortened to `length`."""
        cuts = {**self.cuts, "results": [length, len(self.added)]}
        return size_of(Context(self.asked, self.histories, self.added, cuts).messages())


def histories_in(messages: Sequence[Message]) -> list[range]:
    sources = groupby(enumerate(messages), lambda each: each[1].source if isinstance(each[1], Earlier) else None)
    places = [[at for at, _ in group] for source, group in sources if source]
    return [range(each[0], each[-1] + 1) for each in places]


def _line(message: Message, longest_result: int) -> str:
    text = text_of(message) if message.get("content") else ""
    calls = [json.dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls") or ()]
    said = "\n".join([shortened(text, longest_result) if message["role"] == "tool" else text, *calls])
    return f"{message['role']}: {said.strip()}"


def _say(sink: Sink, what: str) -> None:
    sink.note("log", level="info", message=f"the context is full, so the agent {what}", makes_room=True)

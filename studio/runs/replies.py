"""The text of a run's reply as it streams."""

from collections.abc import Callable, Iterator

from studio.engine.log.events import RunEvent
from studio.engine.reply import MESSAGE
from studio.engine.run import Run
from studio.sdk.plan import PlannedNode

_LONGEST_ASIDE = 160
"""What a model says before a call, such as "One moment, please", is seldom longer."""


def last_speakers(container: PlannedNode) -> Iterator[tuple[PlannedNode, str]]:
    """The agents whose text goes straight to EXIT, each with the field that takes it."""
    assert container.body
    for node in container.body.nodes.values():
        edges = node.outgoing
        ends_there = all(edge.target == "EXIT" and edge.trigger and not (edge.when or edge.on_error) for edge in edges)
        if not (node.is_member or (edges and ends_there)) or node.settings.retries:
            continue
        found = list(last_speakers(node)) if node.type_name == "graph" or node.hands_off else []
        if node.kind and (streamed := node.kind.streamed_field(node)):
            found = [(node, streamed)]
        for speaker, field in found:
            if field and field not in container.body.reducers and all(field in (e.keys or [field]) for e in edges):
                yield speaker, field


class ReplyStream:
    """Passes on the text of a run's reply, and never that of an inner agent or an earlier pass.

    What a model says before it calls a tool is no reply, so an agent with tools streams only if there is a `take_back`.
    A team's member always does. If its words then turn out to precede a call, they stand as a paragraph of their own.
    """

    def __init__(self, run: Run, send: Callable[[str], object], take_back: Callable[[], object] | None = None) -> None:
        self._sent: list[str] = []
        self._run, self._send, self._take_back = run, send, take_back
        self._speakers = {
            node.path: field
            for node, field in last_speakers(run.plan.root)
            if take_back or node.is_member or (node.kind and node.kind.known_tools(node) is None)
        }
        self._cautious = {path for path in self._speakers if not take_back and _often_calls(run.plan.nodes[path])}
        """Their text is sent only once it is longer than an aside."""
        self._has_message = False
        """A node wrote `message`, which then is the reply, and no agent's other field."""
        self._busy: set[str] = set()
        self._has_rival = False
        self._begin()
        for event in run.options.past.events if run.options.past else ():
            self._note_message(event)
        run.subscribe(self._hear)

    @property
    def sent(self) -> str:
        return "".join(self._sent)

    def finish(self, reply: str) -> bool:
        """Send the rest. False if what was sent is not the reply's start, and could not be taken back."""
        return self._advance(self._run.host.secrets.scrub(reply))

    def _hear(self, event: RunEvent) -> None:
        if event.event == "node_started" and not event.data.get("container"):
            self._busy.add(event.span)
        elif event.event in ("node_finished", "node_failed", "node_cancelled"):
            self._busy.discard(event.span)
            self._has_rival |= self._left_for_exit(event)
            self._note_message(event)
        elif event.event == "text" and event.path in self._speakers:
            if event.data.get("restart"):
                self._begin()
            is_outranked = self._has_message and self._speakers[event.path] != MESSAGE
            self._length += len(event.data["text"])
            waits = self._has_rival or is_outranked or (event.path in self._cautious and self._length <= _LONGEST_ASIDE)
            self._add(event.data["text"], self._busy == {event.span} and not waits)
        elif event.event == "note" and event.data["kind"] == "tool_call" and self._sent and not self._take_back:
            self._send("\n\n")
            self._sent = []

    def _begin(self) -> None:
        self._pieces: list[str] = []
        self._length = 0
        self._held = ""
        """Spaces that may end the text, and what could be the start of a secret."""
        self._is_level = False
        """All the pieces have been sent, and nothing else."""

    def _add(self, piece: str, may_send: bool) -> None:
        safe, rest = self._run.host.secrets.scrub_piece(self._held + piece)
        news = safe.rstrip()
        self._held = safe[len(news) :] + rest
        self._pieces += [news] if news else []
        if may_send and not self._is_level:
            self._is_level = self._advance("".join(self._pieces))
            self._has_rival |= not self._is_level  # Only the whole reply can still fit what was sent.
        elif may_send and news:
            self._pass_on(news)
        else:
            self._is_level &= may_send

    def _note_message(self, event: RunEvent) -> None:
        if event.event == "node_finished" and not self._has_message:
            self._has_message = any(delta.key == MESSAGE for delta in event.data.get("deltas", ()))

    def _left_for_exit(self, event: RunEvent) -> bool:
        around = event.path.rpartition(">")[0] + ">"
        node, fired = self._run.plan.nodes.get(event.path), event.data.get("fired") or ()
        exits = node and any(edge.target == "EXIT" and edge.index in fired for edge in node.outgoing)  # type: ignore[operator]
        return bool(exits) and any(path.startswith(around) for path in self._speakers)

    def _advance(self, text: str) -> bool:
        if not text.startswith(sent := self.sent):
            if not self._take_back:
                return False
            self._take_back()
            self._sent, sent = [], ""
        if text != sent:
            self._pass_on(text[len(sent) :])
        return True

    def _pass_on(self, text: str) -> None:
        self._sent.append(text)
        self._send(text)


def _often_calls(node: PlannedNode) -> bool:
    """It has tools, or it starts a team and may hand off."""
    has_tools = node.kind is not None and node.kind.known_tools(node) is not None
    starts = node.is_member and any(edge.source == "ENTRY" for edge in node.incoming)
    return has_tools or (starts and any(edge.target != "EXIT" for edge in node.outgoing))

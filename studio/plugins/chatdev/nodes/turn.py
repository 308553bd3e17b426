"""One turn of a chat node: its queue, worked out from the transcript, and the entry that it adds.

An edge holds only its latest message, so the whole transcript travels. It grows by appends, which the engine
merges at joins and logs once each. An entry has `node`, `time`, `messages` and `sent` (target → deliveries;
see `routing`), and may have:

    pace      how slow its kind is, which orders the entries of one layer
    received  messages from nodes of other kinds, which write no entry
    abandons  members of its cycle that skip the rest of this round
    notes     whatever its type needs to remember
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from studio.plugins.chatdev.nodes import clock, routing
from studio.plugins.chatdev.nodes.messages import Message, messages_from, trimmed
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.sdk import ENTRY, Delta, Json, NodeOutput, PlannedNode, State, StudioError
from studio.sdk.helpers import as_text

MESSAGE, TRANSCRIPT = "message", "transcript"
TASK = "task_messages"
"""The attribute in which a chat subgraph gives its queue to its start nodes."""


class Turn:
    def __init__(self, node: PlannedNode, state: State) -> None:
        self.node = node
        self.state = state
        self.config: ChatConfig = node.settings
        self.source = node.title or node.name
        self.transcript = transcript_of(state.fields.get(TRANSCRIPT))
        name = node.name
        self._touching = [entry for entry in self.transcript if name in entry["sent"] or entry["node"] == name]
        self.earlier = [entry for entry in self._touching if entry["node"] == node.name]
        self.time = clock.next_time(self.config.layer, self._latest_cause())
        self.notes: dict[str, Json] = dict(self.earlier[-1].get("notes", {})) if self.earlier else {}
        """Carried from this node's last turn to its next."""
        self.memo: list[Json] = []

    @property
    def is_called_off(self) -> bool:
        """Another member left the cycle in an earlier layer of this round, or an edge fired only to bring news."""
        name = self.node.name
        for entry in self._touching:
            if name in entry.get("abandons", ()) and clock.later_in_same_round(self.time, tuple(entry["time"])):
                return True
        if any(a.edge.trigger and (a.edge.on_error or not self._is_chat(a.source)) for a in self.state.arrivals):
            return False
        last = self.earlier[-1]["time"] if self.earlier else []
        recent = (entry for entry in self._touching if entry["time"] >= last)
        fresh = any(delivery.get("trigger") for entry in recent for delivery in entry["sent"].get(name, ()))
        return bool(self.state.arrivals) and not fresh

    @property
    def is_taken(self) -> bool:
        return not (self.is_called_off or self.is_past_limit)

    @property
    def is_past_limit(self) -> bool:
        return self.config.round_limit is not None and clock.rounds_before(self.time) >= self.config.round_limit

    @cached_property
    def queue(self) -> list[Message]:
        queue = [preloaded.message() for preloaded in self.config.preload]
        # What came from outside the transcript, the task above all, comes before anything that was sent.
        queue += messages_from(self.earlier[0].get("received", ())) if self.earlier else self._received
        for entry in self._history():
            if entry["node"] == self.node.name:
                later = messages_from(entry.get("received", ())) if entry is not self.earlier[0] else []
                queue = self._after_own_turn([*queue, *later], entry)
            else:
                queue = self._delivered(queue, entry, "user")
        return queue + self._received if self.earlier else queue

    def say(self, text: str) -> Message:
        return Message(text, source=self.source)

    def deliveries(self, messages: Sequence[Message]) -> dict[str, list[Json]]:
        return routing.deliveries(self.node, messages, self.state)

    def output(self, messages: Sequence[Message], pace: int, sent: dict[str, list[Json]] | None = None) -> NodeOutput:
        sent = self.deliveries(messages) if sent is None else sent
        abandons = routing.abandoned(self.node, sent)
        extras = {
            "pace": pace,
            "received": [message.to_json() for message in self._received],
            "abandons": abandons,
            "notes": self.notes,
        }
        entry: dict[str, Json] = {
            "node": self.node.name,
            "time": self.time,
            "messages": [message.to_json() for message in messages],
        }
        entry["sent"] = {name: [] for name in abandons} | sent
        entry |= {key: value for key, value in extras.items() if value}
        if self.node.title:
            entry["title"] = self.node.title
        deltas = [Delta.put(MESSAGE, messages[-1].text if messages else ""), Delta.append(TRANSCRIPT, entry)]
        return NodeOutput(deltas, routing.next_of(self.node, sent, spoke=bool(messages)), memo=self.memo or None)

    def passed(self) -> NodeOutput:
        """The output of a turn that is not taken: the queue stays, and only the node's memory fires."""
        return NodeOutput({MESSAGE: ""}, routing.next_of(self.node, {}, spoke=False))

    def _latest_cause(self) -> clock.Time:
        """The time of the latest entry that this turn has to follow.

        Inside a cycle only triggers count: what a later layer sends without one waits for the next round.
        """
        earliest = clock.next_time(self.config.layer, ())
        times: list[clock.Time] = [()]
        for entry in self._touching:
            time, sent = tuple(entry["time"]), entry["sent"].get(self.node.name, ())
            triggers = any(delivery.get("trigger") for delivery in sent)
            if triggers or entry["node"] == self.node.name or (sent and not clock.share_a_cycle(time, earliest)):
                times.append(time)
        return max(times)

    def _history(self) -> list[Json]:
        """The entries that have touched this node's queue so far, in order."""
        name = self.node.name
        senders = {edge.source: edge.index for edge in self.node.incoming}

        def order(entry: Json) -> tuple[clock.Time, float, int]:
            # A node reads its queue after the instant nodes of its layer and before the slow ones.
            pace = 0.5 if entry["node"] == name else entry.get("pace", 0)
            return tuple(entry["time"]), pace, senders.get(entry["node"], -1)

        return sorted((entry for entry in self._touching if order(entry)[:2] <= (self.time, 0)), key=order)

    def _after_own_turn(self, queue: list[Message], entry: Json) -> list[Message]:
        window = self.config.context_window
        own = (
            [message.sent_as("assistant", self.source) for message in messages_from(entry["messages"])]
            if window
            else []
        )
        if entry.get("notes", {}).get("used_tools"):
            return self._delivered(trimmed(queue + own, window), entry, "assistant")
        return self._delivered(trimmed(queue, window), entry, "assistant") + own

    def _delivered(self, queue: list[Message], entry: Json, role: str) -> list[Message]:
        for delivery in entry["sent"].get(self.node.name, ()):
            if delivery.get("clear") or delivery.get("clear_kept"):
                queue = [message for message in queue if not delivery.get("clear_kept" if message.kept else "clear")]
            if "message" in delivery:
                message = Message(**entry["messages"][delivery["message"]])
                queue.append(
                    message.sent_as(role, entry.get("title", entry["node"]))._replace(
                        text=delivery.get("text", message.text),
                        kept=message.kept or "keep" in delivery,
                        split=message.split or "split" in delivery,
                    )
                )
        return queue

    def _is_chat(self, name: str) -> bool:
        return name == self.node.name or any(entry["node"] == name for entry in reversed(self.transcript))

    @cached_property
    def _received(self) -> list[Message]:
        return list(self._from_other_kinds())

    def _from_other_kinds(self) -> Iterator[Message]:
        for arrival in self.state.arrivals:
            if arrival.source == ENTRY and TASK in self.state:
                yield from messages_from(self.state[TASK])
            elif arrival.source == ENTRY:
                if MESSAGE not in arrival:
                    raise StudioError(f"the task is missing: give it as the field '{MESSAGE}'")
                yield Message(as_text(arrival[MESSAGE]), "user", "TASK")
            elif not self._is_chat(arrival.source) and MESSAGE in arrival:
                yield Message(as_text(arrival[MESSAGE]), "user", arrival.source)


def transcript_of(value: Json) -> list[Json]:
    if value is None:
        return []
    if isinstance(value, list) and all(isinstance(entry, dict) and "sent" in entry for entry in value[:1] + value[-1:]):
        return value
    raise StudioError(f"the field '{TRANSCRIPT}' belongs to the chat nodes, and something else has written to it")


def said_by(transcript: Sequence[Json], name: str) -> list[Message]:
    """Every message that a node has emitted, over all its turns."""
    return [message for entry in transcript if entry["node"] == name for message in messages_from(entry["messages"])]

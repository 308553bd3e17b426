"""A run as one side of a conversation: its reply, and the text of that reply as it streams."""

from collections.abc import Callable, Iterator, Mapping

from studio.base.values import Json
from studio.base.variables import as_text
from studio.engine.log.events import RunEvent
from studio.engine.run import Run
from studio.materialize.field_use import field_use
from studio.plugins.agent import Agent
from studio.sdk.plan import Plan, PlannedNode

MESSAGE = "message"


def reply_of(plan: Plan, output: Mapping[str, Json]) -> str:
    """The output's `message`, else its only field, else its JSON. An input that only passed through is no reply."""
    if _only_echoes(plan):
        output = {name: value for name, value in output.items() if field_use(plan, name).writers} or output
    return as_text(
        output[MESSAGE] if MESSAGE in output else next(iter(output.values())) if len(output) == 1 else output
    )


def _written(plan: Plan) -> set[str] | None:
    """None if some node may write any field."""
    leaves = (node for node in plan.nodes.values() if not node.is_container)
    written = [node.kind.writes(node) for node in leaves if node.kind]
    return None if None in written else {name for fields in written for name in fields or ()}


def _only_echoes(plan: Plan) -> bool:
    return (written := _written(plan)) is not None and MESSAGE not in written


def _reply_field(plan: Plan) -> str:
    """The only field that is written, as by one agent whose output has its own name; else `message`."""
    is_plain = all(node.type_name == "graph" for node in plan.nodes.values() if node.is_container)
    written = _written(plan) or set()
    return written.pop() if is_plain and len(written) == 1 else MESSAGE


def last_speakers(container: PlannedNode, field: str) -> Iterator[PlannedNode]:
    """The agents whose text, once it has begun, is the run's reply unless the run fails or a rival writes one too."""
    assert container.body
    for node in container.body.nodes.values() if field not in container.body.reducers else ():
        ends_there = node.outgoing and all(
            edge.target == "EXIT"
            and edge.trigger
            and not (edge.when or edge.on_error)
            and field in (edge.keys or [field])
            for edge in node.outgoing
        )
        if ends_there and not node.settings.retries:
            if node.type_name == "graph":
                yield from last_speakers(node, field)
            elif node.kind is Agent and Agent.streamed_field(node) == field:
                yield node


class ReplyStream:
    """Passes on the text of a run's reply, and never that of an inner agent or an earlier pass.

    What a model says before it calls a tool is no reply, so an agent with tools streams only if there is a `take_back`.
    """

    def __init__(self, run: Run, send: Callable[[str], object], take_back: Callable[[], object] | None = None) -> None:
        self.sent = ""
        self._run, self._send, self._take_back = run, send, take_back
        speakers = last_speakers(run.plan.root, _reply_field(run.plan))
        self._speakers = {node.path for node in speakers if take_back or not (node.settings.tools or node.delegates)}
        self._busy: set[str] = set()
        self._has_rival = False
        self._text = ""
        run.subscribe(self._hear)

    def finish(self, output: Mapping[str, Json]) -> bool:
        """Send the rest. False if what was sent is not the reply's start, and could not be taken back."""
        return self._advance(self._run.host.secrets.scrub(reply_of(self._run.plan, output)))

    def _hear(self, event: RunEvent) -> None:
        if event.event == "node_started" and not event.data.get("container"):
            self._busy.add(event.span)
        elif event.event in ("node_finished", "node_failed", "node_cancelled"):
            self._busy.discard(event.span)
            self._has_rival |= self._left_for_exit(event)
        elif event.event == "text" and event.path in self._speakers:
            self._text = ("" if event.data.get("restart") else self._text) + event.data["text"]
            if self._busy == {event.span} and not self._has_rival:
                self._advance(self._run.host.secrets.scrub_unfinished(self._text).strip())

    def _left_for_exit(self, event: RunEvent) -> bool:
        around = event.path.rpartition(">")[0] + ">"
        node, fired = self._run.plan.nodes.get(event.path), event.data.get("fired") or ()
        exits = node and any(edge.target == "EXIT" and edge.index in fired for edge in node.outgoing)  # type: ignore[operator]
        return bool(exits) and any(path.startswith(around) for path in self._speakers)

    def _advance(self, text: str) -> bool:
        if not text.startswith(self.sent):
            if not self._take_back:
                return False
            self._take_back()
            self.sent = ""
        if text != self.sent:
            self._send(text[len(self.sent) :])
            self.sent = text
        return True

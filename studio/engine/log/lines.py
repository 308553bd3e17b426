"""Events as other programs get them, in a file or from a server."""

from studio.base.values import Json
from studio.engine.log.events import Event

_CONVERSATIONS = (("body", "messages"), ("body", "input"), ("request", "messages"))


class EventLines:
    """Serves one run. Each request of a tool loop repeats the one before, so a line holds only the messages it adds."""

    def __init__(self) -> None:
        self._earlier: dict[str, dict[str, Json]] = {}

    def line(self, event: Event) -> dict[str, Json]:
        line = event.to_json()
        if event.event in ("node_finished", "node_failed", "node_cancelled"):
            self._earlier.pop(event.span, None)
        for holder, key in _CONVERSATIONS if event.event == "note" else ():
            request = line["details"].get(holder)
            if isinstance(request, dict) and isinstance(messages := request.get(key), list | tuple):
                earlier = self._earlier.setdefault(event.span, {})
                pairs = list(zip(earlier.get(line["kind"], ()), messages, strict=False))
                earlier[line["kind"]] = messages
                if kept := next((n for n, (old, new) in enumerate(pairs) if old is not new and old != new), len(pairs)):
                    line["details"] = {**line["details"], holder: {**request, key: messages[kept:]}, "repeats": kept}
        return line

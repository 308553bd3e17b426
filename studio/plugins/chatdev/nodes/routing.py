"""Decides what each outgoing edge of a chat node delivers, and which edges fire."""

from collections.abc import Iterator, Mapping, Sequence

from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import Route
from studio.sdk import Json, Next, PlannedEdge, PlannedNode
from studio.sdk.helpers import parse_expression

_FLAGS = ("keep", "clear", "clear_kept", "split")


def deliveries(node: PlannedNode, messages: Sequence[Message], state: Mapping[str, Json]) -> dict[str, list[Json]]:
    """Target → what it gets. A delivery names its message by index, and holds text only if the route changed it."""
    routes = {route.to: route for route in node.settings.routes}
    edges_to = _edges_by_target(node)
    edges_to |= {to: [PlannedEdge(-1, node.name, to, trigger=False)] for to, route in routes.items() if route.via}
    sent: dict[str, list[Json]] = {}
    for target, edges in edges_to.items():
        # Beside a triggering edge, a quiet one only brings the transcript. So does a self-edge without a route.
        loud = [edge for edge in edges if edge.trigger]
        if loud or target != node.name or target in routes:
            sent[target] = list(
                _deliver(loud or edges, routes.get(target) or Route.model_validate({"to": target}), messages, state)
            )
    return {target: found for target, found in sent.items() if found}


def abandoned(node: PlannedNode, sent: Mapping[str, list[Json]]) -> list[str]:
    """The members of a cycle whose round this node has cut short."""
    fired = [route for route in node.settings.routes if _triggers(sent.get(route.to, []))]
    return list(dict.fromkeys(name for route in fired for name in route.abandons))


def next_of(node: PlannedNode, sent: Mapping[str, list[Json]], *, spoke: bool) -> Next:
    """The edges with something to tell, and the node's memory."""
    told = {*abandoned(node, sent), *(route.via for route in node.settings.routes if route.to in sent)}

    def fires(target: str, edges: Sequence[PlannedEdge]) -> bool:
        if target in told or _triggers(sent.get(target, [])):
            return True
        harmless = all(not edge.trigger or (spoke and edge.when and target not in sent) for edge in edges)
        return harmless and (target == node.name or target in sent)

    return Next.to(*(target for target, edges in _edges_by_target(node).items() if fires(target, edges)))


def _edges_by_target(node: PlannedNode) -> dict[str, list[PlannedEdge]]:
    found: dict[str, list[PlannedEdge]] = {}
    for edge in node.outgoing:
        if not edge.on_error:
            found.setdefault(edge.target, []).append(edge)
    return found


def _triggers(deliveries: Sequence[Json]) -> bool:
    return any(delivery.get("trigger") for delivery in deliveries)


def _deliver(
    edges: Sequence[PlannedEdge], route: Route, messages: Sequence[Message], state: Mapping[str, Json]
) -> Iterator[Json]:
    for index, message in enumerate(messages):
        fields = {**state, "message": message.text}
        passed = [edge for edge in edges if edge.when is None or edge.when.evaluate(fields)]
        if not passed or (route.when and not parse_expression(route.when).evaluate(fields)):
            continue
        delivery: dict[str, Json] = {flag: True for flag in _FLAGS if getattr(route, flag)}
        text = _processed(route, message.text) if route.carry else message.text
        if text is not None and route.carry:
            delivery["message"] = index
            if text != message.text:
                delivery["text"] = text
        if text is not None and any(edge.trigger for edge in passed):
            delivery["trigger"] = True
        if delivery:
            yield delivery


def _processed(route: Route, text: str) -> str | None:
    found = route.extract.apply(text) if route.extract else text
    return found.upper() if found and route.uppercase else found

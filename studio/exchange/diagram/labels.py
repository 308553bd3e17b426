"""What a picture says about each node and edge, as plain text."""

import unicodedata
from collections.abc import Iterator

from studio.base.names import RESERVED_NAMES
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode


def plain(text: object) -> str:
    """One line, without the characters that no picture format can hold."""
    kept = (" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(text))
    return " ".join("".join(kept).split())


def title_of(node: PlannedNode) -> str:
    return plain(node.title or node.name)


def details_of(node: PlannedNode) -> str:
    """Its type or template, and the one setting that tells most."""
    parts = [node.templates[0] if node.templates else node.type_name]
    if node.model:
        parts.append(node.model.resource.name)
    if node.body and node.sound_kind:
        parts += [badge.text for badge in node.sound_kind.badges(node)]
    return plain(" · ".join(parts))


def text_of(node: PlannedNode) -> str:
    """What it is told to do."""
    keys = (
        node.kind.instructions_setting if node.kind else "",
        "prompt_template",
        "prompt",
        "content",
        "call",
        "template",
        "tool",
    )
    given = next((value for key in keys if isinstance(value := node.config.get(key), str) and value), "")
    written = [
        name
        for key in ("values", "compute", "append", "first_of")
        if isinstance(node.config.get(key), dict)
        for name in node.config[key]
    ]
    return plain(given[:300] or ("writes " + ", ".join(written) if written else ""))


def ports_of(body: PlannedBody) -> list[str]:
    used = {end for edge in body.edges for end in (edge.source, edge.target)}
    return [port for port in RESERVED_NAMES if port in used]


def drawn_edges(body: PlannedBody) -> Iterator[tuple[PlannedEdge, str]]:
    """Each edge with its label. A node's memory, a data-only edge to itself, is no part of the flow."""
    for edge in body.edges:
        if edge.trigger or edge.source != edge.target:
            parts = [
                "on error" if edge.on_error else edge.choice or "",
                _condition(edge, body),
                ", ".join(edge.keys or ()),
            ]
            yield edge, plain(" · ".join(filter(None, [*parts, "break" if edge.breaks else ""])))


def _condition(edge: PlannedEdge, body: PlannedBody) -> str:
    if edge.when:
        return f"if {edge.when.text}"
    source = body.nodes.get(edge.source)
    kind = source.sound_kind if source else None
    conditions = " or ".join(when for to, when in kind.routes(source) if to == edge.target) if source and kind else ""
    return conditions if conditions in ("", "otherwise") else f"if {conditions}"

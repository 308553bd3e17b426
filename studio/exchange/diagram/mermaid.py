"""A plan as a Mermaid flowchart."""

from collections.abc import Iterator
from itertools import count

from studio.base.problems import cut
from studio.exchange.diagram.labels import details_of, drawn_edges, ports_of, title_of
from studio.sdk.plan import Plan, PlannedBody

_LONGEST_LABEL = 120


def mermaid_of(plan: Plan) -> str:
    assert plan.root.body is not None
    return "\n".join(["flowchart LR", *_lines(plan.root.body, count(1), "    ")]) + "\n"


def _lines(body: PlannedBody, numbers: Iterator[int], indent: str) -> Iterator[str]:
    # Names are never used as ids: `end` and `class` are words of the language.
    ids = {name: f"n{next(numbers)}" for name in (*ports_of(body), *body.nodes)}
    for name, id in ids.items():
        node = body.nodes.get(name)
        if node is None:
            yield f'{indent}{id}(["{name}"])'
        elif node.body and node.body.nodes:
            yield f'{indent}subgraph {id}["{_escaped(f"{title_of(node)} · {details_of(node)}")}"]'
            yield f"{indent}    direction LR"
            yield from _lines(node.body, numbers, indent + "    ")
            yield f"{indent}end"
        else:
            opening, closing = ("{{", "}}") if node.kind and "default" in node.kind.names_nodes else ("(", ")")
            yield f'{indent}{id}{opening}"{_escaped(title_of(node))}<br>{_escaped(details_of(node))}"{closing}'
    for edge, label in drawn_edges(body):
        arrow = "-->" if edge.trigger and not edge.on_error else "-.->"
        text = f'|"{_escaped(label)}"|' if label else ""
        yield f"{indent}{ids[edge.source]} {arrow}{text} {ids[edge.target]}"


def _escaped(text: str) -> str:
    """Whatever Mermaid, its Markdown or HTML could act on becomes an entity code."""
    text = cut(text, _LONGEST_LABEL)
    return "".join(c if c.isalnum() or not c.isascii() or c in " _-.,=?" else f"#{ord(c)};" for c in text)

"""Dify's positions and notes."""

import json

from studio.plugins.dify.source import CONTAINERS, Part, Step, Tree
from studio.sdk import Json

_CARD = (230, 120)
"""The room that one of our nodes needs."""
_PORT_INSET, _DIFY_WIDTH = 20, 244


def path_of(step: Step) -> str:
    """What stands before the names of a container's members in `layout` and `notes`."""
    return f"{path_of(step.parent)}{step.name}>" if step.parent else ""


def canvas(root: Step, graph: Part) -> Tree:
    layout: Tree = {}
    notes = [each for each in graph.parts("nodes") if each.get("type") == "custom-note"]
    for owner in (root, *(step for step in root.walk() if step.members)):
        taken: list[list[int]] = []
        placed = [each for each in owner.members if each.node.get("position")]
        for step in sorted(placed, key=lambda each: _at(each.node, owner)[1]):
            x, y = _at(step.node, owner)
            for other in sorted(taken, key=lambda point: point[1]):  # Dify's cards can be lower than ours.
                y = other[1] + _CARD[1] if abs(other[0] - x) < _CARD[0] and abs(other[1] - y) < _CARD[1] else y
            name = step.chain[-1]["name"] if step.chain else "ENTRY" if step is root.members[0] else ""
            if name:
                taken.append([x, y])
                layout[path_of(owner) + name] = [x, y + _PORT_INSET * (name == "ENTRY")]
    written: Tree = {}
    for note in notes:
        if text := _note_text(note.part("data").text("text")):
            size = [note.number("width", 240), note.number("height", 90)]
            written[f"#{len(written) + 1}"] = {"text": text, "at": _at(note, root), "size": size}
    return {"layout": layout, "notes": written}


def _at(node: Part, owner: Step) -> list[int]:
    """Dify draws a container open. Here it is one card, so what lies beyond it moves closer, if there is room."""
    x = own = node.part("position").number("x")
    for wide in (each for each in owner.members if each.kind in CONTAINERS):
        left, width = wide.node.part("position").number("x"), wide.node.number("width")
        others = (each.node.part("position").number("x") for each in owner.members if each is not wide)
        if own >= left + width > left + _DIFY_WIDTH and not any(left <= each < left + width for each in others):
            x -= width - _DIFY_WIDTH
    return [round(x / 10) * 10, round(node.part("position").number("y") / 10) * 10]


def _note_text(written: str) -> str:
    try:
        return _text_of(json.loads(written)["root"]).strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return written


def _text_of(part: Json) -> str:
    """A note is a tree of the rich-text editor Lexical."""
    kind, inner = part.get("type"), str(part.get("text", "")) + "".join(map(_text_of, part.get("children", ())))
    if kind in ("link", "autolink") and part.get("url") != inner:
        return f"{inner} ({part.get('url')})"
    return f"- {inner}\n" if kind == "listitem" else inner + "\n" * (kind in ("paragraph", "linebreak", "heading"))

"""A plan as a self-contained SVG: no script, no link and no embedded font."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple
from xml.sax.saxutils import escape

from studio.exchange.diagram.geometry import HEADER, PADDING, Arrangement, Box, Wire, arrangement_of
from studio.exchange.diagram.labels import details_of, plain, text_of, title_of
from studio.exchange.layout.routing import rounded
from studio.sdk.plan import Plan, PlannedNode

FONTS = "Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'Noto Sans', 'Liberation Sans', 'DejaVu Sans', sans-serif"
_INK, _MUTED, _LINE, _ERROR = "#1f2430", "#626b7d", "#8892a4", "#d64550"
_ACCENTS = {"violet": "#6d5ae6", "orange": "#e08a1e", "pink": "#c2479b", "blue": "#2b7fd4", "green": "#1d9a6c"}
_OTHER_ACCENT = "#5b8a9a"
_MARGIN, _TITLE_HEIGHT = 36, 44
_LABEL_WIDTH = 100


class Picture(NamedTuple):
    svg: str
    width: float
    height: float


def picture_of(plan: Plan) -> Picture:
    assert plan.root.body is not None
    whole = arrangement_of(plan.root.body)
    width, height = round(whole.width + 2 * _MARGIN), round(whole.height + 2 * _MARGIN + _TITLE_HEIGHT)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="{FONTS}" role="img">',
        f"<title>{escape(plain(plan.root.name))}</title>",
        f"<defs>{_arrowhead('flow', _LINE)}{_arrowhead('error', _ERROR)}</defs>",
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
        _text(_MARGIN, _MARGIN + 10, _wrapped(plain(plan.root.name), whole.width, 19, 1)[0], 19, _INK, bold=True),
        *_arrangement(whole, _MARGIN, _MARGIN + _TITLE_HEIGHT),
        "</svg>\n",
    ]
    return Picture("\n".join(lines), width, height)


def _arrowhead(name: str, colour: str) -> str:
    return (
        f'<marker id="{name}" viewBox="0 0 10 10" refX="9.5" refY="5" markerWidth="6" markerHeight="6" orient="auto">'
        f'<path d="M0 .5L10 5L0 9.5z" fill="{colour}"/></marker>'
    )


def _arrangement(arrangement: Arrangement, x: float, y: float) -> Iterator[str]:
    yield f'<g transform="translate({x - arrangement.left:.1f} {y - arrangement.top:.1f})">'
    yield from map(_wire, arrangement.wires)
    for box in arrangement.boxes:
        if box.node is None:
            yield _rect(box.x, box.y, box.width, box.height, box.height / 2, "#eef1f6", "#c9d0dc")
            yield _text(box.x + box.width / 2, box.middle + 4, box.name, 11, _MUTED, bold=True, centred=True)
        else:
            yield from _container(box, box.node, box.inside) if box.inside else _node(box, box.node)
    for wire in arrangement.wires:
        yield from _label(wire)
    yield "</g>"


def _node(box: Box, node: PlannedNode) -> Iterator[str]:
    accent, room = _accent(node), box.width - 28
    yield _rect(box.x, box.y + 2, box.width, box.height, 9, "#e9ecf2", "none")
    yield _rect(box.x, box.y, box.width, box.height, 9, "#ffffff", "#c9d0dc")
    yield f'<circle cx="{box.x + 18:.1f}" cy="{box.y + 19:.1f}" r="4.5" fill="{accent}"/>'
    yield _text(box.x + 30, box.y + 24, _wrapped(title_of(node), room - 16, 14, 1)[0], 13, _INK, bold=True)
    yield _text(box.x + 14, box.y + 43, _wrapped(details_of(node), room, 11, 1)[0], 11, accent)
    for row, line in enumerate(_wrapped(text_of(node), room, 11, 2) if text_of(node) else ()):
        yield _text(box.x + 14, box.y + 63 + 15 * row, line, 11, _MUTED)


def _container(box: Box, node: PlannedNode, inside: Arrangement) -> Iterator[str]:
    title = _wrapped(title_of(node), box.width * 0.6, 15, 1)[0]
    offset = 16 + _width(title, 15) + 12
    yield f'<g fill-opacity=".05">{_rect(box.x, box.y, box.width, box.height, 14, _accent(node), "#a9c6e6")}</g>'
    yield f'<path d="M{box.x:.1f} {box.y + HEADER:.1f}h{box.width:.1f}" stroke="#cfdff1"/>'
    yield _text(box.x + 16, box.y + 25, title, 14, _INK, bold=True)
    details = _wrapped(details_of(node), box.width - offset - 12, 11, 1)[0]
    yield _text(box.x + offset, box.y + 25, details, 11, _accent(node))
    yield from _arrangement(inside, box.x + PADDING, box.y + HEADER + PADDING)


def _accent(node: PlannedNode) -> str:
    return _ACCENTS.get(node.kind.colour if node.kind else "", _OTHER_ACCENT)


def _wire(wire: Wire) -> str:
    edge = wire.edge
    path = "M{:.1f} {:.1f}".format(*wire.points[0])
    if edge.source == edge.target:
        (x1, y1), (_, top), (x2, y2) = wire.points
        path += f"C{x1:.1f} {top - 10:.1f} {x2:.1f} {top - 10:.1f} {x2:.1f} {y2:.1f}"
    elif len(wire.points) == 2:
        (x1, y1), (x2, y2) = wire.points
        path += f"C{(x1 + x2) / 2:.1f} {y1:.1f} {(x1 + x2) / 2:.1f} {y2:.1f} {x2:.1f} {y2:.1f}"
    else:
        for before, corner, after in rounded(wire.points):
            path += "L{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}".format(*before, *corner, *after)
        path += "L{:.1f} {:.1f}".format(*wire.points[-1])
    colour, head = (_ERROR, "error") if edge.on_error else (_LINE, "flow")
    dashes = "" if edge.trigger else ' stroke-dasharray="5 4" opacity=".45"'
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.5"{dashes} marker-end="url(#{head})"/>'


def _label(wire: Wire) -> Iterator[str]:
    if not wire.label:
        return
    lines = _wrapped(wire.label, _LABEL_WIDTH - 12, 10, 3)
    width, height = max(_width(line, 10) for line in lines) + 10, 12 * len(lines) + 6
    x, y = wire.label_at
    yield f"<g><title>{escape(wire.label)}</title>"
    yield _rect(x - width / 2, y - height / 2, width, height, 5, "#ffffff", "#e1e5ec")
    for row, line in enumerate(lines):
        yield _text(x, y - height / 2 + 12.5 + 12 * row, line, 10, _MUTED, centred=True)
    yield "</g>"


def _rect(x: float, y: float, width: float, height: float, radius: float, fill: str, stroke: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}" rx="{radius:g}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{fill}" stroke="{stroke}"/>'


def _text(x: float, y: float, text: str, size: int, colour: str, *, bold: bool = False, centred: bool = False) -> str:
    style = ' font-weight="600"' * bold + ' text-anchor="middle"' * centred
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}"{style}>{escape(text)}</text>'


def _width(text: str, size: float) -> float:
    """An estimate, since the viewer chooses the font."""

    def em(character: str) -> float:
        if unicodedata.east_asian_width(character) in ("W", "F") or character in "mwMW@%":
            return 1.0 if character > "~" else 0.88
        return 0.31 if character in " .,:;'!|iljtfrI()[]·\"" else 0.68 if character.isupper() else 0.59

    return size * sum(map(em, text))


def _wrapped(text: str, width: float, size: float, most: int) -> list[str]:
    """At most `most` lines that fit, the last ending in an ellipsis if text was left over."""
    lines: list[str] = []
    while _width(text, size) > width and len(text) > 1:
        fits, used = 0, _width(text[0], size)
        while used <= width:
            fits += 1
            used += _width(text[fits : fits + 1], size) or width
        if len(lines) == most - 1:
            return [*lines, text[: max(fits - 1, 1)].rstrip() + "…"]
        space = text.rfind(" ", 0, fits + 1)
        cut = space if space > fits // 3 else max(fits, 1)
        lines.append(text[:cut])
        text = text[cut:].lstrip()
    return [*lines, text]

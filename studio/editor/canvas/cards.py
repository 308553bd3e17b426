"""Paints one node, port, note or edge label, in its own coordinates."""

import re

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen

from studio.base.problems import counted
from studio.editor.canvas.faces import Badge, Look
from studio.editor.canvas.frames import buttons
from studio.editor.canvas.geometry import SOCKET_RADIUS, memory_badge, rect_of
from studio.editor.canvas.items import NodeItem, exit_height
from studio.editor.canvas.looks import Label
from studio.editor.canvas.pens import CENTRE, RIGHT, font, ink, metrics, pill, stamp, tinted, wrapped, write
from studio.editor.kit import theme
from studio.editor.sessions.change_marks import CHANGE_COLORS
from studio.edits import ERROR
from studio.exchange.layout import NODE_SIZE, Point

MARGIN = 13
"""How far sockets, rings and badges reach beyond a card."""
NOTE_PADDING = 10

_PADDING = 11
_LINE = 15
_ICON = 12
_LABEL_LINE = 13
_LABEL_WIDTH = 220
LOUD = ("running", "paused", "failed")
_FADED = ("skipped", "cancelled")
_ORIGIN = NodeItem(0, 0, 0, 0, "", "node")


def paint_card(painter: QPainter, look: Look, size: QSizeF, selected: bool, brief: bool) -> None:
    """A `brief` card has only its icon, title and status, large enough to read from afar."""
    rect = QRectF(QPointF(), size)
    if look.role == "dock":
        _paint_dock(painter, look, rect, selected)
        return
    _paint_body(painter, look, rect, selected, 2 if brief else 1)
    painter.setOpacity(0.4 if look.dimmed else 0.55 if look.status in _FADED else 1)
    if brief:
        _paint_brief(painter, look, rect)
    elif look.role == "node":
        _paint_header(painter, look, rect)
        _paint_lines(painter, look, rect)
    else:
        _paint_port(painter, look, rect)
    painter.setOpacity(1)
    if look.stacked:
        button = rect_of(buttons(rect.width(), is_open=False, has_picker=False)["toggle"]).adjusted(3, 2, -3, -2)
        ink(painter, "hover")
        painter.drawRoundedRect(button, 6, 6)
        stamp(painter, "arrow-expand", "text", button.x() + 4, button.y() + 4, 14)
    _paint_sockets(painter, look, rect)
    _paint_exits(painter, look, rect, brief)
    paint_tags(painter, look, rect, brief)


def paint_note(painter: QPainter, rect: QRectF, text: str, selected: bool, with_text: bool) -> None:
    painter.setPen(QPen(theme.color("accent"), 2) if selected else QPen(tinted("warning", 0.35), 1))
    painter.setBrush(theme.color("note"))
    painter.drawRoundedRect(rect, 4, 4)
    if not with_text:
        return
    painter.setPen(QPen(tinted("warning", 0.6), 1))
    for inset in (7, 11):
        painter.drawLine(rect.bottomRight() - QPointF(inset, 3), rect.bottomRight() - QPointF(3, inset))
    painter.setFont(font(13))
    painter.setPen(theme.color("text" if text else "muted"))
    inner = rect.adjusted(NOTE_PADDING, NOTE_PADDING, -NOTE_PADDING, -NOTE_PADDING)
    painter.drawText(inner, Qt.TextFlag.TextWordWrap, text or "Double-click to write")


def label_lines(label: Label, room: float) -> list[tuple[str, str]]:
    """The lines of an edge's label, each with its colour."""
    width = min(max(room, 60), _LABEL_WIDTH) - 8
    kind = "error" if label.kind.startswith("on error") else "warning" if label.kind.startswith("break") else "muted"
    parts = ((label.kind, kind), (label.condition, "teal"), (label.keys, "muted"))
    return [(line, color) for text, color in parts for line in wrapped(" ".join(text.split()), width, 2, size=10)]


def label_size(lines: list[tuple[str, str]]) -> QSizeF:
    return QSizeF(max(metrics(10).horizontalAdvance(line) for line, _ in lines) + 9, len(lines) * _LABEL_LINE + 4)


def paint_label(painter: QPainter, lines: list[tuple[str, str]], border: str) -> None:
    rect = QRectF(QPointF(), label_size(lines))
    ink(painter, "canvas", border)
    painter.drawRoundedRect(rect, 5, 5)
    for row, (line, color) in enumerate(lines):
        write(painter, QRectF(0, 2 + row * _LABEL_LINE, rect.width(), _LABEL_LINE), line, color, 10, align=CENTRE)


def _paint_body(painter: QPainter, look: Look, rect: QRectF, selected: bool, weight: float) -> None:
    radius = rect.height() / 2 if look.role == "port" else 8
    loud = look.status in LOUD
    border = QPen(theme.color(look.status if loud else "highlight" if look.lit else "node_border"), 1)
    border.setWidthF(weight * (2 if loud or look.lit else 1))
    if look.role == "missing":
        border = QPen(theme.color("error"), 1.2, Qt.PenStyle.DashLine)
    elif look.status in _FADED:
        border.setStyle(Qt.PenStyle.DashLine)
    elif look.field and not loud:
        border = QPen(theme.color("teal"), 2 * weight)
    elif look.change and not loud:
        border = QPen(theme.color(CHANGE_COLORS[look.change]), 2 * weight)
    elif look.status == "done" and not look.lit:
        border.setColor(tinted("success", 0.75))
    if look.stacked:
        ink(painter, "window", "node_border")
        painter.drawRoundedRect(rect.adjusted(7, 20, -7, 5.5), radius, radius)
    if selected:
        ink(painter, tinted("accent", 0.22), "accent", 1.5 * weight)
        ring = 3.5 * weight
        painter.drawRoundedRect(rect.adjusted(-ring, -ring, ring, ring), radius + ring, radius + ring)
    painter.setPen(border)
    painter.setBrush(theme.color("highlight_fill" if look.lit else "node" if look.role == "node" else "window"))
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)


def _paint_brief(painter: QPainter, look: Look, rect: QRectF) -> None:
    if look.role != "node":
        color = "error" if look.role == "missing" else "muted"
        write(painter, rect.adjusted(6, 0, -6, 0), look.title, color, 17, bold=True, align=CENTRE)
        return
    icon = (theme.STATUS_ICONS[look.status], look.status) if look.status else (look.icon, look.tint)
    if not look.status and look.badges and look.badges[0].color == "error":
        icon = (look.badges[0].icon, "error")
    width = rect.width() - 56
    # In a run the lower half tells what is going on, since a small window shows most graphs this way.
    news = "" if look.exits else _news(look, rect.width() - 24)
    middle = 21 if look.exits else 29 if news else rect.height() / 2
    size, left, lines = 23, 47, _shortened(look.title, width, 1 if news or look.exits else 2, 23)
    if not (news or look.exits) and " ".join(lines) != look.title:
        size, left = 21, 12
        lines = _shortened(look.title, rect.width() - left - 4, 3, size)
        painter.fillRect(QRectF(1, 12, 4, rect.height() - 24), theme.color(icon[1]))
    else:
        stamp(painter, *icon, 10, middle - 15, 30)
    for row, line in enumerate(lines):
        top = middle + (row - len(lines) / 2) * size * 1.22
        write(painter, QRectF(left, top, rect.width() - left - 3, size * 1.22), line, "text", size, bold=True)
    write(
        painter,
        QRectF(12, 52, rect.width() - 22 - 22 * look.stacked, 26),
        news,
        "error" if look.status == "failed" else "muted",
        18,
    )


def _shortened(title: str, width: float, most: int, size: int) -> list[str]:
    """Long titles tend to differ at their ends, so the words before the last one go first."""
    words = re.split(r"[ _]", title)[-12:]
    for text in (title, *(f"{' '.join(words[:kept])}… {words[-1]}" for kept in range(len(words) - 2, 0, -1))):
        if not (lines := wrapped(text, width, most, size=size, bold=True))[-1].endswith("…"):
            return lines
    return wrapped(
        metrics(size, True).elidedText(title, Qt.TextElideMode.ElideMiddle, width * most * 0.9),
        width,
        most,
        size=size,
        bold=True,
    )


def _news(look: Look, width: float) -> str:
    text = look.text.rpartition("\n")[2]
    if look.status == "running" and text:
        return metrics(18).elidedText(text, Qt.TextElideMode.ElideLeft, width)
    return text if look.status == "failed" and text else look.detail


def _paint_port(painter: QPainter, look: Look, rect: QRectF) -> None:
    middle = rect.height() / 2
    stamp(painter, look.icon, look.tint, 12, middle - 8, 16)
    if look.detail:
        middle -= 7
        write(painter, QRectF(33, middle + 13, rect.width() - 38, 15), look.detail, look.tint, 10)
    write(painter, QRectF(33, middle - 15, rect.width() - 40, 15), look.title, "text", 11, bold=True)
    write(painter, QRectF(33, middle, rect.width() - 40, 15), look.subtitle, "muted", 10)


def _paint_dock(painter: QPainter, look: Look, rect: QRectF, selected: bool) -> None:
    ink(painter, "node", "accent" if selected else "node_border", 2 if selected else 1)
    painter.drawEllipse(rect.adjusted(0.5, 0.5, -0.5, -0.5))
    stamp(painter, look.icon, look.tint, 7, 7, 18)
    _paint_sockets(painter, look._replace(takes=not look.gives), rect)


def _paint_header(painter: QPainter, look: Look, rect: QRectF) -> None:
    ink(painter, tinted(look.tint, 0.15))
    painter.drawRoundedRect(QRectF(_PADDING - 2, 10, 28, 28), 6, 6)
    stamp(painter, look.icon, look.tint, _PADDING + 3, 15, 18)
    left, right = _PADDING + 33, rect.width() - _PADDING + 2
    if look.status:
        stamp(painter, theme.STATUS_ICONS[look.status], look.status, right - 16, 8, 16)
    write(painter, QRectF(left, 8, right - left - 18 * bool(look.status), 17), look.title, "text", 13, bold=True)
    for badge in look.badges:
        right -= _ICON + 1 + (metrics(10).horizontalAdvance(badge.text) + 1 if badge.text else 0)
        stamp(painter, badge.icon, badge.color, right, 26, _ICON + 1)
        write(painter, QRectF(right + _ICON + 2, 25, 40, _LINE), badge.text, badge.color, 10)
        right -= 3
    write(painter, QRectF(left, 25, right - left, _LINE), look.subtitle, "muted", 11)


def _paint_lines(painter: QPainter, look: Look, rect: QRectF) -> None:
    taken = min(max((metrics(11).horizontalAdvance(way.label) + 10 for way in look.exits), default=0), 170)
    lines = _lines(look, rect.width() - 2 * _PADDING - taken) if taken < 130 else []
    top = 42 if len(lines) > 2 else 48
    for row, (icon, color, text) in enumerate(lines):
        left, y = _PADDING + (_ICON + 5 if icon else 0), top + row * (_LINE - 1 if len(lines) > 2 else _LINE + 1)
        if icon:
            stamp(painter, icon, "muted", _PADDING, y + 1, _ICON + 1)
        right = (
            rect.width()
            - (32 if look.stacked and y > 50 else _PADDING - 2)
            - max(taken, 34 * (look.catches and y > 60))
        )
        write(painter, QRectF(left, y, right - left, _LINE), text, color, 11)


def _lines(look: Look, width: float) -> list[Badge]:
    """The body of a card: its settings at rest, and in a run what it is saying and how it went."""
    if not look.status:
        return list(look.facts[:3])
    footer = [Badge("", look.status, look.detail or look.status)]
    if not look.text:
        return [*look.facts[:2], *footer]
    inner, _, text = look.text.rpartition("\n")
    heading = [Badge("subdirectory-arrow-right", "muted", inner)] if inner else []
    failed = look.status == "failed"
    lines = wrapped(text, width, 2 - len(heading), size=11, tail=look.status == "running")
    if heading and look.status == "running":
        lines = [metrics(11).elidedText(text, Qt.TextElideMode.ElideLeft, width)]
    return [*heading, *(Badge("", "error" if failed else "text", line) for line in lines), *footer]


def _paint_sockets(painter: QPainter, look: Look, rect: QRectF) -> None:
    middle = min(rect.height(), NODE_SIZE[1]) / 2
    outlet = rect.width(), exit_height(look.exits, None) if look.exits else middle
    paint_sockets(painter, [(0.0, middle)] * look.takes + [outlet] * look.gives)


def paint_sockets(painter: QPainter, points: list[Point], color: str = "edge") -> None:
    ink(painter, "node", color, 1.3)
    for point in points:
        painter.drawEllipse(QPointF(*point), SOCKET_RADIUS - 0.5, SOCKET_RADIUS - 0.5)


def _paint_exits(painter: QPainter, look: Look, rect: QRectF, brief: bool) -> None:
    for way in (*look.exits, *[ERROR] * look.catches):
        y, color = exit_height(look.exits, way), {"error": "error", "default": "muted"}.get(way.kind, "teal")
        paint_sockets(painter, [(rect.width(), y)], color)
        if look.exits or not brief:
            row = QRectF(_PADDING, y - 9, rect.width() - 2 * _PADDING - 24 * (look.stacked and y > 50), 18)
            write(painter, row, way.label, color, 15 if brief else 11, align=RIGHT)


def paint_tags(painter: QPainter, look: Look, rect: QRectF, brief: bool) -> None:
    """What sits on the top border of a card or a frame."""
    if look.breakpoint:
        ink(painter, "error", "canvas", 2)
        painter.drawEllipse(QPointF(2, 2), 7, 7)
    elif look.breakpoint_inside:
        painter.setPen(QPen(theme.color("error"), 2))
        painter.drawEllipse(QPointF(2, 2), 5, 5)
    if look.memory and not brief:
        pill(painter, rect_of(memory_badge(_ORIGIN)), "↻ memory", "muted", "window", "node_border")
    right, size = rect.width() - 8, 15 if brief else 10
    inside = look.changes_inside * (look.change != "added")
    tags = (
        (look.change, CHANGE_COLORS.get(look.change, "")),
        (f"{counted(inside, 'change')} inside" if inside else "", "warning"),
        (look.field or look.limit * brief, "teal"),
        (f"{look.matches} inside" if look.matches else "", "highlight"),
    )
    for text, color in (*tags, (look.caveat.text if look.caveat else "", "warning")):
        width = min(metrics(size, True).horizontalAdvance(text) + 14, right)
        if text and width > 30:
            pill(
                painter,
                QRectF(right - width, -4 - size / 2, width, size + 6),
                text,
                "on_accent",
                color,
                color,
                size,
            )
            right -= width + 4

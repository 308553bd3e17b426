"""Paints one node, port, note or edge label, in its own coordinates."""

from functools import cache, lru_cache

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QApplication

from studio.editor.canvas.geometry import SOCKET_RADIUS, memory_badge, rect_of
from studio.editor.canvas.items import NodeItem
from studio.editor.canvas.looks import Badge, Label, Look
from studio.editor.kit import theme

MARGIN = 11
"""How far sockets, rings and badges reach beyond a card."""
NOTE_PADDING = 10

_PADDING = 11
_LINE = 15
_ICON = 12
_LABEL_LINE = 13
_LABEL_WIDTH = 220
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_CENTRE = Qt.AlignmentFlag.AlignCenter
_LOUD = ("running", "paused", "failed")
_FADED = ("skipped", "cancelled")
_ORIGIN = NodeItem(0, 0, 0, 0, "", "node")


@cache
def font(size: int, bold: bool = False) -> QFont:
    """Sized in scene units. Hinting is off because it would change a text's width with the zoom."""
    made = QFont(QApplication.font())
    made.setPixelSize(size)
    made.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


@cache
def metrics(size: int, bold: bool = False) -> QFontMetricsF:
    return QFontMetricsF(font(size, bold))


def tinted(name: str, alpha: float) -> QColor:
    color = theme.color(name)
    color.setAlphaF(alpha)
    return color


def paint_card(painter: QPainter, look: Look, size: QSizeF, selected: bool, brief: bool) -> None:
    """A `brief` card has only its icon, title and status, large enough to read from afar."""
    rect = QRectF(QPointF(), size)
    _paint_body(painter, look, rect, selected, 2 if brief else 1)
    painter.setOpacity(0.55 if look.status in _FADED else 1)
    if brief:
        _paint_brief(painter, look, rect)
    elif look.role == "node":
        _paint_header(painter, look, rect)
        _paint_lines(painter, look, rect)
    else:
        _paint_port(painter, look, rect)
    painter.setOpacity(1)
    _paint_marks(painter, look, rect)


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
    return [(line, color) for text, color in parts for line in _wrapped(" ".join(text.split()), width, 2, size=10)]


def label_size(lines: list[tuple[str, str]]) -> QSizeF:
    return QSizeF(max(metrics(10).horizontalAdvance(line) for line, _ in lines) + 9, len(lines) * _LABEL_LINE + 4)


def paint_label(painter: QPainter, lines: list[tuple[str, str]], border: str) -> None:
    rect = QRectF(QPointF(), label_size(lines))
    painter.setPen(QPen(theme.color(border), 1))
    painter.setBrush(theme.color("canvas"))
    painter.drawRoundedRect(rect, 5, 5)
    for row, (line, color) in enumerate(lines):
        _write(painter, QRectF(0, 2 + row * _LABEL_LINE, rect.width(), _LABEL_LINE), line, color, 10, align=_CENTRE)


def _paint_body(painter: QPainter, look: Look, rect: QRectF, selected: bool, weight: float) -> None:
    radius = rect.height() / 2 if look.role == "port" else 8
    loud = look.status in _LOUD
    border = QPen(theme.color(look.status if loud else "highlight" if look.lit else "node_border"), 1)
    border.setWidthF(weight * (2 if loud or look.lit else 1))
    if look.role == "missing":
        border = QPen(theme.color("error"), 1.2, Qt.PenStyle.DashLine)
    elif look.status in _FADED:
        border.setStyle(Qt.PenStyle.DashLine)
    elif look.status == "done" and not look.lit:
        border.setColor(tinted("success", 0.75))
    if look.stacked:
        painter.setPen(QPen(theme.color("node_border"), 1))
        painter.setBrush(theme.color("window"))
        painter.drawRoundedRect(rect.adjusted(7, 20, -7, 5.5), radius, radius)
    if selected:
        painter.setPen(QPen(theme.color("accent"), 1.5 * weight))
        painter.setBrush(tinted("accent", 0.22))
        ring = 3.5 * weight
        painter.drawRoundedRect(rect.adjusted(-ring, -ring, ring, ring), radius + ring, radius + ring)
    painter.setPen(border)
    painter.setBrush(theme.color("highlight_fill" if look.lit else "node" if look.role == "node" else "window"))
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)


def _paint_brief(painter: QPainter, look: Look, rect: QRectF) -> None:
    if look.role != "node":
        color = "error" if look.role == "missing" else "muted"
        _write(painter, rect.adjusted(6, 0, -6, 0), look.title, color, 17, bold=True, align=_CENTRE)
        return
    icon = (theme.STATUS_ICONS[look.status], look.status) if look.status else (look.icon, look.tint)
    if not look.status and look.badges and look.badges[0].color == "error":
        icon = (look.badges[0].icon, "error")
    # In a run the lower half tells what is going on, since a small window shows most graphs this way.
    news = _news(look, rect.width() - 24)
    middle = 29 if news else rect.height() / 2
    _stamp(painter, *icon, 10, middle - 15, 30)
    lines = _wrapped(look.title, rect.width() - 56, 1 if news else 2, size=23, bold=True)
    for row, line in enumerate(lines):
        top = middle + (row - len(lines) / 2) * 28
        _write(painter, QRectF(47, top, rect.width() - 54, 28), line, "text", 23, bold=True)
    _write(painter, QRectF(12, 52, rect.width() - 22, 26), news, "error" if look.status == "failed" else "muted", 18)


def _news(look: Look, width: float) -> str:
    text = look.text.rpartition("\n")[2]
    if look.status == "running" and text:
        return metrics(18).elidedText(text, Qt.TextElideMode.ElideLeft, width)
    return text if look.status == "failed" and text else look.detail


def _paint_port(painter: QPainter, look: Look, rect: QRectF) -> None:
    middle = rect.height() / 2
    _stamp(painter, look.icon, look.tint, 12, middle - 8, 16)
    _write(painter, QRectF(33, middle - 15, rect.width() - 40, 15), look.title, "text", 11, bold=True)
    _write(painter, QRectF(33, middle, rect.width() - 40, 15), look.subtitle, look.tint, 10)


def _paint_header(painter: QPainter, look: Look, rect: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(tinted(look.tint, 0.15))
    painter.drawRoundedRect(QRectF(_PADDING - 2, 10, 28, 28), 6, 6)
    _stamp(painter, look.icon, look.tint, _PADDING + 3, 15, 18)
    left, right = _PADDING + 33, rect.width() - _PADDING + 2
    if look.status:
        _stamp(painter, theme.STATUS_ICONS[look.status], look.status, right - 16, 8, 16)
    _write(painter, QRectF(left, 8, right - left - 18 * bool(look.status), 17), look.title, "text", 13, bold=True)
    for badge in look.badges:
        right -= _ICON + 1 + (metrics(10).horizontalAdvance(badge.text) + 1 if badge.text else 0)
        _stamp(painter, badge.icon, badge.color, right, 26, _ICON + 1)
        _write(painter, QRectF(right + _ICON + 2, 25, 40, _LINE), badge.text, badge.color, 10)
        right -= 3
    _write(painter, QRectF(left, 25, right - left, _LINE), look.subtitle, "muted", 11)


def _paint_lines(painter: QPainter, look: Look, rect: QRectF) -> None:
    lines = _lines(look, rect.width() - 2 * _PADDING)
    top = 42 if len(lines) > 2 else 48
    for row, (icon, color, text) in enumerate(lines):
        left, y = _PADDING + (_ICON + 5 if icon else 0), top + row * (_LINE - 1 if len(lines) > 2 else _LINE + 1)
        if icon:
            _stamp(painter, icon, "muted", _PADDING, y + 1, _ICON + 1)
        _write(painter, QRectF(left, y, rect.width() - _PADDING - left + 2, _LINE), text, color, 11)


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
    lines = _wrapped(text, width, 2 - len(heading), size=11, tail=look.status == "running")
    if heading and look.status == "running":
        lines = [metrics(11).elidedText(text, Qt.TextElideMode.ElideLeft, width)]
    return [*heading, *(Badge("", "error" if failed else "text", line) for line in lines), *footer]


def _paint_marks(painter: QPainter, look: Look, rect: QRectF) -> None:
    painter.setPen(QPen(theme.color("edge"), 1.3))
    painter.setBrush(theme.color("node"))
    for x, shown in ((0, look.takes), (rect.width(), look.gives)):
        if shown:
            painter.drawEllipse(QPointF(x, rect.height() / 2), SOCKET_RADIUS - 0.5, SOCKET_RADIUS - 0.5)
    if look.breakpoint:
        painter.setPen(QPen(theme.color("canvas"), 2))
        painter.setBrush(theme.color("error"))
        painter.drawEllipse(QPointF(2, 2), 7, 7)
    elif look.breakpoint_inside:
        painter.setPen(QPen(theme.color("error"), 2))
        painter.drawEllipse(QPointF(2, 2), 5, 5)
    if look.memory:
        _pill(painter, rect_of(memory_badge(_ORIGIN)), "↻ memory", "muted", "window", "node_border")
    if look.matches:
        text = f"{look.matches} inside"
        width = metrics(10, True).horizontalAdvance(text) + 14
        _pill(painter, QRectF(rect.width() - width - 8, -9, width, 16), text, "on_accent", "highlight", "highlight")


def _pill(painter: QPainter, rect: QRectF, text: str, color: str, fill: str, border: str) -> None:
    painter.setPen(QPen(theme.color(border), 1))
    painter.setBrush(theme.color(fill))
    painter.drawRoundedRect(rect, 8, 8)
    _write(painter, rect, text, color, 10, bold=True, align=_CENTRE)


def _stamp(painter: QPainter, icon: str, color: str, x: float, y: float, size: int) -> None:
    scale = painter.deviceTransform().m11()
    pixmap = _icon_pixels(icon, color, max(round(size * scale), 1), theme.is_dark())
    side = pixmap.width() / scale
    painter.drawPixmap(QRectF(x, y, side, side), pixmap, QRectF(pixmap.rect()))


@lru_cache(maxsize=400)
def _icon_pixels(icon: str, color: str, side: int, _dark: bool) -> QPixmap:
    """An icon font is drawn by Python code, which would take most of a card's time."""
    return theme.icon(icon, color).pixmap(QSize(side, side), 1.0)


def _write(
    painter: QPainter,
    rect: QRectF,
    text: str,
    color: str,
    size: int,
    *,
    bold: bool = False,
    align: Qt.AlignmentFlag = _LEFT,
) -> None:
    if text:
        painter.setFont(font(size, bold))
        painter.setPen(theme.color(color))
        shown = metrics(size, bold).elidedText(text[:300], Qt.TextElideMode.ElideRight, rect.width())
        painter.drawText(rect, align | Qt.TextFlag.TextSingleLine, shown)


def _wrapped(text: str, width: float, most: int, *, size: int, bold: bool = False, tail: bool = False) -> list[str]:
    """At most `most` lines of `text`: its beginning, or with `tail` its end. Breaks at spaces where there are any."""
    measure, text = metrics(size, bold), text[:400]
    lines: list[str] = []
    while text:
        fitting = measure.elidedText(text, Qt.TextElideMode.ElideRight, width)
        if fitting == text or (not tail and len(lines) == most - 1):
            lines.append(fitting)
            break
        cut = max(len(fitting) - 1, 1)
        gap = max(text.rfind(mark, 0, cut + (mark == " ")) for mark in " _-") + 1
        cut = gap if gap > cut / 3 else cut
        lines.append(text[:cut].rstrip())
        text = text[cut:].lstrip()
    return lines[-most:]

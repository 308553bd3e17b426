"""Text, icons and tags, as all that is painted on the canvas draws them."""

from functools import cache, lru_cache

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QApplication

from studio.editor.kit import theme

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter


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


def ink(
    painter: QPainter, fill: str | QColor, line: str = "", width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> None:
    """Choose the colours of the next shapes. Without `line` they have no outline."""
    painter.setPen(QPen(theme.color(line), width, style) if line else Qt.PenStyle.NoPen)
    painter.setBrush(theme.color(fill) if isinstance(fill, str) else fill)


def pill(painter: QPainter, rect: QRectF, text: str, color: str, fill: str, border: str, size: int = 10) -> None:
    ink(painter, fill, border)
    painter.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2)
    write(painter, rect, text, color, size, bold=True, align=CENTRE)


def stamp(painter: QPainter, icon: str, color: str, x: float, y: float, size: int) -> None:
    scale = painter.deviceTransform().m11()
    pixmap = _icon_pixels(icon, color, max(round(size * scale), 1), theme.is_dark())
    side = pixmap.width() / scale
    painter.drawPixmap(QRectF(x, y, side, side), pixmap, QRectF(pixmap.rect()))


@lru_cache(maxsize=400)
def _icon_pixels(icon: str, color: str, side: int, _dark: bool) -> QPixmap:
    """An icon font is drawn by Python code, which would take most of a card's time."""
    return theme.icon(icon, color).pixmap(QSize(side, side), 1.0)


def write(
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


def wrapped(text: str, width: float, most: int, *, size: int, bold: bool = False, tail: bool = False) -> list[str]:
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
        cut = gap if gap > cut / 5 else cut
        lines.append(text[:cut].rstrip())
        text = text[cut:].lstrip()
    return lines[-most:]

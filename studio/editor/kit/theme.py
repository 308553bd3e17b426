"""Colours, icons and fonts, in a light and a dark theme.

A label takes its look from `set_role(label, ROLE)`: `muted`, `heading`, `title`, `error`, `warning`, `success` or
`chip`. A button may be `primary` or `link`, a frame a `card` or a `bar`, and a field `invalid`.
"""

from functools import cache
from string import Template
from typing import Literal

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from studio.base.shipped import shipped
from studio.editor.kit.stylesheet import STYLESHEET

Mode = Literal["system", "light", "dark"]

# name: (light, dark)
_COLORS = {
    "window": ("#f3f4f6", "#1b1d22"),
    "panel": ("#ffffff", "#212329"),
    "field": ("#ffffff", "#181a1e"),
    "raised": ("#ffffff", "#2b2e36"),
    "hover": ("#e9ebef", "#30343c"),
    "border": ("#d9dce2", "#34373f"),
    "border_strong": ("#b9bec8", "#4b505b"),
    "text": ("#1d2027", "#dfe2e8"),
    "muted": ("#5f6674", "#9aa1ae"),
    "disabled": ("#a3a9b4", "#5f6572"),
    "accent": ("#2563d9", "#6ba1ff"),
    "on_accent": ("#ffffff", "#0e1420"),
    "ticked": ("#2563d9", "#3f7be8"),
    "selection": ("#dae6fc", "#2a3d5f"),
    "canvas": ("#f8f9fb", "#16171b"),
    "grid": ("#d8dbe2", "#2b2e35"),
    "node": ("#ffffff", "#272a31"),
    "node_border": ("#c2c7d0", "#444955"),
    "edge": ("#858c9a", "#7a8291"),
    "note": ("#fff6cf", "#3a3522"),
    "highlight": ("#a23bc9", "#d48cf5"),
    "highlight_fill": ("#f4e3fb", "#3f2d4c"),
    "error": ("#c92f35", "#f47a7a"),
    "warning": ("#9a6200", "#e5b255"),
    "success": ("#187a43", "#5cc68a"),
    "teal": ("#0b7a85", "#52c3cf"),
    # Those that a node's class may ask for.
    "grey": ("#5f6674", "#9aa1ae"),
    "violet": ("#6450e0", "#a79bff"),
    "blue": ("#2472c8", "#6cb2f5"),
    "green": ("#15845b", "#56c79b"),
    "orange": ("#b9640a", "#f0a455"),
    "pink": ("#bb3a8f", "#f08acb"),
}
_STATUS_COLORS = {
    "waiting": "muted",
    "running": "accent",
    "paused": "warning",
    "done": "success",
    "skipped": "muted",
    "failed": "error",
    "cancelled": "muted",
}
STATUS_ICONS = {
    "waiting": "clock-outline",
    "running": "play-circle",
    "paused": "pause-circle",
    "done": "check-circle",
    "skipped": "debug-step-over",
    "failed": "close-circle",
    "cancelled": "cancel",
}
SEVERITY_ICONS = {"error": "close-circle-outline", "warning": "alert-outline"}

_ROLE = QPalette.ColorRole
_PALETTE = {
    "window": (_ROLE.Window, _ROLE.AlternateBase),
    "panel": (_ROLE.Base,),
    "raised": (_ROLE.Button, _ROLE.ToolTipBase, _ROLE.Light),
    "text": (_ROLE.WindowText, _ROLE.Text, _ROLE.ButtonText, _ROLE.ToolTipText, _ROLE.HighlightedText),
    "muted": (_ROLE.PlaceholderText,),
    "selection": (_ROLE.Highlight,),
    "accent": (_ROLE.Link, _ROLE.LinkVisited, _ROLE.Accent),
    "border": (_ROLE.Mid, _ROLE.Midlight),
    "border_strong": (_ROLE.Dark, _ROLE.Shadow),
}

# Icons hold these very objects, so changing them in place recolours every icon.
_live = {name: QColor(light) for name, (light, _) in _COLORS.items()}


class _Theme(QObject):
    changed = Signal()
    mode: Mode = "system"
    dark: bool | None = None


_theme = _Theme()
changed = _theme.changed
"""Sent after the colours changed. Whatever caches a colour or a pixmap must draw again."""


def color(name: str) -> QColor:
    """A colour by its name in this module, or that of a run status."""
    return QColor(_live[_STATUS_COLORS.get(name, name)])


@cache
def icon(name: str, color_name: str = "muted") -> QIcon:
    """A Material Design icon that follows the theme. A plugin's unknown name gives a plain one."""
    tint = _live[_STATUS_COLORS.get(color_name, color_name)]
    try:
        made: QIcon = qtawesome.icon(f"mdi6.{name}", color=tint, color_disabled=_live["disabled"])
    except Exception:  # qtawesome raises nothing more exact.
        made = qtawesome.icon("mdi6.cube-outline", color=tint, color_disabled=_live["disabled"])
    return made


def status_icon(status: str) -> QIcon:
    return icon(STATUS_ICONS[status], status)


def mono_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


def set_role(widget: QWidget, role: str) -> None:
    """Give `widget` one of the looks listed above, or none."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def is_dark() -> bool:
    return bool(_theme.dark)


def mode() -> Mode:
    return _theme.mode


def set_mode(new_mode: Mode) -> None:
    """Choose the theme of the whole application. The first call also sets its style and font."""
    if _theme.dark is None:
        _set_up()
    _theme.mode = new_mode
    _update()


def _set_up() -> None:
    QApplication.setStyle("Fusion")
    font = QApplication.font()
    if QGuiApplication.platformName() not in ("cocoa", "windows"):
        font.setFamilies(["Inter", *font.families()])
        font.setPointSizeF(max(9, font.pointSizeF() - 1.5))
    QApplication.setFont(font)
    QGuiApplication.styleHints().colorSchemeChanged.connect(_update)


def _update() -> None:
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    dark = system_is_dark if _theme.mode == "system" else _theme.mode == "dark"
    if dark == _theme.dark:
        return
    _theme.dark = dark
    for name, pair in _COLORS.items():
        _live[name].setRgba(QColor(pair[dark]).rgba())
    QApplication.setPalette(_palette())
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    colors = {name: pair[dark] for name, pair in _COLORS.items()}
    application.setStyleSheet(Template(STYLESHEET).substitute(colors, icons=shipped("icons").as_posix()))
    changed.emit()


def _palette() -> QPalette:
    palette = QPalette(color("raised"), color("window"))
    for name, roles in _PALETTE.items():
        for role in roles:
            palette.setColor(role, color(name))
    for role in _PALETTE["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, color("disabled"))
    return palette

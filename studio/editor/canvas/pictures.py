"""Finished pictures of cards and labels. Laying out text is slow, and copying pixels is quick."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from math import ceil
from typing import NamedTuple

from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QPainter, QPixmap

from studio.editor.canvas.cards import MARGIN

_MOST_PIXELS = 6_000_000


class Picture(NamedTuple):
    content: Hashable
    """What it was drawn from."""
    zoom: float
    size: QSizeF
    """In scene units, without the margin."""
    pixmap: QPixmap


class Pictures:
    """The latest picture of each item, the least recently shown being dropped first."""

    def __init__(self) -> None:
        self._pictures: OrderedDict[Hashable, Picture] = OrderedDict()
        self._pixels = 0
        self._ratio = 1.0

    def clear(self) -> None:
        self._pictures.clear()
        self._pixels = 0

    def use_pixel_ratio(self, ratio: float) -> None:
        if ratio != self._ratio:
            self._ratio = ratio
            self.clear()

    def get(self, key: Hashable) -> Picture | None:
        picture = self._pictures.get(key)
        if picture is not None:
            self._pictures.move_to_end(key)
        return picture

    def draw(
        self, key: Hashable, content: Hashable, zoom: float, size: QSizeF, paint: Callable[[QPainter], None]
    ) -> Picture:
        scale = zoom * self._ratio
        pixmap = QPixmap(ceil((size.width() + 2 * MARGIN) * scale), ceil((size.height() + 2 * MARGIN) * scale))
        pixmap.setDevicePixelRatio(self._ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(zoom, zoom)
            painter.translate(MARGIN, MARGIN)
            paint(painter)
        if old := self._pictures.pop(key, None):
            self._pixels -= _area(old.pixmap)
        picture = self._pictures[key] = Picture(content, zoom, size, pixmap)
        self._pixels += _area(pixmap)
        while self._pixels > _MOST_PIXELS * self._ratio**2 and len(self._pictures) > 1:
            self._pixels -= _area(self._pictures.popitem(last=False)[1].pixmap)
        return picture


def _area(pixmap: QPixmap) -> int:
    return pixmap.width() * pixmap.height()

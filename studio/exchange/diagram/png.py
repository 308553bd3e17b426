"""Renders a picture with the fonts of this computer."""

import math
import unicodedata
from collections.abc import Iterator

import resvg_py

from studio.exchange.diagram.svg import FONTS, Picture

_SHARP_ZOOM = 2.0
_LEAST_READABLE_ZOOM = 0.6
_MOST_PIXELS = 60_000_000
_LONGEST_SIDE = 30_000


def _zoom_for(picture: Picture) -> float:
    by_area = math.sqrt(_MOST_PIXELS / (picture.width * picture.height))
    return min(_SHARP_ZOOM, by_area, _LONGEST_SIDE / max(picture.width, picture.height))


def png_of(picture: Picture) -> bytes:
    return bytes(resvg_py.svg_to_bytes(svg_string=picture.svg, zoom=_zoom_for(picture)))


def shortcomings(picture: Picture) -> Iterator[str]:
    if _zoom_for(picture) < _LEAST_READABLE_ZOOM:
        yield "the graph is too large to be read in a PNG; export it to svg"
    letters = sorted(filter(str.isalpha, set(picture.svg)))
    by_script = {unicodedata.name(letter, "UNNAMED").split()[0]: letter for letter in letters}
    if lacking := [letter for letter in by_script.values() if not _has_font_for(letter)]:
        yield f"no font on this computer has letters such as {' '.join(lacking)}; install one, or export to svg"


def _has_font_for(text: str) -> bool:
    """Without a font the renderer draws nothing, or the same box as for a character that does not exist."""

    def rendered(sample: str) -> bytes:
        frame = '<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">'
        svg = f'{frame}<text y="18" font-family="{FONTS}">{"".join(f"&#{ord(c)};" for c in sample)}</text></svg>'
        return bytes(resvg_py.svg_to_bytes(svg_string=svg))

    return rendered(text) != rendered("\U0010fffd")

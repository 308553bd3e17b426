"""Scans and photos: as pictures for a model, or as text by OCR on this computer."""

import functools
import importlib.util
import io
import json
import math
import os
import statistics
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

from studio.plugins.documents.parts import Part, UnreadableError

LONGEST_SIDE = 2000
MAX_SCANNED_PAGES, MAX_PIXELS = 200, 80_000_000
NO_OCR = "is a scan or a photo, which needs the extra 'ocr': pip install 'agent-graph-studio[ocr]'"
_SURE = 0.8
"""Below this mean confidence, the text is mostly in a script that the model lacks, or too blurred."""
_turn = threading.Lock()


def require_few(scanned: int) -> None:
    if scanned > MAX_SCANNED_PAGES:
        raise UnreadableError(f"it is past the limit of {MAX_SCANNED_PAGES} scanned pages; split it")


def read_picture(data: bytes, pictures: bool) -> Iterator[Part]:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise UnreadableError("it is damaged, or is no picture") from None
    require_few(pages := getattr(image, "n_frames", 1) if image.format == "TIFF" else 1)
    for number in range(pages):
        image.seek(number)
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableError(f"it is past the size limit of {MAX_PIXELS // 10**6} megapixels")
        page = ImageOps.exif_transpose(image).convert("RGBA")
        page.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        on_white = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page)
        yield scanned_page(on_white, number + 1 if pages > 1 else None, pictures)


def scanned_page(image: Any, page: int | None, as_picture: bool) -> Part:
    if as_picture:
        image.convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=85)
        return Part("", page, picture=saved.getvalue())
    what = f"page {page}" if page else "it"
    with _turn:
        if (engine := _engine()) is None:
            return Part("", page, problem=f"{what} {NO_OCR}")
        found = engine(image.convert("RGB"))
    if not found.txts:
        return Part("", page)
    if statistics.fmean(found.scores, [len(text) for text in found.txts]) < _SURE:
        return Part("", page, problem=f"{what} is too blurred for OCR, or in a script that it lacks")
    return Part(_in_lines(found.boxes.tolist(), found.txts), page, is_plain=True)


def can_read_scans() -> bool:
    return importlib.util.find_spec("rapidocr") is not None


@functools.cache
def _engine() -> Any:
    """The launcher names a command that installs the extra."""
    if not can_read_scans() and (command := os.environ.get("STUDIO_INSTALL_OCR")):
        subprocess.call(json.loads(command), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        importlib.invalidate_caches()
    if not can_read_scans():
        return None
    library = importlib.import_module("rapidocr")  # By its name, to keep it out of the packaged app.
    return library.RapidOCR(params={"Global.log_level": "critical", "Global.text_score": 0.0})


def _in_lines(boxes: list[list[list[float]]], texts: tuple[str, ...]) -> str:
    """Along the text's own angle, or on a tilted photo amounts would land in the wrong rows."""
    tops = [complex(*box[1]) - complex(*box[0]) for box in boxes]
    turn = (direction := sum(top * abs(top) for top in tops) or 1).conjugate() / abs(direction)
    middles = [sum(complex(*corner) for corner in box) / 4 * turn for box in boxes]
    height = statistics.median(math.dist(box[0], box[3]) for box in boxes)
    lines: list[list[tuple[float, str]]] = []
    last = -math.inf
    for middle, text in sorted(zip(middles, texts, strict=True), key=lambda each: each[0].imag):
        if middle.imag - last > height / 2:
            lines, last = [*lines, []], middle.imag
        lines[-1].append((middle.real, text))
    return "\n".join("  ".join(text for _, text in sorted(line)) for line in lines)

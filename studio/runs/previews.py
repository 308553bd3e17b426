"""What a person is shown of a file: one page as a picture, or its text. Everything here blocks."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from studio.base.values import Json
from studio.runs.stores import run_store
from studio.store.files import content_of, opened

File = Path | Mapping[str, Json]
"""One that was chosen on this machine, or a file value."""
_PICTURES = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP")
"""For some other formats, Pillow would start a program."""


class Preview(NamedTuple):
    picture: bytes = b""
    pages: int = 1
    text: str = ""
    is_plain: bool = False


def name_of(file: File) -> str:
    return file.name if isinstance(file, Path) else str(file["name"])


def bytes_of(file: File) -> bytes:
    if not isinstance(file, Path):
        return content_of(run_store(), file)
    with opened(file) as content:
        return content.read()


def preview(file: File, page: int, side: int, *, or_text: bool = True) -> Preview:
    """`page` counts from 0, and `side` is the picture's longer one, in pixels."""
    from studio.plugins.documents import as_markdown, read_document
    from studio.plugins.documents.pdf import drawn_page

    data = bytes_of(file)
    try:
        image, pages = (drawn_page if data.startswith(b"%PDF-") else _picture)(data, page, side)
        image.convert("RGBA").save(saved := io.BytesIO(), "PNG", compress_level=1)
        return Preview(saved.getvalue(), pages)
    except Exception:  # It is no picture, or is damaged, and then the reader says how.
        if not or_text:
            return Preview()
    parts = read_document(data, name_of(file), media_type="" if isinstance(file, Path) else file["media_type"])
    return Preview(text=as_markdown(parts), is_plain=any(part.is_plain for part in parts))


def _picture(data: bytes, number: int, side: int) -> tuple[Any, int]:
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(data), formats=_PICTURES)
    pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    image.seek(number)
    image.thumbnail((side, side))
    return ImageOps.exif_transpose(image), pages

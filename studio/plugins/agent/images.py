"""Images as parts of a message."""

import base64
import re
from pathlib import Path

from studio.sdk import Json, StudioError
from studio.sdk.helpers import note_read

MAX_IMAGE_BYTES = 20_000_000
_SIGNATURES = {"png": rb"\x89PNG\r\n\x1a\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"RIFF....WEBP"}


def is_inline_image(value: Json) -> bool:
    return isinstance(value, str) and value.startswith("data:image/")


def is_image_url(text: str) -> bool:
    return text.startswith(("data:image/", "http://", "https://"))


def image_part(url: str) -> Json:
    """A web address is passed on for the model's server to fetch. It is never fetched here."""
    return {"type": "image_url", "image_url": {"url": url}}


def read_image(file: Path) -> str:
    """The file as a `data:` URL."""
    note_read(file)
    try:
        if not file.is_file():
            raise StudioError(f"the image {file} does not exist")
        if file.stat().st_size > MAX_IMAGE_BYTES:
            raise StudioError(f"the image {file} is past the size limit of {MAX_IMAGE_BYTES:,} bytes")
        data = file.read_bytes()
    except OSError as error:
        raise StudioError(f"cannot read the image {file}: {error.strerror}") from error
    if not (url := as_image_url(data, str(file))):
        raise StudioError(f"{file} is not a PNG, JPEG, GIF or WebP image")
    return url


def as_image_url(data: bytes, name: str) -> str:
    """Empty if it is no image that models take."""
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.S)), None)
    if kind and len(data) > MAX_IMAGE_BYTES:
        raise StudioError(f"the image {name} is past the size limit of {MAX_IMAGE_BYTES:,} bytes")
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}" if kind else ""

"""Chooses how a file is read: by its content where that tells, and else by its name."""

from collections.abc import Iterator
from pathlib import PurePath

from studio.plugins.documents.parts import MAX_TEXT_BYTES, Part, UnreadableError, refuse_past, with_raised_digits
from studio.sdk import GraphError
from studio.sdk.helpers import decode, well_formed

_MARKDOWN, _HTML, _TABLES = (".md", ".markdown", ".mdx"), (".html", ".htm", ".xhtml"), (".csv", ".tsv")
_TEXTS = (".txt", ".text", ".rst", ".adoc", ".asciidoc")
_WORD = (".docx", ".docm", ".doc", ".odt", ".rtf", ".epub")
_OFFICE = (*_WORD, ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".pptx", ".pptm", ".ppsx", ".ppt", ".odp")
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif")
NOT_TEXTS = (".pdf", *_OFFICE, ".eml", ".msg", *_PICTURES)
SUFFIXES = (*_MARKDOWN, *_HTML, *_TABLES, *_TEXTS, *NOT_TEXTS)
_PICTURE_STARTS = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF87a", b"GIF89a")
_BY_TYPE = {"text/html": ".html", "text/csv": ".csv", "text/markdown": ".md", "message/rfc822": ".eml"}
_DEEPEST_MAIL = 3


def read_document(
    data: bytes, name: str, *, media_type: str = "", pictures: bool = False, partly: bool = False
) -> list[Part]:
    """Blocks. Raises `UnreadableError`, also for a single page or attachment, unless `partly` takes its `problem`."""
    try:
        parts = _read(data, name, media_type, pictures, 0)
        problem = next((part.problem for part in parts if part.problem), "")
        if problem and not (partly and any(part.text for part in parts)):
            raise UnreadableError(problem)
        if data.strip() and not any(part.text.strip() or part.picture for part in parts):
            raise UnreadableError("it has no text")
    except UnreadableError as error:
        raise UnreadableError(error.cause, name) from None
    return parts


def _read(data: bytes, name: str, media_type: str, pictures: bool, depth: int) -> list[Part]:
    suffix = PurePath(name).suffix.lower()
    parts, size = [], 0
    try:
        for part in _parts(data, suffix if suffix in SUFFIXES else _BY_TYPE.get(media_type, suffix), pictures, depth):
            refuse_past(size := size + len(part.text), MAX_TEXT_BYTES, "its text")
            parts.append(part._replace(text=well_formed(part.text)))
    except GraphError as error:
        raise UnreadableError(error.problems[0].message) from None
    except (UnreadableError, ImportError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Each library has its own errors for a broken file. Rust's panic is no Exception.
        cause = str(error).rstrip(".")[:200] or type(error).__name__
        if any(word in f"{error!r}".lower() for word in ("password", "encrypt")):
            raise UnreadableError("it is encrypted; save a copy without a password") from None
        raise UnreadableError(f"it is damaged ({cause})") from None
    return parts


def _parts(data: bytes, suffix: str, pictures: bool, depth: int) -> Iterator[Part]:
    from studio.plugins.documents import mail, office, pdf, scans

    if suffix in (".eml", ".msg"):
        message = mail.read_eml(data) if suffix == ".eml" else mail.read_msg(data)
        yield Part(f"{message.head}\n\n{from_html(message.body) if message.is_html else message.body}".strip())
        for name, content in message.attachments:
            yield from _attachment(name, content, pictures, depth + 1)
    elif data.startswith(_PICTURE_STARTS) or suffix in _PICTURES:
        yield from scans.read_picture(data, pictures)
    elif data.startswith(b"%PDF-") or suffix == ".pdf":
        yield from pdf.read_pdf(data, pictures)
    elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        yield from office.read_office(data, suffix)
    else:
        refuse_past(len(data), MAX_TEXT_BYTES, "it")
        text = decode(data, "")
        if suffix in _OFFICE and not text.lstrip().startswith("<"):  # Many programs export a web page as .xls or .doc.
            raise UnreadableError(f"it is damaged, or is no {suffix} file")
        if suffix in (*_HTML, *_OFFICE):
            yield Part(from_html(text))
        else:
            yield Part(office.as_table(text)) if suffix in _TABLES else Part(text, is_plain=suffix not in _MARKDOWN)


def _attachment(name: str, content: bytes, pictures: bool, depth: int) -> Iterator[Part]:
    yield Part(f"# Attachment: {name}")
    try:
        if depth > _DEEPEST_MAIL:
            raise UnreadableError(f"it lies more than {_DEEPEST_MAIL} mails deep")
        if PurePath(name).suffix.lower() in SUFFIXES:
            yield from (part._replace(page=None) for part in _read(content, name, "", pictures, depth))
        else:
            yield Part("Files of this kind are not read.")
    except UnreadableError as error:
        yield Part("", problem=f"its attachment {name}: {error.cause}")


def from_html(html: str, address: str = "") -> str:
    """Links are kept only in a page that has an `address`, from which they can be followed."""
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        compact_tables=True,
        extract_metadata=False,
        skip_images=True,
        strip_tags=[] if address else ["a"],
        base_url=address or None,
        exclude_selectors=["nav"],
        hidden_content="drop",
        preprocessing=PreprocessingOptions(enabled=False),  # It would drop forms, and some sites are one form.
    )
    return (convert(with_raised_digits(html, r"<sup\b[^<>]*>"), options).content or "").strip()

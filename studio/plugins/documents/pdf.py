"""PDF files. pdf-inspector finds headings, columns, tables and forms; PDFium checks its lines, and draws pages."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pdf_inspector
import pypdfium2

from studio.plugins.documents.parts import Part, UnreadableError
from studio.plugins.documents.scans import LONGEST_SIDE, require_few, scanned_page

MAX_PAGES = 5000
_MOST_BROKEN = 0.2
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufeff]")
_CUT = "[\ufffe\x02]"
"""PDFium's marks for a hyphen at the end of a line."""
_pdfium_turn = threading.Lock()
"""PDFium crashes if two threads use it at once."""


def read_pdf(data: bytes, pictures: bool) -> Iterator[Part]:
    with _pdfium_turn, closing(pypdfium2.PdfDocument(data)) as document:
        if len(document) > MAX_PAGES:
            raise UnreadableError(f"it is past the limit of {MAX_PAGES:,} pages; split it")
        printed = [_printed(page) for page in document]
    try:
        found = {page.page: page for page in pdf_inspector.extract_pages_markdown_bytes(data).pages}
    except ValueError:  # It is stricter than PDFium, which mends a file as viewers do.
        found = {}
    texts: list[str | None] = []
    for number, (lines, has_picture, has_marks) in enumerate(printed):
        page = found.get(number)
        if page and not page.needs_ocr:
            texts.append(_checked(page.markdown.strip(), lines))
        elif has_marks and (has_picture or not lines.strip() or (page and "garbled" in (page.ocr_reason or ""))):
            texts.append(None)
        else:
            texts.append(_as_printed(lines))
    require_few(texts.count(None))
    for number, text in enumerate(texts):
        yield (
            scanned_page(drawn_page(data, number)[0], number + 1, pictures) if text is None else Part(text, number + 1)
        )


def _printed(page: Any) -> tuple[str, bool, bool]:
    """Its text; whether it has a picture; whether it has anything at all."""
    with closing(page):
        picture = next(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]), None)
        return page.get_textpage().get_text_range(), picture is not None, next(page.get_objects(), None) is not None


def drawn_page(data: bytes, number: int, side: int = LONGEST_SIDE) -> tuple[Any, int]:
    """As a Pillow image, and how many pages there are."""
    with _pdfium_turn, closing(pypdfium2.PdfDocument(data)) as document:
        document.init_forms()
        page = document[number]
        return page.render(scale=side / max(page.get_size())).to_pil().copy(), len(document)


def _checked(markdown: str, printed: str) -> str:
    """A table that was guessed wrongly parts an amount from its label, so lines that were lost or broken are added."""
    cut = {pair for pair in re.findall(rf"\b(\w+){_CUT}([^\W\d]+)", printed) if pair[1].islower()}
    markdown = re.sub(r"\b(\w+)- (\w+)", lambda it: it[1] + it[2] if it.groups() in cut else it[0], markdown)
    whole = _words(re.sub(r"</?(?:u|s|sup|sub)>|\]\([^()\s]*\)", "", markdown))
    lines = [line.strip() for line in printed.splitlines() if _words(line) and not _RIGHT_TO_LEFT.search(line)]
    broken = [line for line in lines if not all(_words(piece) in whole for piece in re.split(_CUT, line))]
    if (
        len(broken) > max(_MOST_BROKEN * len(lines), 3)
        and "|---" not in markdown
        and not _RIGHT_TO_LEFT.search(printed)
    ):
        return _as_printed(printed)
    return "\n\n".join([markdown, "Lines as printed:", _as_printed("\n".join(broken))]).strip() if broken else markdown


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text)))


def _as_printed(text: str) -> str:
    """A hyphen stays, unless it parts small letters."""
    text = re.sub(_CUT, "-", re.sub(rf"(?<=[^\W\dA-Z]){_CUT}(?=[^\W\dA-Z])", "", text))
    return re.sub(r"(?m)^#", r"\\#", text.replace("\r\n", "\n").replace("\0", "")).strip()

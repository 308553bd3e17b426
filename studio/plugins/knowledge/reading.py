"""Takes the text out of a file, in sections that follow its headings or pages."""

import functools
import re
import threading
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from studio.plugins.knowledge.scanning import HTML, MARKDOWN
from studio.sdk import GraphError
from studio.sdk.helpers import decode

MAX_TEXT_BYTES = 20_000_000
MAX_PACKED_BYTES = 200_000_000
"""For PDF and Word files, which are mostly pictures and fonts."""
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_COPY = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_WORD_MARKS = {f"{_WORD}{tag}": text for tag, text in (("tab", "\t"), ("br", "\n"), ("noBreakHyphen", "-"))}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.S)
_pdfium_turn = threading.Lock()
"""PDFium crashes if two threads use it at once."""


class UnreadableError(Exception):
    """The message says why, without the file's name."""


class Section(NamedTuple):
    text: str
    headings: tuple[str, ...] = ()
    page: int | None = None


def read_sections(file: Path) -> tuple[list[Section], str]:
    """Also gives a warning, if a part was left out. Raises `UnreadableError`, or `OSError` if it cannot be opened."""
    suffix = file.suffix.lower()
    _refuse_past(file.stat().st_size, MAX_PACKED_BYTES if suffix in (".pdf", ".docx") else MAX_TEXT_BYTES, "it")
    with file.open("rb") as stream:
        try:
            if suffix == ".pdf":
                return _pdf(stream)
            if suffix == ".docx":
                return list(_sections(_word_blocks(stream))), ""
            text = decode(stream.read(), file)
            if suffix in (*HTML, *MARKDOWN):
                return list(_sections(_markdown_blocks(_html_as_markdown(text) if suffix in HTML else text))), ""
            return [Section(text)], ""
        except GraphError as error:
            raise UnreadableError(error.problems[0].message) from None
        except (UnreadableError, ImportError, MemoryError):
            raise
        except Exception as error:  # Each parser has errors of its own for a broken file.
            raise UnreadableError(f"it is damaged ({str(error).rstrip('.')[:200] or type(error).__name__})") from None


def _refuse_past(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UnreadableError(f"{what} is past the size limit of {limit // 1_000_000} MB; split it")


def _sections(blocks: Iterable[tuple[int, str]]) -> Iterator[Section]:
    """Each block is a heading's level and its title, or 0 and text."""
    trail: list[tuple[int, str]] = []
    body: list[str] = []
    for level, text in (*blocks, (1, "")):
        if not level:
            body += [text] if text.strip() else []
            continue
        if body or (trail and trail[-1][0] >= level):  # A heading with nothing under it may be all that there is.
            yield Section("\n\n".join(body), tuple(title for _, title in trail if title))
        trail, body = [*(each for each in trail if each[0] < level), (level, " ".join(text.split()))], []


@functools.cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "text_join"])


def _markdown_blocks(text: str) -> Iterator[tuple[int, str]]:
    if front := _FRONT_MATTER.match(text):  # Its closing line would make a heading of it.
        yield 0, front[0][4:-5]
        text = text[front.end() :]
    lines, tokens, start = text.split("\n"), _markdown_parser().parse(text), 0
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            yield 0, "\n".join(lines[start : token.map[0]])
            yield int(token.tag[1]), tokens[position + 1].content
            start = token.map[1]
    yield 0, "\n".join(lines[start:])


def _html_as_markdown(html: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "lxml")
    for unseen in page(["script", "style", "template", "nav", "svg"]):
        unseen.extract()
    converter = MarkdownConverter(
        heading_style="atx", strip=["a", "img"], escape_asterisks=False, escape_underscores=False
    )
    return str(converter.convert_soup(page))


def _word_blocks(stream: Any) -> Iterator[tuple[int, str]]:
    import docx

    if stream.read(len(_OLD_OFFICE)) == _OLD_OFFICE:
        raise UnreadableError("it is encrypted, or in Word's old format; save it as .docx without a password")
    parts = zipfile.ZipFile(stream).infolist()
    _refuse_past(sum(part.file_size for part in parts), MAX_PACKED_BYTES, "unpacked, it")
    _refuse_past(
        sum(part.file_size for part in parts if part.filename.endswith(".xml")), 3 * MAX_TEXT_BYTES, "its text"
    )
    document = docx.Document(stream)
    levels = {style.style_id: _heading_level(style.name or "") for style in document.styles}
    body = document.element.body
    for copy in list(body.iter(_WORD_COPY)):
        copy.getparent().remove(copy)
    # The library's own `paragraphs` leave out tracked insertions, content controls and text boxes.
    for block in body.iter(f"{_WORD}p", f"{_WORD}tr"):
        if next(block.iterancestors(f"{_WORD}p", f"{_WORD}tr"), None) is not None:
            continue
        if block.tag == f"{_WORD}tr":
            yield 0, " | ".join(" ".join(_word_text(cell).split()) for cell in block.findall(f"{_WORD}tc"))
        else:
            yield levels.get(block.style, 0), _word_text(block)


def _heading_level(style: str) -> int:
    numbered = re.fullmatch(r"heading (\d)", style.lower())
    return int(numbered[1]) + 1 if numbered else int(style.lower() == "title")


def _word_text(element: Any) -> str:
    parts = element.iter(f"{_WORD}t", f"{_WORD}p", *_WORD_MARKS)
    return "".join(each.text or "" if each.tag == f"{_WORD}t" else _WORD_MARKS.get(each.tag, "\n") for each in parts)


def _pdf(stream: Any) -> tuple[list[Section], str]:
    import pypdfium2

    sections, scanned, size = [], [], 0
    with _pdfium_turn:
        try:
            document = pypdfium2.PdfDocument(stream)
        except pypdfium2.PdfiumError as error:
            if re.search("password|security", str(error), re.I):
                raise UnreadableError("it is encrypted; save a copy without a password") from None
            raise UnreadableError("it is damaged, or is no PDF") from None
        try:
            for number, page in enumerate(document, 1):
                # PDFium marks a hyphen at the end of a line with one of these two.
                text = re.sub("[\ufffe\x02\0]", "", page.get_textpage().get_text_range()).replace("\r\n", "\n")
                _refuse_past(size := size + len(text), MAX_TEXT_BYTES, "its text")
                if text.strip():
                    sections.append(Section(text, page=number))
                elif next(page.get_objects(), None) is not None:
                    scanned.append(str(number))
                page.close()
        finally:
            document.close()
    if not sections:
        raise UnreadableError("it has no text, so it may be a scan; run OCR on it")
    pages = ", ".join(scanned[:10]) + (", …" if len(scanned) > 10 else "")
    return sections, pages and f"these pages have no text, so they may be scans: {pages}"

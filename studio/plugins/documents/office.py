"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB, by anydoc. Its `ocr` option uploads a file, so it is never set.

It joins raised digits to a number, leaves out Word's headers and footers, and does not say where a slide starts. So it
is given a copy of the file in which those are plain text.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping

import anydoc

from studio.plugins.documents.parts import MAX_TEXT_BYTES, Part, UnreadableError, refuse_past, with_raised_digits

MAX_UNPACKED_BYTES = 500_000_000
_MARKUP = (".xml", ".xhtml", ".html", ".htm")
_RAISED = (
    r'<w:vertAlign w:val="superscript"\s*/>(?:<(?!/w:r>|w:t[ >])[^<>]*>|\s)*<w:t(?: [^<>]*)?>',
    r'<a:rPr [^<>]*baseline="[1-9][^<>]*>(?:<(?!/a:r>|a:t>)[^<>]*>|\s)*<a:t>',
    r"<sup\b[^<>]*>",
)
_RAISED_STYLE = re.compile(r'style:name="([\w-]+)"[^<>]*>\s*<style:text-properties[^<>]*text-position="(?:super|[1-9])')
_SLIDE = "STUDIOSLIDESTART"
_SLIDE_STARTS = {
    r"</p:grpSpPr>|<p:grpSpPr\s*/>": f"<p:sp><p:txBody><a:p><a:r><a:t>{_SLIDE}</a:t></a:r></a:p></p:txBody></p:sp>",
    r"<draw:page [^<>]*(?<!/)>": f"<draw:frame><draw:text-box><text:p>{_SLIDE}</text:p></draw:text-box></draw:frame>",
}


def read_office(data: bytes, suffix: str) -> Iterator[Part]:
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)
    if kind is None or kind == "csv":
        raise UnreadableError("files of this kind are not read; save it as PDF, Word, Excel or text")
    if kind == "rtf":
        data = re.sub(rb"\\super(?:\\[a-z]+-?\d*)*\s+(\d+)", _raised_in_rtf, data)
    try:
        members = _members(data, kind) if data.startswith(b"PK") else {}
        if kind in ("xlsx", "ods"):
            yield from _sheets(data, anydoc.to_markdown_bytes(data, kind))
            return
        text = anydoc.to_markdown_bytes(_packed(members) if members else data, kind).strip()
    except anydoc.ResourceLimitError as error:
        raise UnreadableError(f"it is past a size limit ({error.limit}); split it") from None
    if _SLIDE in text:
        # A slide's title may have been put before its mark.
        slides = re.split(rf"(?m)^{_SLIDE}$", re.sub(rf"(?m)^(## .*)\n\n{_SLIDE}$", rf"{_SLIDE}\n\1", text))
        yield from (Part(slide.strip(), number) for number, slide in enumerate(slides) if number or slide.strip())
    else:
        yield Part("\n\n".join(filter(None, [*_margins(members), text])))


def as_table(text: str) -> str:
    rows = re.sub(r"(?i)\Asep=.\n", "", text)
    return anydoc.to_markdown_bytes(rows.encode(errors="replace"), "csv").strip() if rows.strip() else ""


def _raised_in_rtf(found: re.Match[bytes]) -> bytes:
    codes = "".join(rf"\u{ord(digit)} " for digit in with_raised_digits(found[1].decode(), ""))
    return found[0].removesuffix(found[1]) + rb"{\uc0" + codes.encode() + b"}"


def _members(data: bytes, kind: str) -> dict[str, bytes]:
    """Without pictures, which are not read."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    markup = [each for each in archive.infolist() if each.filename.lower().endswith(_MARKUP)]
    refuse_past(sum(each.file_size for each in archive.infolist()), MAX_UNPACKED_BYTES, "unpacked, it")
    refuse_past(sum(each.file_size for each in markup), 10 * MAX_TEXT_BYTES, "unpacked, its text")
    if kind in ("xlsx", "ods"):
        return {}
    members = {
        name: archive.read(name) for name in archive.namelist() if not re.search(r"(^|/)(media|Pictures)/", name)
    }
    for name in (each.filename for each in markup if each.filename in members):
        text = members[name].decode(errors="surrogateescape")
        styles = [f'<text:span text:style-name="{style}">' for style in _RAISED_STYLE.findall(text)]
        if styles or any(sign in text for sign in ('"superscript"', ' baseline="', "<sup")):
            text = with_raised_digits(text, "|".join([*_RAISED, *styles]))
        if name.startswith("ppt/slides/slide") or (kind, name) == ("odp", "content.xml"):
            for start, mark in _SLIDE_STARTS.items():
                text = re.sub(start, rf"\g<0>{mark}", text, count=kind != "odp")
        members[name] = text.encode(errors="surrogateescape")
    return members


def _packed(members: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return result.getvalue()


def _margins(members: Mapping[str, bytes]) -> list[str]:
    """Word's headers and footers, each read as if it were the document."""
    texts = []
    for name in sorted(filter(re.compile(r"word/(header|footer)\d*\.xml").fullmatch, members), reverse=True):
        body = re.sub(rb"<w:(?:hdr|ftr)\b([^<>]*)(?<!/)>", rb"<w:document\1><w:body>", members[name], count=1)
        body, is_closed = re.subn(rb"</w:(?:hdr|ftr)>", b"</w:body></w:document>", body)
        if is_closed and b"</w:t>" in body:
            texts.append(anydoc.to_markdown_bytes(_packed({"word/document.xml": body}), "docx").strip())
    return list(dict.fromkeys(texts))


def _sheets(data: bytes, text: str) -> Iterator[Part]:
    """Only a workbook of several sheets has their names as headings."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    first, *named = re.split(r"(?m)^## (.*)$", text)
    if first.strip():
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [name for name in shown if len(shown) == 1 or book.get_sheet_by_name(name).height]
        yield Part(first.strip(), sheet=names[0] if len(names) == 1 else "")
    for name, table in zip(named[::2], named[1::2], strict=True):
        yield Part(table.strip(), sheet=re.sub(r"\\(\W|_)", r"\1", name))

"""The one reader of documents."""

import io
import json
import random
import subprocess
import sys
import zipfile
from email.message import EmailMessage

import docx
import pytest
from PIL import Image, ImageDraw, ImageFont

from studio.plugins.documents import UnreadableError, as_markdown, pdf as pdf_reader, read_document, scans
from tests.support.knowledge import locked_pdf, pdf, word, workbook

ROWS = [("Delivery of kettles", "120.50"), ("Spare lids", "33.10"), ("Total due", "153.60")]


def text_of(content, name):
    return as_markdown(read_document(content if isinstance(content, bytes) else content.encode(), name))


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def open_document(kind, body, styles=""):
    spaces = "".join(
        f' xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for short, name in {"office": "office", "text": "text", "style": "style", "draw": "drawing"}.items()
    )
    inside = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    inside += f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    content = f"<office:document-content{spaces}>{inside}</office:document-content>"
    return zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})


def photo(kind, tilt=0):
    image = Image.new("RGB", (1100, 420), "white")
    for number, row in enumerate(ROWS):
        for left, text in zip((60, 880), row, strict=True):
            ImageDraw.Draw(image).text((left, 120 + 60 * number), text, "black", ImageFont.load_default(36))
    image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white").save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def test_word_keeps_its_margins_and_raised_digits():
    document, saved = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "Quay Supplies"
    document.sections[0].footer.paragraphs[0].text = "Account 0042"
    document.add_paragraph("It lasts 10").add_run("-5").font.superscript = True
    document.save(saved)
    assert text_of(saved.getvalue(), "a.docx") == "Quay Supplies\n\nAccount 0042\n\nIt lasts 10⁻⁵"


RAISED = '<style:style style:name="T1" style:family="text"><style:text-properties style:text-position="super 58%"/>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<form><nav>Menu</nav><p>$19<SUP class=c>99</SUP></form>"),
        ("exported.xls", "<html><p>$19<sup>99</sup>"),
        ("a.rtf", r"{\rtf1 $19{\super 99}}"),
        (
            "a.odt",
            open_document(
                "text", '<text:p>$19<text:span text:style-name="T1">99</text:span></text:p>', f"{RAISED}</style:style>"
            ),
        ),
    ],
    ids=lambda each: each[-4:] if isinstance(each, str) else "",
)
def test_raised_digits_never_join_a_number(name, content):
    assert text_of(content, name).replace("\\", "") == "$19⁹⁹"


def test_slides_and_sheets_are_told_apart():
    frame = "<draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
    slide = f'<draw:page draw:name="p">{frame}</draw:page>'
    slides = read_document(open_document("presentation", slide.format("One") + slide.format("Two")), "a.odp")
    assert [(each.page, each.text) for each in slides] == [(1, "One"), (2, "Two")]
    (only,) = read_document(workbook({"Empty": [], "Codes": [["code"], ["00123"]]}), "no name")
    assert only.sheet == "Codes" and "| 00123 |" in only.text


def test_a_mail_is_read_with_its_attachments():
    mail, inner = EmailMessage(), EmailMessage()
    mail["Subject"], inner["Subject"] = "Rechnung März", "Earlier"
    mail.set_content("Grüße", charset="iso-8859-1")
    inner.set_content("As agreed.")
    mail.add_attachment(pdf("Total 77"), "application", "pdf", filename="bill.pdf")
    mail.add_attachment(inner)
    text = text_of(mail.as_bytes(), "a.eml")
    assert text.startswith("Subject: Rechnung März\n\nGrüße\n\n# Attachment: bill.pdf") and "Total 77" in text
    assert text.endswith("Subject: Earlier\n\nAs agreed.")
    mail.add_attachment(b"%PDF-1.4", "application", "pdf", filename="cut.pdf")
    with pytest.raises(UnreadableError, match=r"a\.eml cannot be read: its attachment cut\.pdf: it is damaged"):
        text_of(mail.as_bytes(), "a.eml")


def test_a_line_that_a_guessed_table_broke_is_given_as_printed():
    table = "|Item|Cost|\n|---|---|\n|Tax Total|5 77|\n\nEf- fects"
    text = pdf_reader._checked(table, "Item Cost\r\nTax 5\r\nTotal 77\r\nEf\ufffefects")
    assert text.endswith("\n\nEffects\n\nLines as printed:\n\nTax 5\nTotal 77")


@pytest.mark.parametrize(("kind", "tilt"), [("PDF", 0), ("JPEG", 6)])
def test_ocr_keeps_each_amount_in_its_row(kind, tilt):
    pytest.importorskip("rapidocr")
    lines = text_of(photo(kind, tilt), f"a.{kind}").splitlines()
    assert [line.replace(" ", "") for line in lines] == ["".join(row).replace(" ", "") for row in ROWS]


def test_a_scan_goes_to_a_model_as_a_picture_and_needs_no_ocr(monkeypatch):
    monkeypatch.setattr(scans, "_engine", lambda: None)
    for kind in ("PDF", "TIFF"):
        (page,) = read_document(photo(kind), "scan", pictures=True)
        assert Image.open(io.BytesIO(page.picture)).format == "JPEG"
    with pytest.raises(UnreadableError, match=r"a\.pdf cannot be read: page 2 is a scan.*\[ocr\]"):
        text_of(pdf("Text", None), "a.pdf")


def test_ocr_is_installed_by_the_launchers_command_when_first_needed(monkeypatch):
    ran = []
    monkeypatch.setenv("STUDIO_INSTALL_OCR", json.dumps([sys.executable, "launch.py", "ocr"]))
    monkeypatch.setattr(scans, "can_read_scans", lambda: False)
    monkeypatch.setattr(scans, "_engine", scans._engine.__wrapped__)
    monkeypatch.setattr(subprocess, "call", lambda command, **_: ran.append(command[1:]))
    assert (text_of(pdf("Text"), "a.pdf").strip("# "), ran) == ("Text", [])
    with pytest.raises(UnreadableError, match="ocr"):
        text_of(photo("PNG"), "a.png")
    assert ran == [["launch.py", "ocr"]]


@pytest.mark.parametrize(
    ("name", "content", "limit", "cause"),
    [
        ("a.pdf", locked_pdf(), "", "encrypted"),
        ("a.docx", b"plain words", "", "damaged"),
        ("a.docx", word("", "", [""]), "", "no text"),
        ("a.jpg", b"plain words", "", "no picture"),
        ("a.zip", zipped({"a.txt": "a"}), "", "not read"),
        ("a.pdf", pdf("a", "b"), "pdf.MAX_PAGES", "limit of 1 pages"),
        ("a.pdf", pdf(None, None), "scans.MAX_SCANNED_PAGES", "limit of 1 scanned pages"),
        ("a.docx", word("a", "b", ["c"]), "office.MAX_UNPACKED_BYTES", "unpacked, it is past the size limit"),
        ("a.png", photo("PNG"), "scans.MAX_PIXELS", "megapixels"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused_by_name(monkeypatch, name, content, limit, cause):
    if limit:
        monkeypatch.setattr(f"studio.plugins.documents.{limit}", 1)
    with pytest.raises(UnreadableError, match=f"{name} cannot be read: .*{cause}"):
        text_of(content, name)


def test_random_damage_gives_text_or_a_refusal(monkeypatch):
    monkeypatch.setattr(scans, "_engine", lambda: None)
    dice, refused = random.Random(5), 0
    samples = {"a.pdf": pdf("One", "Two"), "a.docx": word("a", "b", ["c"]), "a.xlsx": workbook({"A": [["b"]]})}
    for name, whole in [*samples.items()] * 20:
        start = dice.randrange(len(whole))
        try:
            assert isinstance(text_of(whole[:start] + dice.randbytes(9) + whole[start + 9 :], name), str)
        except UnreadableError as error:
            refused += str(error).startswith(name)
    assert refused > 5

"""Draws a page."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import (
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
    QTextLength,
    QTextTableFormat,
)

from studio.editor.kit import theme
from studio.editor.kit.file_view import file_at, file_icon, open_preview
from studio.editor.kit.markdown import insert_markdown
from studio.editor.kit.passages import SourceView
from studio.editor.steps.page import DIVIDER, Page, Piece

_COLORS = {"heading": "teal", "aside": "muted", "code": "text", "added": "text", "removed": "text", "file": "accent"}


class Report(SourceView):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setMinimumSize(60, 30)
        self._lines: list[list[Piece]] = []
        self._subject: object = None

    def _open_source(self, address: QUrl) -> None:
        if file := file_at(address):
            open_preview(self, file)
        else:
            super()._open_source(address)

    def show_page(self, page: Page, subject: object = None, *, grows: bool = False) -> None:
        """The scroll position stays as long as the `subject` does. At the end of a page that `grows`, it follows."""
        if page.lines == self._lines:
            return
        bar = self.verticalScrollBar()
        position, follows = bar.value(), grows and bar.value() == bar.maximum()
        added, self._lines = _added_text(self._lines, page.lines), page.lines
        if added:
            cursor = QTextCursor(self.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertText(added, _format(page.lines[-1][-1].look))
        else:
            self.write()
        if subject == self._subject:
            self.document().size()  # Lays it out now, so that the scroll bar knows the new length.
            bar.setValue(bar.maximum() if follows else position)
        self._subject = subject

    def write(self) -> None:
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        is_fresh = True
        for number, line in enumerate(self._lines):
            if DIVIDER in line:
                _write_columns(cursor, line)
                is_fresh = True
                continue
            block, first = QTextBlockFormat(), line[0]
            block.setTopMargin(8 if number and first.look == "heading" else 0)
            block.setLeftMargin(12 if first.look == "aside" else 16 * len(first.text) if first.look == "indent" else 0)
            if is_fresh:
                cursor.setBlockFormat(block)
            else:
                cursor.insertBlock(block, QTextCharFormat())
            is_fresh = False
            if first.look == "markdown":
                insert_markdown(cursor, first.text)
                cursor.movePosition(QTextCursor.MoveOperation.End)
            else:
                _write_pieces(cursor, line)
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _write_pieces(cursor: QTextCursor, pieces: list[Piece], *, strikes: bool = True) -> None:
    for text, look, address in pieces:
        if look != "indent":
            made = _format(look)
            made.setFontStrikeOut(strikes and look == "removed")
            if address:
                made.setAnchor(True)
                made.setAnchorHref(address)
                made.setFontUnderline(look != "file")
            if look == "file":
                _write_icon(cursor, text, made)
                text = f"\N{NO-BREAK SPACE}{text}\N{NO-BREAK SPACE}"
            cursor.insertText(text, made)


def _write_icon(cursor: QTextCursor, name: str, chip: QTextCharFormat) -> None:
    icon, image = file_icon(name), QTextImageFormat()
    image.merge(chip)
    image.setName(f"icon{icon.cacheKey()}")
    image.setWidth(16)
    image.setHeight(16)
    image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBottom)
    cursor.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(image.name()), icon.pixmap(32))
    cursor.insertImage(image)


def _write_columns(cursor: QTextCursor, line: list[Piece]) -> None:
    shape, middle = QTextTableFormat(), line.index(DIVIDER)
    shape.setColumnWidthConstraints([QTextLength(QTextLength.Type.PercentageLength, 50)] * 2)
    shape.setBorderCollapse(False)
    shape.setBorder(0)
    shape.setCellSpacing(4)
    shape.setCellPadding(5)
    table = cursor.insertTable(1, 2, shape)
    for column, pieces in enumerate((line[:middle], line[middle + 1 :])):
        cell = table.cellAt(0, column)
        look = cell.format()
        look.setBackground(theme.color("window"))
        cell.setFormat(look)
        _write_pieces(cell.firstCursorPosition(), pieces, strikes=False)
    cursor.movePosition(QTextCursor.MoveOperation.End)


def _added_text(before: list[list[Piece]], after: list[list[Piece]]) -> str:
    """What was added at the very end, if nothing else changed, as when a reply streams in."""
    if (
        not before
        or not after
        or before[:-1] != after[:-1]
        or len(before[-1]) != 1
        or len(after[-1]) != 1
        or after[-1][0].look == "markdown"
    ):
        return ""
    (old,), (new,) = before[-1], after[-1]
    return new.text[len(old.text) :] if new.look == old.look and new.text.startswith(old.text) else ""


def _format(look: str) -> QTextCharFormat:
    made = QTextCharFormat()
    made.setForeground(theme.color(_COLORS.get(look, look)))
    made.setFontItalic(look == "aside")
    if look == "heading":
        made.setFontWeight(QFont.Weight.DemiBold)
    elif look == "code":
        made.setFont(theme.mono_font())
    elif look == "file":
        made.setBackground(theme.color("hover"))
    elif look in ("added", "removed"):
        tint = theme.color("success" if look == "added" else "error")
        tint.setAlpha(48)
        made.setBackground(tint)
    return made

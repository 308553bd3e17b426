"""Shows a file within the window. It is read on a thread, and never handed to another program."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from PySide6.QtCore import QLocale, QSize, Qt, QUrl
from PySide6.QtGui import QIcon, QImage, QPainter, QPaintEvent, QPixmap, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QDialog, QScrollArea, QToolButton, QWidget

from studio.base.code import in_thread
from studio.base.file_values import Upload, is_file
from studio.base.files import write_atomically
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit import dialogs, theme
from studio.editor.kit.markdown import FILE_SCHEME, MarkdownView, insert_markdown
from studio.editor.kit.widgets import (
    ElidedLabel,
    column,
    discard_all,
    holding,
    plain_caption,
    plain_tooltip,
    row,
    tool_button,
)
from studio.runs.previews import File, Preview, bytes_of, name_of, preview

_PAGE_PIXELS, _THUMBNAIL, _LONGEST_TEXT, _MOST_CHIPS = 1800, 32, 30_000, 8
_ICONS = {
    "file-pdf-box": (".pdf",),
    "file-image-outline": (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp"),
    "file-table-outline": (".xlsx", ".xls", ".ods", ".csv", ".tsv"),
}


def file_icon(name: str) -> QIcon:
    found = (icon for icon, suffixes in _ICONS.items() if name.lower().endswith(suffixes))
    return theme.icon(next(found, "file-document-outline"), "accent")


def file_size(file: Mapping[str, Json]) -> str:
    """Empty for a file that a text mentions."""
    return QLocale.c().formattedDataSize(file["size"], 0, QLocale.DataSizeFormat.DataSizeSIFormat) * bool(file["size"])


def file_address(file: File) -> str:
    """For a path it is a `file:` address, which no link in Markdown can have."""
    if isinstance(file, Path):
        return f"{file.as_uri()}#{FILE_SCHEME}"
    return f"{FILE_SCHEME}:{quote(json.dumps(dict(file), default=str), safe='')}"


def file_at(address: QUrl) -> File | None:
    if address.isLocalFile() and address.fragment() == FILE_SCHEME:
        return Path(address.toLocalFile())
    if address.scheme() == FILE_SCHEME:
        with suppress(ValueError):  # A model's text may hold such a link too.
            if is_file(file := json.loads(unquote(address.path(QUrl.ComponentFormattingOption.FullyEncoded)))):
                return dict(file)
    return None


def open_preview(near: QWidget, file: File) -> None:
    dialog = QDialog(window := near.window())
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(name_of(file))
    dialog.setLayout(column(FileView([file], is_large=True), margin=6))
    dialog.resize(min(860, window.width()), max(480, int(window.height() * 0.9)))
    dialog.show()


def while_alive(widget: QWidget, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.ensure_future(work)
    widget.destroyed.connect(lambda: task.cancel())
    return task


class _Sheet(QWidget):
    """A picture, as wide as there is room for."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def show_image(self, image: QImage) -> None:
        self.image = image
        self._fit()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        width = min(self.width(), self.image.width())
        self.setMinimumHeight(width * self.image.height() // max(1, self.image.width()))

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if not self.image.isNull():
            width = min(self.width(), self.image.width())
            scaled = self.image.scaledToWidth(int(width * ratio), Qt.TransformationMode.SmoothTransformation)
            scaled.setDevicePixelRatio(ratio)
            with QPainter(self) as painter:
                painter.drawImage((self.width() - width) // 2, 0, scaled)


class FileView(QWidget):
    """Its arrows go through the pages, and on to the next file."""

    def __init__(self, files: Sequence[File], *, is_large: bool = False) -> None:
        super().__init__()
        self._files, self._index, self._page, self._pages = files, 0, 0, 1
        self._loading: asyncio.Task[None] | None = None
        self.title, self.sheet, self.text = ElidedLabel(role="muted"), _Sheet(), MarkdownView("Text of the file")
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # Or the width would flicker.
        self._scroll.setWidget(self.sheet)
        self._back = tool_button("chevron-left", "Previous page", lambda: self._turn(-1))
        self._next = tool_button("chevron-right", "Next page", lambda: self._turn(1))
        save = tool_button("download", "Save a copy…", lambda: while_alive(self, self._save(files[self._index])))
        large = tool_button("arrow-expand", "Open in a large window", lambda: open_preview(self, files[self._index]))
        if is_large:
            large.hide()
            save.setText("Save a Copy…")
            save.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for part in (self._scroll, self.text):
            part.setMinimumSize(60, 30)
        header = row((self.title, 1), self._back, self._next, save, large, margin=(6, 0, 2, 0), spacing=2)
        self.setLayout(column(header, (self._scroll, 1), (self.text, 1), spacing=2))
        self._scroll.hide()
        self.text.setPlaceholderText("Reading…")
        self._turn(0)

    def _turn(self, step: int) -> None:
        if 0 <= self._page + step < self._pages:
            self._page += step
        else:
            self._index, self._page, self._pages = self._index + step, 0, 1
        self._show_place()
        if self._loading:
            self._loading.cancel()
        self._loading = while_alive(self, self._load(self._files[self._index], self._page))

    def _show_place(self) -> None:
        files = f" (file {self._index + 1} of {len(self._files)})" * (len(self._files) > 1)
        pages = f", page {self._page + 1} of {self._pages}" * (self._pages > 1)
        self.title.setText(name_of(self._files[self._index]) + files + pages)
        self._back.setEnabled(bool(self._index or self._page))
        self._next.setEnabled(self._page + 1 < self._pages or self._index + 1 < len(self._files))
        for button in (self._back, self._next):
            button.setHidden(not (files or pages))

    async def _load(self, file: File, page: int) -> None:
        try:
            found = await in_thread(partial(preview, file, page, _PAGE_PIXELS))
        except StudioError as error:
            found = Preview(text=str(error), is_plain=True)
        image = await in_thread(partial(QImage.fromData, found.picture))
        self._pages = found.pages
        self.sheet.show_image(image)
        self._scroll.verticalScrollBar().setValue(0)
        self._scroll.setVisible(bool(found.picture))
        self.text.setVisible(not found.picture)
        self.text.setPlaceholderText("It holds no text.")
        text = found.text[:_LONGEST_TEXT] + "\n\n… Save a copy to see the rest." * (len(found.text) > _LONGEST_TEXT)
        self.text.setPlainText(text * found.is_plain)
        if text and not found.is_plain:
            insert_markdown(QTextCursor(self.text.document()), text)
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
        self._show_place()

    async def _save(self, file: File) -> None:
        name = Upload(b"", name_of(file)).value("", 0)["name"]
        if path := await dialogs.ask_save_path(self, "Save a Copy", Path.home() / name):
            try:
                await in_thread(lambda: write_atomically(path, bytes_of(file)))
            except StudioError as error:
                await dialogs.tell(self, f"{path.name} was not saved", str(error))


class Chips(QWidget):
    """The files that are about to be sent, each with its thumbnail."""

    def __init__(self, remove: Callable[[File], None], *, side_by_side: bool = False) -> None:
        super().__init__()
        self._remove, self._chips = remove, list[QWidget]()
        self._shown: object = None
        self._list = (row if side_by_side else column)(spacing=2)
        self.setLayout(row(self._list, None))
        self.hide()

    def show_files(self, files: Sequence[File], *, are_fixed: bool = False) -> None:
        if self._shown == (shown := (list(files), are_fixed)):
            return
        self._shown = shown
        discard_all(self._chips)
        self._chips += [self._chip(file, are_fixed) for file in files[:_MOST_CHIPS]]
        if more := files[_MOST_CHIPS:]:
            self._chips.append(ElidedLabel(f"and {len(more):,} more", "muted"))
        for chip in self._chips:
            self._list.addWidget(chip)
        self.setVisible(bool(files))

    def _chip(self, file: File, is_fixed: bool) -> QWidget:
        name = name_of(file)
        chip, remove = QToolButton(), tool_button("close", f"Remove {name}", lambda: self._remove(file))
        chip.setText(" " + plain_caption(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 130)))
        chip.setAccessibleName(name)
        chip.setToolTip(plain_tooltip(str(file) if isinstance(file, Path) else name))
        chip.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        chip.setIcon(file_icon(name))
        chip.setIconSize(QSize(_THUMBNAIL, _THUMBNAIL))
        chip.setMinimumWidth(_THUMBNAIL)
        chip.clicked.connect(lambda: open_preview(self, file))
        holder = holding(row(chip, *[remove] * (not is_fixed), None, spacing=0))
        while_alive(chip, _draw_thumbnail(chip, file))
        return holder


async def _draw_thumbnail(chip: QToolButton, file: File) -> None:
    try:
        found = await in_thread(partial(preview, file, 0, 3 * _THUMBNAIL, or_text=False))
    except StudioError as error:
        chip.setIcon(theme.icon("alert-outline", "error"))
        chip.setToolTip(plain_tooltip(str(error)))
    else:
        if found.picture:
            chip.setIcon(QPixmap.fromImage(QImage.fromData(found.picture)))

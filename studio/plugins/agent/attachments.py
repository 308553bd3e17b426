"""The files of a prompt: a picture as an image, a document as Markdown, and a scanned page as an image."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape

from studio.plugins.agent.images import as_image_url, image_part
from studio.sdk import Files, Json
from studio.sdk.helpers import as_text, by_name, files_in, mentioned


@dataclass
class Attachments:
    files: Files
    found: dict[str, Mapping[str, Json]] = field(default_factory=dict)
    """By digest, so that each is sent once."""
    is_exact: bool = False

    def shown(self, value: Json) -> str:
        """The value as text, with only a name for each file. Those are noted."""
        if self.is_exact and (value is None or value == []):
            return ""
        is_mixed = isinstance(value, list) and not all(isinstance(each, str) for each in value)
        if self.is_exact and (is_mixed or isinstance(value, bool)) and not any(files_in(value)):
            return str(value)
        text = as_text(value)
        if '"$blob"' not in text and "](file:" not in text:
            return text
        named = filter(None, map(self.files.find, mentioned(text)))  # Any other mention is only text.
        self.found |= {file["$blob"]: file for file in (*files_in(value), *named)}
        return str(by_name(as_text(by_name(value))))

    def content(self, takes_pdf: bool) -> tuple[list[str], list[Json]]:
        """The documents' texts, and the parts of the message that are no text. It blocks."""
        from studio.plugins.documents import as_markdown, read_document

        texts, parts = [], []
        for file in self.found.values():
            data, name = self.files.read(file), file["name"]
            if url := as_image_url(data, name):
                parts.append(image_part(url))
            elif takes_pdf and data.startswith(b"%PDF-"):
                whole = f"data:application/pdf;base64,{base64.b64encode(data).decode()}"
                parts.append({"type": "file", "file": {"filename": name, "file_data": whole}})
            else:
                pages = read_document(data, name, media_type=file["media_type"], pictures=True)
                parts += [image_part(as_image_url(page.picture, name)) for page in pages if page.picture]
                text = as_markdown(pages).replace("</file>", "&lt;/file>")
                texts += [f'<file name="{escape(name)}">\n{text}\n</file>'] if text.strip() else []
        return texts, parts

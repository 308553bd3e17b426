"""The one reader of documents, for nodes, prompts and knowledge. Its libraries are imported when first needed."""

from studio.plugins.documents.parts import Part, UnreadableError, as_markdown, refuse_past
from studio.plugins.documents.plain import plain_text
from studio.plugins.documents.reading import NOT_TEXTS, SUFFIXES, from_html, read_document
from studio.plugins.documents.scans import NO_OCR, can_read_scans

__all__ = [
    "NOT_TEXTS",
    "NO_OCR",
    "SUFFIXES",
    "Part",
    "UnreadableError",
    "as_markdown",
    "can_read_scans",
    "from_html",
    "plain_text",
    "read_document",
    "refuse_past",
]

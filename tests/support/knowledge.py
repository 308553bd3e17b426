"""Documents to search, and a server that embeds them."""

import io
import json
import struct

import docx
import xlsxwriter
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.support.graphs import graph, node
from tests.support.model_server import ModelServer, Raw

DOCS = {"$shared": "docs"}


def pdf(*pages, trailer=""):
    """None is a page with a drawing and no text."""
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    parts = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>"]
    for text in pages:
        drawing = "0 0 90 90 re f" if text is None else f"BT /F 9 Tf 20 700 Td ({text}) Tj ET"
        parts.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {font} /Contents {len(parts) + 2} 0 R >>")
        parts.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    body = "".join(f"{number} 0 obj\n{part}\nendobj\n" for number, part in enumerate(parts, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF".encode()


def locked_pdf():
    keys = f"/O <{'ab' * 32}> /U <{'cd' * 32}>"
    return pdf("Locked", trailer=f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {keys} >>")


def word(heading, paragraph, cells):
    document, saved = docx.Document(), io.BytesIO()
    document.add_heading(heading)
    document.add_paragraph(paragraph)
    for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
        cell.text = text
    document.save(saved)
    return saved.getvalue()


def workbook(sheets):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return saved.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def searching(nodes=None, resources=(), **config):
    resources = {"docs": {"type": "knowledge", "paths": ["kb"], **config}, **dict(resources)}
    return graph(nodes or [node("find", "retrieve", knowledge=DOCS)], resources=resources)


class EmbeddingServer(ModelServer):
    """A text about money points one way, and any other text another."""

    def __init__(self):
        super().__init__()
        self.route, self.answer, self.width = "/embeddings", self._embed, 2
        self.turned = False

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]

    def settings(self, name="e"):
        model = {"type": "openai", "model_name": name, "base_url": self.url}
        return {"embedding": {"$shared": "emb"}, "resources": {"emb": model}}

    def _embed(self, request):
        ways = [int(("refund" in text or "money" in text) != self.turned) for text in request["input"]]
        data = [{"index": n, "embedding": [int(way == k) for k in range(self.width)]} for n, way in enumerate(ways)]
        return Raw(json.dumps({"data": data[::-1], "usage": {"prompt_tokens": len(data)}}))


def _message(*fields):
    """Protocol buffers, as far as `local_model` needs them: each field is a number and a small int or bytes."""

    def sized(size):
        return bytes([size]) if size < 128 else bytes([size & 127 | 128, size >> 7])

    return b"".join(
        bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2]) + sized(len(value)) + value
        for number, value in fields
    )


def local_model(**vectors):
    """The files of an ONNX model that looks each word up in a table of pairs. Any other word is (0, 0)."""
    vectors = {"?": (0, 0), **vectors}
    numbers = struct.pack(f"<{2 * len(vectors)}f", *(part for pair in vectors.values() for part in pair))
    table = _message((1, len(vectors)), (1, 2), (2, 1), (8, b"table"), (9, numbers))
    look_up = _message((1, b"table"), (1, b"input_ids"), (2, b"out"), (4, b"Gather"))
    ids, out = (
        _message((1, name), (2, _message((1, _message((1, kind)))))) for name, kind in ((b"input_ids", 7), (b"out", 1))
    )
    net = _message((1, look_up), (2, b"tiny"), (5, table), (11, ids), (12, out))
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(vectors)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return {"model.onnx": _message((1, 8), (7, net), (8, _message((2, 13)))), "tokenizer.json": tokenizer.to_str()}

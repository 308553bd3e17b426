"""A text file for code to read, in the forms that code from Dify expects."""

import csv
import io
import json
from pathlib import PurePath
from typing import Any

from studio.plugins.documents.parts import MAX_TEXT_BYTES, UnreadableError, refuse_past
from studio.plugins.documents.reading import NOT_TEXTS
from studio.sdk import GraphError
from studio.sdk.helpers import decode, well_formed


class _Bounded(io.StringIO):
    """Indentation can make a small file huge."""

    def write(self, text: str) -> int:
        refuse_past(self.tell() + len(text), MAX_TEXT_BYTES, "its text")
        return super().write(text)


def plain_text(data: bytes, name: str) -> str | None:
    """None if it is no text file. Raises `UnreadableError`."""
    import yaml

    suffix = PurePath(name).suffix.lower()
    if suffix in NOT_TEXTS or len(data) > MAX_TEXT_BYTES or data.startswith((b"%PDF-", b"{\\rtf")):
        return None
    try:
        text = decode(data, name)
    except GraphError:
        return None
    if b"\0" not in data and (exact := data.decode(errors="ignore")).encode() == data:
        text = exact  # With its own line ends.
    result = _Bounded()
    try:
        if suffix == ".json":
            json.dump(json.loads(text.lstrip("\ufeff")), result, indent=2, ensure_ascii=False)
        elif suffix in (".yaml", ".yml"):
            size = sum(_size(each, {}) for each in yaml.compose_all(text, yaml.SafeLoader))
            refuse_past(size, MAX_TEXT_BYTES, "with its aliases, it")
            yaml.safe_dump_all(yaml.safe_load_all(text), result, allow_unicode=True, sort_keys=False)
        elif suffix == ".csv":
            rows = list(csv.reader(io.StringIO(text, newline="")))
            for row in rows and [rows[0], ["-" * len(cell) for cell in rows[0]], *rows[1:]]:
                result.write("| " + " | ".join(row).replace("\n", " ").replace("\r", "") + " |\n")
        else:
            return "\n".join(map(_property, text.splitlines())) if suffix == ".properties" else text
    except UnreadableError as error:
        raise UnreadableError(error.cause, name) from None
    except (ValueError, RecursionError, csv.Error, yaml.YAMLError) as error:
        raise UnreadableError(f"it is damaged ({' '.join(str(error).split())[:200]})", name) from None
    return well_formed(result.getvalue())


def _size(node: Any, known: dict[int, int]) -> int:
    """Of a YAML node, or of a key and its value, if every alias were written out."""
    if id(node) not in known:
        inner = node if isinstance(node, tuple) else node.value
        known[id(node)] = 1 + (len(inner) if isinstance(inner, str) else sum(_size(each, known) for each in inner))
    return known[id(node)]


def _property(line: str) -> str:
    if (line := line.strip())[:1] in ("", "#", "!"):
        return line
    key, _, value = line.partition("=" if "=" in line else ":")
    return f"{key.strip()}: {value.strip()}"

"""Which of a run's passages its reply cites."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from studio.base.values import Json
from studio.engine.log.trace import SpanRecord, Trace

_CODE = re.compile(r"`[^`]*`")
_CITATION = re.compile(r"[\[【]\^?(\d[\d,;\s–-]{0,60})[\]】]")
_NUMBERS = re.compile(r"(\d{1,3})(?:\s*[–-]\s*(\d{1,3}))?\b")


class Source(NamedTuple):
    number: int | None
    """As the reply has it. None if the reply names the passage's file instead."""
    passage: Mapping[str, Json]
    folder: str
    """What the passage's `source` is relative to."""


def cited_sources(trace: Trace) -> list[Source]:
    """By their numbers. Of a reply without any, the best passage of each file that it names."""
    reply, records = trace.reply, [record for record in trace.spans.values() if record.notes]
    found = [each for record in records for each in _passages(record)]
    tables = [(record, note["keys"]) for record in records for note in _notes(record, "numbered")]
    # Each agent counts from 1. The numbers are those of the one that wrote the reply, or else of the last.
    keys = ([keys for record, keys in tables if _wrote(record, reply)] or [keys for _, keys in tables] or [[]])[-1]
    by_key, numbers = dict(found), _numbers_in(reply)
    cited = [by_key[key]._replace(number=n) for n, key in enumerate(keys, 1) if n in numbers and key in by_key]
    best: dict[str, Source] = {}
    for _, source in found:
        best.setdefault(PurePosixPath(source.passage["source"]).name, source)
    return cited or [source for name, source in best.items() if name.casefold() in reply.casefold()]


def _numbers_in(text: str) -> set[int]:
    """Of `[1]`, `[1, 3]` and `[2-4]`, but not in code."""
    ranges = _NUMBERS.findall(",".join(_CITATION.findall(_CODE.sub("", text))))
    return {number for first, last in ranges for number in range(int(first), int(last or first) + 1)}


def _wrote(record: SpanRecord, reply: str) -> bool:
    texts = (record.output.get(key) for _, key, _ in record.deltas)
    return any(isinstance(text, str) and _numbers_in(text) and text in reply for text in texts)


def _notes(record: SpanRecord, kind: str) -> Iterator[Json]:
    return (note.data["details"] for note in record.notes if note.data.get("kind") == kind)


def _passages(record: SpanRecord) -> Iterator[tuple[str, Source]]:
    for note in _notes(record, "passages"):
        for place, passage in enumerate(note["passages"]):
            yield note["keys"][place] if "keys" in note else "", Source(None, passage, note.get("folder", ""))

"""A set of documents that is ready to be searched, by words and perhaps by meaning."""

import asyncio
import contextlib
import json
import os
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from studio.plugins.knowledge.indexing import Indexer
from studio.plugins.knowledge.local import LocalEmbedding
from studio.plugins.knowledge.reports import FileReport, Passage, Reporter
from studio.plugins.knowledge.scanning import Scan
from studio.plugins.knowledge.terms import codes_in
from studio.plugins.knowledge.words import KEY_LENGTH, Stored, Words, key_of
from studio.sdk import EmbeddingModel, Json
from studio.sdk.helpers import in_thread, well_formed

if TYPE_CHECKING:
    from studio.plugins.knowledge.vectors import Matrix, Vectors

_FUSED_DEPTH = 100
_RANK_OFFSET = 60
"""The usual constant of reciprocal rank fusion."""
_LONGEST_EMBEDDED_QUERY = 2000
_KEPT_INDEXES = 4


@dataclass
class _Loaded:
    stamps: dict[str, str]
    parts: list[tuple[str, int, int]]
    words: Words
    vectors: "dict[Path, Vectors]" = field(default_factory=dict)


_loaded: dict[Path, _Loaded] = {}
"""Shared by the runs of a process, so that a batch holds one copy of the vectors."""
_loaded_lock = threading.Lock()


def index_home(data_folder: Path, what: Json) -> Path:
    return data_folder / "knowledge" / key_of(json.dumps(what))


class Library:
    def __init__(self, home: Path, scan: Scan, model: EmbeddingModel | None) -> None:
        self._home, self._scan, self._model = home, scan, model
        self._vectors: Vectors | None = None
        self._knows_model = isinstance(model, LocalEmbedding)
        """The vectors are surely this model's. A local one is told by its files; a server gives only a name."""

    async def update(self, reporter: Reporter) -> None:
        """Take in the files that were added, changed or deleted."""
        known = _loaded.get(self._home)
        if known is None or (known.stamps, known.parts) != (self._scan.stamps, _parts(self._home)):
            known = await self._update_words(reporter)
        self._loaded = known
        await self._update_vectors(reporter)

    def files(self) -> list[FileReport]:
        indexed = self._loaded.words.files.items()
        reports = [FileReport(source, len(entry.keys) // KEY_LENGTH, entry.problem) for source, entry in indexed]
        return sorted([*reports, *(FileReport(source, 0, why) for source, why in self._scan.problems.items())])

    async def search(self, query: str, limit: int, reporter: Reporter) -> list[Passage]:
        query, words = well_formed(query), self._loaded.words
        if self._vectors is None or not any(map(str.isalnum, query)):
            found = words.search(query, limit)
        else:
            depth = max(limit, _FUSED_DEPTH)
            by_words = [hit for hit, _ in words.search(query, depth)]
            found = _fused([by_words, await self._alike(query, depth, by_words, reporter)], codes_in(query))[:limit]
        return [_passage(hit, score) for hit, score in found]

    async def _alike(self, query: str, depth: int, by_words: list[Stored], reporter: Reporter) -> list[Stored]:
        from studio.plugins.knowledge.vectors import are_alike, embedded

        assert self._model and self._vectors
        stored = self._vectors
        # One stored passage goes with a run's first query, which shows another model without another call.
        sample = [] if self._knows_model else [self._loaded.words.with_keys([stored.oldest])[0].text]
        vector, *again = await embedded(self._model, [query[:_LONGEST_EMBEDDED_QUERY], *sample], reporter, query=True)
        if len(vector) != stored.width:
            await self._update_vectors(reporter, len(vector))
        elif again and not are_alike(again[0], stored.oldest_vector):
            (as_passage,) = await embedded(self._model, sample, reporter)  # A model may embed a query differently.
            if not are_alike(as_passage, stored.oldest_vector) and self._vectors is stored:
                reporter.warn("another embedding model now has this name, so the passages are embedded anew")
                await self._update_vectors(reporter, len(vector), (stored.oldest, as_passage))
        self._knows_model = True
        vectors, words, keys = self._vectors, self._loaded.words, [key_of(hit.text) for hit in by_words]
        return await in_thread(lambda: words.with_keys(vectors.nearest(vector, depth, keys), copies=5))

    async def _update_words(self, reporter: Reporter) -> _Loaded:
        loop, last = asyncio.get_running_loop(), 0.0

        def progress(what: str, done: int, total: int) -> None:
            nonlocal last
            if (done == total or time.monotonic() - last > 0.1) and not indexer.stop.is_set():
                last = time.monotonic()
                loop.call_soon_threadsafe(reporter.progress, what, done, total)

        indexer = Indexer(self._home, self._scan, progress)
        try:
            words = await in_thread(indexer.update)
        finally:
            indexer.stop.set()
        loaded = _Loaded({source: entry.stamp for source, entry in words.files.items()}, _parts(self._home), words)
        with _loaded_lock:
            other = _loaded.pop(self._home, None)
            if other and (other.stamps, other.parts) == (loaded.stamps, loaded.parts):
                loaded = other
            _loaded[self._home] = loaded
            for home in list(_loaded)[:-_KEPT_INDEXES]:
                del _loaded[home]
        return loaded

    async def _update_vectors(
        self, reporter: Reporter, width: int | None = None, sample: "tuple[str, Matrix] | None" = None
    ) -> None:
        """`sample` is a key, and the vector that the model now gives for it."""
        model, loaded = self._model, self._loaded
        if model is None or not any(entry.keys for entry in loaded.words.files.values()):
            return
        from studio.plugins.knowledge.vectors import VectorFile

        reporter.progress("Loading the embedding model", 0, 0)
        await model.prepare()
        file = self._home / f"vectors-1-{key_of(json.dumps(model.identity()))}.sqlite"
        async with VectorFile(file).turn(reporter) as stored:
            if sample:
                await stored.forget_unless(*sample)
            if sample or file not in loaded.vectors or width not in (None, loaded.vectors[file].width):
                loaded.vectors = {file: await stored.update(loaded.words, model, reporter, width)}
                self._knows_model |= loaded.vectors[file].is_new
            self._vectors = loaded.vectors[file]


def _parts(home: Path) -> list[tuple[str, int, int]]:
    """Changes if anything touches the index's own files."""
    with contextlib.suppress(OSError):
        parts = [part for part in os.scandir(home / "words") if not part.name.startswith(".")]
        return sorted((part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts)
    return []


def _passage(hit: Stored, score: float) -> Passage:
    passage = Passage(text=hit.text, source=hit.source, page=hit.page, score=round(score, 6))
    if hit.sheet:
        passage["sheet"] = hit.sheet
    return passage


def _fused(rankings: list[list[Stored]], codes: set[str]) -> list[tuple[Stored, float]]:
    scores: dict[Stored, float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            scores[hit] += 1 / (_RANK_OFFSET + rank)
    for hit in scores if codes else ():  # An exact code outweighs any rank.
        scores[hit] += len(codes & codes_in(hit.text, pieces=True))
    return sorted(scores.items(), key=lambda hit: (-hit[1], hit[0]))

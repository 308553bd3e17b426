"""Measures the speed and memory of knowledge, on made-up documents whose words are as skewed as a language's.

    python benchmarks/knowledge.py [--files 10000] [--sections 10] [--width 384]

Times are CPU times. Each stage has a process of its own, so nothing is in memory from the one before.
"""

import argparse
import asyncio
import multiprocessing
import random
import resource
import string
import sys
import tempfile
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy as np
import tantivy

import studio
import studio.plugins.knowledge.library  # So that no stage is timed with its imports.
from studio import sdk
from studio.plugins.knowledge import Reporter

_letters = random.Random(0)
WORDS = ["".join(_letters.choices(string.ascii_lowercase, k=_letters.randint(3, 9))) for _ in range(50_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = [" ".join(random.Random(seed).choices(WORDS, cum_weights=WEIGHTS, k=8)) for seed in range(300)]


class Noise(sdk.EmbeddingModel):
    """Costs next to nothing, so that only the index is measured."""

    type_name = "noise"

    class Config(sdk.Settings):
        width: int

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> tuple[np.ndarray, sdk.Usage]:
        seed = zlib.crc32(texts[0].encode())
        return np.random.default_rng(seed).standard_normal((len(texts), self.config.width), np.float32), sdk.Usage()


def write(folder: Path, files: int, sections: int) -> None:
    dice = random.Random(1)
    for number in range(files):
        file = folder / "documents" / str(number // 100) / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        parts = [dice.choices(WORDS, cum_weights=WEIGHTS, k=120) for _ in range(sections)]
        file.write_text("".join(f"# {part[0]}\n\n{' '.join(part[1:])}\n\n" for part in parts))


def ours(folder: Path, width: int = 0) -> tuple[float, float, int]:
    """Seconds to be ready, seconds for a query, and the peak of memory in MB."""

    async def measure() -> tuple[float, float]:
        model = Noise(width=width) if width else None
        host = sdk.Host(data_folder=lambda: folder / "home", resource=lambda _: asyncio.sleep(0, model))
        began = time.process_time()
        knowledge = await studio.Knowledge(paths=["documents"], top_k=10, embedding=model).open(host, folder)
        await knowledge.files(Reporter())
        ready = time.process_time()
        for query in QUERIES:
            assert await knowledge.search(query, Reporter())
        return ready - began, (time.process_time() - ready) / len(QUERIES)

    times = asyncio.run(measure())
    return *times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def bare(folder: Path) -> float:
    """Seconds for a query in tantivy alone, which also fetches the ten best texts."""
    builder = tantivy.SchemaBuilder().add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="freq")
    (folder / "bare").mkdir()
    index = tantivy.Index(builder.build(), str(folder / "bare"))
    writer = index.writer(num_threads=1)
    for file in (folder / "documents").rglob("*.md"):
        for section in file.read_text().split("# ")[1:]:
            writer.add_document(tantivy.Document(text=section))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher, began = index.searcher(), time.process_time()
    for query in QUERIES:
        assert [searcher.doc(hit[1])["text"] for hit in searcher.search(index.parse_query(query), 10, count=False).hits]
    return (time.process_time() - began) / len(QUERIES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--sections", type=int, default=10, help="passages in each file")
    parser.add_argument("--width", type=int, default=384, help="numbers in each vector")
    args = parser.parse_args()
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, pool:
        folder = Path(scratch)
        write(folder, args.files, args.sections)
        print(f"{args.files:,} files, {args.files * args.sections:,} passages", flush=True)
        indexing, _, _ = pool.submit(ours, folder).result()
        checking, query, _ = pool.submit(ours, folder).result()
        print(f"indexing {indexing:.1f} s, checking {checking:.2f} s: 1/{indexing / checking:.0f}", flush=True)
        alone = pool.submit(bare, folder).result()
        print(f"query by words {query * 1e3:.2f} ms, tantivy {alone * 1e3:.2f} ms: {query / alone:.2f}×", flush=True)
        for stage in ("embedding", "loading"):
            ready, query, peak = pool.submit(ours, folder, args.width).result()
            print(f"{stage} vectors of {args.width}: {ready:.1f} s, query {query * 1e3:.0f} ms, peak {peak} MB")


if __name__ == "__main__":
    main()

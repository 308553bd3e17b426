"""Measures recall among many facts of one subject against recall among few. Exits 1 if it misses its target.

docs/performance.md explains each row.
"""

import os
import random
import sys
import tempfile
import time
from itertools import accumulate
from statistics import median

from engine import within

from studio.runs.facts import Fact, StoredFacts
from studio.runs.identity import Identity
from studio.runs.stores import run_store
from studio.sdk import Subject

FEW, MANY, QUERIES, SENT = 100, 100_000, 300, 20
SUBJECT = Subject("{customer}", ("ada",))
rng = random.Random(0)
WORDS = ["".join(rng.choices("abcdefghijklmnopqrtuvwxyz", k=rng.randint(3, 9))) for _ in range(20_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def sentence():
    """Ten words, which are as unevenly common as those of a language."""
    return " ".join(rng.choices(WORDS, cum_weights=WEIGHTS, k=10))


def filled(folder, count):
    os.environ["STUDIO_HOME"] = f"{folder}/{count}"
    store = run_store()
    facts = StoredFacts(lambda: store, Identity("shop", "", ("shop",)))
    for start in range(0, count, FEW):
        facts.add(*(Fact(SUBJECT, sentence(), number + 1) for number in range(start, start + FEW)))
    return facts


def cpu_of(facts, query):
    began = time.process_time()
    assert len(facts.recall(SUBJECT, query, SENT)) == SENT
    return time.process_time() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        both = filled(folder, FEW), filled(folder, MANY)
        times = [[cpu_of(facts, query) for facts in both] for query in (sentence() for _ in range(QUERIES))]
    few, many = map(median, zip(*times, strict=True))
    description, ratio, target, met = within(f"CPU of recall among {MANY:,} facts", many, f"among {FEW}", few, 2)
    print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

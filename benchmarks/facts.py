"""Measures recall among many facts of one subject against recall among few. Exits 1 if it misses its target.

docs/performance.md explains each row.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from itertools import accumulate
from statistics import median

from engine import within

from studio import Agent, FactMemory, NodeTemplate, RootGraph, sdk
from studio.document.document import Document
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


class Model(sdk.ChatModel):
    def identity(self):
        return "model"

    async def complete(self, request, watcher):
        assert request["messages"][0]["content"].count("\n- ") == SENT
        return sdk.Reply("Yes.", sdk.Usage(), {"role": "assistant", "content": "Yes."})


class Timed(FactMemory):
    seconds = 0.0

    async def recall(self, query, reader, sink):
        began = time.process_time()
        recalled = await super().recall(query, reader, sink)
        Timed.seconds = time.process_time() - began
        return recalled


def filled(home, count):
    os.environ["STUDIO_HOME"] = home
    store = run_store()
    facts = StoredFacts(lambda: store, Identity.of(Document({"id": "shop", "name": "shop"})))
    for start in range(0, count, FEW):
        facts.add(*(Fact(SUBJECT, sentence(), number + 1) for number in range(start, start + FEW)))
    return home, facts


async def cpu_of(graph, home, facts, asked, looked_up):
    """Of an agent's recall in a stored run, and of the look-up alone."""
    os.environ["STUDIO_HOME"] = home
    await graph.ainvoke({"customer": "ada", "message": asked}, journal=True)
    began = time.process_time()
    facts.recall(SUBJECT, looked_up, SENT)
    return Timed.seconds, time.process_time() - began


async def main():
    bot = NodeTemplate(Agent, model=Model(), memories=[Timed(about=SUBJECT.about)])
    graph = RootGraph("shop", [("bot", bot)], [("ENTRY", "bot"), ("bot", "EXIT")], id="shop")
    with tempfile.TemporaryDirectory() as folder:
        both, times = [filled(f"{folder}/{count}", count) for count in (FEW, MANY)], []
        for queries in [(sentence(), sentence()) for _ in range(QUERIES)]:
            times.append([seconds for each in both for seconds in await cpu_of(graph, *each, *queries)])
    few, few_alone, many, many_alone = map(median, zip(*times, strict=True))
    description, ratio, target, met = within(f"CPU of recall among {MANY:,} facts", many, f"among {FEW}", few, 2)
    print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}")
    description, ratio, *_ = within("of that, the look-up in the store", many_alone, f"among {FEW}", few_alone, 2)
    print(f"      {ratio:6.2f}×  {description}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

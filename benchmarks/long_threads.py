"""Measures a conversation that outgrows its context, turn by turn. Exits 1 if it misses a target.

docs/performance.md explains each row.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from engine import within

from studio import Agent, HistoryMemory, NodeTemplate, RootGraph, sdk

TURNS, AROUND = 1025, 25


class Model(sdk.ChatModel):
    """Replies with 200 tokens, and keeps the tokens of each request."""

    context_tokens = 4096
    tokens, summaries = [], []

    def identity(self):
        return "model"

    async def complete(self, request, watcher):
        sent = json.dumps(request["messages"])
        self.tokens.append(len(sent) // 4 + 200)
        self.summaries.append("<transcript>" in sent)
        text = os.urandom(400).hex()
        return sdk.Reply(text, sdk.Usage(), {"role": "assistant", "content": text})


async def results():
    memory = HistoryMemory(of="conversation", top_k=10_000, memory_size=10_000)
    bot = NodeTemplate(Agent, model=Model(), memories=[memory])
    graph = RootGraph("bot", nodes=[("bot", bot)], edges=[("ENTRY", "bot"), ("bot", "EXIT")])
    cpu, tokens, paid = [], [], 0
    for turn in range(TURNS):
        began, calls = time.process_time(), len(Model.tokens)
        await graph.ainvoke({"message": f"Question {turn}: what comes next?"}, thread="long")
        cpu.append(time.process_time() - began)
        tokens.append(sum(Model.tokens[calls:]))
        paid += any(Model.summaries[calls:])
    (late, early), (many, few) = (
        [mean(each[at - AROUND : at + AROUND]) for at in (1000, 50)] for each in (cpu, tokens)
    )
    yield within("CPU of turn 1,000", late, "of turn 50", early, 2)
    yield f"tokens of turn 1,000: {many:,.0f}, of turn 50 {few:,.0f}", many / few, "at most 2", many <= 2 * few
    yield f"turns that paid for a summary: {paid} of {TURNS:,}", paid / TURNS, "under 0.2", 0 < paid < TURNS / 5


async def main():
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STUDIO_HOME"] = str(Path(folder))
        async for description, ratio, target, met in results():
            print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

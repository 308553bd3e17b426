"""Counts the tokens that the tools cost a model. Exits 1 if it misses a target.

docs/performance.md explains each row.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from studio.assistant.folder import Folder
from studio.assistant.tools import Tools
from studio.assistant.trying import Trials
from studio.runs.stores import run_store

TOKENIZER = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
ROLES = ("reader", "planner", "writer", "critic", "editor")


def tokens(text):
    return len(TOKENIZER.encode(text).ids)


def chain(count):
    names = [f"{ROLES[number % 5]}_{number // 5 + 1}" for number in range(count)]
    instructions = "You are the {} of a small newsroom. Keep to the facts that you are given, and be brief."
    nodes = [{"name": name, "type": "agent", "config": {"instructions": instructions.format(name)}} for name in names]
    edges = [{"from": a, "to": b} for a, b in zip(["ENTRY", *names], [*names, "EXIT"], strict=True)]
    return {"format": 1, "name": "desk", "nodes": nodes, "edges": edges}


async def results(folder):
    tools = {tool.name: tool for tool in Tools(Trials(Folder(folder), run_store())).all()}
    listed = [
        {"name": each.name, "description": each.description, "parameters": each.parameters} for each in tools.values()
    ]
    fixed = tokens(json.dumps(listed)) + tokens(await tools["describe"].call({}, None))
    yield "the tools' descriptions and the guide, in tokens", fixed, "under 4,000", fixed < 4000
    spent, edit = {}, {"op": "set", "node": "critic_1", "config": {"instructions": "Be harsh."}}
    for count in (5, 200):
        (folder / (file := f"{count}.graph.json")).write_text(json.dumps(chain(count)))
        steps = [("read_graph", {}), ("read_graph", {"nodes": "critic_1"}), ("edit_graph", {"edits": [edit]})]
        spent[count] = fixed
        for name, arguments in steps:
            spent[count] += tokens(json.dumps(arguments) + await tools[name].call({"file": file, **arguments}, None))
    ratio, own = spent[200] / spent[5], (spent[200] - fixed) / (spent[5] - fixed)
    yield f"changing a prompt among 200 nodes: {spent[200]:,}, among 5: {spent[5]:,}", ratio, "at most 2", ratio <= 2
    yield "the same, without the descriptions and the guide", own, "at most 2", own <= 2


async def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STUDIO_HOME"] = f"{folder}/.home"
        rows = [row async for row in results(Path(folder))]
    for title, figure, target, is_met in rows:
        print(f"{title}: {figure:,.5g} ({target}){'' if is_met else ' MISSED'}")
    return 0 if all(row[3] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

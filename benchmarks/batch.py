"""Measures a batch beside LangGraph, and an experiment's growth with its variants. Exits 1 if it misses a target.

Linux only. Needs the `bench` dependency group. docs/performance.md explains each row.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engine import side_by_side, within
from serving import WORK, Process

PEER = Path(__file__).with_name("batch_work.py")
ROWS, CELLS = 1000, 800
GRAPH = {
    "format": 1,
    "name": "g",
    "nodes": [{"name": "a", "type": "agent"}],
    "edges": [{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "EXIT"}],
}


def cpu(files, *words, check=lambda folder: True):
    """Of a whole process, in a new folder with a new store."""

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_text(content if isinstance(content, str) else json.dumps(content))
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            variables = {**os.environ, "STUDIO_HOME": folder}
            process = subprocess.Popen([sys.executable, *words], cwd=folder, env=variables, **quiet)
            _, status, used = os.wait4(process.pid, 0)
            assert status == 0 and check(Path(folder)), words
            return used.ru_utime + used.ru_stime

    return measure


def table(rows):
    return "message\n" + "".join(f"1 0 row {number}\n" for number in range(rows))


def has_every_reply(folder):
    lines = (folder / "out.jsonl").read_text().splitlines()
    return [json.loads(line)["output"]["message"] for line in lines] == ["w0 "] * ROWS


def experiment(variants):
    rule = {"mode": "override", "select": {"name": "a"}}
    ways = {f"v{n}": {"rules": [{**rule, "set": {"instructions": f"Way {n}."}}]} for n in range(variants)}
    file = {"format": 1, "graph": "g.graph.json", "rows": "rows.csv", "variants": ways}
    files = {"g.graph.json": GRAPH, "rows.csv": table(CELLS // variants), "t.eval.json": file}
    return cpu(files, "-m", "studio", "eval", "t.eval.json")


def results():
    files = {"g.graph.json": GRAPH, "rows.csv": table(ROWS)}
    ours = cpu(files, "-m", "studio", "batch", "g.graph.json", "rows.csv", "-o", "out.jsonl", check=has_every_reply)
    ours, theirs = side_by_side(ours, cpu(files, PEER, check=has_every_reply))
    yield within(f"CPU of a batch of {ROWS:,} rows", ours, "LangGraph's abatch with SQLite", theirs, 0.5)
    many, few = side_by_side(experiment(40), experiment(2))
    yield within(f"CPU of {CELLS} cells as 40 variants", many, "as 2", few, 1.5)


async def main():
    all_met = True
    async with Process(WORK, "model") as model:
        os.environ.update(STUDIO_MODEL="words", OPENAI_BASE_URL=f"http://127.0.0.1:{model.port}/v1")
        for description, ratio, target, met in results():
            print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

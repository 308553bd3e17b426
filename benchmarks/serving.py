"""Measures `studio serve` beside LangGraph, under load and under kills. Exits 1 if it misses a target.

Linux only. Needs the `bench` dependency group. Name parts to run only those. docs/performance.md explains each row.
"""

import asyncio
import contextlib
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine import faster, within

WORK = Path(__file__).with_name("serving_work.py")
RUNS = "/graphs/g/runs"


async def call(port, path, body=None):
    """HTTP/1.0 by hand: a full client would cost more than the server that it measures."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        data = b"" if body is None else json.dumps(body).encode()
        head = f"{'POST' if data else 'GET'} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
        writer.write(head.encode() + data)
        return (await reader.read()).partition(b"\r\n\r\n")[2].decode()


class Process:
    def __init__(self, *words):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.words = [sys.executable, *map(str, words), "--port", str(self.port)]

    async def __aenter__(self):
        self.process = subprocess.Popen(self.words, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with contextlib.suppress(OSError):
                await call(self.port, "/health")
                return self
            await asyncio.sleep(0.05)
        raise AssertionError(f"it did not start: {self.words}")

    async def __aexit__(self, *_):
        self.process.kill()
        self.process.wait()

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

    async def cpu_a_request(self, count):
        async def caller(numbers):
            for _ in numbers:
                reply = await call(self.port, RUNS, {"input": {"message": "1 0", "n": 0}})
                assert json.loads(reply)["output"] == {"message": "w0 ", "n": 9}, reply

        began, numbers = self.cpu(), iter(range(count))
        await asyncio.gather(*(caller(numbers) for _ in range(16)))
        return (self.cpu() - began) / count


def studio(folder, model, *kinds):
    """Serves a row of nodes, each a prompt for an agent, or None for one that counts."""
    counter = {"type": "set", "config": {"compute": {"n": "n + 1"}}}
    shared = {"model": {"$shared": "m"}, "hide_unused_fields": True}
    agents = [kind and {"type": "agent", "config": {**shared, "prompt_template": kind}} for kind in kinds]
    nodes = [{"name": f"n{number}", **(agent or counter)} for number, agent in enumerate(agents)]
    names = ["ENTRY", *(node["name"] for node in nodes), "EXIT"]
    url = f"http://127.0.0.1:{model.port}/v1"
    graph = {
        "format": 1,
        "name": "g",
        "nodes": nodes,
        "edges": [{"from": a, "to": b} for a, b in itertools.pairwise(names)],
    }
    graph["resources"] = {"m": {"type": "openai", "model_name": "words", "base_url": url, "max_concurrent": 1000}}
    (folder / "g.graph.json").write_text(json.dumps(graph))
    return Process("-m", "studio", "serve", folder / "g.graph.json", "--quiet")


TEN_NODES = [*[None] * 5, "{message}", *[None] * 4]


async def peer(folder, model):
    async def cpu_of_both():
        # Many short turns, so that a change in the machine's speed meets both alike, and no idle connection
        # expires. The first only warms them up.
        _, *turns = [[await each.cpu_a_request(64) for each in (served, rival)] for _ in range(41)]
        return map(statistics.mean, zip(*turns, strict=True))

    rival = Process(WORK, "langgraph", f"http://127.0.0.1:{model.port}/v1", folder / "langgraph.sqlite")
    async with studio(folder, model, *TEN_NODES) as served, rival:
        ours, theirs = await cpu_of_both()
        yield faster("CPU for a request", ours, "LangGraph", theirs, 3)


async def memory(folder, model):
    async with studio(folder, model, *TEN_NODES) as served:
        await served.cpu_a_request(1000)
        early = served.megabytes()
        await served.cpu_a_request(9000)
        late = served.megabytes()
    yield (
        f"memory after 10,000 requests: {late:.0f} MB, after 1,000 {early:.0f} MB",
        late / early,
        "at most 1.1",
        late <= 1.1 * early,
    )


async def streams(folder, model):
    async def chat(number):
        await asyncio.sleep(number / 50)
        messages = [{"role": "user", "content": "30 1"}]
        reply = await call(served.port, "/v1/chat/completions", {"model": "g", "messages": messages, "stream": True})
        return "w29" in reply and "[DONE]" in reply

    async with studio(folder, model, "{message}") as served:
        await call(served.port, RUNS, {"input": {"message": "1 0"}})
        chats, waits = asyncio.gather(*map(chat, range(500))), []
        while not chats.done():
            began = time.perf_counter()
            await call(served.port, "/health")
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.02)
    whole = sum(chats.result())
    yield f"whole streams of 500 at once: {whole}", whole / 500, "1", whole == 500
    yield within("/health meanwhile, 99th percentile", sorted(waits)[len(waits) * 99 // 100], "limit", 0.1, 1)


async def kills(folder, model):
    """A run's second call starts only once its first is stored, so a first call after a second one is a repeat."""
    served, accepted, numbers, chance = (
        studio(folder, model, "1 0.1 a{n}", "1 0.3 b{n}"),
        [],
        itertools.count(),
        random.Random(1),
    )

    async def caller():
        with contextlib.suppress(OSError, ValueError):
            while True:
                accepted.append(
                    json.loads(await call(served.port, RUNS, {"input": {"n": next(numbers)}, "wait": False}))["id"]
                )
                await asyncio.sleep(0.3)

    settled = {}
    for _ in range(30):
        async with served:
            callers = asyncio.gather(*(caller() for _ in range(4)))
            await asyncio.sleep(chance.uniform(0.5, 3))
        await callers
        calls = json.loads(await call(model.port, "/health"))
        firsts = (f"1 0.1 a{prompt.rpartition('b')[2]}" for prompt in calls if " b" in prompt)
        settled = {**{prompt: calls[prompt] for prompt in firsts}, **settled}
    async with served:
        deadline, left = time.monotonic() + 120, accepted
        while left and time.monotonic() < deadline:
            await asyncio.sleep(1)
            left = [each for each in left if json.loads(await call(served.port, f"/runs/{each}"))["status"] != "done"]
    calls = json.loads(await call(model.port, "/health"))
    repeated = sum(calls[prompt] - count for prompt, count in settled.items())
    yield f"lost of {len(accepted)} accepted runs over 30 kills: {len(left)}", len(left), "0", not left
    yield f"repeats of {len(settled)} finished calls: {repeated}", repeated, "0", not repeated


async def main(names):
    all_met = True
    for part in (peer, streams, kills, memory):
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                os.environ |= {"STUDIO_HOME": folder, "NO_PROXY": "127.0.0.1"}
                async with Process(WORK, "model") as model:
                    async for description, ratio, target, met in part(Path(folder), model):
                        print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
                        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))

"""Measures the page, and a crowd of guests on a server with default settings. Exits 1 if it misses a target.

Linux only. Needs chromium and chromedriver. docs/performance.md explains each row.
"""

import asyncio
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from serving import WORK, Process

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # For the tests' browser.

from tests.support.browser import ENTER, Browser

GUESTS, TURNS, WORDS, TOKEN = 200, 3, 40, "guest-of-the-benchmark"
WHOLE = " ".join(f"w{number}" for number in range(WORDS))
BOT = {
    "format": 1,
    "name": "g",
    "inputs": {"message": "string"},
    "nodes": [{"name": "bot", "type": "agent", "config": {"memories": [{"$shared": "chat"}]}}],
    "resources": {"chat": {"type": "history_memory"}},
    "edges": [{"from": "ENTRY", "to": "bot"}, {"from": "bot", "to": "EXIT"}],
}


class Guest:
    """Sends what the page sends, but never tries again: whatever is refused counts as lost."""

    def __init__(self, port, number):
        self.port, self.number, self.cookie = port, number, ""

    async def call(self, path, body=None, key=""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.closing(writer):
            data = b"" if body is None else json.dumps(body).encode()
            lines = [f"{'POST' if data else 'GET'} {path} HTTP/1.0", f"Authorization: Bearer {TOKEN}"]
            lines += [f"Cookie: {self.cookie}", f"Idempotency-Key: {key}", f"Content-Length: {len(data)}", "", ""]
            writer.write("\r\n".join(lines).encode() + data)
            head, _, text = (await reader.read()).decode().partition("\r\n\r\n")
        self.cookie = head.partition("set-cookie: ")[2].partition(";")[0] or self.cookie
        return text

    async def chat(self):
        """The seconds that each whole reply took, if its conversation then holds these and no others."""
        for path in ("/", "/page/graphs", "/page/runs?graph=g"):
            await self.call(path)
        messages, waits = [f"{WORDS} 0.025 guest {self.number} turn {turn}" for turn in range(TURNS)], []
        for turn, message in enumerate(messages):
            began, body = time.perf_counter(), {"input": {"message": message}, "thread": "t", "wait": False}
            run = json.loads(await self.call("/graphs/g/runs", body, f"key{turn}"))
            frames, _ = await asyncio.gather(self.call(f"/page/runs/{run.get('id')}"), self.call("/page/runs?graph=g"))
            if f'"reply": "{WHOLE}' in frames and '"status": "done"' in frames:
                waits.append(time.perf_counter() - began)
            await self.call("/page/runs?graph=g")
        kept = json.loads(await self.call("/page/runs?graph=g&thread=t"))
        return waits if [each["message"] for each in reversed(kept)] == messages else []


def page(folder, port):
    with contextlib.closing(Browser(folder)) as browser:
        browser.open(f"http://127.0.0.1:{port}/#token={TOKEN}")
        browser.type("textarea", f"3 0{ENTER}")
        browser.find(".result", "w2")
        size = browser.script("return performance.getEntriesByType('navigation')[0].decodedBodySize")
        asked = browser.script("return performance.getEntriesByType('resource').map((each) => each.toJSON())")
    others = [each for each in asked if each["initiatorType"] != "fetch" or f"//127.0.0.1:{port}/" not in each["name"]]
    yield f"the page has {size / 1000:.0f} kB (under 100)", size < 100_000
    yield f"it loads {len(others)} other files (0)", not others


async def crowd(served):
    alone = statistics.median(await Guest(served.port, "alone").chat())
    chats = await asyncio.gather(*(Guest(served.port, number).chat() for number in range(GUESTS)))
    waits, sent = [wait for each in chats for wait in each], GUESTS * TURNS
    usual = statistics.median(waits or [float("nan")])
    text = f"{sent - len(waits)} of {sent} messages are lost (0); a reply takes {usual:.1f} s, "
    return f"{text}{usual / alone:.1f} times the {alone:.1f} s of a guest alone", len(waits) == sent


async def main():
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "g.graph.json")).write_text(json.dumps(BOT))
        async with Process(WORK, "model") as model:
            os.environ |= {"STUDIO_HOME": folder, "NO_PROXY": "127.0.0.1", "STUDIO_MODEL": "words"}
            os.environ |= {"STUDIO_TOKEN": "owner-of-the-benchmark", "STUDIO_GUEST_TOKEN": TOKEN}
            os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{model.port}/v1"
            async with Process("-m", "studio", "serve", file) as served:
                results = [*page(folder, served.port), await crowd(served)]
    for description, met in results:
        print("ok   " if met else "SHORT", description)
    return 0 if all(met for _, met in results) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

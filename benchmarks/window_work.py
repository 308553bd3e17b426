"""One measurement for window.py, in a process of its own: `window_work.py KIND GRAPH TIME_OF_LAUNCH`. Prints JSON."""

import asyncio
import gc
import json
import os
import runpy
import statistics
import sys
import time

gc.disable()  # As the command does before it imports the editor.

from studio.editor import app  # noqa: E402

KIND, GRAPH, LAUNCHED = sys.argv[1:]


async def until(condition):
    began = time.perf_counter()
    while not condition():
        await asyncio.sleep(0.001)
    return time.perf_counter() - began


async def start(window):
    window.repaint()
    return time.time() - float(LAUNCHED)


async def log(window):
    """It scrolls and searches at once, while the totals of a large store are still being added up."""
    window.show_dock("runs")
    panel, frames, searches = window.docks["runs"].widget(), [], []
    await until(lambda: panel.log.runs)
    bar, step = panel.list.verticalScrollBar(), 3
    for _ in range(120):
        await asyncio.sleep(0.008)
        step = -3 if bar.value() == bar.maximum() and not panel.log.canFetchMore(None) else step if bar.value() else 3
        began = time.perf_counter()
        bar.setValue(bar.value() + step)
        panel.list.viewport().repaint()
        frames.append(time.perf_counter() - began)
    for words, count in (("heron", 12), ("order", 100)) * 3:
        panel.search.setText(words)
        searches.append(await until(lambda count=count: len(panel.log.runs) == count))
    return {
        "a frame while scrolling": statistics.median(frames),
        "the slowest frame in twenty": statistics.quantiles(frames, n=20)[-1],
        "from a key to the search's result": statistics.mean(searches),
        "totals": await until(lambda: panel.log.totals),
    }


async def measure(window):
    await until(lambda: window.workspace.current and window.canvas.isVisible())
    print(json.dumps(await {"start": start, "log": log}[KIND](window)), flush=True)
    os._exit(0)


def build_window(paths, build=app.build_window):
    window = build(paths)
    window.workspace.crashed.connect(lambda _: os._exit(1))
    window.workspace.spawn(measure(window))
    return window


app.build_window = build_window
sys.argv[1:] = [GRAPH]
runpy.run_module("studio", run_name="__main__")

"""One measurement for experiments.py, in a process of its own: `experiments_work.py run|grid FILE`. Prints JSON."""

import asyncio
import json
import statistics
import sys
import time
from pathlib import Path

from studio import load
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.experiments.page import write_page
from studio.rows.runner import Options
from studio.user.settings import home


def peak_memory():
    """In kB, on Linux. `getrusage` would count the parent's too."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def run(path):
    def timed(calls_a_cell):
        began = time.process_time()
        experiment = Experiment(ExperimentFile.load(path), Options())
        summary = asyncio.run(experiment.execute())
        write_page(path.with_suffix(".html"), "report", summary, experiment.cells)
        assert summary.is_complete and experiment.runner.paid.calls == calls_a_cell * summary.total
        return time.process_time() - began

    load(path.with_name("g.graph.json")).invoke({"n": "0"})  # Loads the client.
    return {"run": timed(1.5), "again": timed(0), "memory": peak_memory()}


async def show_grid(path):
    from studio.editor.app import build_window
    from studio.editor.window.interpreter import favour_the_window

    (home() / "window.json").unlink(missing_ok=True)  # The last layout had the grid in front, so it would load early.
    window = build_window()
    favour_the_window(window)
    window.resize(1600, 1000)
    window.show()
    window.workspace.open(path.with_name("g.graph.json"))
    await asyncio.sleep(1)
    panel, turns = window.docks["experiments"].widget(), []
    window.show_dock("experiments")
    while not (panel.desk.sheet.summary.ended and panel.desk.sheet.summary.is_complete):
        began = time.thread_time()
        await asyncio.sleep(0.001)
        turns.append(time.thread_time() - began)
    bar, frames = panel.results.grid.verticalScrollBar(), []
    for step in range(1, 41):  # Each jump shows cells that were never read.
        began = time.thread_time()
        bar.setValue(bar.maximum() * step // 40)
        panel.results.grid.viewport().repaint()
        frames.append(time.thread_time() - began)
    await window.quit(ask=False)
    return {"frame": statistics.median(frames), "stall": max(turns)}


def grid(path):
    import qasync
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    with asyncio.Runner(loop_factory=qasync.QEventLoop) as runner:
        return runner.run(show_grid(path))


if __name__ == "__main__":
    print(json.dumps({"run": run, "grid": grid}[sys.argv[1]](Path(sys.argv[2]))))

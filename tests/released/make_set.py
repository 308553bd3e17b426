"""Adds this release's set: `python -m tests.released.make_set`. A set is never changed once it has been released.

The graph file starts as a copy of the last set's. Add the new keys to it by hand.
"""

import asyncio
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from studio.document.document import Document
from studio.runs import origin
from studio.runs.facts import Fact, StoredFacts
from studio.runs.identity import Identity
from studio.runs.stores import run_store
from studio.sdk import Subject
from studio.store.store import Filter
from studio.user.settings import update_settings
from tests.support.command import FILE, Command
from tests.support.graphs import box, graph, new_run, node, put
from tests.support.model_server import ModelServer
from tests.support.served import Served

HERE = Path(__file__).parent
WRITER = node("write", "agent", prompt_template="Pass {iteration}: {topic}", hide_unused_fields=True, outputs=["draft"])
WRITER["config"]["memories"] = [{"$shared": "history"}]
ASK = node("ask", "barrier", prompt="Ship {draft}?", choices=["again", "ship"], edit=["draft"])
LOG = node("log", "set", append={"drafts": "draft"})
REVIEW = graph(
    [box("review", "loop", [WRITER, ASK, LOG], until="answer == 'ship'")],
    resources={"history": {"type": "history_memory"}},
)
CHAT = graph([node("bot", "agent", memories=[{"$shared": "history"}])], id="chat", resources=REVIEW["resources"])
WATCHER = graph([put("a", seen=True)], id="watcher", inputs={"doc": "file"}, triggers=[{"folder": "inbox"}])


def watch(folder, *names):
    """Serves WATCHER until it has run one of these files. Gives the runs that its trigger has started."""
    (folder / "inbox").mkdir()
    (command := Command(folder)).write(FILE, WATCHER)
    for name in names:
        command.write(f"inbox/{name}", "Tides")
    served = Served(command, ())
    try:
        served.until(lambda: list(run_store().find(Filter(status="done", triggered=True))))
    finally:
        served.process.terminate()
        served.process.wait()
        served.kill()
    return [run.id for run in run_store().find(Filter(triggered=True))]


def change_every_setting(settings):
    settings.models = {"local": {"model_name": "small", "base_url": "http://localhost:11434/v1"}}
    settings.default_model = "local"
    settings.library_folders = ["~/graphs/library"]
    settings.recent_files = ["~/graphs/team.graph.json"]
    settings.trusted = {"~/graphs/team.graph.json": "always"}
    settings.editor = {"theme": "dark"}


def main():
    folder = HERE / version("agent-graph-studio")
    if not folder.exists():
        shutil.copytree(max(HERE.glob("*/graph")), folder / "graph")
    (folder / "home").mkdir()
    # With no file and no library folder, a run stores no path of this machine.
    with ModelServer() as server, mock.patch.object(origin, "library_folders", list):
        os.environ.update(server.environment, STUDIO_HOME=str(folder / "home"))
        for name, answers in {"finished": ["again", "ship"], "waiting": ["again"]}.items():
            server.script = ["First draft", "Second draft"]
            run = new_run(Document(REVIEW), {"topic": "tides"}, journal=name, answers={"ask": answers})
            print(name, asyncio.run(run.execute()).status)
        server.script = ["Noted"]
        asyncio.run(new_run(Document(CHAT), {"message": "It is ebb"}, journal="turn", thread="t").result())
    with tempfile.TemporaryDirectory() as scratch:
        run_store().delete_all(watch(Path(scratch), "old.txt"))  # The run has paths; the trigger's record stays.
    run_store().rate("turn", "down", "It is flood")
    StoredFacts(run_store, Identity.of(Document(CHAT))).add(Fact(Subject("{caller}", ("owner",)), "Sails", 1e9))
    update_settings(change_every_setting)
    run_store().backend.compact()
    for leftover in (*folder.rglob("*.lock"), *folder.rglob("runs.db-*")):
        leftover.unlink()
    shutil.rmtree(folder / "home" / "runs" / "processes")


if __name__ == "__main__":
    main()

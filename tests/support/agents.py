"""Runs graphs of agents on the real engine, against the loopback model server."""

from dataclasses import dataclass

import pytest

from studio.document.document import Document
from studio.engine.execution.scope import RunOptions
from studio.engine.log.trace import Trace
from studio.engine.run import Outcome, Run
from studio.materialize.build import materialize
from studio.plugins.agent import turns
from studio.plugins.openai import pacing
from studio.plugins.openai.model import OpenAIModel
from studio.runs.facts import StoredFacts
from studio.runs.identity import Identity
from studio.runs.stores import run_store
from studio.sdk.output import Answer
from studio.sdk.plan import PlannedResource, ResourceRef
from studio.sdk.resource import Host
from studio.user.settings import home
from tests.support.graphs import graph, node


def agent(name="a", type="agent", **config):
    return node(name, type, **config)


def answering(*answers):
    """A responder that gives `answers` in turn, and keeps the questions in `.asked`."""
    left = list(answers)

    async def respond(ask):
        respond.asked.append(ask.question)
        return None if not left else left.pop(0) if isinstance(left[0], Answer) else Answer(left.pop(0))

    respond.asked = []
    return respond


class Watching:
    """Keeps what a reply streams."""

    def __init__(self):
        self.said = self.ever_said = self.thought = ""

    def text(self, piece, restart=False):
        piece.encode()
        self.said = piece if restart else self.said + piece
        self.ever_said += piece

    def thinking(self, piece):
        self.thought += piece


@dataclass
class Result:
    outcome: Outcome
    trace: Trace
    events: list

    @property
    def output(self):
        assert self.outcome.status == "done", self.outcome.error
        return self.outcome.output

    @property
    def error(self):
        assert self.outcome.status == "failed", self.outcome
        return self.outcome.error

    def notes(self, kind):
        return [each.data["details"] for each in self.events if each.event == "note" and each.data["kind"] == kind]


class Bench:
    def __init__(self, folder, server):
        self.folder = folder
        self.kind = OpenAIModel
        self.model = {"model_name": "mock", "base_url": server.url}
        """The config of the default model; None for no default model."""
        self.environment = {}
        self.stored_keys = {}

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def plan(self, *nodes, edges=None, **root):
        """Without `edges`, the nodes run in a row."""
        data = graph(list(nodes), edges or None, **root)
        return materialize(Document(data, self.folder / "g.graph.json"))

    def host(self, dry_run=False):
        default = self.model and ResourceRef("shared", PlannedResource("default", self.kind, self.model))
        lent = {"data_folder": home, "facts": StoredFacts(run_store, Identity("g", "", ("g",)))}
        return Host(dry_run, default, lambda _folder: self.environment, self.stored_keys.get, **lent)

    def prepare(self, plan, input=None, dry_run=False, **options):
        assert not plan.errors, list(map(str, plan.errors))
        return Run(plan, {"message": "x"} if input is None else input, self.host(dry_run), RunOptions(**options))

    async def run(self, plan, input=None, dry_run=False, **options):
        run = self.prepare(plan, input, dry_run, **options)
        events = []
        run.subscribe(events.append)
        outcome = await run.execute()
        earlier = options["past"].events if "past" in options else []
        return Result(outcome, Trace([*earlier, *events]), events)

    async def ask(self, input=None, resources=None, **config):
        """Run one agent."""
        return await self.run(self.plan(agent(**config), resources=resources or {}), input)


@pytest.fixture
def bench(tmp_path, server, monkeypatch):
    monkeypatch.setattr(turns, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 0.001)
    return Bench(tmp_path, server)

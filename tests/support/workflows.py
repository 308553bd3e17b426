"""Writes ChatDev workflows, imports them and runs the result."""

from collections import defaultdict

import pytest
import yaml

from studio.document.storage import load_document, save_document
from studio.exchange.importing import import_file
from tests.support import graphs
from tests.support.graphs import new_run


def node(id, type, window=0, **config):
    return {"id": id, "type": type, "config": config, **({"context_window": window} if window else {})}


def agent(id, window=0, **config):
    model = {"provider": "openai", "name": "mock", "base_url": "${BASE_URL}", "api_key": "${API_KEY}"}
    return node(id, "agent", window, **{**model, "role": id, **config})


def literal(id, content=None, **config):
    return node(id, "literal", content=content or id, **config)


def inline(id, graph):
    return {"id": id, "type": "subgraph", "config": {"type": "config", "config": graph}}


def included(id, path):
    return {"id": id, "type": "subgraph", "config": {"type": "file", "config": {"path": path}}}


edge = graphs.edge


def keyword(**lists):
    return {"type": "keyword", "config": lists}


def graph(nodes, edges=None, **extra):
    """Without `edges`, the nodes run in a row."""
    ids = [each["id"] for each in nodes]
    edges = list(map(edge, ids, ids[1:])) if edges is None else edges
    return {"start": ids[:1], "nodes": nodes, "edges": edges, **extra}


class Desk:
    """The model answers `SYSTEM#n` to the n-th request with that system message."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.heard = defaultdict(list)
        """System message → the other messages of each request, as (role, text)."""
        server.answer = self._answer

    def _answer(self, request):
        messages = [(each["role"], each["content"]) for each in request["messages"]]
        system = messages.pop(0)[1] if messages[0][0] == "system" else ""
        self.heard[system].append(messages)
        return f"{system}#{len(self.heard[system])}"

    def texts(self, system):
        return [[text for _, text in request] for request in self.heard[system]]

    def write(self, workflow, name="flow.yaml", **top):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(workflow, dict):
            workflow = yaml.safe_dump({**top, "graph": workflow}, sort_keys=False, allow_unicode=True)
        file.write_bytes(workflow if isinstance(workflow, bytes) else workflow.encode())
        return file

    def load(self, workflow, **top):
        """The imported document as it reads back from disk. Its warnings are left in `self.warnings`."""
        document, warnings = import_file(self.write(workflow, **top), self.folder / "flow.graph.json")
        self.warnings = [str(warning) for warning in warnings]
        self.saved = save_document(document).path.read_text(encoding="utf-8")
        return load_document(document.path)

    async def run(self, workflow, answers=None, **top):
        return (await new_run(self.load(workflow, **top), {"message": "task"}, answers=answers).result())["message"]


@pytest.fixture
def desk(tmp_path, monkeypatch, server):
    monkeypatch.setenv("BASE_URL", server.url)
    monkeypatch.setenv("API_KEY", "key-for-tests")
    monkeypatch.setenv("STUDIO_MODEL", "default-model")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return Desk(tmp_path, server)

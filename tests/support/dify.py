"""Writes Dify apps, imports them and runs the result. A node's id is also its title."""

import asyncio
from itertools import pairwise

import pytest
import yaml

from studio.document.storage import load_document, save_document
from studio.exchange.importing import import_file
from tests.support.graphs import new_run

MODEL = {"provider": "openai", "name": "gpt-4o", "mode": "chat", "completion_params": {}}


def node(id, type, inside=None, **data):
    return {"id": id, "data": {"type": type, "title": id, **data}, **({"parentId": inside} if inside else {})}


def start(**kinds):
    variables = [{"variable": name, "type": kind, "required": True} for name, kind in kinds.items()]
    return node("start", "start", variables=variables)


def named(**selectors):
    """Each is written as `node.output`."""
    return [{"variable": name, "value_selector": text.split(".")} for name, text in selectors.items()]


def end(id="end", **selectors):
    return node(id, "end", outputs=named(**selectors))


def answer(text, id="answer", **more):
    return node(id, "answer", answer=text, **more)


def template(id, text, inside=None, **selectors):
    return node(id, "template-transform", inside, template=text, variables=named(**selectors))


def code(id, source, outputs, given=None, **more):
    kinds = {name: {"type": kind} for name, kind in outputs.items()}
    return node(id, "code", code=source, outputs=kinds, variables=named(**given or {}), **more)


def llm(id, *messages, **more):
    prompt = [{"role": role, "text": text} for role, text in messages]
    return node(id, "llm", **{"model": MODEL, "prompt_template": prompt, **more})


def condition(selector, operator, value=""):
    return {"variable_selector": selector.split("."), "comparison_operator": operator, "value": value}


def if_else(id, *conditions, **more):
    return node(id, "if-else", cases=[{"case_id": "true", "logical_operator": "and", "conditions": conditions}], **more)


def app(*nodes, edges=None, mode="workflow", **workflow):
    """`a b, c:true d` is an edge from a to b, and one from c's handle `true` to d. By default, a row."""
    rows = (edges or " ".join(each["id"] for each in nodes)).split(",")
    pairs = [(*a.partition(":")[::2], b.partition(":")[0]) for row in rows for a, b in pairwise(row.split())]
    links = [{"source": a, "sourceHandle": handle or "source", "target": b} for a, handle, b in pairs]
    graph = {"nodes": list(nodes), "edges": links}
    return {"app": {"name": "app", "mode": mode}, "kind": "app", "workflow": {"graph": graph, **workflow}}


def chatflow(*nodes, **more):
    return app(*nodes, mode="advanced-chat", **more)


def write_app(folder, content):
    text = content if isinstance(content, str) else yaml.safe_dump(content, allow_unicode=True)
    (file := folder / "app.yml").write_text(text, encoding="utf-8")
    return file


class Imported:
    def __init__(self, folder, content):
        document, problems = import_file(write_app(folder, content), folder / "app.graph.json")
        self.errors, self.warnings = (
            "\n".join(str(each) for each in problems if each.severity == kind) for kind in ("error", "warning")
        )
        self.saved = save_document(document).path.read_text(encoding="utf-8")
        self.document = load_document(document.path)
        self.types = [each["type"] for key, each in self.document.walk() if key]

    def run(self, fields=None, **options):
        return asyncio.run(new_run(self.document, fields or {}, **options).result())

    def say(self, message):
        return self.run({"message": message}, thread="t", journal=True)["message"]


@pytest.fixture
def imported(tmp_path, default_model):
    return lambda content: Imported(tmp_path, content)

"""Small graphs and edits for the tests of the window."""

import json
from itertools import pairwise

from studio.base.problems import Place
from studio.document.tree import with_config


def step(name, text="x", **more):
    return {"name": name, "type": "set", "config": {"values": {"text": text}}, **more}


def chain(*nodes):
    """The `nodes` and `edges` of a body that runs them in a row."""
    names = ["ENTRY", *(node["name"] for node in nodes), "EXIT"]
    return {"nodes": list(nodes), "edges": [{"from": a, "to": b} for a, b in pairwise(names)]}


def group(name, *nodes, **more):
    return {"name": name, "type": "graph", "config": chain(*nodes), **more}


def module(name, path):
    return {"name": name, "type": "graph", "config": {"source": {"type": "file", "path": path}}}


def set_text(session, key, text, file=None, merge=""):
    document = session.document_of(Place(file))
    session.apply("Set Text", with_config(document, key, {"values": {"text": text}}), merge=merge)


def text_of(session, path):
    return session.fresh_plan().nodes[path].config["values"]["text"]


def text_on_disk(file):
    return json.loads(file.read_text(encoding="utf-8"))["nodes"][0]["config"]["values"]["text"]

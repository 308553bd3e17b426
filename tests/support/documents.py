"""Small documents, and what they do when they run."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from studio.api.runs import new_run
from studio.document.document import Document
from studio.materialize.build import materialize


def document(nodes=(), edges=(), path=None, **keys):
    return Document({"format": 1, "name": "g", **keys, "nodes": list(nodes), "edges": list(edges)}, path)


def edge(source, target, **options):
    return {"from": source, "to": target, **options}


def line(*names):
    return [edge(source, target) for source, target in pairwise(names)]


def calc(name, **compute):
    return {"name": name, "type": "set", "config": {"compute": compute}}


def box(name, nodes, edges=None, kind="graph", **config):
    ports = ("CONTROLLER", "CONTROLLER") if kind == "loop" else ("ENTRY", "EXIT")
    edges = edges or line(ports[0], *(node["name"] for node in nodes), ports[1])
    return {"name": name, "type": kind, "config": {**config, "nodes": nodes, "edges": edges}}


def in_a_row(*nodes, **keys):
    return document(nodes, line("ENTRY", *(node["name"] for node in nodes), "EXIT"), **keys)


def ends(graph, scope=""):
    return [(each["from"], each["to"]) for each in graph.edges(scope)]


def result_of(graph, **fields):
    with ThreadPoolExecutor(1) as pool:  # In the editor's tests, this thread already runs a loop.
        return pool.submit(asyncio.run, new_run(graph, fields).result()).result()


def setting(graph, key):
    """Path below the root → the effective value of a setting, for the nodes that have it."""
    plan = materialize(graph)
    assert plan.errors == []
    return {path.partition(">")[2]: node.config[key] for path, node in plan.nodes.items() if key in node.config}

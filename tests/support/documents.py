"""Small documents, and what they do when they run."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from studio.document.document import Document
from studio.materialize.build import materialize
from tests.support import graphs
from tests.support.graphs import new_run

calc, edge = graphs.calc, graphs.edge


def document(nodes=(), edges=(), path=None, **keys):
    return Document({"format": 1, "name": "g", **keys, "nodes": list(nodes), "edges": list(edges)}, path)


def line(*names):
    return [edge(source, target) for source, target in pairwise(names)]


def box(name, nodes, edges=None, kind="graph", **config):
    return graphs.box(name, kind, nodes, edges or None, **config)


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

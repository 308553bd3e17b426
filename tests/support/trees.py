"""Short ways to write graph files, for tests of what they materialize to."""

import itertools
import json

from studio.document.files import load_document, parse_document
from studio.materialize.build import materialize


def node(name, kind="agent", **config):
    return {"name": name, "type": kind, "config": config}


def use(name, template, **config):
    return {"name": name, "template": template, "config": config}


def row(nodes, first="ENTRY", last="EXIT"):
    names = [first, *(each["name"] for each in nodes), last]
    return [{"from": a, "to": b} for a, b in itertools.pairwise(names)]


def box(name, nodes, kind="graph", **config):
    ports = ("CONTROLLER", "CONTROLLER") if kind == "loop" else ()
    return node(name, kind, **{"nodes": nodes, "edges": row(nodes, *ports), **config})


def template(declaration):
    return {key: value for key, value in declaration.items() if key != "name"}


def include(name, path, **config):
    return node(name, "graph", source={"type": "file", "path": path}, **config)


def graph(nodes, **more):
    return {"format": 1, "name": "g", "nodes": nodes, "edges": row(nodes), **more}


def override(values, **select):
    return {"mode": "override", "set": values, **({"select": select} if select else {})}


def default(values, **select):
    return {**override(values, **select), "mode": "default"}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data), encoding="utf-8")
    return path


def plan(data, folder=None, **options):
    document = load_document(write(folder / "g.graph.json", data)) if folder else parse_document(json.dumps(data))
    return materialize(document, **options)


def sound(data, folder=None, **options):
    made = plan(data, folder, **options)
    assert [str(problem) for problem in made.errors] == []
    return made


def values(made, key):
    """Path below the root → the value of `key`, for the nodes that have one."""
    return {path.partition(">")[2]: each.config[key] for path, each in made.nodes.items() if key in each.config}


def said(made, severity="error"):
    return "\n".join(str(problem) for problem in made.problems if problem.severity == severity)

"""Short ways to write graph files, for tests of what they materialize to."""

import json

from studio.document.storage import load_document, parse_document
from studio.materialize.build import materialize
from tests.support import graphs


def node(name, kind="agent", **config):
    return graphs.node(name, kind, **config)


graph = graphs.graph


def use(name, template, **config):
    return {"name": name, "template": template, "config": config}


def box(name, nodes, kind="graph", **config):
    return graphs.box(name, kind, nodes, **config)


def template(declaration):
    return {key: value for key, value in declaration.items() if key != "name"}


def include(name, path, **config):
    return node(name, "graph", source={"type": "file", "path": path}, **config)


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

"""Points on the canvas for real mouse events, and a check that it shows what the document says."""

import json
from itertools import pairwise

from PySide6.QtCore import QMimeData

from studio.base.names import child_key
from studio.editor.canvas.geometry import route_of
from studio.editor.canvas.spatial import grown
from tests.support.editor import drag, drop

EVERYWHERE = (-1e9, -1e9, 1e9, 1e9)


def at(canvas, x, y):
    return canvas.stage.camera.to_view((x, y))


def body(canvas, name):
    return at(canvas, *canvas.stage.scene.nodes[name].centre)


def outlet(canvas, name):
    return at(canvas, *canvas.stage.scene.nodes[name].outlet)


def inlet(canvas, name):
    return at(canvas, *canvas.stage.scene.nodes[name].inlet)


def along(canvas, index, share=0.5):
    scene = canvas.stage.scene
    return at(canvas, *route_of(scene.edges[index], scene.node_index).path.pointAtPercent(share).toTuple())


def look(canvas, name):
    return canvas.stage.looks.of(canvas.stage.scene.nodes[name])


def wire(canvas, source, target):
    drag(canvas, outlet(canvas, source), body(canvas, target))


def drop_node(canvas, point, **node):
    """Drop a node as the palette would."""
    mime = QMimeData()
    mime.setData("application/x-studio-node", json.dumps({"format": 1, "name": "piece", "nodes": [node]}).encode())
    return drop(canvas, mime, point)


def chain(*names):
    return [{"from": source, "to": target} for source, target in pairwise(names)]


def pairs(session, scope=""):
    return [(edge["from"], edge["to"]) for edge in session.document.edges(scope)]


def assert_agrees(canvas):
    session, scene = canvas.session, canvas.stage.scene
    body = session.container.body
    document, scope = session.document_of(body.nodes_place), body.nodes_place.declaration
    edges = document.edges(body.edges_place.declaration)
    written = {node["name"]: node for node in document.nodes(scope)}
    assert {name: node.spec for name, node in scene.nodes.items() if node.role == "node"} == written
    assert [(edge.index, edge.spec) for edge in scene.edges] == list(enumerate(edges))
    ports, ends = {session.container.kind.start, *session.container.kind.ends}, set()
    for edge in scene.edges:
        assert (edge.source, edge.target) == (scene.nodes[edge.spec["from"]], scene.nodes[edge.spec["to"]])
        assert edge in scene.edge_index.within((*edge.source.outlet, *edge.source.outlet))
        assert (scene.lines[edge].p1().toTuple(), scene.lines[edge].p2().toTuple()) == (
            edge.source.outlet,
            edge.target.inlet,
        )
        ends |= {edge.source.name, edge.target.name}
    assert set(scene.nodes) == {*written, *ports, *ends} == set(scene.blocks)
    for name, node in scene.nodes.items():
        assert (node.x, node.y) == (document.position(child_key(scope, name)) or scene.implied[name])
        assert (node.x, node.y) == scene.blocks[name].topLeft().toTuple()
        assert node in scene.node_index.within(grown(node.box, -1, -1))
        assert set(node.edges) == {edge for edge in scene.edges if node in (edge.source, edge.target)}
    assert set(scene.node_index.within(EVERYWHERE)) == set(scene.nodes.values())
    assert set(scene.edge_index.within(EVERYWHERE)) == set(scene.edges) == set(scene.lines)
    notes = {key: (note["text"], *note["at"]) for key, note in document.notes(scope).items()}
    assert {key: (note.text, note.x, note.y) for key, note in scene.notes.items()} == notes
    assert {node.name for node in canvas.stage.nodes if node.role == "node"} == set(session.selection.nodes)

"""Points on the canvas for real mouse events, and a check that it shows what the document says."""

import json
from itertools import pairwise

import pytest
from PySide6.QtCore import QMimeData

from studio.base.names import child_key
from studio.editor.canvas.frames import buttons
from studio.editor.canvas.geometry import route_of
from studio.editor.canvas.spatial import grown, union
from studio.exchange.layout import size_of
from tests.support.editor import drag, drop

EVERYWHERE = (-1e9, -1e9, 1e9, 1e9)


def at(canvas, x, y):
    return canvas.stage.lens.to_view((x, y))


def find(canvas, name):
    """The level and item of `name` in the container that is worked in or one around it, or of `>a>b` from the top."""
    *way, last = name.split(">")
    level = canvas.stage.top
    for each in way[1:]:
        level = level.inner[each]
    level = level if way else next(each for each in canvas.stage.level.outward() if last in each.scene.nodes)
    return level, level.scene.nodes[last]


def spot(canvas, name, of):
    level, node = find(canvas, name)
    return level.lens(canvas.stage.camera).to_view(of(node))


def body(canvas, name):
    """The middle of a card, or the title of a frame."""
    return spot(canvas, name, lambda node: (node.x + 90, node.y + 27) if node.frame else node.centre)


def outlet(canvas, name):
    return spot(canvas, name, lambda node: node.outlet)


def inlet(canvas, name):
    return spot(canvas, name, lambda node: node.inlet)


def button(canvas, name, which):
    def middle(node):
        left, top, right, bottom = buttons(node.width, is_open=bool(node.frame), has_picker=True)[which]
        return node.x + (left + right) / 2, node.y + (top + bottom) / 2

    return spot(canvas, name, middle)


def along(canvas, index, share=0.5):
    scene = canvas.stage.scene
    return at(canvas, *route_of(scene.edges[index], scene.node_index).path.pointAtPercent(share).toTuple())


def look(canvas, name):
    level, node = find(canvas, name)
    return level.looks.of(node)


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
    session, stage = canvas.session, canvas.stage
    assert (stage.top.location, stage.level.location) == (session.focus, session.location)
    assert {node.name for node in stage.nodes if node.role == "node"} == set(session.selection.nodes)
    for level in stage.top.walk():
        if not level.scene.contents.locked:
            assert_level_agrees(session, level)


def assert_level_agrees(session, level):
    scene, body = level.scene, level.container.body
    document, scope = session.document_of(body.nodes_place), body.nodes_place.declaration
    edges = document.edges(body.edges_place.declaration)
    written = {node["name"]: node for node in document.nodes(scope)}
    assert {name: node.spec for name, node in scene.nodes.items() if node.role == "node"} == written
    assert [(edge.index, edge.spec) for edge in scene.edges] == list(enumerate(edges))
    ports, ends = set(scene.contents.ports), set()
    for edge in scene.edges:
        assert (edge.source, edge.target) == (scene.nodes[edge.spec["from"]], scene.nodes[edge.spec["to"]])
        assert edge in scene.edge_index.within((*edge.start, *edge.start))
        assert (scene.lines[edge].p1().toTuple(), scene.lines[edge].p2().toTuple()) == (
            edge.start,
            edge.tip,
        )
        ends |= {edge.source.name, edge.target.name}
    assert set(scene.nodes) == {*written, *ports, *ends} == set(scene.blocks)
    for name, node in scene.nodes.items():
        if not node.docked:
            x, y = scene.room.shown(document.position(child_key(scope, name)) or scene.implied[name], size_of(name))
            assert node.inlet == pytest.approx((x, y + size_of(name)[1] / 2))
        assert node.frame == (level.inner[name].extent if name in level.inner else None)
        assert not scene.framed or union([scene.box, grown(node.box, -0.01, -0.01)]) == scene.box
        assert (node.x, node.y) == scene.blocks[name].topLeft().toTuple()
        assert node in scene.node_index.within(grown(node.box, -1, -1))
        assert set(node.edges) == {edge for edge in scene.edges if node in (edge.source, edge.target)}
    assert set(scene.node_index.within(EVERYWHERE)) == set(scene.nodes.values())
    assert set(scene.edge_index.within(EVERYWHERE)) == set(scene.edges) == set(scene.lines)
    notes = {key: (note["text"], *scene.room.shown(note["at"])) for key, note in document.notes(scope).items()}
    assert {key: (note.text, note.x, note.y) for key, note in scene.notes.items()} == notes

"""Mermaid, SVG and PNG."""

import random
import re
import struct
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest

from studio.document.document import Document
from studio.exchange.diagram.geometry import arrangement_of
from studio.exchange.export import export
from studio.user.plans import plan_of

MARKUP = '"]--><b>&`评审\x07'
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def exported(tmp_path):
    inner = [{"name": "end", "title": MARKUP, "type": "agent", "config": {"instructions": MARKUP}}]
    edges = [{"from": "CONTROLLER", "to": "end"}, {"from": "end", "to": "CONTROLLER", "when": "a < '|'"}]
    nodes = [{"name": "rounds", "type": "loop", "config": {"nodes": inner, "edges": edges}}]
    outer = [{"from": "ENTRY", "to": "rounds", "keys": ["task"]}, {"from": "rounds", "to": "EXIT"}]

    def write(to, more=()):
        data = {"format": 1, "name": "g", "nodes": [*nodes, *more], "edges": outer}
        write.warnings = export(Document(data), to, tmp_path / "picture")
        return (tmp_path / "picture").read_bytes()

    return write


def test_mermaid_nests_containers_and_holds_markup_as_text(exported):
    text = exported("mermaid").decode()
    assert re.search(r'subgraph n3\["rounds.*\n.*\n.*CONTROLLER.*\n.*评审(.*\n){3}    end\n', text)
    assert 'n1 -->|"task"| n3' in text
    assert "#34;#93;--#62;#60;b#62;#38;#96;评审<br>" in text and "if a #60; #39;#124;#39;" in text


def test_svg_holds_markup_as_text(exported):
    picture = ElementTree.fromstring(exported("svg"))
    texts = [each.text for each in picture.iter(f"{SVG}text")]
    assert texts.count(MARKUP[:-1]) == 2 and {"rounds", "CONTROLLER", "task", "if a < '|'"} <= set(texts)


def test_png_is_the_svg_at_twice_its_size(exported):
    picture, png = ElementTree.fromstring(exported("svg")), exported("png")
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">II", png[16:24]) == (2 * int(picture.get("width")), 2 * int(picture.get("height")))


def test_a_graph_with_faults_is_drawn_with_a_warning(exported):
    assert b"martian" in exported("svg", [{"name": "odd", "type": "martian"}])
    assert [warning.severity for warning in exported.warnings if "martian" in warning.message] == ["warning"]


@pytest.mark.parametrize("seed", range(30))
def test_boxes_never_overlap_and_edges_go_around_them(seed):
    dice = random.Random(seed)
    names = [f"n{index}" for index in range(dice.randint(2, 14))]
    body = {"nodes": [{"name": "a", "type": "set"}], "edges": [{"from": "ENTRY", "to": "a"}]}
    nodes = [{"name": name, **dice.choice([{"type": "set"}, {"type": "graph", "config": body}])} for name in names]
    pairs = dict.fromkeys(tuple(dice.sample(names, 2)) for _ in range(2 * len(names)))
    data = {"format": 1, "name": "g", "nodes": nodes, "edges": [{"from": a, "to": b} for a, b in pairs]}
    whole = arrangement_of(plan_of(Document(data)).root.body)

    def overlap(box, left, top, right, bottom):
        return left < box.right and box.x < right and top < box.y + box.height and box.y < bottom

    assert not [a for a, b in combinations(whole.boxes, 2) if overlap(a, b.x, b.y, b.right, b.y + b.height)]
    for wire in whole.wires:
        points = wire.points
        if len(points) == 2:
            (x1, y1), (x2, y2) = points
            shares = [(t**3 - 1.5 * t * t + 1.5 * t, t * t * (3 - 2 * t)) for t in (step / 64 for step in range(65))]
            points = [(x1 + (x2 - x1) * across, y1 + (y2 - y1) * down) for across, down in shares]
        for (x1, y1), (x2, y2) in pairwise(points):
            assert not [box for box in whole.boxes if overlap(box, min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))]

"""Named exits, shaded cycles, and repainting no more than an edit changed."""

import random

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QRegion

from studio import edits
from studio.base.problems import StudioError
from studio.editor.canvas.cards import _shortened
from tests.support.canvas import assert_agrees, body, chain, inlet, look, pairs, spot
from tests.support.editor import drag, pump, settle
from tests.support.graphs import node


def socket(canvas, name, label):
    return spot(
        canvas, name, lambda item: item.socket(next(way for way in item.ways_out if way and way.label == label))
    )


def fan(open_graph, canvas, first, edges=()):
    layout = {"ENTRY": [-250, 20], first["name"]: [0, 0], "a": [320, -140], "b": [320, 0], "c": [320, 140]}
    session = open_graph(nodes=[first, *(node(name, "set") for name in "abc")], edges=list(edges), layout=layout)
    canvas.fit()
    return session


def test_an_approval_is_wired_from_its_choices_and_its_error(open_graph, canvas):
    session = fan(open_graph, canvas, node("ask", "barrier", choices=["approve", "reject"]))
    drag(canvas, socket(canvas, "ask", "approve"), body(canvas, "a"))
    drag(canvas, inlet(canvas, "b"), socket(canvas, "ask", "reject"))
    drag(canvas, socket(canvas, "ask", "error"), body(canvas, "c"))
    assert list(session.document.edges("")) == [
        {"from": "ask", "to": "a", "choice": "approve"},
        {"from": "ask", "to": "b", "choice": "reject"},
        {"from": "ask", "to": "c", "on": "error"},
    ]
    assert len({edge.start for edge in canvas.stage.scene.edges}) == 3 and look(canvas, "ask").catches
    session.apply("More", edits.set_config(session.document, "ask", "choices", ["ask again", "approve", "reject"]))
    assert canvas.stage.scene.nodes["ask"].height > 90
    assert_agrees(canvas)


def test_a_route_moves_with_its_exit_and_otherwise_sets_the_default(open_graph, canvas):
    session = fan(open_graph, canvas, node("s", "switch", routes=[{"to": "a", "when": "n > 1"}]), chain("s", "a"))
    drag(canvas, socket(canvas, "s", "n > 1"), body(canvas, "b"))
    drag(canvas, socket(canvas, "s", "otherwise"), body(canvas, "c"))
    assert session.document.config("s") == {"routes": [{"to": "b", "when": "n > 1"}], "default": "c"}
    assert pairs(session) == [("s", "b"), ("s", "c")]
    drag(canvas, socket(canvas, "s", "otherwise"), body(canvas, "b"))
    assert pairs(session) == [("s", "b")] and session.document.config("s")["default"] == "b"


@pytest.mark.parametrize(
    ("out", "back", "ending"),
    [
        ({"when": "score > 8"}, {}, "until score > 8"),
        ({"on": "error"}, {}, "until b fails"),
        ({}, {"when": "score < 8"}, "while score < 8"),
        ({}, {}, "no edge ends it before round 100"),
    ],
)
def test_a_cycle_is_shaded_with_what_ends_it(open_graph, canvas, out, back, ending):
    wiring = [*chain("ENTRY", "s", "a", "b"), {"from": "b", "to": "a", **back}, {"from": "b", "to": "c", **out}]
    fan(open_graph, canvas, node("s", "set"), [*wiring, {"from": "c", "to": "s", "trigger": False}])
    ((cycle, _),) = canvas.stage.top.groups()
    assert (cycle.members, cycle.ending) == (("a", "b"), ending)


class Painted(QObject):
    def __init__(self, canvas):
        super().__init__(canvas)
        self.region = QRegion()
        canvas.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.region += event.region()
        return False


@pytest.mark.parametrize("seed", range(3))
def test_an_edit_repaints_little_and_all_that_changed(open_graph, canvas, seed):
    rng, names = random.Random(seed), [f"n{n}" for n in range(12)]
    layout = {name: [n % 4 * 310, n // 4 * 140] for n, name in enumerate(names)}
    session = open_graph(nodes=[node(name, "set") for name in names], edges=chain(*names), layout=layout)
    settle(session)
    canvas.zoom_by((0.5, 0.7, 1)[seed] / canvas.stage.camera.zoom)
    painted, partial = Painted(canvas), 0
    for _ in range(12):
        document, (one, other) = session.document, sorted(rng.sample(names, 2), key=names.index)
        index = rng.randrange(len(document.edges("")))
        pump(5)
        shown, painted.region = canvas.grab().toImage(), QRegion()
        try:
            match rng.randrange(4):
                case 0:
                    document = edits.move_nodes(document, {one: [at + rng.choice((-30, 40)) for at in layout[one]]})
                case 1:
                    document = edits.update_edge(document, "", index, {"when": "draft == 'a long condition to show'"})
                case 2:
                    document = edits.remove_edges(document, "", [index])
                case 3:
                    document = edits.add_edge(document, "", one, other, {"on": "error"})
        except StudioError:
            continue
        session.apply("Edit", document)
        pump(5)
        untouched = QRegion(canvas.rect()) - painted.region - QRegion(canvas.minimap.geometry())
        now = canvas.grab().toImage()
        assert all(shown.copy(rect) == now.copy(rect) for rect in untouched)
        partial += not untouched.isEmpty()
    assert partial > 6


def test_long_titles_that_differ_only_at_their_ends_do_not_read_alike_from_afar(canvas):
    titles = [f"Test Modification Phase Prompt for {whom}" for whom in ("User", "Assistant")]
    assert [_shortened(title, 184, 3, 21)[-1].split()[-1] for title in titles] == ["User", "Assistant"]

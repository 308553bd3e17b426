import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QNativeGestureEvent, QPointingDevice, QWheelEvent
from PySide6.QtWidgets import QApplication

from tests.support.canvas import along, at, body, chain, drop_node, inlet, outlet, pairs, wire
from tests.support.editor import (
    click,
    context_menu,
    double_click,
    drag,
    hover,
    pick,
    press,
    pump,
    type_text,
    wait_until,
)

KEYS = Qt.KeyboardModifier
LINE = [("ENTRY", "a"), ("a", "b"), ("b", "EXIT")]


def wheel(canvas, point, angle, pixels=(0, 0), keys=KEYS.NoModifier):
    phase, none = Qt.ScrollPhase.NoScrollPhase, Qt.MouseButton.NoButton
    QApplication.sendEvent(canvas, QWheelEvent(point, point, QPoint(*pixels), QPoint(*angle), none, keys, phase, False))


def test_a_graph_is_drawn_from_nothing_by_dropping_and_wiring(canvas, show):
    session = show()
    assert drop_node(canvas, at(canvas, 280, 45), name="critic", type="agent")
    assert drop_node(canvas, at(canvas, 540, 45), name="critic", type="agent")
    for source, target in (("ENTRY", "critic"), ("critic", "critic2"), ("critic2", "EXIT")):
        wire(canvas, source, target)
    assert pairs(session) == [("ENTRY", "critic"), ("critic", "critic2"), ("critic2", "EXIT")]
    assert [list(node["config"]["outputs"]) for node in session.document.nodes()] == [["critic"], ["critic2"]]
    assert session.document.position("critic") == (180, 0)
    assert not session.plan.errors


def test_a_wire_can_be_drawn_backwards_from_an_inlet(canvas, line):
    drag(canvas, inlet(canvas, "c"), body(canvas, "ENTRY"))
    assert pairs(line)[-1] == ("ENTRY", "c")


@pytest.mark.parametrize(("target", "reason"), [("b", "already leads to b"), ("ENTRY", "cannot lead to ENTRY")])
def test_an_illegal_connection_says_why_during_the_drag(canvas, line, target, reason):
    hints = []
    drag(
        canvas,
        outlet(canvas, "a"),
        body(canvas, target),
        before_release=lambda: hints.append(canvas.pointer.gesture.hint),
    )
    assert hints[0].refused and reason in hints[0].text
    assert not line.modified


def test_a_slip_on_a_socket_draws_nothing(canvas, line):
    drag(canvas, outlet(canvas, "a"), outlet(canvas, "a") + QPointF(-8, 2))
    assert not line.modified and canvas.hasFocus()


def test_a_wire_let_go_on_empty_canvas_adds_a_connected_node_in_one_step(canvas, line):
    drag(canvas, outlet(canvas, "c"), at(canvas, 600, 295))
    type_text("barrier\n")
    assert pairs(line)[-1] == ("c", "barrier")
    assert line.document.position("barrier") == (600, 250)
    press("Ctrl+Z")
    assert not line.modified


def test_an_edge_is_replugged_by_its_nearer_end_and_keeps_its_settings(canvas, show):
    session = show(
        nodes=[{"name": name, "type": "set"} for name in "abc"], edges=[{"from": "a", "to": "b", "keys": ["x"]}]
    )
    drag(canvas, along(canvas, 0, 0.85), body(canvas, "c"))
    assert session.document.edges() == [{"from": "a", "to": "c", "keys": ["x"]}]
    drag(canvas, along(canvas, 0, 0.2), body(canvas, "b"))
    assert session.document.edges() == [{"from": "b", "to": "c", "keys": ["x"]}]


def test_a_socket_starts_a_new_edge_even_while_one_of_its_edges_is_selected(canvas, line):
    click(canvas, along(canvas, 1))
    wire(canvas, "a", "c")
    assert pairs(line) == [*LINE, ("a", "c")]


def test_an_edge_let_go_over_nothing_stays(canvas, line):
    drag(canvas, along(canvas, 1, 0.8), at(canvas, 700, 300))
    assert not line.modified


def test_a_node_dragged_onto_an_edge_is_inserted(canvas, line):
    drag(canvas, body(canvas, "c"), along(canvas, 1))
    assert set(pairs(line)) == {("ENTRY", "a"), ("a", "c"), ("c", "b"), ("b", "EXIT")}
    assert len(line.undo_stack.done) == 1


def test_a_node_dropped_from_the_palette_onto_an_edge_is_inserted(canvas, line):
    drop_node(canvas, along(canvas, 1), name="d", type="set")
    assert {("a", "d"), ("d", "b")} < set(pairs(line)) and ("a", "b") not in pairs(line)


def test_inserting_into_a_short_edge_pushes_what_follows_aside(canvas, line):
    drop_node(canvas, along(canvas, 0), name="d", type="set")
    entry, d, a, b = (canvas.stage.scene.nodes[name].box for name in ("ENTRY", "d", "a", "b"))
    assert entry[2] < d[0] < d[2] < a[0] < a[2] < b[0]
    assert line.document.position("c") == (240, 250)


def test_a_band_selects_and_the_selection_moves_on_the_grid_in_one_step(canvas, line):
    drag(canvas, at(canvas, 200, -60), at(canvas, 300, 300))
    assert set(line.selection.nodes) == {"a", "c"}
    drag(canvas, body(canvas, "a"), body(canvas, "a") + QPointF(43, 108))
    assert (line.document.position("a"), line.document.position("c")) == ((280, 110), (280, 360))
    assert len(line.undo_stack.done) == 1


def test_a_node_snaps_into_line_with_its_neighbour(canvas, show):
    session = show(nodes=[{"name": name, "type": "set"} for name in "ab"], layout={"a": [0, 3], "b": [400, 200]})
    drag(canvas, body(canvas, "b"), at(canvas, 500, 53))
    assert session.document.position("b") == (400, 3)


def test_escape_cancels_a_drag(canvas, line):
    drag(canvas, body(canvas, "a"), at(canvas, 500, 200), before_release=lambda: press("Esc"))
    assert not line.modified and line.selection.nodes == ("a",)


def test_clicks_select_nodes_and_edges_and_delete_removes_them(canvas, line):
    click(canvas, body(canvas, "c"))
    click(canvas, body(canvas, "a"), modifiers=KEYS.ShiftModifier)
    click(canvas, body(canvas, "EXIT"), modifiers=KEYS.ShiftModifier)
    click(canvas, along(canvas, 2), modifiers=KEYS.ShiftModifier)
    click(canvas, body(canvas, "a"), modifiers=KEYS.ControlModifier)
    assert (line.selection.nodes, line.selection.edges) == (("c",), (2,))
    press("Delete")
    assert list(line.document.node_indexes()) == ["a", "b"] and pairs(line) == LINE[:2]


def test_a_node_is_dragged_into_a_container_and_moved_out_again(window, canvas, show):
    inside = {"nodes": [{"name": "x", "type": "set"}], "edges": chain("ENTRY", "x", "EXIT")}
    nodes = [{"name": "a", "type": "set"}, {"name": "box", "type": "graph", "config": inside}]
    session = show(nodes=nodes, edges=chain("ENTRY", "a", "box", "EXIT"))
    drag(canvas, body(canvas, "a"), body(canvas, "box"))
    assert set(pairs(session, "box")) == {("ENTRY", "a"), ("a", "x"), ("x", "EXIT")}
    double_click(canvas, body(canvas, "box"))
    assert session.container.name == "box" and session.focus == session.location
    pick(context_menu(canvas, body(canvas, "a")), window.commands["graph.move_out"].text())
    assert session.container is session.plan.root and session.selection.nodes == ("a",)
    assert set(pairs(session)) == {("ENTRY", "a"), ("a", "box"), ("box", "EXIT")}


def test_a_context_menu_acts_on_what_it_was_opened_on(canvas, line):
    click(canvas, body(canvas, "a"))
    pick(context_menu(canvas, along(canvas, 2)), "Delete")
    assert pairs(line) == LINE[:2]


def test_a_note_is_written_moved_and_resized(canvas, line):
    hover(canvas, at(canvas, 600, 200))
    pick(context_menu(canvas, at(canvas, 600, 200)), "Add Note")
    type_text("check 评审")
    press("Esc")
    drag(canvas, at(canvas, 650, 250), at(canvas, 700, 270))
    drag(canvas, at(canvas, 864, 324), at(canvas, 950, 380))
    assert list(line.document.notes().values()) == [{"text": "check 评审", "at": [650, 220], "size": [300, 160]}]
    assert len(line.undo_stack.done) == 4


def test_the_wheel_and_a_pinch_zoom_about_the_pointer_and_two_fingers_pan(canvas, line):
    camera, point = canvas.stage.camera, body(canvas, "b")
    wheel(canvas, point, (0, 120))
    assert camera.zoom == pytest.approx(1.2)
    kind, device = Qt.NativeGestureType.ZoomNativeGesture, QPointingDevice.primaryPointingDevice()
    QApplication.sendEvent(canvas, QNativeGestureEvent(kind, device, 2, point, point, point, -0.5, QPointF()))
    assert camera.zoom == pytest.approx(0.6)
    assert body(canvas, "b").toTuple() == pytest.approx(point.toTuple())
    wheel(canvas, point, (14, -22), (7, -11))
    assert body(canvas, "b").toTuple() == pytest.approx((point + QPointF(7, -11)).toTuple())
    assert camera.zoom == pytest.approx(0.6)


def test_the_minimap_appears_when_needed_and_goes_where_it_is_clicked(canvas, line):
    pump(250)
    assert not canvas.minimap.isVisible()
    drag(canvas, QPointF(1200, 300), QPointF(100, 300), Qt.MouseButton.MiddleButton)
    wait_until(canvas.minimap.isVisible)
    assert body(canvas, "a").x() < 0
    click(canvas.minimap)
    assert canvas.rect().contains(body(canvas, "a").toPoint())


def test_a_drag_past_the_border_scrolls_the_view(canvas, line):
    before = canvas.stage.camera.x
    edge = QPointF(canvas.width() - 1, body(canvas, "c").y())
    drag(
        canvas, body(canvas, "c"), edge, before_release=lambda: wait_until(lambda: canvas.stage.camera.x < before - 10)
    )
    assert line.document.position("c")[0] + 100 > edge.x() - before

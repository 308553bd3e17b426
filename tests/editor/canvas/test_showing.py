import random
from itertools import product

import pytest
from PySide6.QtCore import QPoint, QPointF, QRect

from studio import edits
from studio.document.tree import with_root
from studio.editor.canvas import tooltips as words
from studio.editor.canvas.geometry import route_of
from studio.editor.canvas.sight import Detail
from studio.editor.canvas.spatial import SpatialIndex, spanning
from studio.editor.kit import theme
from studio.editor.sessions.run_marks import NodeView
from tests.support.canvas import along, assert_agrees, at, body, chain, look, pairs, wire
from tests.support.editor import choose_file, click, drag, press, pump, settle, wait_until


def sets(*names):
    return [{"name": name, "type": "set"} for name in names]


def pixel(canvas, point):
    return canvas.grab().toImage().pixelColor(point.toPoint())


def is_as_if_drawn_afresh(window, canvas):
    area = QRect(canvas.mapTo(window, QPoint()), canvas.size())
    on_screen, fresh = window.screen().grabWindow(window.winId()).toImage().copy(area), canvas.grab().toImage()
    points = () if on_screen == fresh else product(range(0, canvas.width(), 5), range(0, canvas.height(), 5))
    return all(abs(on_screen.pixelColor(*at).lightness() - fresh.pixelColor(*at).lightness()) < 12 for at in points)


def nodes_crossed(scene, edge):
    path = route_of(edge, scene.node_index).path
    points = (path.pointAtPercent(step / 200).toTuple() for step in range(2, 200))
    return {node.name for point in points if (node := scene.node_at(point))}


def test_a_file_without_positions_is_laid_out_and_stays_unchanged(canvas, show):
    session = show(nodes=sets("a", "b"), edges=chain("ENTRY", "a", "b", "EXIT"))
    shown = {name: (node.x, node.y) for name, node in canvas.stage.scene.nodes.items()}
    assert sorted(shown, key=shown.get) == ["ENTRY", "a", "b", "EXIT"] and not session.modified
    drag(canvas, body(canvas, "a"), body(canvas, "a") + QPointF(0, 200))
    assert all(session.document.position(name) == shown[name] for name in ("ENTRY", "b", "EXIT"))


def test_a_card_shows_title_template_model_fields_and_badges(canvas, show):
    critic = {"type": "agent", "config": {"model": {"$shared": "fast"}, "outputs": ["review"]}}
    session = show(
        resources={"fast": {"type": "openai", "model_name": "m"}},
        templates={"Critic": critic},
        nodes=[{"name": "c", "title": "评审", "template": "Critic"}, {"name": "odd", "type": "nonesuch"}],
        edges=chain("ENTRY", "c", "odd", "EXIT"),
        rules=[{"mode": "override", "set": {"instructions": "Be brief."}}],
    )
    session.overlay.set_breakpoints(["demo>c"])
    session.overlay.set_pins({"demo>c": True})
    said = words.describe(canvas.stage.level, canvas.stage.scene.nodes["c"]).splitlines()
    assert said[:4] == ["评审", "c · Agent · Critic", "Model: fast", "Writes: review"]
    assert said[4:7] == ["Set by rule 1: instructions", "Breakpoint", "Pinned output, now stale"]
    assert look(canvas, "odd").badges[0].color == "error"


def test_a_run_lights_up_nodes_and_edges_and_streams_text(canvas, line):
    border, edge = at(canvas, 340, 0), along(canvas, 1)
    before = pixel(canvas, edge)
    line.overlay.update({"demo>a": NodeView("running", "The")})
    assert pixel(canvas, border) == theme.color("running")
    line.overlay.update({"demo>a": NodeView("running", "The risks")})
    wait_until(lambda: look(canvas, "a").text == "The risks")
    line.overlay.update({"demo>a": NodeView("done", detail="1.2 s", reused=True)}, [("demo", 1)])
    assert (look(canvas, "a").status, look(canvas, "a").detail) == ("done", "reused · 1.2 s")
    assert pixel(canvas, edge).hue() == pytest.approx(theme.color("success").hue(), abs=5)
    line.overlay.replace({})
    assert pixel(canvas, edge) == before and not look(canvas, "a").status


def test_every_one_of_many_streaming_cards_gets_its_turn(canvas, show):
    names = [f"n{number}" for number in range(16)]
    session = show(nodes=sets(*names))
    for text in ("first", "second"):
        session.overlay.update({f"demo>{name}": NodeView("running", text) for name in names})
        pump()
    wait_until(lambda: all(look(canvas, name).text == "second" for name in names))


def test_a_container_shows_what_happens_inside_and_the_matches_that_it_holds(canvas, show):
    session = show(nodes=[{"name": "box", "type": "loop", "config": {"nodes": sets("x", "y")}}, *sets("box2")])
    session.highlight(["demo>box>x", "demo>box>y", "demo>box2"])
    assert [(look(canvas, name).matches, look(canvas, name).lit) for name in ("box", "box2")] == [(2, False), (0, True)]
    session.overlay.update(
        {"demo>box": NodeView("running", detail="pass 2/3"), "demo>box>x": NodeView("running", "Hi")}
    )
    assert look(canvas, "box").text == "x\nHi"
    session.overlay.update({"demo>box>y": NodeView("paused")})
    assert look(canvas, "box").status == "paused"
    session.enter("demo>box")
    assert look(canvas, "CONTROLLER").subtitle == "pass 2/3"


def test_edges_are_labelled_with_keys_conditions_and_routes(canvas, show):
    switch = {"name": "s", "type": "switch", "config": {"routes": [{"to": "a", "when": "n > 1"}], "default": "b"}}
    edges = [
        *chain("s", "a"),
        *chain("s", "b"),
        {"from": "a", "to": "b", "keys": {"x": ""}, "when": "ok", "on": "error"},
    ]
    show(nodes=[switch, *sets("a", "b")], edges=edges)
    labels = [canvas.stage.looks.label(edge) for edge in canvas.stage.scene.edges]
    assert labels == [("", "n > 1", ""), ("", "otherwise", ""), ("on error", "ok", "x")]


def test_back_edges_and_shortcuts_go_around_nodes_even_after_a_move(canvas, show):
    layout = {"a": [0, 0], "b": [310, 0], "c": [620, 0], "d": [310, 300]}
    session = show(nodes=sets(*layout), edges=[*chain("a", "b", "c", "a", "c"), *chain("b", "b")], layout=layout)
    scene = canvas.stage.scene
    assert not any(nodes_crossed(scene, edge) for edge in scene.edges)
    session.apply("Move", edits.move_nodes(session.document, {"d": (310, 125)}))
    assert not any(nodes_crossed(scene, edge) for edge in scene.edges)


def test_a_data_only_self_edge_is_a_badge_that_can_be_selected(canvas, show):
    session = show(nodes=sets("a"), edges=[{"from": "a", "to": "a", "trigger": False}], layout={"a": [0, 0]})
    assert look(canvas, "a").memory
    click(canvas, at(canvas, 40, -2))
    assert session.selection.edges == (0,)
    press("Delete")
    assert not look(canvas, "a").memory


def test_an_edge_with_a_missing_end_is_shown_and_can_be_mended(canvas, show):
    session = show(nodes=sets("a"), edges=chain("ENTRY", "a", "gone"))
    assert look(canvas, "gone").role == "missing"
    drag(canvas, along(canvas, 1, 0.8), body(canvas, "EXIT"))
    assert pairs(session)[1] == ("a", "EXIT") and "gone" not in canvas.stage.scene.nodes


def test_a_template_that_is_one_node_has_nothing_to_edit(canvas, show):
    session = show(templates={"One": {"type": "set"}})
    session.open_template("One")
    press("Tab", "N", "L", "F", "Ctrl+A", "Delete", "Right")
    assert not canvas.stage.scene.nodes and not session.modified


def test_a_body_that_is_not_in_a_file_is_shown_but_not_edited(window, canvas, show):
    inner = {"format": 1, "name": "inner", "nodes": sets("x"), "edges": chain("ENTRY", "x", "EXIT")}
    session = show(nodes=[{"name": "box", "type": "graph", "config": {"source": {"type": "inline", "graph": inner}}}])
    told = []
    window.workspace.notified.connect(lambda text, _: told.append(text))
    session.enter("demo>box")
    assert [edge.target.name for edge in canvas.stage.scene.edges] == ["x", "EXIT"]
    press("Ctrl+A", "Delete")
    assert "cannot be edited" in told[0] and not session.modified


def test_saving_under_another_name_moves_nothing(canvas, show, tmp_path):
    session = show(nodes=sets("a", "b"), edges=chain("ENTRY", "a", "EXIT"))
    wire(canvas, "a", "b")
    before = body(canvas, "b")
    press("Ctrl+Shift+S")
    choose_file(tmp_path / "other.graph.json")
    wait_until(lambda: session.path.name == "other.graph.json")
    assert body(canvas, "b") == before and not session.modules


def test_each_tab_and_container_remembers_its_view(window, canvas, show):
    first = show(nodes=[{"name": "box", "type": "graph"}])
    press("Ctrl+-")
    point = body(canvas, "box")
    first.enter("demo>box")
    first.leave()
    show(file="other.graph.json")
    window.workspace.activate(first)
    assert body(canvas, "box") == point


def test_an_edit_to_a_large_graph_shows_at_once_and_leaves_other_items_alone(canvas, show):
    names = [f"n{number}" for number in range(600)]
    session = show(nodes=sets(*names), edges=chain("ENTRY", *names, "EXIT"))
    scene = canvas.stage.scene
    assert canvas.detail is Detail.BLOCKS
    nodes, edges = dict(scene.nodes), list(scene.edges)
    session.reveal("demo>n300")
    assert canvas.detail is Detail.FULL and canvas.rect().contains(body(canvas, "n300").toPoint())
    press("Ctrl+D")
    assert not session.plan_is_current or "demo>n600" in session.plan.nodes
    assert look(canvas, "n600").subtitle == "set"
    assert_agrees(canvas)
    settle(session)
    assert nodes.items() < scene.nodes.items() and scene.edges == edges


def test_a_rough_frame_is_mended_once_the_view_rests(canvas, line):
    canvas.zoom_by(0.8)
    canvas.renderer.pictures.clear()  # With no old picture to fall back on, nothing is drawn roughly.
    sharp = canvas.grab().toImage()
    for factor in (0.5, 2):
        canvas.zoom_by(factor, canvas.middle)
        canvas.repaint()
    wait_until(lambda: canvas.grab().toImage() == sharp)


def test_panning_streaming_and_editing_patch_the_picture_without_leaving_traces(window, canvas, line):
    canvas.pan(-400, 0)
    wait_until(canvas.minimap.isVisible)
    for step in ((-30, -17), (12, 40), (-90, 0)):
        line.overlay.update({"demo>b": NodeView("running", f"moved by {step} " * 3)})
        canvas.pan(*step)
        pump(70)
    wait_until(lambda: "-90" in look(canvas, "b").text and not canvas.moment().hurried)

    line.apply("Edit", edits.set_field(line.document, "b", "title", "WWWWWWWWWW"))

    pump(50)
    wait_until(lambda: is_as_if_drawn_afresh(window, canvas))


def test_an_edit_repaints_all_that_it_changes_wherever_that_is(window, canvas, line):
    rule = {"mode": "override", "select": {"name": "c"}, "set": {"values": {"by_rule": "1"}}}
    changes = (
        lambda document: edits.set_config(document, "a", "values", {"x": "1"}),
        lambda document: edits.set_config(document, "b", "values", {"y": "broken("}),
        lambda document: with_root(document, {"rules": [rule]}),
        lambda document: with_root(document, {"inputs": {"topic": {"type": "string"}}}),
        lambda document: edits.update_edge(document, "", 1, {"when": "x > 1"}),
        lambda document: edits.set_field(document, "a", "title", "WWWWWWWWWW"),
    )
    for step in [*changes, *[None] * len(changes)]:
        line.apply("Edit", step(line.document)) if step else line.undo()
        pump(20)
        assert is_as_if_drawn_afresh(window, canvas)


def test_a_container_is_shown_whole_when_first_entered(canvas, show):
    inside = {"nodes": sets(*"abcdef"), "edges": chain("ENTRY", *"abcdef", "EXIT")}
    show(nodes=[{"name": "box", "type": "graph", "config": inside}]).enter("demo>box")
    assert len(canvas.stage.scene.node_index.within(canvas.visible_box)) == 8


def test_a_long_strip_opens_readable_at_its_start(canvas, show):
    names = [f"n{number}" for number in range(30)]
    show(nodes=sets(*names), edges=chain("ENTRY", *names, "EXIT"))
    assert canvas.detail is Detail.FULL and canvas.rect().contains(body(canvas, "ENTRY").toPoint())
    press("F")
    assert canvas.rect().contains(body(canvas, "EXIT").toPoint())


def test_the_index_finds_exactly_what_a_scan_would():
    rng, index, boxes = random.Random(1), SpatialIndex(), {}

    def box():
        x, y, size = rng.uniform(-4e3, 4e3), rng.uniform(-4e3, 4e3), 10 ** rng.uniform(0, 4)
        return spanning(x, y, x + rng.uniform(-size, size), y + rng.uniform(-size, size))

    for _ in range(2000):
        item = rng.randrange(300)
        if item in boxes and rng.random() < 0.3:
            del boxes[item]
            index.remove(item)
        else:
            boxes[item] = box()
            index.put(item, boxes[item])
        left, top, right, bottom = wanted = box()
        touching = [
            item for item, b in boxes.items() if b[0] <= right and b[2] >= left and b[1] <= bottom and b[3] >= top
        ]
        assert sorted(index.within(wanted)) == sorted(touching)

"""Containers that are open in place."""

import random
from itertools import combinations

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QToolButton

from studio import edits
from studio.editor.canvas.geometry import route_of
from studio.editor.canvas.spatial import grown, touches
from studio.editor.sessions.session import Location
from studio.exchange.layout import NODE_SIZE
from studio.exchange.layout.stretching import Growth, Room
from tests.support.canvas import body, button, chain, drop_node, find, look, outlet, pairs, spot, wire
from tests.support.editor import click, drag, find as find_widget, press, pump, type_text, wait_until, write_graph
from tests.support.running import run, tab


def node(name, **config):
    return {"name": name, "type": "set", "config": config}


def box(name, kind, *nodes, **config):
    start, end = ("CONTROLLER", "CONTROLLER") if kind == "loop" else ("ENTRY", "EXIT")
    edges = chain(start, *(each["name"] for each in nodes), end)
    return {"name": name, "type": kind, "config": {"nodes": list(nodes), "edges": edges, **config}}


def system(*nodes, **more):
    return {"nodes": list(nodes), "edges": chain("ENTRY", *(each["name"] for each in nodes), "EXIT"), **more}


def below(canvas, name, down):
    return spot(canvas, name, lambda item: (item.centre[0], item.box[3] + down))


@pytest.fixture
def deep(show):
    """a → outer[x → inner[y]] → b"""
    layout = {"ENTRY": [0, 20], "a": [200, 0], "outer": [500, 0], "b": [800, 0], "EXIT": [1100, 20]}
    return show(
        **system(node("a"), box("outer", "graph", node("x"), box("inner", "loop", node("y"))), node("b"), layout=layout)
    )


def test_neighbours_make_room_and_move_back_and_the_file_stays_clean(canvas, deep):
    outer, b = (find(canvas, name)[1] for name in (">outer", ">b"))
    assert find(canvas, ">outer>inner>y") and b.x - outer.box[2] == 100 and b.inlet[1] == outer.outlet[1]
    before = spot(canvas, ">outer", lambda item: item.inlet)
    click(canvas, button(canvas, ">outer", "toggle"))
    assert {name: (item.x, item.y) for name, item in canvas.stage.scene.nodes.items()} == {
        name: tuple(point) for name, point in deep.document.layout.items()
    }
    assert spot(canvas, ">outer", lambda item: item.inlet) == before
    click(canvas, button(canvas, ">outer", "toggle"))
    assert outer.frame and not deep.modified and not deep.undo_stack.done


def test_what_is_open_is_remembered_between_starts(window, make_window, canvas, deep):
    click(canvas, button(canvas, ">outer>inner", "toggle"))
    window.workspace.discard(deep)
    again = make_window()
    again.workspace.open(deep.path)
    assert [level.location.names for level in again.canvas.stage.top.walk()] == [(), ("outer",)]


def test_a_click_selects_at_any_depth_and_closing_selects_the_container(canvas, deep):
    click(canvas, body(canvas, ">outer>inner>y"))
    assert [each.path for each in deep.selected_nodes] == ["demo>outer>inner>y"] and deep.focus == Location()
    click(canvas, button(canvas, ">outer", "toggle"))
    assert [each.path for each in deep.selected_nodes] == ["demo>outer"]


def test_the_focus_button_fills_the_canvas_and_a_rename_keeps_the_view(canvas, deep):
    click(canvas, button(canvas, ">outer>inner", "toggle"))
    click(canvas, button(canvas, ">outer", "focus"))
    deep.apply("Rename", edits.rename_node(deep.document, "outer", "other"))
    assert [level.location.names for level in canvas.stage.top.walk()] == [("other",)]
    press("Esc")
    assert deep.focus == Location()


def test_an_edge_is_drawn_inside_a_frame_but_not_through_its_side(canvas, deep):
    wire(canvas, ">outer>inner>y", ">outer>inner>TERMINATE")
    assert pairs(deep, "outer>inner")[-1] == ("y", "TERMINATE")
    hints, steps = [], len(deep.undo_stack.done)
    drag(
        canvas,
        outlet(canvas, ">outer>x"),
        body(canvas, ">b"),
        before_release=lambda: hints.append(canvas.pointer.gesture.hint),
    )
    assert hints[0].refused and "EXIT" in hints[0].text and len(deep.undo_stack.done) == steps


def test_a_node_is_dragged_two_frames_in_and_out_again_in_one_step_each(canvas, deep):
    drag(canvas, body(canvas, ">b"), below(canvas, ">outer>inner>y", 30))
    assert [each.path for each in deep.selected_nodes] == ["demo>outer>inner>b"]
    press("F")
    drag(canvas, body(canvas, ">outer>inner>b"), below(canvas, ">outer", 120))
    assert [each.path for each in deep.selected_nodes] == ["demo>b"]
    assert len(deep.undo_stack.done) == 2 and not deep.plan.errors


@pytest.mark.parametrize("name", [">b", ">a", ">outer>x"])
def test_a_node_stays_where_it_is_let_go_among_frames(canvas, deep, name):
    canvas.snaps, goal = False, below(canvas, ">outer", 90) if name != ">outer>x" else below(canvas, name, 50)
    drag(canvas, body(canvas, name), goal)
    assert deep.modified and (body(canvas, name) - goal).manhattanLength() < 5


def test_a_frame_is_moved_by_its_header_with_all_inside(canvas, deep):
    before = body(canvas, ">outer>inner>y") - body(canvas, ">outer")
    drag(canvas, body(canvas, ">outer"), body(canvas, ">outer") + QPointF(0, 250))
    assert deep.document.position("outer")[1] > 100
    assert (body(canvas, ">outer>inner>y") - body(canvas, ">outer") - before).manhattanLength() < 1


@pytest.mark.parametrize("is_open", [True, False])
def test_a_template_dropped_on_a_container_becomes_its_last_step(canvas, deep, is_open):
    deep.set_open([Location(("outer",))], is_open)
    drop_node(canvas, body(canvas, ">outer"), name="z", type="set")
    assert {("inner", "z"), ("z", "EXIT")} < set(pairs(deep, "outer")) and find(canvas, ">outer>z")


@pytest.mark.parametrize(("kind", "start", "end"), [("loop", "CONTROLLER", "CONTROLLER"), ("map", "ENTRY", "EXIT")])
def test_a_new_container_comes_open_and_wired_for_its_first_node(canvas, show, kind, start, end):
    session = show()
    drop_node(canvas, QPointF(700, 400), name="box", type=kind)
    assert pairs(session, "box") == [(start, end)]
    drop_node(canvas, spot(canvas, ">box", lambda item: item.centre), name="step", type="set")
    assert pairs(session, "box") == [(start, "step"), ("step", end)]
    press("A")
    type_text("barrier\n")
    assert set(pairs(session, "box")) == {(start, "step"), ("step", "barrier"), ("barrier", end)}


def test_delegates_are_dropped_on_an_agent_and_hang_from_it(canvas, show):
    session = show(**system({"name": "boss", "type": "agent"}))
    for name in ("coder", "tester"):
        drop_node(canvas, body(canvas, ">boss"), name=name, type="agent")
    assert list(session.plan.nodes["demo>boss"].delegates) == ["coder", "tester"] and not session.plan.errors
    click(canvas, body(canvas, ">boss>coder"))
    press("F9")
    assert look(canvas, ">boss>coder").breakpoint and not look(canvas, ">boss>coder").gives
    press("Delete")
    assert list(session.plan.nodes["demo>boss"].delegates) == ["tester"]


def test_frames_of_one_template_say_so_and_change_together(canvas, show):
    phase = {"type": "graph", "config": box("", "graph", node("x"))["config"]}
    session = show(**system(*({"name": name, "template": "Phase"} for name in "pq"), templates={"Phase": phase}))
    assert look(canvas, ">p").sharing == "shared template, 2 uses"
    drop_node(canvas, body(canvas, ">p"), name="y", type="set")
    session.highlight(["demo>q>y"])
    session.overlay.set_breakpoints(["demo>p>y"])
    assert [(look(canvas, name).lit, look(canvas, name).breakpoint) for name in (">p>y", ">q>y")] == [
        (False, True),
        (True, False),
    ]


def test_the_picker_shows_one_pass_of_a_loop(window, canvas, show):
    count = node("count", values={"said": "in pass {iteration}"})
    show(**system(box("again", "loop", count, max_iterations=3, until='said == "never"')))
    run(window)
    assert (look(canvas, ">again").picker, look(canvas, ">again>count").text) == ("3 passes", "in pass 3")
    assert look(canvas, ">again").caveat.text == "out of passes"
    for expected in (3, 2, 1, 1):
        click(canvas, button(canvas, ">again", "previous"))
        assert (look(canvas, ">again").picker, look(canvas, ">again>count").text) == (
            f"pass {expected} of 3",
            f"in pass {expected}",
        )
    click(canvas, body(canvas, ">again>count"))
    assert tab(window).focused.span == "demo>again#1>count"
    click(canvas, button(canvas, ">again", "latest"))
    assert look(canvas, ">again>count").text == "in pass 3"


def test_the_picker_shows_one_item_of_a_map(window, canvas, show):
    each = box("each", "map", node("say", values={"said": "{item}!"}), over="words")
    show(**system(node("list", values={"words": ["a", "b"]}), each))
    run(window)
    for _ in range(2):
        click(canvas, button(canvas, ">each", "previous"))
    assert (look(canvas, ">each").picker, look(canvas, ">each>say").text) == ("item 1 of 2", "a!")


def test_a_result_older_than_the_settings_is_marked(window, canvas, show):
    session = show(
        **system(node("a", values={"x": 1}), box("thrice", "loop", node("b", values={"y": 1}), max_iterations=3))
    )
    run(window)
    assert not any(look(canvas, name).caveat for name in (">a", ">thrice", ">thrice>b"))
    session.apply("Edit", edits.set_config(session.document, "a", "values", {"x": 2}))
    assert look(canvas, ">a").caveat.text == "changed since" and not look(canvas, ">thrice>b").caveat
    session.undo()
    assert not look(canvas, ">a").caveat


def test_a_selected_field_lights_its_writers_edges_and_readers(canvas, show):
    reader = node("r", values={"seen": "{draft}"})
    session = show(**system(node("before"), node("w", values={"draft": "x"}), box("sub", "graph", reader)))
    session.select_field("draft")
    assert [look(canvas, name).field for name in (">before", ">w", ">sub>r")] == ["", "writes draft", "reads draft"]
    assert [canvas.stage.looks.of_edge(edge).carries for edge in canvas.stage.scene.edges] == [False, False, True, True]
    press("Esc")
    assert not session.field and not look(canvas, ">before").dimmed


def test_hidden_data_edges_show_only_for_the_selection(canvas, show):
    data = system(node("a"), node("b"), node("c"))
    session = show(**data | {"edges": [*data["edges"], {"from": "a", "to": "c", "trigger": False}]})
    edge = canvas.stage.scene.edges[-1]
    press("D")
    assert not canvas.sight().shows(edge)
    session.select(["a"])
    assert canvas.sight().shows(edge) and canvas.sight().stresses(edge)


def test_the_buttons_zoom_and_fit(canvas, deep):
    fitted = canvas.stage.camera.zoom
    click(find_widget(canvas.zoom_bar, QToolButton, "Actual Size"))
    click(find_widget(canvas.zoom_bar, QToolButton, "Zoom In"))
    assert canvas.zoom_bar.percent.text() == "120%"
    click(find_widget(canvas.zoom_bar, QToolButton, "Fit Graph"))
    assert canvas.stage.camera.zoom == fitted


def test_a_large_file_opens_in_the_background_with_its_containers_closed(window, canvas, tmp_path):
    path = write_graph(tmp_path / "large.graph.json", **system(*(box(f"b{n}", "graph", node("x")) for n in range(500))))
    opening = window.workspace.spawn(window.workspace.open_in_background(path))
    pump(0)
    wait_until(opening.done)
    assert canvas.session is opening.result() and canvas.stage.node_count == 502
    canvas.session.reveal(f"{canvas.session.plan.root.path}>b7>x")
    assert list(canvas.stage.top.inner) == ["b7"]


@pytest.mark.parametrize("seed", range(6))
def test_once_laid_out_nothing_overlaps_and_no_edge_crosses_a_card(canvas, show, seed):
    dice = random.Random(seed)

    def tangle(depth):
        names = [f"n{number}" for number in range(dice.randint(2, 12 if depth == 0 else 3))]
        nodes = [
            {"name": name, "type": "graph", "config": tangle(depth + 1)}
            if depth < 2 and dice.random() < 0.2
            else node(name)
            for name in names
        ]
        extra = {tuple(dice.sample(names, 2)) for _ in names[::2]}
        return {
            "nodes": nodes,
            "edges": chain("ENTRY", *names, "EXIT") + [{"from": a, "to": b} for a, b in sorted(extra)],
        }

    show(**tangle(0))
    press("L")
    for scene in (level.scene for level in canvas.stage.top.walk()):
        assert not any(touches(a.box, b.box) for a, b in combinations(scene.nodes.values(), 2))
        for edge in scene.edges:
            path = route_of(edge, scene.node_index).path
            assert not any(scene.node_at(path.pointAtPercent(step / 150).toTuple()) for step in range(2, 150))


@pytest.mark.parametrize("seed", range(20))
def test_making_room_parts_all_that_was_apart_and_can_be_undone(seed):
    dice, boxes = random.Random(seed), []
    for _ in range(40):
        x, y = dice.randrange(0, 2000, 10), dice.randrange(0, 900, 10)
        if not any(touches(other, (x, y, x + NODE_SIZE[0], y + NODE_SIZE[1])) for other in boxes):
            boxes.append((x, y, x + NODE_SIZE[0], y + NODE_SIZE[1]))
    growth = [Growth(each[:2], *(dice.randrange(900) * (dice.random() < 0.4) for _ in range(3))) for each in boxes]
    room, shown = Room(growth), []
    for each in growth:
        x, y = room.shown(each.at)
        shown.append(grown((x, y - each.up, x + NODE_SIZE[0] + each.right, y + NODE_SIZE[1] + each.down), -0.01, -0.01))
        assert room.stored((x, y)) == pytest.approx(each.at, abs=0.2)
    assert not any(touches(a, b) for a, b in combinations(shown, 2))


def test_a_graph_that_is_in_view_stays_so_while_drops_make_it_grow(canvas, show):
    show(**system({"name": "outer", "type": "graph"}))
    canvas.fit()
    canvas.pan(canvas.width() - 4 - canvas.stage.camera.rect_of(canvas.stage.top.scene.bounds()).right(), 0)
    drop_node(canvas, body(canvas, ">outer"), name="inner", type="loop")
    assert "demo>outer>inner" in canvas.session.plan.nodes
    assert canvas.rect().contains(canvas.stage.camera.rect_of(canvas.stage.top.scene.bounds()).toRect())

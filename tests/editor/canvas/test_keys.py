import json

from PySide6.QtGui import QGuiApplication

from tests.support.canvas import chain, pairs
from tests.support.editor import press, type_text, write_graph


def test_a_cycle_is_built_without_a_mouse(canvas, show):
    session = show()
    press("Left", "Left", "A")
    type_text("agent\n")
    press("A")
    type_text("barrier\n")
    press("C")
    type_text("exit\n")
    press("C")
    type_text("agent\n")
    assert pairs(session) == [("ENTRY", "agent"), ("agent", "barrier"), ("barrier", "EXIT"), ("barrier", "agent")]
    assert [session.document.position(name) for name in ("barrier", "EXIT")] == [(550, 0), (860, 20)]


def test_tab_adds_a_node_by_search_where_it_covers_no_other(canvas, line):
    for _ in range(2):
        press("Tab")
        type_text("swit\n")
    assert line.selection.nodes == ("switch2",) and canvas.hasFocus()
    scene = canvas.stage.scene
    assert all(scene.node_index.within(node.box) == [node] for node in scene.nodes.values())


def test_arrows_move_the_selection_and_nudges_are_one_undo_step(canvas, line):
    line.select(["b"])
    press("Left")
    assert line.selection.nodes == ("a",) and canvas.accessibleDescription().startswith("a\n")
    press("Shift+Down", "Ctrl+Right", "Ctrl+Right", "Ctrl+Shift+Down")
    assert (line.document.position("a"), line.document.position("c")) == ((260, 50), (260, 300))
    press("Ctrl+Z")
    assert not line.modified


def test_several_nodes_are_connected_in_the_order_of_selection(canvas, line):
    line.select(["a"])
    press("Shift+Down", "C")
    assert pairs(line)[-1] == ("a", "c")


def test_e_goes_round_the_edges_of_a_node(canvas, line):
    line.select(["a"])
    seen = []
    for _ in range(3):
        press("E")
        seen += line.selection.edges
    assert seen == [1, 0, 1]


def test_enter_and_escape_go_into_and_out_of_a_container(canvas, show):
    session = show(nodes=[{"name": "box", "type": "loop"}])
    session.select(["box"])
    press("Return")
    assert set(canvas.stage.scene.nodes) == {"CONTROLLER", "TERMINATE"}
    press("Esc")
    assert session.selection.nodes == ("box",)


def test_an_edit_inside_an_instance_goes_to_its_template(canvas, show):
    phase = {"type": "graph", "config": {"nodes": [{"name": "x", "type": "set"}], "edges": chain("ENTRY", "x")}}
    session = show(templates={"Phase": phase}, nodes=[{"name": "one", "template": "Phase"}])
    session.enter("demo>one")
    session.select(["x"])
    press("Ctrl+Down", "C")
    type_text("EXIT\n")
    assert pairs(session, "@Phase") == [("ENTRY", "x"), ("x", "EXIT")]
    assert session.document.position("@Phase>x")


def test_an_edit_inside_a_module_goes_to_its_file(canvas, show, tmp_path):
    module = tmp_path / "part.graph.json"
    write_graph(module, nodes=[{"name": "x", "type": "set"}], edges=chain("CONTROLLER", "x"))
    source = {"source": {"type": "file", "path": module.name}}
    session = show(nodes=[{"name": "box", "type": "loop", "config": source}])
    session.enter("demo>box")
    session.select(["x"])
    press("C")
    type_text("CONTROLLER\n")
    assert session.open_documents[module].edges() == chain("CONTROLLER", "x", "CONTROLLER")
    assert not session.main.modified


def test_nodes_are_cut_and_pasted_into_another_file_with_their_edges_and_templates(canvas, show):
    nodes = [{"name": "a", "template": "T"}, {"name": "b", "type": "set"}]
    first = show(templates={"T": {"type": "set"}}, nodes=nodes, edges=chain("ENTRY", "a", "b", "EXIT"))
    press("Ctrl+A", "Ctrl+X")
    assert not first.document.nodes() and json.loads(QGuiApplication.clipboard().text())["nodes"] == nodes
    second = show(file="other.graph.json")
    press("Ctrl+V")
    assert (second.document.nodes(), pairs(second), list(second.document.templates)) == (nodes, [("a", "b")], ["T"])
    assert second.selection.nodes == ("a", "b")


def test_pasting_other_text_says_so(window, canvas, line):
    told = []
    window.workspace.notified.connect(lambda text, _: told.append(text))
    QGuiApplication.clipboard().setText("{ not a graph")
    press("Ctrl+V")
    assert "holds no nodes" in told[0] and not line.modified


def test_duplicates_keep_inner_edges_and_cover_nothing(canvas, line):
    line.select(["a", "b"])
    press("Ctrl+D", "Ctrl+D")
    assert pairs(line)[-2:] == [("a2", "b2"), ("a3", "b3")]
    scene = canvas.stage.scene
    assert all(scene.node_index.within(node.box) == [node] for node in scene.nodes.values())


def test_align_and_distribute(window, canvas, show):
    layout = {"a": [0, 0], "b": [250, 130], "c": [800, 70]}
    session = show(nodes=[{"name": name, "type": "set"} for name in layout], layout=layout)
    session.select(layout)
    window.commands.trigger("canvas.align_bottom")
    window.commands.trigger("canvas.distribute_horizontal")
    assert [session.document.position(name) for name in layout] == [(0, 130), (400, 130), (800, 130)]


def test_laying_out_untangles_the_graph_and_shows_all_of_it(canvas, show):
    layout = {"a": [9000, 0], "b": [0, 700]}
    session = show(
        nodes=[{"name": name, "type": "set"} for name in layout], edges=chain("ENTRY", "a", "b", "EXIT"), layout=layout
    )
    press("L")
    names = ["ENTRY", "a", "b", "EXIT"]
    assert sorted(names, key=session.document.position) == names
    assert len(canvas.stage.scene.node_index.within(canvas.visible_box)) == 4

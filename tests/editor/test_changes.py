from studio import edits
from studio.editor.canvas.stage import stage_of
from studio.editor.changes.panel import ChangesPanel
from tests.support.canvas import look
from tests.support.editor import choose_file, click_row, press, pump, texts, wait_until, write_graph
from tests.support.git import commit_all
from tests.support.graphs import put
from tests.support.inspector import agent, chain, phases
from tests.support.running import push, rows

HARSH = {"mode": "override", "select": {"name": "critic"}, "set": {"instructions": "Find all faults."}}


def compare(window, button):
    window.commands.trigger(f"file.compare_{button}")
    pump(10)
    return window.findChild(ChangesPanel)


def test_the_marks_follow_edits_and_go_with_saving(window, open_graph):
    nodes = [put(name, n=1) for name in ("a", "b")]
    session = open_graph(nodes=nodes, edges=chain("a", "b"), layout={"a": [200, 0], "b": [500, 0]})
    changes = compare(window, "saved")
    wait_until(lambda: "It would run as the saved file does." in changes.summary.text())
    document = edits.set_config(edits.remove_nodes(session.document, "", ["b"]), "a", "values", {"n": 2})
    document = edits.move_nodes(edits.paste_fragment(document, "", {"nodes": [put("c")]})[0], {"c": (500, 0)})
    session.apply("Edit", edits.add_edge(document, "", "a", "c"))
    wait_until(lambda: look(window.canvas, "c").change == "added")
    assert look(window.canvas, "a").change == "changed"
    top = stage_of(session).top
    assert [top.looks.of_edge(edge).change for edge in top.scene.edges] == ["", "added"]
    left, upper, *_ = top.ghosts()["b"]
    assert left == 500 and upper > top.scene.nodes["c"].box[3]
    click_row(changes.list, changes.list.model().index(rows(changes.list).index("a → c added"), 0))
    assert session.selection.edges == (1,)
    press("Ctrl+S")
    wait_until(lambda: not rows(changes.list))
    assert not look(window.canvas, "c").change and not top.ghosts()


def test_a_node_that_only_a_rule_changed_since_the_commit_is_marked(window, open_graph, tmp_path):
    write_graph(tmp_path / "demo.graph.json", **phases("one", "two"))
    commit_all(tmp_path)
    session = open_graph(**phases("one", "two", rules=[HARSH]))
    changes = compare(window, "head")
    assert wait_until(lambda: rows(changes.list))[1] == "two › critic instructions changed by a rule"
    assert [look(window.canvas, f">two>{name}").change for name in ("writer", "critic")] == ["", "changed by a rule"]
    assert look(window.canvas, "two").changes_inside == 1
    click_row(changes.list, changes.list.model().index(1, 0))
    assert [node.path for node in session.selected_nodes] == ["demo>two>critic"]
    assert "rule 1" in changes.report.toPlainText() and "Find all faults." in changes.report.toPlainText()
    push(changes, "Stop comparing")
    assert not rows(changes.list) and not look(window.canvas, ">two>critic").change


def test_each_tab_has_its_own_comparison_and_a_fault_is_named(window, open_graph, tmp_path):
    other = write_graph(tmp_path / "other.graph.json", nodes=[agent("old", instructions="Other.")], edges=chain("old"))
    first = open_graph(nodes=[agent("new")], edges=chain("new"))
    changes = compare(window, "other")
    choose_file(other)
    wait_until(lambda: "old removed" in rows(changes.list))
    open_graph("second.graph.json")
    assert not rows(changes.list)
    compare(window, "head")
    wait_until(lambda: "git " in texts(changes))
    window.workspace.activate(first)
    assert "new added" in rows(changes.list) and "git " not in texts(changes)

from studio.editor.canvas.geometry import route_of
from tests.support.canvas import at, body, chain, drop_node, find, pairs
from tests.support.editor import drag, press, settle
from tests.support.graphs import box, node


def test_agents_dropped_on_a_new_team_are_wired_and_stand_clear_of_the_starter(canvas, show):
    session = show(nodes=[], edges=chain("ENTRY", "EXIT"), layout={"ENTRY": [0, 20], "EXIT": [900, 20]})
    drop_node(canvas, at(canvas, 400, 40), name="desk", type="team")
    for name in "abc":
        settle(session)
        drop_node(canvas, body(canvas, ">desk"), name=name, type="agent")
    settle(session)
    assert pairs(session, "desk") == [("ENTRY", "a"), ("a", "b"), ("b", "a"), ("a", "c"), ("c", "a")]
    assert not session.problems and session.document.config("desk>b") == {}
    level, starter = find(canvas, ">desk>a")
    assert "EXIT" not in level.scene.nodes and not level.groups()
    for edge in level.scene.edges[1:]:
        left, _, right, _ = route_of(edge, level.scene.node_index).box
        assert starter.box[2] <= left and right <= level.scene.nodes["b"].x


def test_a_card_dragged_into_a_team_or_duplicated_there_joins_the_column_of_members(canvas, show):
    desk = box("desk", "team", [node("a", "agent"), node("b", "agent")], "ENTRY a b a")
    layout = {"desk": [300, 0], "c": [0, 400], "desk>a": [240, 0], "desk>b": [550, 0]}
    session = show(nodes=[desk, node("c", "agent")], edges=chain("ENTRY", "desk", "EXIT"), layout=layout)
    drag(canvas, body(canvas, "c"), body(canvas, "desk"))
    settle(session)
    assert session.document.position("desk>c") == (550, 140)
    session.go(session.location.inside("desk"))
    session.select(["c"])
    press("Ctrl+D")
    settle(session)
    assert pairs(session, "desk")[-2:] == [("a", "c2"), ("c2", "a")] and not session.problems
    assert canvas.stage.scene.nodes["c2"].ways_out == (None,)

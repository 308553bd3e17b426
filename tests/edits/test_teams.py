import pytest

from studio import edits
from studio.document.document import Document
from studio.user.plans import plan_of
from tests.support.agents import agent
from tests.support.graphs import box, edge, graph, put, wires

AGENTS = [agent(name, outputs=[name]) for name in "abc"]
DESK = box("desk", "team", AGENTS, "ENTRY a b a c a")


def wired(document, key=""):
    assert plan_of(document).errors == []
    return sorted(f"{each['from']}>{each['to']}" for each in document.edges(key))


@pytest.mark.parametrize(
    ("edges", "inside"),
    [
        ("ENTRY b EXIT", "ENTRY>b a>b b>a b>c c>b"),
        ("ENTRY a b c EXIT", "ENTRY>a a>b b>c c>a"),
        ("ENTRY a EXIT, ENTRY b EXIT, ENTRY c EXIT", "ENTRY>a a>b a>c b>a c>a"),
        ([*wires("ENTRY a b EXIT, c EXIT"), edge("a", "c", when="a == 'x'", keys=["a"])], "ENTRY>a a>b a>c b>a c>a"),
    ],
)
def test_grouped_agents_are_a_team_that_runs(edges, inside):
    document = edits.group(Document(graph(AGENTS, edges)), "", "abc", "team").document
    assert (wired(document), wired(document, "team")) == (["ENTRY>team", "team>EXIT"], inside.split())
    assert document.config("team>a") == {}


def test_an_agent_that_moves_in_joins_and_the_starter_stays():
    document = edits.move_into(Document(graph([agent("d"), DESK])), "", ["d"], "desk").document
    assert wired(document) == ["ENTRY>desk", "desk>EXIT"]
    assert {"ENTRY>a", "a>d", "d>a"} <= set(wired(document, "desk"))


def test_members_that_leave_take_no_hand_off_along():
    document = Document(graph([DESK, put("after", x=1)]))
    moved = edits.move_out(document, "desk", ["b"]).document
    assert (wired(moved), wired(moved, "desk")) == (wired(document), ["ENTRY>a", "a>c", "c>a"])
    assert wired(edits.ungroup(document, "desk").document) == ["ENTRY>a", "a>after", "after>EXIT"]


def test_a_new_agent_that_is_renumbered_on_its_way_in_writes_only_the_reply():
    document = edits.move_into(Document(graph([AGENTS[0], DESK])), "", ["a"], "desk").document
    assert document.config("desk>a2") == {}


def test_approvals_follow_a_renamed_member_or_delegate():
    boss = agent("a", approve_tools=["transfer_to_b", "b", "d"], delegates=[agent("d")])
    document = Document(graph([box("desk", "team", [boss, agent("b")], "ENTRY a b")]))
    document = edits.rename_node(edits.rename_node(document, "desk>b", "x"), "desk>a>d", "y")
    assert document.config("desk>a")["approve_tools"] == ["transfer_to_x", "b", "y"]

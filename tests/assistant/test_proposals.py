import random

import pytest

from studio import edits
from studio.assistant.editing import edited
from studio.assistant.proposal import Proposal
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.exchange.layout import laid_out
from tests.support.graphs import graph, node

BASE = laid_out(Document(graph([node(name, "agent", instructions=name) for name in ("a", "b", "c")])))
EDITS = [
    {"op": "add", "node": node("new", "agent")},
    {"op": "set", "node": "a", "config": {"instructions": "Mine."}},
    {"op": "disconnect", "from": "a", "to": "b"},
    {"op": "connect", "from": "a", "to": "new"},
    {"op": "resource", "name": "chat", "resource": {"type": "history_memory"}},
    {"op": "connect", "from": "new", "to": "b"},
    {"op": "set", "node": "c", "config": {"memories": [{"$shared": "chat"}]}},
    {"op": "add", "node": node("regret", "agent")},
    {"op": "remove", "node": "regret"},
    {"op": "rule", "rule": {"mode": "default", "set": {"retries": 2}}},
]
PROPOSAL = Proposal(BASE, EDITS)


def test_edits_that_need_each_other_are_one_part_and_those_that_cancel_are_none():
    assert [(part.title, part.edits) for part in PROPOSAL.parts] == [
        ("Add new", [0, 2, 3, 5]),
        ("Change a: instructions", [1]),
        ("Change c: memories", [4, 6]),
        ("Rule: set retries", [9]),
    ]


def test_parts_give_the_same_graph_in_any_order_and_portions():
    chance, whole = random.Random(3), laid_out(edited(BASE, EDITS), makes_room=True).data
    for _ in range(10):
        parts = chance.sample(PROPOSAL.parts, 4)
        cut = chance.randrange(5)
        assert PROPOSAL.merged(PROPOSAL.merged(BASE, parts[:cut]), parts[cut:]).data == whole


def test_a_node_that_is_put_in_between_gets_room_in_the_row():
    merged = PROPOSAL.merged(BASE)
    row = [merged.position(name) for name in ("a", "new", "b", "c")]
    assert len({y for _, y in row}) == 1 and row == sorted(row) and merged.position("a") == BASE.position("a")


def test_it_merges_with_what_was_edited_elsewhere():
    current = edits.move_nodes(edits.set_config(BASE, "a", "retries", 5), {"b": (9, 9)})
    merged = PROPOSAL.merged(current)
    assert merged.config("a") == {"instructions": "Mine.", "retries": 5} and merged.position("b") == (9, 9)


@pytest.mark.parametrize(
    ("current", "title"),
    [
        (edits.set_config(BASE, "a", "instructions", "Yours."), "Change a: instructions"),
        (edits.remove_nodes(BASE, "", ["c"]), "Change c: memories"),
        (edits.update_edge(BASE, "", 1, {"when": "ready"}), "Add new"),
        (edits.set_resource(BASE, "", "chat", {"type": "knowledge"}), "Change c: memories"),
    ],
)
def test_it_never_overwrites_an_edit_that_was_made_meanwhile(current, title):
    with pytest.raises(StudioError, match=title):
        PROPOSAL.merged(current)
    assert PROPOSAL.merged(current, [part for part in PROPOSAL.parts if part.title != title]).rules()

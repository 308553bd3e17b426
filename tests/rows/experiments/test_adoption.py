import pytest

from studio.document.document import Document
from studio.document.text_files import text_in
from studio.rows.experiments.adoption import adopted, is_adopted
from studio.rows.experiments.summary import Summary
from studio.user.plans import plan_of
from tests.support.experiments import instructing
from tests.support.graphs import graph, node

TEMPLATES = {"T": {"type": "agent", "config": {"instructions": "Old."}}}
A, B = ({"name": name, "template": "T"} for name in "ab")
NEW = instructing("New.", "a")
EVERY = {"rules": [{"mode": "override", "set": {"instructions": "New."}}]}


def adopt(data, variant, path=None):
    document = Document(data, path)
    assert not is_adopted(document, plan_of(document), variant, {})
    result, *texts = adopted(document, variant, {}, lambda _file: True)
    modules = {text.path: text for text in texts}
    assert is_adopted(result, plan_of(result, open_documents=modules), variant, modules)
    return result, texts


@pytest.mark.parametrize(
    ("nodes", "variant", "written"),
    [
        ([node("a", "agent", instructions="Old.")], NEW, ["a"]),
        ([node("a", "agent")], NEW, ["a"]),
        ([A], NEW, ["@T"]),
        ([A, B], NEW, ["a"]),
        ([A, B], EVERY, ["@T"]),
    ],
)
def test_a_value_is_changed_where_that_reaches_the_same_nodes(nodes, variant, written):
    result, _ = adopt(graph(nodes, templates=TEMPLATES), variant)
    keys = ["@T", *(each["name"] for each in nodes)]
    assert [key for key in keys if result.config(key).get("instructions") == "New."] == written
    assert not result.rules()


def test_a_rule_that_had_the_value_gets_the_new_one():
    result, _ = adopt(graph([node("a", "agent")], **instructing("Old.", "a")), NEW)
    assert list(result.rules()) == NEW["rules"]


def test_one_placement_of_a_shared_body_keeps_its_rule():
    team = {"type": "graph", "config": {"nodes": [node("a", "agent", instructions="Old.")], "edges": []}}
    variant = {"rules": [{"mode": "override", "select": {"path": "x>a"}, "set": {"instructions": "New."}}]}
    result, _ = adopt(graph([{"name": name, "template": "T"} for name in "xy"], templates={"T": team}), variant)
    assert list(result.rules()) == variant["rules"]


def test_a_prompt_in_a_file_stays_there(tmp_path):
    (tmp_path / "a.md").write_text("Old.")
    data = graph([node("a", "agent", instructions={"$file": "a.md"})])
    result, (text,) = adopt(data, NEW, tmp_path / "g.graph.json")
    assert (result.data, text_in(text)) == (data, "New.")


def test_a_check_that_never_held_says_so_with_one_pair_of_values():
    summary, reason = Summary(["base", "new"], ["right"], 2, 1, {}), "a == b: a is 'Yes.', b is 'yes'"
    for variant in summary.variants:
        for row in (1, 2):
            marks = {"scores": {"right": 0.0}, "reasons": {"right": reason}, "judging": {}}
            summary.add({"variant": variant, "row": row, "status": "done", **marks})
    assert summary.difference("new", "right").verdict == "never held"
    assert list(summary.never_held()) == [f"The score right never held, on any row. In row 1, {reason}"]

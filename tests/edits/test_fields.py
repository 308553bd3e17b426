import pytest

from studio import edits
from studio.document.text_files import load_text, text_in
from studio.materialize.build import materialize
from studio.materialize.mentions import respelled
from tests.support.documents import document, in_a_row, result_of
from tests.support.graphs import box, calc, edge, node, put, wires


def renamed(graph, key, setting, value, old="a", new="z"):
    edited = edits.set_config(graph, key, setting, value)
    result = edits.follow_output(materialize(graph), materialize(edited), lambda _: edited, old, new)
    return result.documents.get(graph.path, edited), result.missed


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('a + ab + x.a + len("a")', 'z + ab + x.a + len("a")'),
        ("has('a') and get(\"a\", a)", "has('z') and get(\"z\", z)"),
        ("[a for a in a if a]", "[a for a in z if a]"),
        ("sorted(a, key=lambda a: a)", "sorted(z, key=lambda a: a)"),
        ('"é😀" in a and\n  a > ${LIMIT}', '"é😀" in z and\n  z > ${LIMIT}'),
    ],
)
def test_only_the_field_is_respelled_in_an_expression(text, wanted):
    assert respelled({"x-editor": "expression"}, text, lambda each: "z" if each.field == "a" else each.field) == wanted


def test_placeholders_expressions_edge_keys_and_rules_follow():
    nodes = [put("w", a=2), put("p", text="{a} {a?} {{a}}"), box("in", "graph", [calc("c", b="a")]), calc("r", c="0")]
    ways = [*wires("ENTRY w"), edge("w", "p", keys=["a"], when="a > 1"), *wires("p in r EXIT")]
    rule = {"mode": "override", "select": {"name": "r"}, "set": {"compute.c": "a * 2"}}
    graph, missed = renamed(document(nodes, ways, rules=[rule]), "w", "values", {"z": 2})
    assert not missed
    assert result_of(graph) == {"z": 2, "text": "2 2 {a}", "b": 2, "c": 4}


def test_a_reader_of_another_writer_stays_and_one_of_both_is_listed():
    graph = in_a_row(put("w", a=1), calc("mine", b="a"), put("again", a=5), calc("theirs", c="a"))
    graph, missed = renamed(graph, "w", "values", {"z": 1})
    assert (result_of(graph), missed) == ({"z": 1, "b": 1, "a": 5, "c": 5}, [])

    rivals = document([put("w", a=1), put("v", a=2), calc("r", b="a")], wires("ENTRY w r EXIT, ENTRY v r"))
    graph, missed = renamed(rivals, "w", "values", {"z": 1})
    assert graph.config("r") == {"compute": {"b": "a"}} and missed == ["r (compute) also gets 'a' from elsewhere"]


def test_code_and_vars_are_listed_and_a_list_that_is_added_to_follows():
    nodes = put("w", a=[1]), node("add", "set", append={"a": "2"}), calc("v", b="${READ}"), calc("n", n="len(a)")
    graph, missed = renamed(
        in_a_row(*nodes, node("f", "function", call="json:loads"), vars={"READ": "a"}), "w", "values", {"z": [1]}
    )
    assert (graph.config("add"), graph.config("n")) == ({"append": {"z": "2"}}, {"compute": {"n": "len(z)"}})
    assert missed == ["v (compute) takes the name from a var or a text file", "f may use it in code"]


def test_a_prompt_in_a_text_file_follows_and_a_delegate_does_not_stop_the_field(tmp_path):
    (tmp_path / "p.md").write_text("On {a}")
    boss = node("boss", "agent", prompt_template={"$file": "p.md"}, delegates=[put("d", a=3)])
    graph = in_a_row(put("w", a=1), boss, calc("r", b="a"), path=tmp_path / "g.graph.json")
    edited = edits.set_config(graph, "w", "values", {"z": 1})
    at = {graph.path: edited, tmp_path / "p.md": load_text(tmp_path / "p.md")}
    result = edits.follow_output(materialize(graph), materialize(edited), lambda place: at[place.file], "a", "z")
    assert result.documents[graph.path].config("r") == {"compute": {"b": "z"}}
    assert (text_in(result.documents[tmp_path / "p.md"]), result.missed) == ("On {z}", [])

from studio.materialize.flow import fields_reaching, flow_warnings, input_fields
from tests.support.trees import box, graph, node, sound


def keyed(nodes, keys, **more):
    data = graph(nodes, **more)
    data["edges"][0]["keys"] = keys
    return sound(data)


def writer(name, prompt):
    return node(name, prompt_template=prompt, outputs=[name])


def test_the_fields_that_reach_a_node_name_their_sources():
    nodes = [writer("draft", "{topic}"), box("each", [writer("note", "{item}")], "map", over="draft")]
    reach = fields_reaching(keyed(nodes, ["topic"], attributes={"tone": ""}), "g>each>note")
    assert reach.fields == {"topic": ["input"], "draft": ["draft"], "tone": ["attributes"], "item": ["attributes"]}
    assert not reach.open


def test_the_input_is_what_nodes_need_before_anything_writes_it():
    count = box("again", [node("add", "set", compute={"n": "n + 1"})], "loop")
    made = sound(graph([writer("draft", "{topic} {style?}"), writer("review", "{draft}"), count]))
    assert list(input_fields(made)) == ["topic", "n"]


def test_the_entry_edge_describes_the_input():
    assert input_fields(keyed([node("a")], {"topic": "What to write about"})) == {"topic": "What to write about"}
    assert input_fields(sound(graph([node("a")]))) == {"message": ""}


def test_a_field_that_cannot_arrive_is_a_warning_with_the_nearest_one():
    (warning,) = flow_warnings(keyed([writer("draft", "{topic}"), writer("review", "{drafft}")], ["topic"]))
    assert (warning.path, warning.severity) == ("g>review", "warning")
    assert "did you mean 'draft'" in warning.message


def test_what_a_function_or_a_later_round_may_write_is_not_warned_of():
    assert not flow_warnings(keyed([node("f", "function", call="json:loads"), writer("a", "{any}")], ["x"]))
    assert not flow_warnings(keyed([box("l", [writer("a", "{b}"), writer("b", "{a}")], "loop")], ["x"]))


def test_a_loop_that_nothing_leads_back_in_is_a_warning():
    loop = box("l", [writer("a", "{x}")], "loop")
    loop["config"]["edges"].pop()
    (warning,) = flow_warnings(keyed([loop], ["x"]))
    assert warning.path == "g>l" and warning.message.endswith("keeps nothing of it")

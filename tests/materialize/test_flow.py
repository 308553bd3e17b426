from studio.materialize.field_use import field_use, fields_reaching
from studio.materialize.flow import flow_warnings, input_fields
from tests.support.graphs import edge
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
    assert not flow_warnings(keyed([box("l", [writer("a", "{b?}"), writer("b", "{a}")], "loop")], ["x"]))


def test_a_loop_that_nothing_leads_back_in_is_a_warning():
    loop = box("l", [writer("a", "{x}")], "loop")
    loop["config"]["edges"].pop()
    (warning,) = flow_warnings(keyed([loop], ["x"]))
    assert warning.path == "g>l" and warning.message.endswith("keeps nothing of it")


def warned(*nodes, **more):
    return " ".join(each.message for each in flow_warnings(sound(graph(list(nodes), **more))))


def edges(*pairs):
    return [edge(*pair.split(">")) for pair in pairs]


def test_a_condition_that_no_pass_can_change_is_a_warning():
    def loop(until, **more):
        return box("l", [writer("draft", "{topic}"), writer("review", "{draft}")], "loop", until=until, **more)

    assert "did you mean 'review'" in warned(loop('"OK" in reviw'))
    assert "'verdict'" in warned(loop('has("verdict")'))
    assert "'early'" in warned(writer("early", "{topic}"), loop("early"))
    for sound_one in ('"OK" in review', "iteration > 2", "len(review) > most", 'get("review")'):
        assert not warned(loop(sound_one))
    filtered = loop('"OK" in review')
    filtered["config"]["edges"][-1]["keys"] = ["draft"]
    assert "comes back" in warned(filtered)
    assert not warned(box("l", [node("f", "function", call="json:loads")], "loop", until="done"))


def test_a_field_that_only_a_later_pass_or_round_has_is_a_warning_with_its_cure():
    pair = [writer("draft", "{review}"), writer("review", "{draft}")]
    assert "{review?}" in warned(box("l", pair, "loop"))
    assert "{review?}" in warned(*pair, edges=edges("ENTRY>draft", "draft>review", "review>draft", "review>EXIT"))
    assert 'get("review")' in warned(box("l", [node("n", "set", compute={"draft": "review"}), pair[1]], "loop"))
    assert not warned(writer("review", "{topic}"), box("l", pair, "loop"))
    assert not warned(box("l", [writer("draft", "Improve {draft}")], "loop"))


def test_a_loop_that_always_ends_and_an_empty_container_are_warnings():
    loop = box("l", [writer("a", "{x}")], "loop")
    loop["config"]["edges"].append(edge("a", "TERMINATE"))
    assert "fires in every pass" in warned(loop)
    loop["config"]["edges"][-1]["when"] = "a == 'done'"
    assert not warned(loop)
    assert "empty" in warned(node("nothing", "graph"))


def test_a_field_of_one_branch_may_be_missing_and_those_of_parallel_ones_may_not():
    nodes = [writer("a", "{x}"), writer("b", "{x}"), writer("join", "{x}")]
    ways = edges("ENTRY>a", "ENTRY>b", "a>join", "b>join", "join>EXIT")
    assert not fields_reaching(sound(graph(nodes, ways)), "g>join").maybe
    ways[0]["when"] = "x"
    plan = sound(graph(nodes, ways))
    assert fields_reaching(plan, "g>join").maybe == {"a"}
    assert field_use(plan, "a").edges == {("g", 2): True, ("g", 4): False}


def test_a_field_names_its_writers_and_its_readers_at_any_depth():
    loop = box("l", [writer("draft", "{topic} {review?}"), writer("review", "{draft}")], "loop", until="review")
    plan = sound(graph([loop]))
    use = field_use(plan, "review")
    assert (use.writers, use.readers, use.is_input) == ({"g>l>review"}, {"g>l", "g>l>draft"}, False)
    assert ("g", 0) not in use.edges and use.edges["g>l", 0] is False and use.edges["g>l", 2] is True
    assert fields_reaching(plan, "g>l>draft").maybe == {"draft", "review"}

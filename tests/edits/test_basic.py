import pytest

from studio import edits
from studio.base.problems import StudioError
from tests.support.documents import box, calc, document, edge, ends, in_a_row, line, setting

SWITCH = {"name": "s", "type": "switch", "config": {"routes": [{"to": "critic", "when": "x"}], "default": "critic2"}}
ROUTED = document(
    [SWITCH, calc("critic"), calc("critic2")],
    [*line("ENTRY", "s", "critic", "EXIT"), *line("s", "critic2", "EXIT")],
    layout={"critic": [1, 1], "critic2": [2, 2]},
)


def as_template(node):
    return {key: value for key, value in node.items() if key != "name"}


def overriding(*selectors):
    return [{"mode": "override", "select": each, "set": {"retries": n}} for n, each in enumerate(selectors, 1)]


def test_an_edit_shares_all_that_it_leaves_alone():
    before = in_a_row(box("sub", [calc("a"), calc("b")]), calc("c"))
    after = edits.set_config(before, "sub>a", "retries", 1)
    assert "retries" not in before.config("sub>a")
    assert after.declaration("sub>b") is before.declaration("sub>b") and after.edges() is before.edges()
    assert edits.set_config(after, "sub>a", "retries", 1) is after
    assert edits.set_config(after, "sub>a", "retries", True) is not after


def test_a_new_node_gets_a_free_name():
    graph, [name] = edits.paste_fragment(ROUTED, "", {"nodes": [calc("critic")]}, (4.4, 5))
    assert (name, graph.position(name)) == ("critic3", (4, 5))


def test_a_removed_node_takes_its_edges_routes_and_position():
    graph = edits.remove_nodes(ROUTED, "", ["critic"])
    assert ends(graph) == [("ENTRY", "s"), ("s", "critic2"), ("critic2", "EXIT")]
    assert (graph.config("s"), graph.layout) == ({"routes": [], "default": "critic2"}, {"critic2": [2, 2]})


def test_a_route_follows_its_edge():
    assert edits.update_edge(ROUTED, "", 1, {"to": "exit"}).config("s")["routes"] == [{"to": "EXIT", "when": "x"}]
    assert "default" not in edits.remove_edges(ROUTED, "", [3]).config("s")


def test_a_node_is_inserted_on_an_edge():
    graph = document([calc("a"), calc("b")], [edge("ENTRY", "a", when="x")])
    assert edits.insert_on_edge(graph, "", 0, "b").edges() == [edge("ENTRY", "b", when="x"), edge("b", "a")]


@pytest.mark.parametrize("scope, source, target, cause", [
    ("", "EXIT", "l", "cannot start at EXIT"), ("", "l", "TERMINATE", "ends at EXIT"), ("", "ENTRY", "l", "already"),
    ("l", "ENTRY", "a", "starts at CONTROLLER"), ("l", "a", "ghost", "no node 'ghost'"),
])  # fmt: skip
def test_an_illegal_connection_says_why(scope, source, target, cause):
    graph = in_a_row(box("l", [calc("a")], kind="loop"))
    assert cause in edits.connection_problem(graph, scope, source, target)
    with pytest.raises(StudioError, match=cause):
        edits.add_edge(graph, scope, source, target)


def test_an_instance_is_edited_in_its_template_which_cannot_contain_itself():
    graph = in_a_row({"name": "one", "template": "T"}, templates={"T": as_template(box("", [calc("a")]))})
    assert list(edits.paste_fragment(graph, "one", {"nodes": [calc("set")]})[0].node_indexes("@T")) == ["a", "set"]
    with pytest.raises(StudioError, match="cannot contain itself"):
        edits.paste_fragment(graph, "one", edits.template_fragment(graph, "T"))


def test_rules_are_ordered_and_only_here_reuses_its_rule():
    first, second = overriding({"name": "a"}, {"name": "b"})
    graph = edits.move_rule(edits.add_rule(edits.add_rule(ROUTED, "", first), "", second), "", 1, 0)
    assert edits.update_rule(graph, "", 0, {"select": None}).rules() == [
        {"mode": "override", "set": {"retries": 2}},
        first,
    ]
    assert edits.remove_rule(edits.remove_rule(graph, "", 0), "", 0).data == ROUTED.data
    graph = edits.set_only_here(edits.set_only_here(ROUTED, "", "s", "retries", 1), "", "s", "timeout", 2)
    assert [rule["set"] for rule in graph.rules()] == [{"retries": 1, "timeout": 2}]


def test_a_renamed_resource_keeps_its_users():
    graph = document([{"name": "a", "type": "agent", "config": {"model": {"$shared": "m"}}}], resources={"m": {}})
    graph = edits.rename_resource(graph, "", "m", "fast")
    assert (graph.resources(), graph.config("a")) == ({"fast": {}}, {"model": {"$shared": "fast"}})


def test_notes_follow_their_container():
    graph, key = edits.add_note(in_a_row(box("sub", [calc("a")])), "sub", "why", (1, 2))
    graph = edits.rename_node(edits.update_note(graph, key, {"text": "because"}), "sub", "other")
    assert graph.notes("other") == {"other>#1": {"text": "because", "at": [1, 2]}}
    assert "notes" not in edits.remove_nodes(graph, "", ["other"]).data


def test_a_rename_leaves_a_longer_name_alone():
    rules = overriding(
        {"name": ["critic", "s"]}, {"path": "critic2"}, {"path": "g > critic"}, {"where": "name == 'critic'"}
    )
    graph = edits.rename_node(edits.set_field(ROUTED, "", "rules", rules), "critic", "judge")
    assert ends(graph) == [("ENTRY", "s"), ("s", "judge"), ("judge", "EXIT"), ("s", "critic2"), ("critic2", "EXIT")]
    assert graph.config("s") == {"routes": [{"to": "judge", "when": "x"}], "default": "critic2"}
    assert list(graph.layout) == ["judge", "critic2"]
    assert graph.rules() == overriding(
        {"name": ["judge", "s"]}, {"path": "critic2"}, {"path": "g > judge"}, {"where": "name == 'judge'"}
    )


@pytest.mark.parametrize("selector", [
    {"name": "critic"}, {"path": "critic"}, {"path": "a>critic"}, {"path": "b>critic"}, {"path": "*>critic"},
    {"path": "critic", "exact": True}, {"path": "a>critic", "exact": True}, {"name": "critic", "path": "b"},
])  # fmt: skip
def test_a_rename_keeps_what_a_selector_matches_among_namesakes(selector):
    graph = in_a_row(box("a", [calc("critic")]), box("b", [calc("critic")]), calc("critic"), rules=overriding(selector))
    expected = {path.replace("a>critic", "a>judge") for path in setting(graph, "retries")}
    assert set(setting(edits.rename_node(graph, "a>critic", "judge"), "retries")) == expected


def test_a_rename_in_a_template_reaches_its_instances_own_edges_and_rules():
    one = {"name": "one", "template": "T", "config": {"edges": line("ENTRY", "a", "EXIT")}}
    graph = edits.set_only_here(
        in_a_row(one, templates={"T": as_template(box("", [calc("a")]))}), "one", "a", "retries", 1
    )
    assert setting(edits.rename_node(graph, "@T>a", "b"), "retries") == {"one>b": 1}


@pytest.mark.parametrize("name, cause", [("critic2", "already"), ("Exit", "reserved"), ("a b", "a_b"), (" ", "empty")])
def test_a_bad_name_is_refused(name, cause):
    with pytest.raises(StudioError, match=cause):
        edits.rename_node(ROUTED, "critic", name)


def test_a_rename_reaches_routes_that_come_from_a_template_or_have_no_edge():
    routes = [{"to": "a", "via": "b", "abandons": ["a", "b"]}]
    graph = document(
        [{"name": "s", "template": "T"}, calc("a"), calc("b")],
        templates={"T": {"type": "x", "config": {"routes": routes}}},
    )
    graph = edits.rename_node(edits.rename_node(graph, "a", "A"), "b", "B")
    assert graph.config("s") == {"routes": [{"to": "A", "via": "B", "abandons": ["A", "B"]}]}
    assert (edits.remove_nodes(graph, "", ["B"]).config("s"), graph.config("@T")) == (
        {"routes": []},
        {"routes": routes},
    )


def test_a_rename_reaches_the_routes_that_a_rule_gives_to_a_sibling():
    def rules(target):
        routed = {"routes": [{"to": target, "when": "y"}], "default": target}
        settings = {"a>s": routed, "a>ask": {"default": "critic"}, "b>s": {"default": "critic"}}
        return [{"mode": "override", "select": {"path": path}, "set": each} for path, each in settings.items()]

    team = [SWITCH, {"name": "ask", "type": "barrier"}, calc("critic"), calc("critic2")]
    graph = in_a_row(box("a", team), box("b", team), rules=rules("critic"))
    assert edits.rename_node(graph, "a>critic", "judge").rules() == rules("judge")


def test_an_unwired_file_may_become_the_body_of_a_loop():
    graph = edits.add_edge(document([calc("a")]), "", "CONTROLLER", "a")
    assert "ends at CONTROLLER or TERMINATE" in edits.connection_problem(graph, "", "a", "EXIT")

import pytest

from studio import edits
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.storage import save_document
from studio.materialize.build import materialize
from tests.support.documents import box, calc, document, ends, in_a_row, result_of, setting

TEMPLATES = {
    "Base": {"type": "agent", "config": {"model": {"$shared": "fast"}, "model_settings.top_p": 0.5, "retries": 1}},
    "Critic": {"template": "Base", "config": {"instructions": "Be ${TONE}.", "model_settings": {"temperature": 1}}},
    "Unused": {"type": "set"},
}
FAST = {"type": "openai", "model_name": "small"}
SOURCE = in_a_row(
    calc("a"), {"name": "critic", "template": "Critic"}, calc("z"), templates=TEMPLATES,
    vars={"TONE": "kind", "OTHER": 1},
    resources={"fast": FAST, "other": FAST}, layout={"a": [10, 10], "critic": [210, 30]},
)  # fmt: skip


def through_the_clipboard(graph, *names):
    return edits.parse_fragment(edits.dump_fragment(edits.copy_fragment(graph, "", names)))


def test_a_paste_brings_inner_edges_and_just_what_is_needed():
    graph, names = edits.paste_fragment(
        document([calc("a")]), "", through_the_clipboard(SOURCE, "a", "critic"), (0, 100)
    )
    assert (names, ends(graph)) == (["a2", "critic"], [("a2", "critic")])
    assert (list(graph.templates), list(graph.resources()), graph.vars()) == (
        ["Base", "Critic"],
        ["fast"],
        {"TONE": "kind"},
    )
    assert graph.layout == {"a2": [0, 100], "critic": [200, 120]}


def test_what_clashes_is_renamed_once_however_often_it_is_pasted():
    graph = document(templates={"Base": {"type": "set"}}, resources={"fast": {**FAST, "model_name": "large"}})
    for _ in range(2):
        graph, _ = edits.paste_fragment(graph, "", through_the_clipboard(SOURCE, "critic"))
    assert (list(graph.templates), list(graph.resources())) == (["Base", "Base2", "Critic"], ["fast", "fast2"])
    assert setting(graph, "model") == {"critic": {"$shared": "fast2"}, "critic2": {"$shared": "fast2"}}


def test_a_paste_in_the_same_file_stays_linked_to_a_template_edited_since(tmp_path):
    graph = save_document(SOURCE, tmp_path / "g.graph.json")
    fragment = through_the_clipboard(graph, "critic")
    graph, _ = edits.paste_fragment(edits.set_config(graph, "@Base", "retries", 5), "", fragment)
    assert setting(graph, "retries") == {"critic": 5, "critic2": 5}


def test_a_pasted_switch_chooses_among_the_copies():
    switch = {"name": "s", "type": "switch", "config": {"routes": [{"to": "a", "when": "x"}, {"to": "b", "when": "y"}]}}
    graph = in_a_row(switch, calc("a"), calc("b"))
    graph, _ = edits.paste_fragment(graph, "", through_the_clipboard(graph, "s", "a"))
    assert graph.config("s2")["routes"] == [{"to": "a2", "when": "x"}]


def test_the_clipboard_never_holds_a_secret_and_other_text_is_no_fragment():
    graph = edits.set_resource(SOURCE, "", "fast", {**FAST, "api_key": "sk-hush"})
    assert "sk-hush" not in str(edits.copy_fragment(graph, "", ["critic"]))
    assert [edits.parse_fragment(text) for text in ("hello", "[1]", '{"nodes": 1}', "{}")] == [None] * 4


def test_a_node_saved_as_a_template_is_edited_once_for_all_uses():
    graph = in_a_row({**box("review", [calc("a", n="n + 1")]), "title": "Mine"}, layout={"review>a": [1, 2]})
    graph = edits.save_as_template(graph, "review", "Review")
    assert graph.nodes() == [{"name": "review", "template": "Review", "title": "Mine"}]
    graph, (name,) = edits.paste_fragment(graph, "", edits.template_fragment(graph, "Review"))
    graph = edits.set_config(edits.insert_on_edge(graph, "", 1, name), "@Review>a", "compute", {"n": "n + 10"})
    assert (result_of(graph, n=0), graph.layout) == ({"n": 20}, {"@Review>a": [1, 2]})


def test_detaching_keeps_every_effective_setting():
    detached = edits.detach(SOURCE, "critic")
    assert detached.declaration("critic")["type"] == "agent" and edits.template_uses(detached, "Critic") == []
    assert materialize(detached).nodes["g>critic"].config == materialize(SOURCE).nodes["g>critic"].config


def test_detaching_from_another_files_template_brings_its_resources(tmp_path):
    shared = save_document(SOURCE, tmp_path / "shared.graph.json")
    graph = in_a_row({"name": "c", "template": "shared.graph.json#Critic"}, path=tmp_path / "g.graph.json")
    detached = edits.detach(graph, "c", shared)
    assert (detached.templates, list(detached.resources())) == ({}, ["fast"])
    assert setting(detached, "instructions") == setting(graph, "instructions") == {"c": "Be kind."}


def test_a_renamed_template_keeps_its_uses_and_rules_and_is_not_removed_while_used():
    rule = {"mode": "override", "select": {"template": "Base"}, "set": {"retries": 7}}
    graph = edits.rename_template(
        edits.derive_template(edits.add_rule(SOURCE, "", rule), "Base", "Mine"), "Base", "Core"
    )
    assert (edits.template_uses(graph, "Core"), setting(graph, "retries")) == (["@Critic", "@Mine"], {"critic": 7})
    assert "Unused" not in edits.remove_template(graph, "Unused").templates
    with pytest.raises(StudioError, match="still used by critic"):
        edits.remove_template(graph, "Critic")


@pytest.fixture
def with_code(tmp_path):
    (tmp_path / "steps.py").write_text("def double(state):\n    return {'n': state['n'] * 2}\n")
    (tmp_path / "lib").mkdir()
    templates = {"Double": {"type": "function", "config": {"call": "steps.py:double"}}}
    body = box("sub", [{"name": "a", "template": "Double"}, calc("b", n="n + ${STEP}")], kind="loop", max_iterations=2)
    graph = in_a_row(body, templates=templates, vars={"STEP": 1}, layout={"sub>a": [1, 2]})
    return save_document(graph, tmp_path / "g.graph.json")


def test_a_module_in_another_folder_runs_the_same_and_inlines_to_what_it_was(with_code, tmp_path):
    graph, module = edits.extract_module(with_code, "sub", tmp_path / "lib" / "sub.graph.json")
    save_document(module)
    assert graph.config("sub") == {"max_iterations": 2, "source": {"type": "file", "path": "lib/sub.graph.json"}}
    assert (module.config("@Double"), module.layout) == ({"call": "../steps.py:double"}, {"a": [1, 2]})
    assert result_of(graph, n=1) == result_of(with_code, n=1) == {"n": 7}
    assert edits.inline_module(graph, "sub", module).data == with_code.data


def test_an_inlined_module_keeps_its_vars_rules_and_templates_to_itself(tmp_path):
    templates = {"T": {"type": "set", "config": {"values": {"inside": "${V}"}}}}
    rules = [{"mode": "override", "select": {"template": "T"}, "set": {"retries": 1}}]
    module = in_a_row({"name": "m", "template": "T"}, templates=templates, vars={"V": "module"}, rules=rules)
    module = save_document(module, tmp_path / "m.graph.json")
    include = {"name": "sub", "type": "graph", "config": {"source": {"type": "file", "path": "m.graph.json"}}}
    own = {"T": {"type": "set", "config": {"values": {"outside": "${V}"}}}}
    graph = in_a_row(
        include, {"name": "after", "template": "T"}, templates=own, vars={"V": "main"}, path=tmp_path / "g.json"
    )
    inlined = edits.inline_module(graph, "sub", module)
    assert result_of(inlined) == result_of(graph) == {"inside": "module", "outside": "main"}
    assert setting(inlined, "retries") == {"sub>m": 1}


def test_code_is_still_found_after_a_paste_into_another_folder(with_code, tmp_path):
    other = document(path=tmp_path / "lib" / "other.graph.json")
    graph, (name,) = edits.paste_fragment(other, "", through_the_clipboard(with_code, "sub"))
    assert result_of(edits.add_edge(edits.add_edge(graph, "", "ENTRY", name), "", name, "EXIT"), n=1) == {"n": 7}


def test_an_unused_workspace_goes_along_with_a_file_that_is_saved_elsewhere(tmp_path):
    graph = Document({"name": "g", "resources": {"files": {"type": "files"}}}, tmp_path / "a" / "g.graph.json")
    elsewhere = tmp_path / "b" / "g.graph.json"
    assert edits.relocate(graph, elsewhere).resources() == {"files": {"type": "files"}}
    (tmp_path / "a" / "workspace" / "work").mkdir(parents=True)
    assert edits.relocate(graph, elsewhere).resources()["files"]["workspace"] == "../a/workspace"

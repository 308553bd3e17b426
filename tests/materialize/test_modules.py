import pytest

from studio import SubgraphSource, register_subgraph_source
from studio.base.placeholders import render
from studio.document.document import Document
from studio.document.storage import load_document
from studio.materialize import sources
from studio.materialize.build import materialize
from studio.sdk import registry
from tests.support.trees import box, graph, include, node, override, plan, said, sound, template, use, values, write

MEMORY = {"h": {"type": "history_memory"}}


def model(name):
    return {"m": {"type": "openai", "model_name": name}}


def models(made):
    agents = {path: each.settings.model for path, each in made.nodes.items() if each.type_name == "agent"}
    return {path: ref.resource.config["model_name"] for path, ref in agents.items()}


def test_vars_flow_in_and_never_out(tmp_path):
    write(tmp_path / "m.json", graph([node("a", role_name="${A} ${B} ${C}")], vars={"B": "module", "C": "module"}))
    nodes = [include("m", "m.json", vars={"C": "caller-${C}"}), node("b", role_name="${A} ${B} ${C} ${D:-none}")]
    made = sound(graph(nodes, vars=dict.fromkeys("ABC", "root")), tmp_path, vars={"A": "run"})
    assert values(made, "role_name") == {"m>a": "run module caller-root", "b": "run root root none"}


def test_a_lone_var_keeps_its_type_and_its_text_holds_no_placeholder():
    made = sound(graph([node("a", retries="${N}", instructions="{x} ${T}")], vars={"N": 2, "T": "{x}"}))
    assert made.nodes["g>a"].config["retries"] == 2
    assert render(made.nodes["g>a"].settings.instructions, {"x": "field"}) == "field {x}"


def test_vars_reach_edges_and_selectors():
    edges = [{"from": "ENTRY", "to": "a", "when": "score > ${BAR}"}]
    rules = [override({"retries": 1}, name="${WHO}")]
    made = sound(graph([node("a")], edges=edges, rules=rules, vars={"BAR": 7, "WHO": "a"}))
    assert (made.root.body.edges[0].when.text, values(made, "retries")) == ("score > 7", {"a": 1})


def test_a_resource_keeps_its_vars_until_it_is_opened():
    made = sound(graph([node("a", model={"$shared": "m"})], resources=model("${FROM_THE_ENVIRONMENT}")))
    assert models(made) == {"g>a": "${FROM_THE_ENVIRONMENT}"}


def test_names_resolve_in_the_file_where_they_are_written(tmp_path):
    agents = [node(name, model={"$shared": "m"}) for name in "ab"]
    write(tmp_path / "m.json", graph(agents, resources=model("module's"), vars={"T": "module"}))
    rule = override({"model": {"$shared": "m"}, "role_name": "${T}"}, name="b")
    made = sound(graph([include("m", "m.json")], resources=model("root's"), vars={"T": "root"}, rules=[rule]), tmp_path)
    assert models(made) == {"g>m>a": "module's", "g>m>b": "root's"}
    assert values(made, "role_name") == {"m>b": "root"}


def test_a_container_can_replace_its_modules_resource(tmp_path):
    write(tmp_path / "m.json", graph([node("a", model={"$shared": "m"})], resources=model("own")))
    made = sound(graph([include("x", "m.json"), include("y", "m.json", resources=model("given"))]), tmp_path)
    assert models(made) == {"g>x>a": "own", "g>y>a": "given"}


def test_a_containers_resources_are_fresh_for_each_placement():
    team = template(box("", [node(name, memories=[{"$shared": "h"}]) for name in "ab"], resources=MEMORY))
    made = sound(graph([use("x", "Team"), use("y", "Team")], templates={"Team": team}))
    xa, xb, ya = (made.nodes[path].settings.memories[0].resource for path in ("g>x>a", "g>x>b", "g>y>a"))
    assert xa is xb
    assert xa is not ya


def test_a_module_brings_its_attributes_reducers_and_max_rounds(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/f.py").write_text("raise SystemExit\ndef join(values): pass")
    own = {"attributes": {"a": 1, "b": 1}, "reducers": {"n": "f.py:join", "s": "sum"}, "max_rounds": 7}
    write(tmp_path / "lib/m.json", graph([node("a")], **own))
    caller = include("m", "lib/m.json", attributes={"b": 2}, reducers={"s": "max"})
    placed = sound(graph([caller], reducers={"t": "concat"}), tmp_path).nodes["g>m"]
    assert placed.settings.attributes == {"a": 1, "b": 2}
    assert placed.body.reducers == {"t": "concat", "n": f"{tmp_path / 'lib/f.py'}:join", "s": "max"}
    assert placed.body.max_rounds == 7


def test_a_linked_template_uses_its_own_files_names(tmp_path):
    templates = {"Base": template(node("", model={"$shared": "m"}, role_name="${T}")), "Critic": {"template": "Base"}}
    write(tmp_path / "lib/t.json", graph([], templates=templates, resources=model("linked"), vars={"T": "linked"}))
    nodes = [use("a", "lib/t.json#Critic"), box("sub", [use("b", "lib/t.json#Critic")], vars={"T": "given"})]
    rules = [override({"retries": 1}, template="Critic")]
    made = sound(graph(nodes, resources=model("root's"), vars={"T": "root"}, rules=rules), tmp_path)
    assert models(made) == {"g>a": "linked", "g>sub>b": "linked"}
    assert values(made, "role_name") == {"a": "linked", "sub>b": "given"}
    assert list(values(made, "retries")) == ["a", "sub>b"]


def test_a_module_is_looked_for_beside_its_includer_and_then_in_the_library(tmp_path):
    for place in ("app/near", "library/near", "library/far"):
        write(tmp_path / f"{place}.json", graph([node("a", role_name=place)]))
    nodes = [include("x", "near.json"), include("y", "far.json")]
    made = sound(graph(nodes), tmp_path / "app", library=[tmp_path / "library"])
    assert values(made, "role_name") == {"x>a": "app/near", "y>a": "library/far"}


def test_a_module_is_parsed_once_and_again_when_it_changes(tmp_path):
    module = write(tmp_path / "m.json", graph([node("a", role_name="old")]))
    document = load_document(write(tmp_path / "g.json", graph([include("m", "m.json")])))
    first = materialize(document)
    assert materialize(document).sources[str(module)] is first.sources[str(module)]
    write(module, graph([node("a", role_name="new")]))
    assert values(materialize(document), "role_name") == {"m>a": "new"}
    unsaved = Document(graph([node("a", role_name="open")]), module)
    assert values(materialize(document, open_documents={module: unsaved}), "role_name") == {"m>a": "open"}
    module.unlink()
    assert values(materialize(document, stored_sources=first.sources), "role_name") == {"m>a": "old"}


def test_an_include_cycle_shows_its_chain(tmp_path):
    write(tmp_path / "one.json", graph([include("n", "two.json")]))
    write(tmp_path / "two.json", graph([include("n", "./sub/../one.json")]))
    assert "one.json → two.json → one.json" in said(plan(graph([include("n", "one.json")]), tmp_path))


def test_a_broken_or_missing_module_is_named_and_the_rest_is_planned(tmp_path):
    (tmp_path / "bad.json").write_text('{\n"name" "m"}')
    made = plan(graph([include("x", "bad.json"), include("y", "bda.json"), node("z")]), tmp_path)
    assert "bad.json, line 2" in said(made)
    assert "did you mean 'bad.json'" in said(made)
    assert list(made.nodes) == ["g>x", "g>y", "g>z"]


@pytest.fixture
def counted_source(monkeypatch):
    monkeypatch.setitem(registry._registry.loaded(), "subgraph source", dict(registry.plugin_sources()))
    loads = []

    class Generated(SubgraphSource):
        role: str

        def load(self, folder):
            loads.append(self.role)
            return graph([node("a", role_name=self.role)])

    register_subgraph_source(name="generated", config_cls=Generated, description="Makes one agent")
    return loads


def test_a_registered_source_is_loaded_once_and_stored_for_a_resume(counted_source):
    flat, nested = {"type": "generated", "role": "r"}, {"type": "generated", "config": {"role": "s"}}
    data = graph([node("x", "graph", source=flat), node("y", "graph", source=flat), node("z", "graph", source=nested)])
    made = sound(data)
    assert values(made, "role_name") == {"x>a": "r", "y>a": "r", "z>a": "s"}
    assert values(sound(data, stored_sources=made.sources), "role_name") == values(made, "role_name")
    assert counted_source == ["r", "s"]
    assert sources.source_types()["generated"].description == "Makes one agent"


def test_a_source_with_a_wrong_type_or_key_is_explained(counted_source):
    nodes = [
        node("x", "graph", source={"type": "generatd"}),
        node("y", "graph", source={"type": "generated", "rol": ""}),
    ]
    errors = said(plan(graph(nodes)))
    assert "did you mean 'generated'" in errors
    assert "did you mean 'role'" in errors

"""Graphs built in Python."""

import asyncio
import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import studio
from studio import (
    Agent,
    Barrier,
    CustomNode,
    Debugger,
    Edge,
    Factory,
    Graph,
    GraphError,
    HistoryMemory,
    Loop,
    Map,
    Node,
    NodeOutput,
    NodeTemplate,
    OpenAIModel,
    RootGraph,
    RunError,
    Set,
    Shared,
    StudioError,
    load,
    template_defaults,
    template_defaults_for,
    template_overrides,
    template_overrides_for,
)
from tests.support import trees

Plain = NodeTemplate(Agent)


def in_a_row(*nodes, **more):
    names = ["ENTRY", *(node[0] for node in nodes), "EXIT"]
    return RootGraph("g", nodes, list(zip(names, names[1:], strict=False)), **more)  # noqa: RUF007


def roles(graph):
    return {
        path[2:]: each["config"].get("role_name") for path, each in graph.explain().items() if each["type"] == "agent"
    }


def team(*names):
    return NodeTemplate(Graph, nodes=[(name, Plain) for name in names], edges=[("ENTRY", name) for name in names])


def test_importing_the_package_loads_nothing_heavy_and_every_public_name_exists():
    script = "import sys, studio; print([m for m in sys.modules if m.startswith(('studio.', 'pydantic'))])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "[]"
    assert all(getattr(studio, name) for name in studio.__all__)


def test_a_template_takes_keywords_only_and_no_name():
    for make in (
        lambda: NodeTemplate(Agent, name="a"),
        lambda: Plain(name="a"),
        lambda: Plain("x"),
        lambda: NodeTemplate(3),
    ):
        with pytest.raises(TypeError):
            make()


def test_deriving_or_changing_an_argument_later_leaves_a_template_alone():
    settings = {"temperature": 1}
    Base = NodeTemplate(Agent, role_name="base", model_settings=settings)
    settings["temperature"] = 2
    graph = in_a_row(("a", Base(role_name="derived")), ("b", Base))
    assert roles(graph) == {"a": "derived", "b": "base"}
    assert graph.explain()["g>b"]["config"]["model_settings"] == {"temperature": 1}


def test_build_lists_every_error_and_warns_of_a_scope_that_matches_nothing():
    with pytest.raises(GraphError, match=r"(?s)instrucions.*ghost|ghost.*instrucions"):
        RootGraph("g", [("a", Plain(instrucions=""))], [("ENTRY", "ghost")]).build()
    with template_overrides_for(path_filter="codnig", retries=1), pytest.warns(UserWarning, match="g>coding"):
        in_a_row(("coding", Plain)).build()


class Judge(Agent):
    pass


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"type_filter": Agent}, "critic Critic2 judge"),
        ({"type_filter": (Judge, Loop)}, "judge"),
        ({"name_filter": {"judge", "critic"}}, "critic judge"),
        ({"name_filter": re.compile("crit", re.IGNORECASE)}, "critic Critic2"),
        ({"name_filter": lambda name: name.endswith("2")}, "Critic2"),
        ({"predicate": lambda target: target.cls is Judge and target.obj is None}, "judge"),
        ({"template_filter": Plain, "where": "name != 'critic'"}, "Critic2"),
    ],
)
def test_a_scope_selects_by_type_name_pattern_function_or_predicate(selector, expected):
    graph = in_a_row(("critic", Plain), ("Critic2", Plain(retries=1)), ("judge", NodeTemplate(Judge)), ("made", Agent))
    with template_overrides_for(role_name="x", **selector):
        graph.build()
    assert [name for name, role in roles(graph).items() if role] == expected.split()


def test_an_imperative_node_keeps_the_scopes_of_its_creation_also_when_saved(tmp_path):
    graph = RootGraph("g")
    graph.create_node(Plain, name="before")
    with (
        template_overrides_for(name_filter=lambda name: name == "picked", role_name="picked"),
        template_overrides(role_name="all"),
    ):
        for name in ("picked", "other"):
            graph.create_node(Plain, name=name)
        graph.create_node(Agent, name="from_class", role_name="own")
    with template_defaults(role_name="team"):
        sub = graph.create_node(team("declared"), name="sub")
        graph.create_node(team("declared"), name="whole")
    with template_defaults_for(path_filter="g>sub>added", role_name="added"):
        sub.create_node(Plain, name="added")
    sub.create_node(Plain, name="free")
    expected = {"before": None, "picked": "picked", "other": "all", "from_class": "own", "sub>declared": "team"}
    expected |= {"sub>added": "added", "sub>free": None, "whole>declared": "team"}
    assert roles(graph) == expected
    graph.save(tmp_path / "g.json")
    assert roles(load(tmp_path / "g.json")) == expected


def test_a_nested_graph_can_be_built_step_by_step_and_grown_after_a_run():
    graph = RootGraph("g")
    each = graph.create_node(Map, name="each", over="numbers", as_="n")
    square = each.create_node(CustomNode, name="square", forward=lambda state: {"square": state["n"] ** 2})
    graph.create_edge("ENTRY", each)
    graph.create_edge(each, "EXIT", ["square"])
    each.create_edge("ENTRY", square)
    each.create_edge(square, "EXIT", when="n > 1")
    assert graph.invoke({"numbers": [1, 3]}) == {"square": [None, 9]}
    each.create_edge(square, "EXIT", when="n == 1")
    assert graph.invoke({"numbers": [1, 3]}) == {"square": [1, 9]}
    for mistake, words in (
        (lambda: graph.create_edge(square, "EXIT"), "not directly in 'g'"),
        (lambda: graph.create_node(Set, name="each"), "already has"),
        (lambda: square.create_node(Set, name="x"), "no container"),
    ):
        with pytest.raises(StudioError, match=words):
            mistake()


def test_scopes_do_not_leak_between_threads_or_tasks():
    together = threading.Barrier(2, timeout=20)
    everywhere = template_defaults(retries=1)

    def on_thread(name):
        with everywhere, template_overrides(role_name=name):
            together.wait()
            return roles(in_a_row(("a", Plain)))["a"]

    async def in_task(name):
        with everywhere, template_overrides(role_name=name):
            await asyncio.sleep(0)
            return roles(in_a_row(("a", Plain)))["a"]

    async def both():
        return await asyncio.gather(in_task("x"), in_task("y"))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(on_thread, "xy")) == asyncio.run(both()) == ["x", "y"]
    assert roles(in_a_row(("a", Plain))) == {"a": None}


@pytest.mark.parametrize(
    ("memory", "shares"),
    [(Shared(HistoryMemory()), True), (Factory(lambda: HistoryMemory(top_k=4)), False), (HistoryMemory(), False)],
)
def test_the_lifecycle_decides_who_sees_a_memory_in_python_and_in_the_saved_file(server, tmp_path, memory, shares):
    model = OpenAIModel(model_name="mock", base_url=server.url)
    Talker = NodeTemplate(Agent, model=model, memories=[memory], prompt_template="go", hide_unused_fields=True)
    graph = in_a_row(("a", Talker), ("b", Talker))
    graph.save(tmp_path / "g.json")
    for each in (graph, graph, load(tmp_path / "g.json")):
        server.requests.clear()
        server.script = ["the heron flies", "fine"]
        assert each.invoke() == {"message": "fine"}
        assert ["heron" in json.dumps(request) for request in server.requests] == [False, shares]


class Pool:
    __node_template_scope__ = "shared"


class Collector(Node):
    seen = None

    class Config(Node.Config):
        thing: object = None

    async def execute(self, state):
        self.seen.append(self.config.thing)
        return NodeOutput()


@pytest.mark.parametrize(
    ("thing", "same"),
    [(Shared(threading.Lock()), True), (Pool(), True), (Factory(threading.Lock), False), ([1], False), ({1}, False)],
)
def test_objects_are_copied_for_each_node_unless_they_are_shared(monkeypatch, thing, same):
    monkeypatch.setattr(Collector, "seen", [])
    Holder = NodeTemplate(Collector, thing=thing)
    in_a_row(("a", Holder), ("b", Holder)).invoke()
    first, second = Collector.seen
    assert (first is second) is same


def test_a_factory_is_called_once_for_each_node():
    made = []
    Holder = NodeTemplate(
        CustomNode, forward=lambda state: {}, attributes={"log": Factory(lambda: made.append(1) or [])}
    )
    in_a_row(("a", Holder), ("b", Holder), ("c", Holder)).build().invoke()
    assert len(made) == 3


def test_a_live_attribute_reaches_the_function():
    lock, got = threading.Lock(), []
    Reader = NodeTemplate(
        CustomNode, forward=lambda state: got.append(state["lock"]), attributes={"lock": Shared(lock)}
    )
    in_a_row(("a", Reader)).invoke()
    assert got == [lock]


def test_an_object_that_cannot_be_copied_is_explained():
    with pytest.raises(GraphError, match=r"g>a, thing: .*lock.*Shared\(obj\)"):
        in_a_row(("a", NodeTemplate(Collector, thing=threading.Lock()))).build()


COUNTER = in_a_row(("add", NodeTemplate(Set, compute={"n": "n + ${STEP:-1}"})))


async def test_a_graph_runs_in_every_way_inside_a_running_loop():
    assert COUNTER.invoke({"n": 1}) == await COUNTER.ainvoke({"n": 1}) == {"n": 2}
    assert await COUNTER.ainvoke({"n": 1}, vars={"STEP": 5}) == {"n": 6}
    events = [event async for event in COUNTER.astream({"n": 1})]
    assert (events[-1].event, events[-1].data["output"]) == ("run_finished", {"n": 2})
    with pytest.raises(RunError, match="g>add"):
        [event async for event in COUNTER.astream({})]


def test_a_debugger_and_a_dry_run_are_passed_on():
    def correct(stop):
        stop.edit("n", 10)
        debugger.resume()

    debugger = Debugger(correct)
    debugger.break_at("add")
    assert COUNTER.invoke({"n": 1}, debugger=debugger) == {"n": 11}
    assert "dry run" in in_a_row(("a", Plain)).invoke({"message": "x"}, dry_run=True)["message"]


def test_a_run_is_stored_only_when_asked_and_can_then_be_resumed(studio_home):
    calls = []
    graph = in_a_row(
        ("work", NodeTemplate(CustomNode, forward=lambda _: calls.append(1))), ("ask", NodeTemplate(Barrier))
    )
    assert graph.invoke(answers={"ask": ["yes"]}) == {"answer": "yes"}
    assert not list(studio_home.iterdir())
    with pytest.raises(RunError) as waiting:
        graph.invoke(journal=True)
    assert graph.resume(waiting.value.run_id, answers={"*": ["later"]}) == {"answer": "later"}
    assert len(calls) == 2


def test_saving_keeps_templates_rules_and_lifecycles_under_their_variable_names(tmp_path):
    fast = OpenAIModel(model_name="small", api_key="sk-0123456789")
    history = Factory(lambda: HistoryMemory(top_k=100))
    Base = NodeTemplate(Agent, model=fast, memories=[history])
    Critic = Base(role_name="critic")
    graph = RootGraph("g", [("a", Critic), ("b", Base(retries=1))], [Edge("ENTRY", "a", ["x"], when="x"), ("a", "b")])
    with template_defaults_for(type_filter=Agent, name_filter=re.compile("a"), template_filter=Critic, retries=2):
        graph.build()
    with pytest.warns(UserWarning, match="api_key"):
        graph.save(tmp_path / "g.json")
    assert json.loads((tmp_path / "g.json").read_text()) == {
        "format": 1,
        "name": "g",
        "resources": {
            "fast": {"type": "openai", "model_name": "small"},
            "history": {"type": "history_memory", "top_k": 100},
        },
        "templates": {
            "Base": {"type": "agent", "config": {"model": {"$shared": "fast"}, "memories": [{"$factory": "history"}]}},
            "Critic": {"template": "Base", "config": {"role_name": "critic"}},
        },
        "nodes": [{"name": "a", "template": "Critic"}, {"name": "b", "template": "Base", "config": {"retries": 1}}],
        "edges": [{"from": "ENTRY", "to": "a", "keys": ["x"], "when": "x"}, {"from": "a", "to": "b"}],
        "rules": [
            {
                "mode": "default",
                "select": {"type": "agent", "name_regex": "a", "template": "Critic"},
                "set": {"retries": 2},
            }
        ],
    }


@pytest.mark.parametrize(
    ("inner", "words"),
    [
        (NodeTemplate(CustomNode, forward=lambda state: {}), "g>sub>a, forward: a lambda"),
        (Plain(attributes={"pool": Pool()}), "g>sub>a, attributes: an object of type Pool"),
        (Plain(attributes={"x": float("nan")}), "g>sub>a, attributes"),
        (NodeTemplate(Judge), "g>sub>a, type: the class Judge"),
    ],
)
def test_save_refuses_what_json_cannot_hold_and_writes_nothing(tmp_path, inner, words):
    with pytest.raises(GraphError, match=words):
        in_a_row(("sub", NodeTemplate(Graph, nodes=[("a", inner)]))).save(tmp_path / "g.json")
    assert not list(tmp_path.iterdir())


def test_a_function_of_a_module_is_saved_as_a_call_that_works_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "saved_steps.py").write_text("def double(state):\n    return {'n': state['n'] * 2}\n")
    monkeypatch.syspath_prepend(tmp_path)
    double = __import__("saved_steps").double
    (tmp_path / "out").mkdir()
    in_a_row(("a", CustomNode, {"forward": double})).save(tmp_path / "out/g.json")
    assert json.loads((tmp_path / "out/g.json").read_text())["nodes"][0]["config"] == {
        "call": "../saved_steps.py:double"
    }
    assert load(tmp_path / "out/g.json").invoke({"n": 2}) == {"n": 4}


def test_a_loaded_file_is_saved_unchanged_and_can_be_retuned(tmp_path):
    data = trees.graph([trees.node("a")], layout={"a": [1, 2]}, **{"x-mine": 1})
    graph = load(trees.write(tmp_path / "g.json", data))
    graph.save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == data
    with template_overrides(role_name="x"):
        graph.build()
    assert roles(graph) == {"a": "x"}


def test_a_graph_can_be_the_source_of_a_container(tmp_path):
    module = in_a_row(("say", NodeTemplate(Set, values={"said": "${WORD}"})), vars={"WORD": "own"})
    graph = in_a_row(("m", NodeTemplate(Graph, source=module, vars={"WORD": "given"})))
    graph.save(tmp_path / "g.json")
    assert graph.invoke() == load(tmp_path / "g.json").invoke() == {"said": "given"}

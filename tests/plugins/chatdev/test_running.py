"""What imported workflows send to the model, and what they return."""

import json

import pytest

from studio.document.document import Document
from studio.edits.nodes import rename_node
from studio.engine.run import RunError
from tests.support.graphs import new_run, resume_run
from tests.support.model_server import calls, error
from tests.support.workflows import agent, edge, graph, included, inline, keyword, literal, node


def counter(id, limit, **config):
    return node(id, "loop_counter", max_iterations=limit, **config)


def dynamic(mode="map", split="message", settings=None, **how):
    return {"type": mode, "split": {"type": split, "config": how}, "config": {"max_parallel": 1, **(settings or {})}}


def extract(pattern, **options):
    return {"type": "regex_extract", "config": {"pattern": pattern, **options}}


def counted_loop(worker, limit):
    """The edges that run `worker` until `gate` has counted to its limit, and then `after`."""
    edges = [edge(worker["id"], "gate"), edge(worker["id"], worker["id"] + "2"), edge("gate", "after")]
    edges += [edge(worker["id"] + "2", worker["id"]), edge("gate", worker["id"])]
    return graph([worker, literal(worker["id"] + "2", "again"), counter("gate", limit), agent("after")], edges)


async def test_a_context_window_holds_the_newest_messages_and_the_nodes_own(desk):
    assert await desk.run(counted_loop(agent("w", window=1), 3)) == "after#1"
    assert desk.heard["w"][2] == [("user", "again"), ("assistant", "w#2"), ("user", "again")]
    assert desk.texts("after") == [["Loop limit reached (3)"]]


async def test_messages_queue_by_layer_and_not_by_edge_order(desk):
    nodes = [agent("a"), agent("b"), agent("join")]
    await desk.run(graph(nodes, [edge("b", "join"), edge("a", "b"), edge("a", "join")]))
    assert desk.texts("join") == [["a#1", "b#1"]]


async def test_prompt_mode_labels_messages_with_their_original_ids(desk):
    await desk.run(graph([literal("First one", "hi", role="assistant"), agent("b", input_mode="prompt")]))
    assert desk.heard["b"] == [[("user", "=== INPUT FROM First one (assistant) ===\n\nhi")]]


async def test_reflection_asks_again_without_a_system_message(desk):
    thinking = {"type": "reflection", "config": {"reflection_prompt": "Sum {it} up."}}
    assert await desk.run(graph([agent("a", thinking=thinking)])) == "#1"
    flat = "=== INPUT FROM TASK (user) ===\n\ntask"
    assert desk.texts("a") == [["task", flat]]
    assert desk.texts("")[0][0].endswith(f"SYSTEM: a\n\nUSER: {flat}\n\nASSISTANT: a#1 Sum {{it}} up.")


@pytest.mark.parametrize("role", ["{name} {{name}} {{{a.b?}}} {}", '{"k": {"x": 1}}', "${a.b} ${X:-y} $${ ${{x}}"])
async def test_braces_in_a_prompt_stay_as_typed(desk, role):
    await desk.run(graph([agent("a", role=role), literal("b", role), agent("c")]))
    assert list(desk.heard) == [role, "c"] and desk.texts("c") == [[role]]


@pytest.mark.parametrize(
    ("condition", "passing", "failing"),
    [
        (keyword(any=["a'\"\\", "zz"], none=["no"]), "x a'\"\\", "zz no"),
        (keyword(any=["Go"], case_sensitive=False), "GO", "g o"),
        (keyword(regex=[r"^\d+$"]), "12", "12a"),
        (keyword(any=["${WORD}"]), "from a var", "${WORD"),
        ({"type": "function", "config": {"name": "contains_keyword"}}, "TRIGGER", "x"),
        ("length_greater_than_5", "123456", "12345"),
        ("code_fail", "==CODE EXECUTION FAILED==", "fine"),
        ("should_stop_loop", "Verdict : done", "verdict: continue, verdict: stop"),
        ("need_reflection_loop", "nothing", "VERDICT:STOP"),
    ],
)
async def test_conditions(desk, condition, passing, failing):
    for text, result in ((passing, "b"), (failing, "")):
        workflow = graph([literal("a", text), literal("b")], [edge("a", "b", condition=condition)])
        assert await desk.run(workflow, vars={"WORD": "a var"}) == result


async def test_a_condition_is_tested_on_each_of_several_messages(desk):
    nodes = [literal("x1"), literal("y"), node("all", "passthrough", only_last_message=False), agent("b")]
    edges = [edge("x1", "y"), edge("x1", "all"), edge("y", "all"), edge("all", "b", condition=keyword(any=["x"]))]
    await desk.run(graph(nodes, edges))
    assert desk.texts("b") == [["x1"]]


@pytest.mark.parametrize(
    ("process", "heard"),
    [
        (extract(r"(?P<n>\d)", group="n", multiple=True, template="<{match}>"), [["<1>\n<2>"]]),
        (extract("A.B", case_sensitive=False), [["a1b"]]),
        (extract("z", on_no_match="default", default_value="none"), [["none"]]),
        (extract("z"), [["a1b2"]]),
        (extract("z", on_no_match="drop"), []),
        ({"type": "function", "config": {"name": "uppercase_payload"}}, [["A1B2"]]),
    ],
)
async def test_processors(desk, process, heard):
    await desk.run(graph([literal("a1b2"), agent("b")], [edge("a1b2", "b", process=process)]))
    assert desk.texts("b") == heard


async def test_a_runaway_pattern_fails_the_run(desk):
    edges = [edge("a", "b", dynamic=dynamic(split="regex", pattern="(a|aa)+$"))]
    with pytest.raises(RunError, match="limit"):
        await desk.run(graph([literal("a", "a" * 80 + "!"), agent("b")], edges))


async def test_a_map_runs_on_each_unit_after_the_static_messages(desk):
    items = literal("items", json.dumps({"a": [{"b": ["x", {"é": 1}, True]}]}))
    edges = [
        edge("items", "w", dynamic=dynamic(split="json_path", json_path="a.0.b")),
        edge("style", "w"),
        edge("w", "z"),
    ]
    await desk.run(graph([items, literal("style"), agent("w"), agent("z")], edges, start=["items", "style"]))
    assert desk.texts("w") == [["style", "x"], ["style", '{"é": 1}'], ["style", "True"]]
    assert desk.texts("z") == [["w#1", "w#2", "w#3"]]


@pytest.mark.parametrize("worker", [agent("w"), inline("w", graph([agent("w")]))], ids=["agent", "subgraph"])
async def test_a_tree_reduces_groups_until_one_is_left(desk, worker):
    tree = dynamic("tree", "regex", {"group_size": 2}, pattern=r"\d")
    assert await desk.run(graph([literal("123"), worker], [edge("123", "w", dynamic=tree)])) == "w#3"
    assert desk.texts("w") == [["1", "2"], ["3"], ["w#1", "w#2"]]
    assert await desk.run(graph([literal("x7"), worker], [edge("x7", "w", dynamic=tree)])) == "7"


@pytest.mark.parametrize("worker", [agent("w"), inline("w", graph([agent("w")]))], ids=["agent", "subgraph"])
async def test_a_model_error_fails_the_run_and_a_resume_repeats_no_finished_unit(desk, worker):
    edges = [edge("123", "w", dynamic=dynamic(split="regex", pattern=r"\d")), edge("w", "z")]
    desk.server.script = ["one", error(400, "not now"), "three"]
    run = new_run(desk.load(graph([literal("123"), worker, agent("z")], edges)), {"message": "x"}, journal=True)
    assert "not now" in (await run.execute()).error
    assert await resume_run(run.id).result() == {"message": "z#1"}
    assert (desk.texts("w"), desk.texts("z")) == ([["2"]], [["one", "w#1", "three"]])


async def test_a_subgraph_starts_afresh_and_emits_every_round(desk):
    desk.write({**counted_loop(agent("w"), 2), "end": ["w"]}, "parts/loop.yaml")
    await desk.run(graph([included("one", "parts/loop.yaml"), included("two", "parts\\loop.yaml"), agent("z")]))
    assert desk.texts("w") == [["task"], ["again"], ["w#1", "w#2"], ["again"]]
    assert desk.texts("z") == [["w#3", "w#4"]]
    assert desk.saved.count('"again"') == 1


async def test_a_silent_subgraph_emits_one_empty_message(desk):
    await desk.run(graph([inline("sub", graph([counter("gate", 2)])), agent("z")]))
    assert desk.heard["z"] == [[("user", "")]]


async def test_an_included_files_vars_hold_only_inside_it(desk):
    model = {"name": "${MODEL}", "role": "${TONE} ${TOPIC}"}
    desk.write(graph([agent("leaf", **model)]), "parts/leaf.yaml")
    desk.write(graph([included("deep", "leaf.yaml")]), "parts/mid.yaml", vars={"TONE": "${TOPIC}ish", "MODEL": "m2"})
    nodes = [included("mid", "parts/mid.yaml"), included("direct", "parts/leaf.yaml"), agent("top", **model)]
    await desk.run(graph(nodes), vars={"TONE": "dry", "TOPIC": "${SEA}", "SEA": "tide", "MODEL": "m1"})
    sent = [(request["model"], request["messages"][0]["content"]) for request in desk.server.requests]
    assert sent == [("m2", "tideish tide"), ("m1", "dry tide"), ("m1", "dry tide")]
    assert list(json.loads(desk.saved)["templates"]) == ["leaf", "mid"]


async def test_the_first_end_that_spoke_gives_the_result(desk):
    nodes = [literal("a"), literal("never"), literal("b"), literal("c")]
    edges = [edge("a", "never", condition=False), edge("a", "b"), edge("b", "c")]
    assert await desk.run(graph(nodes, edges, end=["never", "b", "c"])) == "b"
    assert await desk.run(graph(nodes, edges, end=[])) == ""


async def test_preloaded_messages(desk):
    nodes = [literal("a"), {**agent("b"), "input": ["before", {"role": "assistant", "content": "mine"}]}]
    unreached = {**literal("c"), "output": ["as if said"]}
    assert await desk.run(graph([*nodes, unreached], [edge("a", "b")], end="c")) == "as if said"
    assert desk.heard["b"] == [[("user", "before"), ("assistant", "mine"), ("user", "a")]]


async def test_a_vote_ignores_edges_and_blanks_and_the_first_wins_a_tie(desk):
    nodes = [literal(f"n{index}", text) for index, text in enumerate([" ", " ", " ", "b", "a", "a", "b"])]
    voting = graph(nodes, is_majority_voting=True)
    assert await desk.run(voting) == "b"
    assert await desk.run(graph([inline("sub", voting)])) == "b"


async def test_a_triggering_self_edge_repeats_a_node(desk):
    edges = [edge("a", "a", condition=keyword(none=["#3"])), edge("a", "z", condition=keyword(any=["#3"]))]
    assert await desk.run(graph([agent("a"), agent("z")], edges)) == "z#1"
    assert desk.heard["a"] == [[("user", "task")], [("assistant", "a#1")], [("assistant", "a#2")]]


async def test_a_cycle_ends_quietly_after_a_hundred_rounds(desk):
    asked = []
    workflow = graph([node("a", "human"), literal("b")], [edge("a", "b"), edge("b", "a")], end="a")
    assert await desk.run(workflow, lambda ask: asked.append(ask) or len(asked)) == "100"


@pytest.mark.parametrize(("passthrough", "heard"), [(False, []), (True, ["w#1"])])
async def test_a_timer_speaks_in_its_first_turn_past_the_limit(desk, passthrough, heard):
    timer = node("timer", "loop_timer", max_duration=1e-6, passthrough=passthrough)
    edges = [
        edge("w", "timer"),
        edge("w", "w2"),
        edge("w2", "w"),
        edge("timer", "w"),
        edge("timer", "z", trigger=False),
    ]
    edges.append(edge("timer", "out", condition=keyword(any=["limit"])))
    await desk.run(graph([agent("w"), literal("w2"), timer, literal("out"), agent("z")], [*edges, edge("out", "z")]))
    assert desk.texts("z") == [[*heard, "Time limit reached (1e-06 seconds)", "out"]]


async def test_agents_share_a_blackboard(desk):
    nodes = [agent("a", memories=[{"name": "board"}]), agent("b", memories=[{"name": "board", "write": False}])]
    await desk.run(graph(nodes, memory=[{"name": "board", "type": "blackboard"}]))
    posts = "===== Related Memories =====\n\n--- board ---\n1. a#1\n\n===== End of Memory ====="
    assert (desk.texts("a"), desk.texts("b"), desk.warnings) == ([["task"]], [[posts, "a#1"]], [])


async def test_file_tools_become_the_built_in_ones(desk):
    tooling = [{"type": "function", "config": {"tools": [{"name": "save_file"}, {"name": "get_weather"}]}}]
    desk.server.script = [calls(("write_file", {"path": "a.txt", "content": "hi"}))]
    assert await desk.run(graph([agent("a", tooling=tooling)])) == "a#1"
    assert (desk.folder / "workspace" / "a.txt").read_text() == "hi"
    assert len(desk.warnings) == 1 and "get_weather" in desk.warnings[0]


async def test_python_runs_only_with_consent(desk):
    code = "Try:\n```python\nimport os\nopen('ran', 'w')\nprint(os.environ.get('API_KEY'))\n```"
    document = desk.load(graph([literal("a", code), node("py", "python")]))
    [ask] = (await new_run(document, {"message": ""}).execute()).unanswered
    assert "open('ran'" in ask.question.prompt
    refused = await new_run(document, {"message": ""}, answers={"py": ["reject"]}).result()
    assert refused["message"].startswith("==CODE EXECUTION FAILED==") and not list(desk.folder.rglob("ran"))
    assert await new_run(document, {"message": ""}, answers={"py": ["approve"]}).result() == {"message": "None\n"}
    assert (desk.folder / "workspace" / "ran").exists()


@pytest.mark.parametrize(
    ("code", "seconds", "report"),
    [("raise SystemExit('no')", 60, "exit_code=1\nstderr:\nno"), ("import time; time.sleep(60)", 0.2, "within 0.2s")],
)
async def test_failed_python_is_reported_as_a_message(desk, code, seconds, report):
    workflow = graph([literal("a", code), node("py", "python", timeout_seconds=seconds)])
    said = await desk.run(workflow, {"*": ["approve"]})
    assert said.startswith("==CODE EXECUTION FAILED==\n") and report in said


async def test_an_imported_graph_takes_rules_renames_and_nodes_of_other_kinds(desk):
    document = desk.load(graph([agent("a"), agent("b")], [edge("a", "b", process=extract("#."))]))
    data = rename_node(document, "b", "second").data
    nodes = [*data["nodes"], {"name": "note", "type": "set", "config": {"values": {"message": "aside"}}}]
    edges = [*data["edges"], {"from": "a", "to": "note"}, {"from": "note", "to": "second"}]
    rules = [{"mode": "override", "select": {"type": "agent"}, "set": {"model_settings.temperature": 0}}]
    await new_run(Document({**data, "nodes": nodes, "edges": edges, "rules": rules}), {"message": "x"}).result()
    assert desk.texts("b") == [["aside", "#1"]]
    assert [request["temperature"] for request in desk.server.requests] == [0, 0]


async def test_the_short_form_of_an_agent_runs_on_the_default_model(desk):
    inner = {"nodes": [node("B1", "agent", agent_name="Checker", task="Look closely")], "edges": []}
    await desk.run(graph([node("A", "agent", agent_name="Author"), inline("B", inner)]))
    assert desk.texts("You are Checker.\n\nLook closely") == [["You are Author.#1"]]
    assert {request["model"] for request in desk.server.requests} == {"default-model"}


async def test_a_simple_store_is_a_history_that_each_agent_reads_or_writes(desk):
    uses = [{"read": False}, {"write": False}, {"top_k": 1}]
    nodes = [agent(name, memories=[{"name": "notes", **use}]) for name, use in zip("abc", uses, strict=True)]
    await desk.run(graph(nodes, memory=[{"name": "notes", "type": "simple"}]))
    assert (desk.texts("b"), desk.texts("c")) == ([["task", "a#1", "a#1"]], [["task", "a#1", "b#1"]])
    assert "not the most similar" in str(desk.warnings)


async def test_a_file_store_is_knowledge(desk, tmp_path):
    for name in ("a.md", "b.txt", "deep/c.md"):
        (tmp_path / "kb" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kb" / name).write_text(f"The task of {name}")
    sources = [{"path": "kb", "file_types": [".md"], "recursive": False}]
    store = {"name": "docs", "type": "file", "config": {"file_sources": sources}}
    await desk.run(graph([agent("a", memories=[{"name": "docs"}])], memory=[store]))
    ((passages, _),) = desk.texts("a")
    assert ([name in passages for name in ("a.md", "b.txt", "c.md")], desk.warnings) == ([True, False, False], [])


def test_a_file_store_keeps_its_embedding_model(desk):
    embedding = {"provider": "openai", "model": "small", "api_key": "${API_KEY}"}
    store = {"name": "docs", "type": "file", "config": {"file_sources": [{"path": "kb"}], "embedding": embedding}}
    resources = desk.load(graph([agent("a", memories=[{"name": "docs", "top_k": 2}])], memory=[store])).data[
        "resources"
    ]
    assert resources["docs"] == {"type": "knowledge", "paths": ["kb"], "top_k": 2, "embedding": {"$shared": "small"}}
    assert resources["small"] == {"type": "openai", "model_name": "small", "api_key_env": "API_KEY"}

import asyncio

import pytest

from studio import Agent, NodeTemplate, RootGraph, edits, load, template_overrides_for
from studio.document.document import Document
from studio.materialize.flow import flow_warnings
from studio.runs.spec import ForkPoint
from studio.user.plans import plan_of
from tests.support.graphs import box, graph, node, output, play, put, resume_run, stored
from tests.support.model_server import calls, error

pytestmark = pytest.mark.usefixtures("default_model")
ASK = {"message": "Go", "private": "the boss's"}


def team(*delegates, **extra):
    return graph([node("boss", "agent", delegates=list(delegates), max_retries=0)], **extra)


def results(server):
    return [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "tool"]


def test_a_delegate_gets_only_its_task_and_gives_what_it_wrote(server):
    server.script = [calls(("echo", {"task": "one"}), ("count", {"task": "two"}), ("echo", {})), "done"]
    data = team(put("echo", message="{message}{private?}!"), put("count", n=2, of="{message}"))
    assert output(data, ASK) == {**ASK, "message": "done"}
    assert results(server) == ["one!", '{"n": 2, "of": "two"}', "Error: give the argument 'task'"]


def test_a_delegate_reads_its_agents_attributes_and_caller_but_its_model_gets_only_those_that_it_names(server):
    server.script = [calls(("sub", {"task": "one"})), "two", "done"]
    sub = node("sub", "agent", instructions="{tone} {item} {caller}", attributes={"own": 1})
    each = box("each", "map", team(sub)["nodes"], over="[7]")
    data = graph([each], attributes={"tone": "dry", "unnamed": 1})
    output(data, {**ASK, "caller": "ada"})
    assert (server.said(1, "system"), server.said(1, "user")) == ("dry 7 ada", "message: one\n\nown: 1")
    assert flow_warnings(plan_of(Document(data))) == []


def test_delegates_of_one_reply_work_at_the_same_time(server):
    both = asyncio.Barrier(2)

    async def meet(state):
        await asyncio.wait_for(both.wait(), 20)
        return {"message": state["message"]}

    server.script = [calls(("d", {"task": "a"}), ("d", {"task": "b"})), "done"]
    trace = play(team(node("d", "function", forward=meet)), ASK)
    assert results(server) == ["a", "b"]
    assert [each.span for each in trace.by_path["g>boss>d"]] == ["g>boss[call:1]>d", "g>boss[call:2]>d"]


def test_a_resume_repeats_no_call_and_restores_a_delegates_memory(server):
    coder = node("coder", "agent", memories=[{"$factory": "m"}], max_retries=0)
    server.script = [calls(("coder", {"task": "one"})), "first", calls(("coder", {"task": "two"})), error(400, "no")]
    run_id, trace = stored(team(coder, resources={"m": {"type": "history_memory"}}), ASK)
    assert "g>boss>coder" in trace.error
    server.script = ["second", "done"]
    outcome = asyncio.run(resume_run(run_id).execute())
    assert (outcome.output["message"], outcome.usage.calls, results(server)) == ("done", 5, ["first", "second"])
    assert [each["content"] for each in server.requests[-2]["messages"]] == ["one", "first", "two"]


def test_a_fork_reuses_an_agent_only_while_its_delegates_are_unchanged(server):
    def with_reply(text):
        server.script = [calls(("sub", {"task": "x"})), f"done {text}"]
        return team(box("sub", "graph", [put("say", message=text)]))

    run_id, _ = stored(with_reply("a"), ASK)
    assert output(with_reply("a"), ASK, fork=ForkPoint(run_id))["message"] == "done a" and len(server.requests) == 2
    assert output(with_reply("b"), ASK, fork=ForkPoint(run_id))["message"] == "done b" and results(server) == ["b"]


def test_a_dry_run_calls_each_delegate_once(server):
    trace = play(team(node("a", "agent"), node("b", "agent", delegates=[put("c", n=1)])), ASK, dry_run=True)
    assert [len(trace.by_path[f"g>boss>{path}"]) for path in ("a", "b", "b>c")] == [1, 1, 1] and not server.requests


def test_delegates_without_end_are_refused():
    templates = {"Boss": {"type": "agent", "config": {"delegates": [{"name": "deputy", "template": "Boss"}]}}}
    (problem,) = plan_of(Document(graph([{"name": "boss", "template": "Boss"}], templates=templates))).errors
    assert "cycle" in problem.message and "Boss" in problem.message


def test_edits_reach_delegates():
    rule = {"mode": "override", "select": {"path": "boss>coder"}, "set": {"instructions": "Test."}}
    document, _ = edits.paste_fragment(
        Document(graph([node("boss", "agent")], rules=[rule])), "boss", {"nodes": [node("coder", "agent")]}
    )
    document = edits.set_config(edits.rename_node(document, "boss>coder", "dev"), "boss>dev", "role_name", "Dev")
    plan = plan_of(document)
    assert plan.nodes["g>boss>dev"].config == {"instructions": "Test.", "role_name": "Dev"} and not plan.problems
    assert edits.connection_problem(document, "boss", "dev", "dev")
    assert not plan_of(edits.remove_nodes(document, "boss", ["dev"])).nodes["g>boss"].delegates


def test_python_declares_and_saves_delegates(tmp_path):
    boss = NodeTemplate(Agent, delegates=[("coder", NodeTemplate(Agent, description="Writes code."))])
    made = RootGraph("g", [("boss", boss)], [("ENTRY", "boss"), ("boss", "EXIT")])
    with template_overrides_for(path_filter="boss>coder", instructions="Test."):
        made.build().save(tmp_path / "g.graph.json")
    assert load(tmp_path / "g.graph.json").explain()["g>boss>coder"]["config"] == {"instructions": "Test."}

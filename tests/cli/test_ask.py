import json

from studio.assistant.asking import graph_file
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node
from tests.support.model_server import calls, error, said

PAIR = graph([node("writer", "agent", outputs=["draft"]), node("critic", "agent", instructions="Judge.")])


def editing(name, **config):
    return calls(("edit_graph", {"file": FILE, "edits": [{"op": "set", "node": name, "config": config}]}))


def test_a_draft_whose_dry_run_fails_goes_back_and_only_the_mended_one_is_shown(studio, server):
    studio.write(FILE, {**PAIR, "inputs": {"message": "string"}})
    server.script = [editing("critic", prompt_template="{drat}"), "Done."]
    server.script += [editing("critic", prompt_template="{draft}"), "Mended."]
    studio("ask", FILE, "Show the critic the draft.", "--yes")
    assert "dry run fails" in server.requests[2]["messages"][-1]["content"]
    assert "Mended." in studio.stdout and "{drat}" not in studio.stdout
    assert json.loads(studio.read(FILE))["nodes"][1]["config"]["prompt_template"] == "{draft}"


def test_a_model_that_never_gets_it_right_is_stopped_and_changes_nothing(studio, server):
    studio.write(FILE, {**PAIR, "inputs": {"message": "string"}})
    before = studio.read(FILE)
    server.script = [editing("critic", prompt_template="{drat}"), "Done.", "Really.", "Truly."]
    assert "still wrong" in studio("ask", FILE, "Do it.", "--yes", status=1).stderr
    server.answer = lambda _: editing("critik", instructions="x")
    assert "Nothing is proposed" in studio("ask", FILE, "Do it.", "--yes", status=1).stderr
    assert studio.read(FILE) == before and len(server.requests) <= 4 + 13


def test_without_a_model_or_its_tools_it_says_so(studio, server, tmp_path):
    studio.write(FILE, PAIR)
    assert "needs a model that can call tools" in Command(tmp_path)("ask", FILE, "Do it.", status=2).stderr
    server.script = [error(400, "mock does not support tools")]
    assert "tools" in studio("ask", FILE, "Do it.", "--yes", status=1).stderr
    server.script = [error(400, "the request exceeds the available context size")]
    advice = studio("ask", FILE, "Do it.", "--yes", status=1).stderr.splitlines()[-1]
    assert "needs a context of" in advice and "hide_unused_fields" not in advice
    server.script = ["I have changed it."]
    assert "called no tool" in studio("ask", FILE, "Do it.", "--yes", status=1).stderr
    assert json.loads(studio.read(FILE)) == PAIR


def test_new_code_is_named_and_is_not_run_by_the_check(studio, server):
    code = f"open({str(studio.folder / 'ran')!r}, 'w')\ndef run(state):\n    return {{'n': 1}}"
    wiring = [{"op": "connect", "from": a, "to": b} for a, b in (("ENTRY", "f"), ("f", "EXIT"))]
    server.script = [
        calls(
            ("edit_graph", {"file": FILE, "edits": [{"op": "add", "node": node("f", "function", code=code)}, *wiring]})
        )
    ]
    studio("ask", FILE, "Make a graph.", "--yes")
    assert "for want of your trust: f" in studio.stderr and "newly use: code" in studio.stderr
    assert (studio.folder / FILE).exists() and not (studio.folder / "ran").exists()


def test_evidence_sets_the_latest_runs_beside_the_proposals_and_pays_only_for_the_change(studio, server):
    studio.write(FILE, PAIR)
    server.answer = lambda request: {"Judge.": "Fine.", "Be harsh.": "Awful."}.get(said(request, "system"), "A draft.")
    studio("run", FILE, "--set", "message=Tides.")
    server.script = [editing("critic", instructions="Be harsh."), "Harsher now."]
    studio("ask", FILE, "Be harsh.", "--evidence", status=3)
    assert "Its latest run again, as trials: about 2 calls" in studio.stderr and "Paid for 1 call" in studio.stdout
    assert ["Tides.", "Fine.", "Awful.", "changed"] in [line.split() for line in studio.stdout.splitlines()]


def test_evidence_keeps_a_runs_caller_and_does_not_call_two_failures_the_same(studio, server):
    studio.write(FILE, graph([node("critic", "agent", prompt_template="{caller}")], inputs={"message": "string"}))
    server.answer = lambda _: error(400, "no")
    studio("run", FILE, "--set", "message=Tides.", "--set", "caller=ada", status=1)
    server.script = [editing("critic", instructions="Be harsh."), "Harsher now."]
    assert "1 still failing" in studio("ask", FILE, "Be harsh.", "--evidence", status=3).stdout
    assert server.said(-1, "system") == "Be harsh." and server.said(-1, "user").startswith("ada")


def test_evidence_does_not_credit_the_proposal_with_an_earlier_edit(studio, server):
    studio.write(FILE, PAIR)
    studio("run", FILE, "--set", "message=Tides.")
    studio.write(FILE, studio.read(FILE).replace("Judge.", "Judge well."))
    server.script = [editing("critic", retries=1), "It tries again now."]
    assert "1 same" in studio("ask", FILE, "Retry.", "--evidence", status=3).stdout


def test_evidence_does_not_credit_the_proposal_with_facts_that_were_learnt_since(studio, server):
    critic = node("critic", "agent", memories=[{"$shared": "facts"}])
    studio.write(FILE, graph([critic], resources={"facts": {"type": "fact_memory", "about": "all"}}))
    server.answer = lambda request: "Known." if "Likes tea." in str(request) else "Unknown."
    server.script = [calls(("remember", {"fact": "Likes tea."})), "Unknown."]
    studio("run", FILE, "--set", "message=Tides.")
    server.script = [editing("critic", instructions="Be harsh."), "Harsher now."]
    assert "1 same" in studio("ask", FILE, "Be harsh.", "--evidence", status=3).stdout


def test_evidence_prefers_the_experiment_and_leaves_its_results_alone(studio, server):
    studio.write(FILE, PAIR)
    studio.write("rows.csv", "message\none\ntwo\n")
    studio.write(
        "g.eval.json", {"graph": FILE, "rows": "rows.csv", "scores": {"harsh": {"check": "'Awful' in output.message"}}}
    )
    server.answer = lambda request: {"Judge.": "Fine.", "Be harsh.": "Awful."}.get(said(request, "system"), "A draft.")
    studio("eval", "g.eval.json")
    server.script = [editing("critic", instructions="Be harsh."), "Harsher now."]
    studio("ask", FILE, "Be harsh.", "--evidence", status=3)
    assert "harsh: 0.00 → 1.00" in studio.stdout and "Paid for 2 calls" in studio.stdout
    assert "paid for no call" in studio("eval", "g.eval.json").stderr


def test_the_assistants_own_graph_runs_like_any_other(studio, server):
    studio.write(FILE, PAIR)
    server.script = [editing("critic", instructions="Be harsh."), "Done."]
    studio("run", str(graph_file()), "--var", f"FILE={studio.folder / FILE}", "--set", "message=Be harsh.")
    assert len(studio.json["edits"]) == 1 and json.loads(studio.read(FILE)) == PAIR

import itertools
import json
import re

import pytest

from studio.base.shipped import shipped
from studio.document.storage import load_document

TEMPLATES = {
    name: (file, template)
    for file in sorted(shipped("library").glob("*.graph.json"))
    for name, template in load_document(file).data["templates"].items()
}
INPUT = {"task": "Explain the tides.", "items": ["spring", "neap"]}


async def run(bench, name, dry_run=False):
    plan = bench.plan({"name": "it", "template": f"{TEMPLATES[name][0]}#{name}"})
    assert list(plan.problems) == []
    return (await bench.run(plan, INPUT, dry_run)).output


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("dry_run", [True, False])
async def test_a_template_runs_and_writes_what_its_description_says(bench, name, dry_run):
    promised = TEMPLATES[name][1]["description"].partition("Writes ")[2].rpartition("Writes ")[2]
    fields = set(re.findall(r"[a-z]+", promised)) - {"a", "and", "the", "list", "from", "to"}
    assert fields and fields <= (await run(bench, name, dry_run)).keys()


async def test_the_commonest_vote_wins_whatever_its_case(bench, server):
    server.script = [json.dumps({"reasoning": "", "vote": vote}) for vote in ("Sun", "The Moon.", "the moon")]
    assert (await run(bench, "MajorityVote"))["answer"] == "the moon"


async def test_the_judge_reads_both_rounds_of_the_debate(bench, server):
    server.script = ["pro one", "con one", "pro two", "con two"]
    await run(bench, "Debate")
    assert all(speech in server.said(4, "user") for speech in ("pro one", "con one", "pro two", "con two"))


async def test_each_step_of_a_plan_sees_the_earlier_results(bench, server):
    server.script = [json.dumps({"steps": ["dig", "plant", "water"]}), "dug", "planted", "watered", "a garden"]
    output = await run(bench, "PlanAndExecute")
    assert (output["results"], output["answer"]) == (["dug", "planted", "watered"], "a garden")
    assert "water" in server.said(3, "system") and "dug" in server.said(3, "user")


async def test_the_instructor_ends_the_work_when_content(bench, server):
    orders = [json.dumps({"instruction": "go on", "done": done}) for done in (False, False, True)]
    server.script = [orders[0], "half", orders[1], "whole", orders[2]]
    assert (await run(bench, "InstructorAndAssistant"))["work"] == "whole"
    assert len(server.requests) == 5


@pytest.mark.parametrize("name", ["GroupChat", "HubAndSpokes", "Brainstorm"])
async def test_a_dry_run_of_a_team_makes_each_hand_off_once(bench, name):
    plan = bench.plan({"name": "it", "template": f"{TEMPLATES[name][0]}#{name}"})
    spoke = [each["name"] for each in (await bench.run(plan, INPUT, dry_run=True)).notes("speaker")]
    edges = plan.nodes["g>it"].body.edges
    assert sorted(itertools.pairwise(["ENTRY", *spoke])) == sorted((edge.source, edge.target) for edge in edges)

"""A dry run makes up values that the rest of the graph can work with."""

import pytest

from tests.support.agents import agent
from tests.support.trees import box, node, said


def review(bench, leave, **config):
    """A critic that runs again until `leave` holds."""
    edges = [
        {"from": "ENTRY", "to": "a"},
        {"from": "a", "to": "a", "when": f"not ({leave})"},
        {"from": "a", "to": "EXIT", "when": leave},
    ]
    return bench.plan(agent(**config), edges=edges)


@pytest.mark.parametrize(
    ("leave", "outputs"),
    [
        ('score > 7 and "ACCEPT" in review', ["score", "review"]),
        ("0.2 <= risk < 0.5 and ok and not again", ["risk", "ok", "again"]),
        ("score >= len(message) and verdict.lower() in ('pass', 'fine')", ["score", "verdict"]),
        ("report.totals['n'] - 1 > 3 and sum(marks) > 0", ["report", "marks"]),
        ("all(each.score > 2 for each in found)", ["found", "note"]),
        ("len(issues) == 0", ["issues", "note"]),
        ("int(score) >= 80", ["score"]),
        ("message.strip() == 'DONE'", None),
        ("'REDO' not in message", None),
        ("score > 70", {"score": "integer"}),
        ("not again", {"again": "boolean"}),
        ("verdict == 'accept'", {"verdict": {"enum": ["revise", "reject", "accept"]}}),
        ("len(issues) == 0", {"issues": {"type": "array", "items": {"type": "string"}}}),
    ],
)
async def test_a_cycle_ends_whatever_its_condition(bench, server, leave, outputs):
    result = await bench.run(review(bench, leave, outputs=outputs), dry_run=True)
    assert set(outputs or ["message"]) <= set(result.output)
    assert server.paths == []


@pytest.mark.parametrize("mode", ["first", "all"])
async def test_a_model_chosen_cycle_ends(bench, mode):
    routes = [{"to": "s", "when": "more is needed"}, {"to": "EXIT", "when": "it is done"}]
    edges = [{"from": "ENTRY", "to": "s"}, {"from": "s", "to": "s"}, {"from": "s", "to": "EXIT"}]
    plan = bench.plan(agent("s", "agent_switch", routes=routes, mode=mode), edges=edges)
    assert (await bench.run(plan, dry_run=True)).output == {"message": "x"}


async def test_untyped_outputs_feed_a_map_and_what_follows_it(bench):
    judge = agent("judge", prompt_template="{item.title}", outputs=["mark", "why"])
    total = node("total", "set", compute={"mean": "sum(mark) / len(mark)"})
    plan = bench.plan(agent(outputs=["topics", "note"]), box("m", [judge], "map", over="topics"), total)
    output = (await bench.run(plan, dry_run=True)).output
    assert (output["topics"], output["mean"]) == ([{"title": "[dry run] title"}] * 2, 1)


@pytest.mark.parametrize(("leave", "warned"), [("score > 7", True), ("int(score) > 7", False), ("score == 'x'", False)])
def test_a_text_reply_that_is_used_as_a_number_is_warned_of(bench, leave, warned):
    assert ("give it a type" in said(review(bench, leave, outputs=["score"]), "warning")) is warned

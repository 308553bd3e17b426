import json

import pytest

from studio.base.shipped import shipped
from studio.document.storage import dump_document, load_document
from studio.materialize.build import materialize
from studio.runs.inputs import checked
from studio.sdk.output import Answer
from tests.support.agents import answering
from tests.support.model_server import Stream, calls, error, said

EXAMPLES = sorted(shipped("examples").rglob("*.graph.json"))
each_example = pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)


def example(name):
    return materialize(load_document(shipped("examples", f"{name}.graph.json")))


@each_example
def test_an_example_is_described_laid_out_and_without_problems(file):
    document = load_document(file)
    plan = materialize(document)
    assert list(plan.problems) == []
    assert document.data["description"]
    for edge in plan.root.body.edges:
        if edge.source == "ENTRY" and plan.inputs is None:
            assert edge.keys.keys() == document.data["x-example-input"].keys() and all(edge.keys.values())
    delegates = [each for node in plan.nodes.values() for each in node.delegates.values()]
    own = [node.place.declaration for node in plan.nodes.values() if node.place.file == file and node not in delegates]
    assert set(own) <= document.data["layout"].keys()
    assert dump_document(document) == file.read_text(encoding="utf-8")


@each_example
@pytest.mark.parametrize("dry_run", [True, False])
async def test_an_example_runs_without_any_input(bench, server, file, dry_run):
    result = await bench.run(
        plan := materialize(load_document(file)),
        checked(plan, {}),
        dry_run,
        responder=answering("reject"),
    )
    assert ("[dry run]" in json.dumps(result.output)) is dry_run
    assert bool(server.requests) is not dry_run


@each_example
async def test_a_dry_run_of_an_example_writes_no_file(bench, file, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("working"))
    result = await bench.run(
        plan := materialize(load_document(file)), checked(plan, {}), True, responder=answering("approve")
    )
    assert result.output and list(folder.iterdir()) == []


async def test_the_writer_revises_until_the_critic_approves(bench, server):
    verdicts = [json.dumps({"feedback": "shorter", "approved": approved}) for approved in (False, True)]
    server.script = ["long", verdicts[0], "short", verdicts[1]]
    assert (await bench.run(example("writer-and-critic"), {"topic": "fog"})).output == {
        "draft": "short",
        "approved": True,
    }
    assert all(word in server.said(2, "user") for word in ("fog", "long", "shorter"))


async def test_the_path_rule_retunes_one_instructor(bench, server):
    await bench.run(example("review-phases"), {})
    assert ["risks" in server.said(index, "system") for index in range(8)] == [False, True] * 2 + [False] * 4


async def test_each_use_of_the_module_has_its_own_language(bench, server):
    server.answer = lambda request: "fr" if "French" in said(request, "system") else "ja"
    assert (await bench.run(example("two-translations"), {})).output == {"translation": ["fr", "ja"]}


async def test_the_research_job_survives_a_failure_and_writes_the_edited_report_once(bench, server):
    topics = ["tides", "currents", "waves", "salt", "coral"]
    faults = [error(400, "not now")]

    def answer(request):
        if "response_format" in request:
            return json.dumps({"topics": topics})
        if "tools" not in request:
            return "Report: " + said(request, "user")
        topic, found = said(request, "user").removeprefix("Topic: "), said(request, "tool")
        if not found:
            return calls(("look_up", {"topic": topic}))
        return faults.pop() if topic == "waves" and faults else Stream([found], delay=0.2)

    server.answer = answer
    plan, report = example("research-report"), bench.folder / "report.md"
    input = {"subject": "The sea", "report_file": str(report)}
    failed = await bench.run(plan, input)
    assert "researcher" in failed.error and len(failed.notes("tool_call")) == 5
    assert server.most_at_once == 2

    before = len(server.requests)
    waiting = await bench.run(plan, input, past=failed.trace)
    assert len(server.requests) - before == 2  # The turn that failed, and the author.
    assert waiting.notes("tool_call") == [] and not report.exists()
    [ask] = waiting.outcome.unanswered
    assert "Wind raises waves" in ask.question.editable["report"]

    person = answering(Answer("approve", {"report": "Edited."}))
    done = await bench.run(plan, input, past=waiting.trace, responder=person)
    assert (done.output["saved_to"], report.read_text()) == (str(report), "Edited.")
    report.unlink()
    assert (await bench.run(plan, input, past=done.trace)).output == done.output
    assert not report.exists() and len(server.requests) - before == 2

"""An experiment is a trial, and a batch that runs again repeats no side effect unasked."""

import json

import pytest

from studio.base.problems import StudioError
from tests.support.command import FILE, Command
from tests.support.experiments import BOTH, executed, means, prepared, sorting, write_triage
from tests.support.graphs import graph, node
from tests.support.model_server import calls, said
from tests.support.web_server import WebServer

pytestmark = pytest.mark.usefixtures("default_model")
BATCH = ("batch", FILE, "rows.csv", "-o", "out.jsonl")


@pytest.fixture
def api(server):
    server.answer = sorting
    with WebServer() as made:
        yield made


def booking(api, *before, instructions="Sort.", **config):
    sorter = node("sorter", "agent", instructions=instructions, prompt_template="{n}", outputs=["label"])
    sorter["config"]["hide_unused_fields"] = True
    book = node("book", "http", api={"$shared": "web"}, json={"label": "{label}"}, **config)
    return graph([sorter, *before, book], resources={"web": {"type": "web_api", "base_url": api.url}})


def test_an_experiment_books_only_when_it_is_live_and_takes_no_trial_for_that(tmp_path, api, server):
    path = write_triage(tmp_path, 2, booking(api), variants=BOTH)
    assert means(executed(path)) == {"base": 0.5, "careful": 1} and api.seen == []
    assert executed(path, live=True).summary.live and (len(api.seen), len(server.requests)) == (3, 8)


@pytest.mark.parametrize("check", ["response.ok", "output.response.ok", "has('response')"])
def test_a_score_of_what_only_a_side_effect_gives_is_refused(tmp_path, api, check):
    scores = {"right": {"check": check}}
    with pytest.raises(StudioError, match="a score needs 'response'"):
        prepared(write_triage(tmp_path, 1, booking(api), scores=scores))
    assert means(executed(write_triage(tmp_path, 1, booking(api, stand_in={"ok": 1}), scores=scores))) == {"base": 1}


@pytest.mark.parametrize(
    ("config", "answers", "taken"),
    [({"choices": ["a", "b"]}, {}, "a"), ({"choices": ["a", "b"], "default": "b"}, {}, "b"), ({}, {"ok": "c"}, "c")],
)
def test_a_barrier_takes_the_answers_else_its_default_else_its_first_choice(tmp_path, config, answers, taken):
    path = write_triage(tmp_path, 1, graph([node("ok", "barrier", **config)]), scores={}, answers=answers)
    experiment = executed(path)
    assert [cell["output"]["answer"] for cell in experiment.cells.lines()] == [taken]
    assert experiment.summary.to_json()["assumed_answers"] == ({} if answers else {"g>ok": taken})
    assert [cell["status"] for cell in executed(path, live=True).cells.lines()] == ["done" if answers else "failed"]


def test_a_barrier_with_nothing_to_take_is_refused(tmp_path):
    with pytest.raises(StudioError, match="nobody is there"):
        prepared(write_triage(tmp_path, 1, graph([node("ok", "barrier")]), scores={}))


def test_an_experiment_ends_at_the_first_tool_that_may_act_and_scores_nothing(tmp_path, server):
    (tmp_path / "t.py").write_text("def send() -> str:\n    raise SystemExit\n")
    server.answer = lambda request: calls(("send", {}))
    path = write_triage(tmp_path, 9, graph([node("a", "agent", tools=["t.py:send"], outputs=["label"])]))
    experiment = executed(path, concurrency=1)
    assert "'send'" in experiment.runner.refusal and (experiment.summary.ended, len(server.requests)) == (0, 1)


def test_each_variant_reads_what_it_wrote_in_its_own_copy(tmp_path, server):
    def answer(request):
        if (last := request["messages"][-1])["role"] == "tool":
            return last["content"] if said(request, "system") == "Read." else "done"
        write = ("write_file", {"path": "f", "content": "odd" if "Careful" in said(request, "system") else "even"})
        return calls(("read_file", {"path": "f"}) if said(request, "system") == "Read." else write)

    server.answer, tools = answer, [{"$shared": "files"}]
    reader = node("reader", "agent", instructions="Read.", tools=tools, outputs=["label"])
    data = graph([node("sorter", "agent", tools=tools), reader], resources={"files": {"type": "files"}})
    assert means(executed(write_triage(tmp_path, 1, data, variants=BOTH))) == {"base": 1, "careful": 0}
    assert not (tmp_path / "workspace").exists()


def test_a_batch_that_runs_again_asks_only_where_the_request_differs(tmp_path, api):
    studio = Command(tmp_path)
    write_triage(tmp_path, 2, booking(api))
    studio(*BATCH, "--trial")
    assert studio(*BATCH).json["kept"] == 0 and len(api.seen) == 2
    live = studio.read("out.jsonl")
    studio.write(FILE, booking(api, instructions="Careful."))
    studio(*BATCH, "--trial")
    assert studio.read("out.jsonl") == live and json.loads(studio.read("out.trial.jsonl").splitlines()[0])["trial"]
    for _ in range(2):
        assert studio(*BATCH, status=1).json["failed"] == 1 and "--again" in studio.stderr and len(api.seen) == 2
    studio(*BATCH, "--again")
    assert [json.loads(each.body)["label"] for each in api.seen] == ["even", "even", "odd"]


def test_results_that_no_row_matches_are_put_aside(tmp_path, api):
    studio = Command(tmp_path)
    write_triage(tmp_path, 2, booking(api))
    studio(*BATCH)
    second = studio.read("out.jsonl").splitlines()[1]
    write_triage(tmp_path, 1, booking(api))
    assert "out.dropped.jsonl" in studio(*BATCH).stderr and studio.read("out.dropped.jsonl").splitlines() == [second]

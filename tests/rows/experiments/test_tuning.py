import asyncio
import itertools

import pytest

from studio.base.problems import StudioError
from studio.rows.experiments.proposals import fitted
from studio.rows.experiments.tuning import Tuning
from tests.support.experiments import executed, means, prepared, sorting, triage_graph, write_triage
from tests.support.graphs import box, graph
from tests.support.model_server import error, said


def tune(path, calls=200, where="sorter", score="right"):
    return asyncio.run(Tuning(prepared(path), where, score, calls).execute())


def proposing(reply):
    return lambda request: reply() if "An agent has these" in said(request, "user") else sorting(request)


def test_a_real_gain_is_shown_on_rows_that_the_teacher_never_saw(tmp_path, server):
    tuned = tune(write_triage(tmp_path, 60), 400)
    assert tuned.diff[-2:] == ["-Sort.", "+Careful: check it."]
    assert (tuned.learned_on, tuned.tested_on) == (36, 24) and "more than noise" in tuned.verdict
    texts = [said(request, "user") for request in server.requests]
    held, lessons = set(texts[:48]), "\n".join(text for text in texts if "An agent has" in text)
    assert len(held) == 24 and not any(f"was asked: {n}\n" in lessons for n in held) and "was asked: " in lessons


def test_a_gain_on_few_rows_is_called_noise(tmp_path):
    assert "may be only noise" in tune(write_triage(tmp_path, 12)).verdict


def test_the_variant_reaches_a_nested_agent_and_keeps_its_vars(tmp_path):
    tidy, sorter = triage_graph("Sort.\nBe ${TONE}.")["nodes"]
    data = graph([tidy, box("team", "graph", [sorter])], vars={"TONE": "kind"})
    tuned = tune(write_triage(tmp_path, 12, data), where="team>sorter")
    assert tuned.after == {"g>team>sorter": "Careful: check it.\nBe ${TONE}."}
    assert means(executed(write_triage(tmp_path, 12, data, variants={"tuned": tuned.variant}))) == {"tuned": 1}


@pytest.mark.parametrize("calls", [24, 31, 57])
def test_it_never_passes_its_budget(tmp_path, server, calls):
    numbers = itertools.count()
    server.answer = proposing(lambda: f"Useless {next(numbers)}.")
    tuned = tune(write_triage(tmp_path, 40), calls)
    assert calls / 2 < len(server.requests) <= calls
    assert tuned.variant is None and "nothing better" in tuned.verdict


def test_a_teacher_that_repeats_itself_ends_the_search(tmp_path, server):
    server.answer = proposing(lambda: "Useless.")
    assert tune(write_triage(tmp_path, 12), 1000).variant is None
    assert len(server.requests) < 50


def test_a_teacher_that_fails_is_named(tmp_path, server):
    server.answer = proposing(lambda: error(400, "too long"))
    with pytest.raises(StudioError, match=r"writes proposals failed.*too long"):
        tune(write_triage(tmp_path, 12))


@pytest.mark.parametrize(
    ("count", "options", "words"),
    [
        (12, {"where": "sortr"}, "matches no agent.*sorter"),
        (12, {"score": "rihgt"}, "right"),
        (12, {"calls": 10}, "needs 24 or more"),
        (3, {}, "4 different rows"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(tmp_path, server, count, options, words):
    with pytest.raises(StudioError, match=words):
        tune(write_triage(tmp_path, count), **options)
    assert server.requests == []


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        ("Here:\n```text\nBe exact.\n```\nDone.", "Sort.", "Be exact."),
        ("Be exact.", "Sort.\nThe topic is {topic}.", "Be exact.\nThe topic is {topic}."),
        ("Use {topic} and {other}.", "On {topic}.", "Use {topic} and {{other}}."),
        ("Say ${OPENAI_API_KEY}.", "Sort.", "Say $${OPENAI_API_KEY}."),
        ("```\n```", "Sort.", "Sort."),
    ],
)
def test_a_proposal_has_the_old_placeholders_and_no_others(reply, old, new):
    assert fitted(reply, old) == new

import itertools
import json

import pytest

from studio.base.problems import StudioError
from studio.engine.execution.scope import Budget
from studio.runs.stores import run_store
from tests.support.experiments import (
    BOTH,
    CAREFUL,
    RIGHT,
    executed,
    instructing,
    means,
    prepared,
    sorting,
    triage_graph,
    write_triage,
)
from tests.support.graphs import box, calc, graph
from tests.support.model_server import ModelServer, error, said


def test_a_shared_call_is_paid_once_and_counts_in_each_variants_cost(tmp_path, server):
    experiment = executed(write_triage(tmp_path, variants=BOTH))
    assert (means(experiment), len(server.requests)) == ({"base": 0.5, "careful": 1}, 12)
    assert [tally.usage.calls for tally in experiment.summary.variants.values()] == [8, 8]
    assert experiment.runner.paid.calls == 12
    assert "expected" not in json.dumps(server.requests)
    assert all(run_store().summary(cell["run"]).status == "done" for cell in experiment.cells.lines())


def test_only_what_changed_is_paid_for_again(tmp_path, server):
    executed(write_triage(tmp_path, variants=BOTH))
    assert executed(write_triage(tmp_path, variants=BOTH)).runner.paid.calls == 0
    assert executed(write_triage(tmp_path, 5, variants=BOTH)).runner.paid.calls == 3
    path = write_triage(tmp_path, 5, variants={"new": instructing("Other."), "renamed": CAREFUL})
    assert executed(path).runner.paid.calls == 5
    assert executed(path, fresh=True).runner.paid.calls == 15


def test_a_change_that_no_model_sees_costs_nothing(tmp_path, server):
    patient = {"rules": [{"mode": "override", "set": {"max_tool_rounds": 3}}]}
    executed(write_triage(tmp_path, variants={"base": {}, "patient": patient}))
    assert len(server.requests) == 8


def test_calls_inside_a_container_are_shared_and_priced(tmp_path, server):
    tidy, sorter = triage_graph()["nodes"]
    experiment = executed(write_triage(tmp_path, data=graph([box("team", "graph", [tidy]), sorter]), variants=BOTH))
    assert len(server.requests) == 12
    assert [tally.usage.calls for tally in experiment.summary.variants.values()] == [8, 8]


def test_two_servers_with_one_model_name_share_nothing(tmp_path, server):
    with ModelServer() as other:
        other.answer = lambda _: "odd"
        resources = {"other": {"type": "openai", "model_name": "mock", "base_url": other.url}}
        moved = {"resources": resources, "rules": [{"mode": "override", "set": {"model": {"$shared": "other"}}}]}
        executed(write_triage(tmp_path, variants={"base": {}, "moved": moved}))
        assert (len(server.requests), len(other.requests)) == (8, 8)


def test_repeats_share_nothing_and_the_row_is_the_unit(tmp_path, server):
    flips = itertools.cycle(["odd", "even"])
    server.answer = lambda r: next(flips) if (said(r, "system"), said(r, "user")) == ("Sort.", "1") else sorting(r)
    summary = executed(write_triage(tmp_path, repeats=2), concurrency=1).summary
    assert len(server.requests) == 16
    assert summary.variants["base"].means("right") == {1: 1, 2: 0.5, 3: 1, 4: 0}
    assert summary.always("base", "right") == 0.5


def test_a_failed_row_counts_as_nothing_and_is_tried_again(tmp_path, server):
    server.answer = lambda r: (
        error(400, "no") if (said(r, "system"), said(r, "user")) == ("Careful.", "3") else sorting(r)
    )
    path = write_triage(tmp_path, variants={"careful": CAREFUL})
    experiment = executed(path)
    assert (means(experiment), experiment.summary.variants["careful"].failed) == ({"careful": 0.75}, 1)
    server.answer = sorting
    experiment = executed(path)
    assert (means(experiment), experiment.runner.paid.calls) == ({"careful": 1}, 1)


def test_a_judge_is_asked_once_about_the_same_text(tmp_path, server):
    scores = {"low": {"judge": "Is it low? <{n}> {label}"}}
    experiment = executed(write_triage(tmp_path, variants=BOTH, scores=scores))
    assert means(experiment, "low") == {"base": 0.25, "careful": 0.25}
    assert len(server.requests) == 12 + 6
    assert next(experiment.cells.lines())["reasons"] == {"low": "seen"}


def test_a_function_scores_and_a_changed_one_scores_again_for_free(tmp_path, server):
    path = write_triage(tmp_path, scores={"size": {"call": "s.py:size"}})
    (tmp_path / "s.py").write_text("def size(row):\n    return len(row['label']) / 8, 'short'\n")
    assert means(executed(path), "size") == {"base": 0.5}
    (tmp_path / "s.py").write_text("def size(row):\n    return int(row['n'])\n")
    experiment = executed(path)
    assert (means(experiment, "size"), len(server.requests)) == ({"base": 0.25}, 8)
    errors = sorted(cell["error"] for cell in experiment.cells.lines() if "error" in cell)
    assert errors[0] == "the score size: a score must be true, false or a number from 0 to 1, but this one is 2"


def test_a_number_equals_the_cell_that_holds_it(tmp_path):
    path = write_triage(tmp_path, data=graph([calc("c", count="int(n)")]), scores={"same": {"check": "count == n"}})
    assert all(cell["scores"] == {"same": 1} for cell in executed(path).cells.lines())


def test_a_budget_stops_it_and_it_goes_on(tmp_path, server):
    path = write_triage(tmp_path, variants=BOTH)
    first = executed(path, budget=Budget(40, None), concurrency=1)
    assert (bool(first.runner.over_budget), first.summary.is_complete, len(server.requests)) == (True, False, 4)
    assert (means(executed(path)), len(server.requests)) == ({"base": 0.5, "careful": 1}, 12)


def test_a_cost_budget_needs_prices(tmp_path):
    with pytest.raises(StudioError, match="has no prices"):
        prepared(write_triage(tmp_path), budget=Budget(None, 1))


def test_a_dry_run_leaves_the_real_results(tmp_path, server):
    path = write_triage(tmp_path)
    assert (executed(path, dry_run=True).summary.dry_run, server.requests) == (True, [])
    assert means(executed(path)) == {"base": 0.5}
    executed(path, dry_run=True)
    assert executed(path).runner.paid.calls == 0


def test_a_variant_sets_vars(tmp_path):
    data = triage_graph("${TONE}.", vars={"TONE": "Plain"})
    path = write_triage(tmp_path, data=data, variants={"base": {}, "careful": {"vars": {"TONE": "Careful"}}})
    assert means(executed(path)) == {"base": 0.5, "careful": 1}


def test_a_variant_that_changes_nothing_is_warned_of(tmp_path):
    overruled = {"rules": [{"mode": "default", "set": {"instructions": "Careful."}}]}
    warnings = prepared(write_triage(tmp_path, variants={"base": {}, "weak": overruled})).warnings
    assert "the variant weak runs exactly as base does" in warnings


def test_a_row_with_no_right_answer_is_warned_of(tmp_path):
    assert prepared(path := write_triage(tmp_path)).warnings == []
    (tmp_path / "rows.csv").write_text("n,expected\n1,odd\n2,\n")
    assert prepared(path).warnings == ["nothing is expected of 1 row, such as row 2"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"variants": {"typo": instructing("x", "sortr")}}, ["variants.typo", "sorter"]),
        ({"variants": {"typo": {"vars": {"TONE": "x"}}}}, ["variants.typo", "TONE"]),
        (
            {"variants": {"typo": {"rules": [{"mode": "override", "set": {"instrucions": "x"}}]}}},
            ["variants.typo", "instructions"],
        ),
        ({"variants": {"idle": {"resources": {"m": {"type": "openai", "model_name": "m"}}}}}, ["nothing uses"]),
        ({"variant": {}}, ["variant", "variants"]),
        ({"expect": ["expectd"]}, ["rows.csv", "expectd", "expected"]),
        ({"expect": ["expected", "n"]}, ["'n'"]),
        ({"rows": "gone.csv"}, ["gone.csv"]),
        ({"graph": "gone.graph.json"}, ["gone.graph.json"]),
        ({"scores": {"s": {"check": "lable == expected"}}}, ["scores.s", "label"]),
        ({"scores": {"s": {"check": "label =="}}}, ["scores.s"]),
        ({"scores": {"s": {"check": "5"}}}, ["scores.s", "0 to 1"]),
        ({"scores": {"s": {"judge": "Polite?"}}}, ["scores.s", "name a field"]),
        ({"scores": {"s": {"judge": "{answer}?"}}}, ["scores.s", "answer"]),
        ({"scores": {"s": {"judge": "{label}?", "model": "gone"}}}, ["scores.s", "gone"]),
        ({"scores": {"s": {"call": "gone.py:f"}}}, ["scores.s", "gone.py"]),
        ({"scores": {"s": {}}}, ["one of 'check'"]),
        ({"scores": RIGHT, "require": {"rihgt": 1}}, ["rihgt", "right"]),
        ({"require": {"right": 90}}, ["require", "1"]),
        ({"repeats": 0}, ["repeats"]),
        ({"format": 2}, ["newer"]),
    ],
)
def test_a_wrong_file_is_named_before_any_call(tmp_path, server, keys, words):
    with pytest.raises(StudioError) as caught:
        executed(write_triage(tmp_path, **keys))
    assert [word for word in words if word not in str(caught.value)] == [], str(caught.value)
    assert server.requests == []

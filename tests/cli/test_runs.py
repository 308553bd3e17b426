"""`studio runs`."""

from datetime import date, timedelta

import pytest

from tests.support.command import FILE
from tests.support.graphs import box, graph, node
from tests.support.model_server import error

pytestmark = pytest.mark.usefixtures("default_model")


def test_runs_are_filtered_searched_rated_and_summed(studio, server):
    def inputs(*words):
        return [run["input"] for run in studio("runs", "--json", *words).json]

    server.script = ["Descale it", "monthly.", "Yes.", error(400, "jammed")]
    studio.write(FILE, graph([node("a", "agent"), box("l", "loop", [node("b", "agent")], max_iterations=2)]))
    studio("run", FILE, "--set", "message=Furred?", "--thread", "ann")
    studio("run", FILE, "--set", "message=Lid?", "--thread", "ann", status=1)
    studio("run", FILE, "--set", "message=Tried", "--trial")
    assert inputs("--search", "furred YES") == ["Furred?"]
    assert inputs("--thread", "ann", "--status", "Failed") == inputs("--search", "jammed") == ["Lid?"]
    assert inputs("--since", (date.today() + timedelta(1)).strftime("%d %B %Y")) == []
    assert "done (trial)" in studio("runs", "list", "--limit", "1", "--since", "2020-01-01T08:00").stdout
    studio("runs", "rate", studio("runs", "--json").json[2]["id"][-8:], "down", "--comment", "Too curt")
    assert [(run["input"], run["comment"]) for run in studio("runs", "--rating", "down", "--json").json] == [
        ("Furred?", "Too curt")
    ]
    by_agent = studio("runs", "stats", "--by", "agent", "--json", "--thread", "ann").json
    assert {path: sums["calls"] for path, sums in by_agent.items()} == {"g>a": 1, "g>l>b": 2}
    assert list(by_agent["g>a"]) == ["input_tokens", "output_tokens", "cost", "calls"]
    assert studio("runs", "stats", "--by", "model", "--json").json["mock"]["calls"] == 6
    assert date.today().isoformat() in studio("runs", "stats").stdout


def test_a_batch_is_one_line_whose_rows_are_shown_counted_and_deleted(studio):
    studio.write(FILE, graph([node("a", "agent")]))
    studio.write("rows.csv", "message\nred\nblue\n")
    studio("batch", FILE, "rows.csv", "-o", "out.jsonl")
    (line,) = studio("runs", "--json", "--graph", FILE).json
    assert (line["rows"], line["usage"]["calls"]) == (2, 2)
    assert sorted(row["input"] for row in studio("runs", "show", line["id"], "--json").json) == ["blue", "red"]
    assert studio("runs", "stats", "--by", "agent", "--json").json["g>a"]["calls"] == 2
    studio("runs", "delete", line["id"])
    assert studio("runs", "--json", "--status", "done").json == []


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--since", "01/02/2026"], "2026-03-01"),
        (["--graph", "typo.json"], "typo.json"),
        (["--status", "failed", "prune", "--keep", "0"], "--status"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(studio, words, named):
    assert named in studio("runs", *words, status=2).stderr

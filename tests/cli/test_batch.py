import csv
import json
import signal
import time

from tests.support.command import FILE
from tests.support.graphs import calc, graph, node
from tests.support.model_server import Stream, endless

BATCH = ("batch", FILE, "rows.csv", "-o", "out.jsonl")


def lines(studio):
    return sorted(map(json.loads, studio.read("out.jsonl").splitlines()), key=lambda line: line["row"])


def test_a_mended_graph_gives_new_results_and_pays_for_nothing_twice(studio, server):
    studio.write("rows.csv", "n\n5\n0\n2\n")
    studio.write(FILE, graph([node("a", "agent"), calc("half", v="10 // int(n)")]))
    assert "row 2: g>half" in studio(*BATCH, status=1).stderr
    studio.write(FILE, graph([node("a", "agent"), calc("half", v="-1")]))
    assert studio(*BATCH).json["kept"] == 0
    assert ([line["output"]["v"] for line in lines(studio)], len(server.requests)) == ([-1, -1, -1], 3)


def test_an_interrupted_batch_goes_on_even_after_a_torn_line(studio, server):
    studio.write("rows.csv", "n\n1\n2\n3\n")
    studio.write(FILE, graph([node("a", "agent"), node("b", "agent")]))
    server.script = ["1a", "1b", "2a", endless("2")]
    process = studio.start(*BATCH, "--concurrency", "1")
    while len(server.requests) < 4:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    studio.write("out.jsonl", studio.read("out.jsonl") + '{"row": 2, "sta')
    studio(*BATCH)
    assert ([line["row"] for line in lines(studio)], len(server.requests)) == ([1, 2, 3], 7)


def test_concurrency_is_bounded_and_a_dry_run_is_not_taken_for_done(studio, server):
    studio.write("rows.csv", "n\n" + "1\n" * 9)
    studio.write(FILE, graph([node("a", "agent")]))
    server.answer = lambda request: Stream(["x"], delay=0.2)
    studio(*BATCH, "--dry-run")
    assert studio(*BATCH, "--concurrency", "3").json["usage"]["input_tokens"] == 63
    assert server.most_at_once == 3


def test_a_check_gives_a_pass_rate_and_the_spreadsheet_runs_no_formula(studio):
    studio.write("rows.csv", "text,want\n=1+1,4\n-5,3\n")
    studio.write(FILE, graph([calc("a", size="len(text)")]))
    assert "1 of 2 passed (50%)" in studio(*BATCH, "--check", "size == int(want)", "--csv", "out.csv", status=1).stderr
    rows = list(csv.DictReader(studio.read("out.csv").lstrip("\ufeff").splitlines()))
    assert [(row["passed"], row["output.text"]) for row in rows] == [("true", "'=1+1"), ("false", "-5")]


def test_a_file_that_is_no_batch_result_is_left_alone(studio):
    studio.write("rows.csv", "n\n1\n")
    studio.write(FILE, graph([calc("a")]))
    studio.write("out.jsonl", "my notes")
    assert "out.jsonl, line 1" in studio(*BATCH, status=2).stderr
    assert "overwrite" in studio("batch", FILE, "rows.csv", "-o", "rows.csv", status=2).stderr
    assert studio.read("out.jsonl") == "my notes"


def test_a_pass_mark_decides_the_status(studio):
    studio.write("rows.csv", "n\n1\n2\n0\n5\n")
    studio.write(FILE, graph([calc("a", v="10 // int(n)")]))
    studio(*BATCH, "--check", "v > 2", "--min-pass", "50%")
    assert "fewer than 60%" in studio(*BATCH, "--check", "v > 2", "--min-pass", "0.6", status=1).stderr
    assert "needs --check" in studio(*BATCH, "--min-pass", "0.6", status=2).stderr


def test_what_a_killed_try_spent_is_counted(studio, server):
    studio.write("rows.csv", "n\n1\n")
    studio.write(FILE, graph([node("a", "agent"), node("b", "agent")]))
    server.script = ["a", endless("b")]
    process = studio.start(*BATCH)
    while len(server.requests) < 2:
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert "budget of 5 is spent" in studio(*BATCH, "--max-tokens", "5", status=1).stderr
    assert (studio(*BATCH).json["usage"]["calls"], lines(studio)[0]["usage"]["calls"], len(server.requests)) == (
        2,
        2,
        3,
    )

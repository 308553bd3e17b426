import csv
import io
import time
from xml.etree import ElementTree

from tests.support.command import FILE
from tests.support.experiments import BOTH, sorting, write_triage
from tests.support.graphs import graph, node
from tests.support.model_server import endless, said

EVAL = ("eval", "t.eval.json")


def test_a_missed_requirement_fails_and_model_text_stays_text_in_every_report(studio, server):
    nasty = '=1+1<script>alert("x")</script>\x1b[31m'
    server.answer = lambda r: nasty if (said(r, "system"), said(r, "user")) == ("Sort.", "1") else sorting(r)
    write_triage(studio.folder, 12, variants=BOTH, require={"right": 0.9})
    studio(*EVAL, "--junit", "r.xml", "--html", "r.html", "--csv", "r.csv", status=1)
    assert "base misses the requirement on right" in studio.stderr and "paid for 36 calls" in studio.stderr
    assert "+0.50" in studio.stdout and "better" in studio.stdout
    [failure] = ElementTree.fromstring(studio.read("r.xml")).findall("*/*/failure")
    assert "base, row 2" in failure.text and "<script>" in failure.text
    assert "<script" not in (page := studio.read("r.html")) and "&lt;script&gt;" in page and "http:" not in page
    cells = list(csv.DictReader(io.StringIO(studio.read("r.csv"))))
    assert (len(cells), cells[2]["output.label"]) == (24, f"'{nasty}")
    assert "overwrite" in studio(*EVAL, "--csv", "rows.csv", status=2).stderr


def test_a_killed_experiment_goes_on(studio, server):
    write_triage(studio.folder, variants=BOTH)
    server.script = [sorting] * 4 + [endless("o")]
    server.answer = sorting
    process = studio.start(*EVAL, "--concurrency", "1")
    while len(server.requests) < 5:
        time.sleep(0.01)
    process.kill()
    process.communicate()
    variants = studio(*EVAL, "--json").json["variants"]
    assert ([each["scores"]["right"]["mean"] for each in variants.values()], len(server.requests)) == ([0.5, 1], 13)


def test_tuning_adds_a_variant_beside_the_base(studio, server):
    server.answer = sorting
    write_triage(studio.folder, 12, **{"x-note": "kept"})
    studio("tune", "t.eval.json", "--path", "sorter", "--score", "right", "--max-calls", "100")
    assert "-Sort.\n+Careful: check it." in studio.stdout and "x-note" in studio.read("t.eval.json")
    assert list(studio(*EVAL, "--json").json["variants"]) == ["base", "tuned"]


def test_an_error_edge_does_not_hide_a_request_that_was_not_recorded(studio, server):
    edges = [{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "EXIT"}, {"from": "a", "to": "EXIT", "on": "error"}]
    studio.write(FILE, graph([node("a", "agent")], edges))
    output = studio("run", FILE, "--set", "message=one", "--record", "tape").stdout
    assert studio("run", FILE, "--set", "message=one", "--replay", "tape").stdout == output
    assert "lacks requests of g>a" in studio("run", FILE, "--set", "message=two", "--replay", "tape", status=1).stderr
    assert len(server.requests) == 1

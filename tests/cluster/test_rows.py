import signal
import time
from collections import Counter

import pytest

from tests.support.cluster import until
from tests.support.command import FILE
from tests.support.graphs import graph, node
from tests.support.model_server import default_answer, endless, said
from tests.support.web_server import WebServer

pytestmark = pytest.mark.services
BATCH = ("batch", FILE, "rows.csv", "-o", "out.jsonl")
TWO = graph([node("a", "agent", instructions="First"), node("b", "agent", instructions="Second")])


def slowly(request):
    time.sleep(0.1)
    return default_answer(request)


def test_a_batch_goes_on_without_its_sender(cluster, server):
    cluster.worker("--concurrency", "2")
    cluster.write(FILE, TWO)
    cluster.rows(30)
    server.answer = slowly
    sender = cluster.start(*BATCH)
    until(lambda: server.requests)
    sender.kill()
    until(lambda: len(server.requests) == 60)
    totals = cluster.send(*BATCH).json
    assert (totals["done"], totals["usage"]["calls"], len(server.requests)) == (30, 60, 60) and not cluster.tickets()
    cluster.command("batch", FILE, "rows.csv", "-o", "home.jsonl")
    same = ("row", "input", "output", "usage", "recipe", "answered_by")
    there, here = (
        [[line.get(key) for key in same] for line in cluster.results(n)] for n in ("out.jsonl", "home.jsonl")
    )
    assert there == here


def test_one_budget_holds_for_all_workers_and_ctrl_c_stops_them(cluster, server):
    for _ in range(2):
        cluster.worker("--concurrency", "2")
    cluster.write(FILE, TWO)
    cluster.rows(40)
    server.answer = slowly
    assert "budget of 200 is spent" in cluster.send(*BATCH, "--max-tokens", "200", status=1).stderr
    paid = len(server.requests)
    assert 20 <= paid <= 20 + 3
    server.answer = lambda request: endless("a")
    sender = cluster.start(*BATCH)
    until(lambda: len(server.requests) == paid + 4)
    sender.send_signal(signal.SIGINT)
    assert sender.wait(30) == 130 and server.client_left.wait(10) and not cluster.tickets()
    server.answer = default_answer
    assert cluster.send(*BATCH).json["done"] == 40 and len(server.requests) == 80 + 4


def test_an_experiment_shares_calls_and_reports_as_at_home(cluster, server):
    cluster.worker()
    cluster.write(FILE, TWO)
    cluster.rows(5)
    rule = {"mode": "override", "select": {"path": "b"}, "set": {"instructions": "Other"}}
    scores = {"long": {"check": "len(message) > 3"}, "kind": {"judge": "Is this kind? {message}"}}
    variants = {"base": {}, "other": {"rules": [rule]}, "twin": {}}
    cluster.write(
        "e.eval.json", {"format": 1, "graph": FILE, "rows": "rows.csv", "variants": variants, "scores": scores}
    )
    there = cluster.send("eval", "e.eval.json", "--json").json
    asked = Counter(said(request, "system").split()[0] for request in server.requests)
    assert asked == {"First": 5, "Second": 5, "Other": 5, "You": 10}
    assert cluster.send("eval", "e.eval.json", "--json").json["paid"]["calls"] == 0
    here = cluster.command("eval", "e.eval.json", "--json", "--fresh").json
    assert there["paid"] == here["paid"]
    assert all(there["variants"][name]["scores"] == here["variants"][name]["scores"] for name in variants)


def test_workers_keep_to_a_trial_and_repeat_no_side_effect_unasked(cluster):
    cluster.worker()
    cluster.rows(1)
    with WebServer() as web:

        def write(text):
            book = node("book", "http", api={"$shared": "web"}, json=text)
            cluster.write(FILE, graph([book], resources={"web": {"type": "web_api", "base_url": web.url}}))

        write("first")
        cluster.send("run", FILE, "--trial")
        assert cluster.send(*BATCH, "--trial").json["done"] == 1 and web.seen == []
        cluster.send(*BATCH)
        write("second")
        assert "--again" in cluster.send(*BATCH, status=1).stderr and len(web.seen) == 1
        assert cluster.send(*BATCH, "--again").json["done"] == 1 and len(web.seen) == 2


def test_workers_read_the_files_of_a_run_and_of_a_folder(cluster):
    cluster.worker()
    cluster.write(FILE, graph([node("r", "read_file")], inputs={"doc": "file"}))
    (cluster.command.folder / "in").mkdir()
    cluster.write("in/a.txt", "77 euros")
    assert cluster.send("run", FILE, "--set", "doc=in/a.txt").json["text"] == "77 euros"
    cluster.send("batch", FILE, "in", "-o", "out.jsonl")
    assert cluster.results()[0]["output"]["text"] == "77 euros"
    cluster.write(FILE, graph([node("w", "write_file", path="a.txt", content="x")]))
    assert "absolute path" in cluster.send("run", FILE, status=2).stderr

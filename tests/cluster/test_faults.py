"""A batch while workers, the sender and both services are killed or frozen."""

import contextlib
import json
import random
import signal
import time
from collections import Counter

import pytest

from studio.runs.stores import run_store
from studio.store.store import Filter
from tests.support.cluster import Cluster, until
from tests.support.command import FILE
from tests.support.graphs import graph, node
from tests.support.model_server import said
from tests.support.services import Postgres, Temporal
from tests.support.web_server import WebServer

pytestmark = pytest.mark.services
ROWS = 1000
BATCH = ("batch", FILE, "rows.csv", "-o", "out.jsonl")


@pytest.mark.timeout(900)
def test_every_row_gets_one_result_and_nothing_logged_or_effectful_is_repeated(
    tmp_path, server, default_model, monkeypatch
):
    chance = random.Random(7)
    server.answer = lambda request: time.sleep(0.05) or f"{said(request, 'user')} {said(request, 'system')}"
    with contextlib.ExitStack() as stack:
        postgres, temporal, web = map(stack.enter_context, (Postgres(), Temporal(remembers=True), WebServer()))
        monkeypatch.setenv("STUDIO_STORE", postgres.new_database())
        cluster = stack.enter_context(contextlib.closing(Cluster(tmp_path, temporal.address, "q")))
        post = node("post", "http", api={"$shared": "api"}, path="/rows", json={"text": "{message}"})
        nodes = [node("a", "agent", instructions="A"), node("b", "agent", instructions="B"), post]
        cluster.write(FILE, graph(nodes, resources={"api": {"type": "web_api", "base_url": web.url}}))
        cluster.rows(ROWS)
        workers, frozen = [cluster.worker("--quiet", "--concurrency", "4") for _ in range(3)], []
        sender = cluster.start(*BATCH)
        faults = ["kill", "kill", "freeze", "freeze", "sender", "postgres", "temporal", "kill"]
        chance.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            until(lambda due=number * ROWS // 5: len(server.requests) >= due, 300)
            if fault in ("kill", "freeze"):
                victim = workers.pop(chance.randrange(len(workers)))
                victim.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
                frozen += [victim] * (fault == "freeze")
                workers.append(cluster.worker("--quiet", "--concurrency", "4"))
            elif fault == "sender":
                sender.kill()
                sender = cluster.start(*BATCH)
            else:
                {"postgres": postgres, "temporal": temporal}[fault].restart()
        frozen[0].send_signal(signal.SIGCONT)  # The other stays frozen to the end.
        assert sender.wait(400) in (0, 1), sender.log
        lines, journal = cluster.results(), run_store()
        traces = [journal.reader(run.id).trace() for run in journal.find(Filter(ungrouped=True))]

    assert [line["row"] for line in lines] == list(range(1, ROWS + 1))
    posted = Counter(json.loads(request.body)["text"] for request in web.seen if request.body)  # Not if killed midway.
    assert set(posted.values()) == {1}
    in_doubt = [line for line in lines if line["status"] != "done"]
    assert len(in_doubt) <= 5 * 4 + 12 and all("may already have had its effects" in line["error"] for line in in_doubt)
    for line in lines:
        if line["status"] == "done":
            assert (
                line["output"]["message"] == f"{line['input']['message']} A B" and line["output"]["message"] in posted
            )
    logged = Counter(
        (trace.input["message"], event.span) for trace in traces for event in trace.events if event.event == "usage"
    )
    assert len(logged) == 2 * ROWS and set(logged.values()) == {1}
    assert len(server.requests) <= 2 * ROWS + 5 * 4 + 2 * 12  # Those in flight at a fault, and no other.


def test_a_temporal_that_has_lost_everything_is_told_again(tmp_path, postgres, default_model, monkeypatch):
    monkeypatch.setenv("STUDIO_STORE", postgres.new_database())
    with Temporal() as temporal, contextlib.closing(Cluster(tmp_path, temporal.address, "q")) as cluster:
        cluster.write(FILE, graph([node("a", "agent")]))
        sender = cluster.start("run", FILE, "--set", "message=hi")
        until(lambda: any("no worker" in line for line in sender.log))
        temporal.restart()
        cluster.worker()
        assert sender.wait(60) == 0

import contextlib
import threading

import openai
import pytest

from tests.support.cluster import until
from tests.support.command import FILE
from tests.support.graphs import graph, node
from tests.support.model_server import endless
from tests.support.served import Served

pytestmark = pytest.mark.services


@pytest.fixture
def serve(cluster):
    with contextlib.ExitStack() as started:

        def start(document):
            cluster.write(FILE, document)
            started.callback((served := Served(cluster.command, cluster.words)).kill)
            return served

        yield start


def test_workers_answer_a_servers_callers_and_outlast_it(cluster, serve, server):
    served = serve(graph([node("a", "agent")]))
    early = served.run({"Idempotency-Key": "k"}, input={"message": "hi"}, wait=False).json()
    served.kill()
    served.start()
    assert served.show(early)["status"] == "running"
    released = threading.Event()
    server.answer = lambda request: released.wait(60) and "hello"
    cluster.worker()
    until(lambda: server.requests)
    released.set()
    again = served.run({"Idempotency-Key": "k"}, input={"message": "hi"}).json()
    assert (again["id"], again["output"], len(server.requests)) == (early["id"], {"message": "hello"}, 1)
    assert '"output": {"message": "hello"}' in served.http.get(f"/runs/{early['id']}/events").text
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="none") as client:
        chunks = client.chat.completions.create(model="g", messages=[{"role": "user", "content": "hi"}], stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "hello"


def test_answers_and_stops_reach_the_worker(cluster, serve, server):
    cluster.worker()
    served = serve(graph([node("ok", "barrier", choices=["yes"]), node("a", "agent")]))
    server.script = ["done", endless("never")]
    first, second, third = (served.run(input={"message": "hi"}).json() for _ in range(3))
    assert [question["span"] for question in first["questions"]] == ["g>ok"]
    assert served.http.post(f"/runs/{first['id']}/answers", json={"answer": "yes"}).json()["status"] == "done"
    served.http.post(f"/runs/{second['id']}/answers", json={"answer": "yes", "wait": False})
    until(lambda: len(server.requests) == 2)
    for run in (second, third):
        assert served.http.post(f"/runs/{run['id']}/stop").json()["status"] == "stopped"
    assert server.client_left.wait(10) and len(server.requests) == 2


def test_workers_run_a_watched_folders_file_once(cluster, serve, server):
    (inbox := cluster.command.folder / "inbox").mkdir()
    (inbox / "a.txt").write_text("Invoice A")
    nodes, triggers = [node("a", "agent", prompt_template="Book {doc}")], [{"folder": "inbox"}]
    cluster.worker()
    served = serve(graph(nodes, id="x", inputs={"doc": "file"}, triggers=triggers))
    until(lambda: cluster.command("runs", "--json", "--triggered", "--status", "done").json)
    served.kill()
    served.start()
    (inbox / "b.txt").write_text("Invoice B")
    until(lambda: "Invoice B" in str(server.requests))
    assert len(server.requests) == 2

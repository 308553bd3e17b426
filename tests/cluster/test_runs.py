import json
import os
import signal
import threading

import pytest

from studio.base.shipped import shipped
from studio.cluster.temporal import connect
from studio.runs.stores import run_store
from tests.support.cluster import until
from tests.support.command import FILE, Command
from tests.support.graphs import box, calc, graph, node, stored_ids, thread_named
from tests.support.model_server import calls, endless, said
from tests.support.services import free_port

pytestmark = pytest.mark.services
TWO = graph([node("a", "agent", instructions="First"), node("b", "agent", instructions="Second")])


def asked(server):
    return [said(request, "system") for request in server.requests]


def newest():
    return next(run_store().find())


def test_files_and_the_senders_model_travel_and_its_key_does_not(cluster, server, postgres):
    cluster.worker(OPENAI_API_KEY="sk-of-the-worker", STUDIO_MODEL="another")
    cluster.command.environment["OPENAI_API_KEY"] = "sk-of-the-sender-1"
    cluster.write("shout.py", "def shout(state):\n    return {'message': state['message'].upper()}\n")
    cluster.write("a.md", "Be ${TONE}.\n")
    server.script = ["hello"]
    nodes = [node("a", "agent", instructions={"$file": "a.md"}), node("b", "function", call="shout.py:shout")]
    sent = cluster.run(graph(nodes), "--var", "TONE=brief", "--events", "events.jsonl", "--record", "calls")
    assert sent.json == {"message": "HELLO"} and "✓ g>b" in sent.stderr
    assert json.loads(sent.read("events.jsonl").splitlines()[-1])["output"] == {"message": "HELLO"}
    assert (asked(server), server.requests[0]["model"]) == (["Be brief."], "mock")
    assert server.headers[0]["Authorization"] == "Bearer sk-of-the-worker"
    assert newest().file == str(sent.folder / FILE)
    assert (
        sent("run", FILE, "--set", "message=hi", "--var", "TONE=brief", "--replay", "calls").json["message"] == "HELLO"
    )
    parcels = postgres.sql("SELECT content FROM studio_parcels", os.environ["STUDIO_STORE"])
    assert len(parcels) == 2 and not any(b"sk-of-the" in content for (content,) in parcels)
    assert "holds the value of a secret" in cluster.run(TWO, "--set", "x=sk-of-the-sender-1", status=2).stderr


def test_a_worker_says_what_it_lacks(cluster, tmp_path):
    cluster.worker()
    (library := tmp_path / "library").mkdir()
    (library / "only_here.py").write_text("def run(state):\n    return {}\n")
    cluster.command.environment |= {"PYTHONPATH": str(library), "LEDGER_URL": "http://127.0.0.1:1"}
    error = cluster.run(graph([node("a", "function", call="only_here:run")]), status=2).stderr
    assert "the worker on" in error and "only_here" in error
    resources = {"api": {"type": "web_api", "base_url": "${LEDGER_URL}"}}
    needs_variable = graph([node("a", "http", api={"$shared": "api"})], resources=resources)
    assert "LEDGER_URL" in cluster.run(needs_variable, status=2).stderr
    cluster.rows(3)
    assert "LEDGER_URL" in cluster.send("batch", FILE, "rows.csv", "-o", "out.jsonl", status=2).stderr


def test_a_sender_says_that_no_worker_listens_and_takes_its_run_back(cluster):
    cluster.write(FILE, TWO)
    sender = cluster.start("run", FILE, "--set", "message=hi")
    until(lambda: any("no worker is on the queue" in line for line in sender.log))
    sender.send_signal(signal.SIGINT)
    assert sender.wait(30) == 130 and not any("resume" in line for line in sender.log)
    cluster.worker()
    cluster.run(graph([calc("a", n="1")]))
    assert len(stored_ids()) == 1


def test_ctrl_c_reaches_the_worker_and_a_budget_holds_on_resuming(cluster, server):
    cluster.worker()
    cluster.write(FILE, TWO)
    server.script = ["one", endless("tw"), "two"]
    sender = cluster.start("run", FILE, "--set", "message=hi")
    until(lambda: len(server.requests) == 2)
    sender.send_signal(signal.SIGINT)
    assert sender.wait(30) == 130 and server.client_left.wait(10) and newest().status == "stopped"
    assert "budget of 5 is spent" in cluster.send("resume", "--max-tokens", "5", status=1).stderr
    assert cluster.send("resume").json == {"message": "two"} and asked(server) == ["First", "Second", "Second"]


def test_a_question_times_out_and_holds_no_worker_meanwhile(cluster):
    cluster.worker("--concurrency", "1")
    assert cluster.run(graph([node("ok", "barrier", timeout=1, default="late")])).json["answer"] == "late"
    assert "studio resume" in cluster.run(graph([node("ok", "barrier", choices=["yes"])]), status=3).stderr
    cluster.write("answers.json", {"ok": "yes"})
    assert cluster.send("resume", "--answers", "answers.json").json["answer"] == "yes"


def test_the_senders_terminal_is_asked_and_its_approval_can_be_edited(cluster, server):
    cluster.worker()
    server.script = [calls(("run_command", {"command": "echo one"})), "done"]
    coder = node("coder", "agent", tools=[{"$shared": "sh"}])
    cluster.write(FILE, graph([coder], resources={"sh": {"type": "shell", "workspace": "work"}}))
    ours, theirs = os.openpty()
    sender = cluster.command.start("run", FILE, *cluster.words, stdin=theirs, stderr=theirs)
    for prompt, typed in (("edit > ", "3"), ("keeps it) > ", "echo two"), ("reject > ", "1")):
        screen = b""
        while prompt.encode() not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, f"{typed}\n".encode())
    assert json.loads(sender.communicate()[0]) == {"message": "done"}
    assert "two" in server.said(1, "tool") and len(server.requests) == 2
    os.close(ours)
    os.close(theirs)


def test_every_example_gives_what_it_gives_at_home_though_the_sender_has_no_model(cluster, monkeypatch):
    cluster.worker()
    cluster.write("answers.json", {"*": ["reject"]})
    for file in shipped("examples").glob("*.graph.json"):
        words = ("run", str(file), "--answers", "answers.json")
        if "write_file" in file.read_text(encoding="utf-8"):
            assert "a worker would use a folder of its own" in cluster.send(*words, status=2).stderr
            continue
        at_home = cluster.command(*words).json
        with monkeypatch.context() as patch:
            patch.delenv("STUDIO_MODEL")
            assert cluster.send(*words).json == at_home, file.name


def test_a_shutdown_finishes_its_call_and_the_next_worker_takes_the_next_answer(cluster, server):
    first, released = cluster.worker(), threading.Event()
    server.answer = lambda request: released.wait(60) and "ok"
    steps = [node("ask", "barrier"), node("a", "agent"), calc("keep", seen="seen + [answer]")]
    cluster.write(FILE, graph([box("again", "loop", steps, max_iterations=3)]))
    cluster.write("answers.json", {"ask": ["x", "y", "z"]})
    sender = cluster.start("run", FILE, "--input", '{"message": "hi", "seen": []}', "--answers", "answers.json")
    until(lambda: server.requests)
    first.terminate()
    threading.Timer(0.5, released.set).start()
    assert first.wait(30) == 0 and len(server.requests) == 1
    cluster.worker()
    assert sender.wait(60) == 0 and json.load(sender.stdout)["seen"] == ["x", "y", "z"] and len(server.requests) == 3


def test_a_frozen_worker_is_shut_out_and_later_turns_wait_for_its_thread(cluster, server):
    frozen, released = cluster.worker(), threading.Event()
    server.answer = lambda request: released.wait(90) and said(request, "user").split()[-1]
    cluster.write(FILE, TWO)
    senders = []
    for word in ("one", "two", "three"):
        senders.append(cluster.start("run", FILE, "--set", f"message={word}", "--thread", "t"))
        until(lambda: server.requests and cluster.tickets() == len(senders))
    frozen.send_signal(signal.SIGSTOP)
    released.set()
    cluster.worker("--concurrency", "1")
    assert [sender.wait(120) for sender in senders] == [0, 0, 0]
    journal = run_store()
    before = [len(journal.batches(run_id, 0)) for run_id in stored_ids()]
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(60) == 0 and asked(server) == ["First", *["First", "Second"] * 3]
    assert [len(journal.batches(run_id, 0)) for run_id in stored_ids()] == before
    assert [turn.reply for turn in thread_named("t").turns()] == ["one", "two", "three"]


def test_the_store_and_temporal_are_named_when_they_fail(tmp_path, postgres, temporal, default_model):
    command, nowhere = Command(tmp_path), f"127.0.0.1:{free_port()}"
    command.write(FILE, TWO)
    assert "STUDIO_STORE" in command("worker", "--temporal", nowhere, status=2).stderr
    command.environment["STUDIO_STORE"] = postgres.new_database()
    assert f"cannot reach Temporal at {nowhere}" in command("run", FILE, "--temporal", nowhere, status=2).stderr
    command.environment["TEMPORAL_NAMESPACE"] = "nosuch"
    for words in (("worker",), ("run", FILE)):
        assert "nosuch" in command(*words, "--temporal", temporal.address, status=2).stderr


@pytest.mark.parametrize("how", ["cancel", "terminate"])
async def test_calling_the_workflow_off_in_temporal_stops_the_run(cluster, server, temporal, postgres, how):
    server.script = [endless("a")]
    cluster.worker()
    cluster.write(FILE, TWO)
    sender = cluster.start("run", FILE, "--set", "message=hi")
    until(lambda: server.requests)
    ((workflow,),) = postgres.sql("SELECT workflow FROM studio_tickets", os.environ["STUDIO_STORE"])
    await getattr((await connect(temporal.address)).get_workflow_handle(workflow), how)()
    assert sender.wait(60) != 0
    assert (newest().status, len(server.requests)) == ("stopped", 1)


def test_a_worker_that_lacks_the_runs_workspace_fails_it_and_says_why(cluster, server):
    server.script = [calls(("write_file", {"path": "n.txt", "content": "draft"})), endless("tw")]
    first, kit = cluster.worker("--grace", "0.1"), [{"$shared": "kit"}]
    cluster.write(FILE, graph([node("a", "agent", tools=kit)], resources={"kit": {"type": "files"}}))
    sender = cluster.start("run", FILE, "--set", "message=hi")
    until(lambda: len(server.requests) == 2)
    first.terminate()
    first.wait(60)
    cluster.worker()
    assert sender.wait(90) == 2 and len(server.requests) == 2
    (run,) = run_store().find()
    assert run.status == "failed" and "g>a wrote to its workspace on another machine" in run.error

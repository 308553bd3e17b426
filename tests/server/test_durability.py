import os
import resource
import threading
import time

from studio.runs.stores import run_store
from studio.server.upkeep import prune
from tests.support.command import FILE
from tests.support.graphs import graph, node, put, stored, stored_ids
from tests.support.model_server import Stream, endless

TWO = graph([node("a", "agent", instructions="First"), node("b", "agent", instructions="Second")])
BOT = graph([node("a", "agent", memories=[{"$shared": "h"}])], resources={"h": {"type": "history_memory"}})
HI = {"message": "hi"}


def asked(server):
    return [server.said(index, "system").split()[0] for index in range(len(server.requests))]


def test_killed_and_queued_runs_go_on_and_repeat_no_finished_call(serve, server):
    server.script = ["one", endless("tw")]
    served = serve(TWO, "--max-runs", "1")
    runs = [served.run(input=HI, wait=False).json() for _ in range(2)]
    served.until(lambda: len(server.requests) == 2)
    served.kill()
    served.start()
    assert [served.ended(run)["status"] for run in runs] == ["done", "done"]
    assert asked(server) == ["First", "Second", "Second", "First", "Second"]


def test_sigterm_lets_the_call_finish_and_starts_no_other(serve, server):
    hold = threading.Event()
    server.script = [Stream(["one"], hold=hold)]
    served = serve(TWO)
    run = served.run(input=HI, wait=False).json()
    served.until(lambda: server.requests)
    served.process.terminate()
    served.until(lambda: served.http.get("/health").status_code == 503)
    assert served.run(input=HI).status_code == 503
    hold.set()
    assert (served.process.wait(30), asked(server)) == (0, ["First"])
    served.start()
    assert (served.ended(run)["status"], asked(server)) == ("done", ["First", "Second"])


def test_a_server_that_is_already_up_goes_on_with_a_thread_in_its_order(serve, server):
    server.script = [endless("tw")]
    old, new = serve(BOT), serve(BOT)
    runs = [old.run(input={"message": f"m{n}"}, thread="t", wait=False).json() for n in range(12)]
    runs.append(new.run(input={"message": "late"}, thread="t", wait=False).json())
    old.until(lambda: server.requests)
    old.kill()
    assert {new.ended(run)["status"] for run in runs} == {"done"}
    assert [request["messages"][-1]["content"] for request in server.requests[1:]] == [
        *(f"m{n}" for n in range(12)),
        "late",
    ]


def test_a_busy_thread_is_refused_alone(serve, server):
    server.script = [endless("tw")]
    served = serve(BOT, "--max-runs", "2")
    busy = [served.run(input=HI, thread="busy", wait=False).status_code for _ in range(6)]
    served.until(lambda: server.requests)
    assert (busy, served.run(input=HI, thread="other").status_code) == ([202] * 2 + [429] * 4, 200)


def test_a_full_disk_refuses_new_runs_and_an_accepted_one_goes_on_afterwards(serve, server):
    hold = threading.Event()
    server.script = [Stream([os.urandom(100_000).hex()], hold=hold)]
    served = serve(TWO)
    run = served.run(input=HI, wait=False).json()
    served.until(lambda: server.requests)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    hold.set()
    served.until(lambda: f"{run['id']}: failed" in "".join(served.log))
    assert (served.run(input=HI).status_code, served.show(run)["status"]) == (503, "running")
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert (served.ended(run)["status"], asked(server)) == ("done", ["First", "First", "Second"])


def test_a_run_that_no_server_can_go_on_with_fails_and_says_why(serve, server, tmp_path):
    (tmp_path / "f.py").write_text("def step(state):\n    pass\n")
    server.script = [endless("tw")]
    old = serve(graph([node("a", "agent"), node("f", "function", call="f.py:step")]))
    run = old.run(input=HI, wait=False).json()
    old.until(lambda: server.requests)
    old.kill()
    (tmp_path / "f.py").unlink()
    ended = serve(TWO).ended(run)
    assert ended["status"] == "failed" and "f.py" in ended["error"]


def test_a_dry_server_leaves_live_runs_and_their_keys_alone(serve, server):
    server.script = [endless("tw")]
    live, key = serve(TWO), {"Idempotency-Key": "k"}
    run = live.run(key, input=HI, wait=False).json()
    live.until(lambda: server.requests)
    live.kill()
    dry = serve(TWO, "--dry-run")
    assert dry.run(key, input=HI).json()["id"] != run["id"]
    time.sleep(1.2)
    assert (dry.show(run)["status"], len(server.requests)) == ("running", 1)


def test_a_timeout_fires_also_after_a_restart(serve):
    served = serve(graph([node("ok", "barrier", choices=["yes", "no"], default="no", timeout=1, output="verdict")]))
    assert served.ended(served.run().json())["output"] == {"verdict": "no"}
    run = served.run().json()
    served.kill()
    served.start()
    assert (run["status"], served.ended(run)["output"]) == ("waiting", {"verdict": "no"})


def test_reload_takes_only_a_file_that_checks_and_a_run_keeps_its_version(serve):
    def version(number):
        return graph([node("ok", "barrier", choices=["yes"]), put("v", version=number)])

    def finish(run):
        return served.http.post(f"/runs/{run['id']}/answers", json={"answer": "yes"}).json()["output"]["version"]

    served = serve(version(1), "--reload")
    old = served.run().json()
    served.command.write(FILE, "{")
    served.until(lambda: "still served" in "".join(served.log))
    assert finish(served.run().json()) == 1
    served.command.write(FILE, version(2))
    served.until(lambda: "reloaded" in "".join(served.log))
    assert (finish(old), finish(served.run().json())) == (1, 2)


def test_pruning_spares_waiting_runs_and_those_that_were_not_served():
    done, asking = graph([put("a", x=1)]), graph([node("ok", "barrier")])
    spared = [stored(done)[0], stored(asking, served=True)[0]]
    keys = [run_store().summary(stored(done, served=True)[0]).graph]
    spared.append(stored({**done, "id": "another"}, served=True)[0])
    assert prune(run_store(), keys, 1) == 0
    time.sleep(0.01)
    assert (prune(run_store(), keys, 0), sorted(stored_ids())) == (1, spared)
    assert (run_store().prune(), stored_ids()) == (2, [spared[1]])

import asyncio
import os
import time

import pytest

from studio.cli.arguments import open_graph
from studio.runs.runner import Runner
from studio.runs.stores import run_store
from studio.server.graphs import Graphs
from studio.server.options import ServeOptions
from studio.server.service import Service
from studio.server.triggers.folders import Folder
from studio.server.triggers.scanning import stamp_of
from studio.server.triggers.timers import Timer
from studio.server.triggers.watch import Record
from studio.store.store import Filter
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put
from tests.support.model_server import endless

BOOK = node("book", "write_file", path="ledger.txt", content="{name}", append=True)
CODE = """
import pathlib
def name(state):
    return {"name": state["doc"]["name"]}
def bank(state):
    assert pathlib.Path("bank-is-up").exists(), "the bank is down"
    return {}
def echo(state):
    pathlib.Path("inbox", "re-" + state["doc"]["name"]).write_text("Thanks")
    return {}
"""


def call(name):
    return node(name, "function", call=f"code.py:{name}")


def watching(*after, triggers=({"folder": "inbox"},), inputs={}):  # noqa: B006
    nodes = [call("name"), BOOK, *after]
    return graph(nodes, id="x", inputs={"doc": "file", **inputs}, triggers=list(triggers))


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "code.py").write_text(CODE)
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def booked(tmp_path):
    ledger = tmp_path / "output" / "ledger.txt"
    return lambda: sorted(ledger.read_text().split()) if ledger.exists() else []


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def any_store(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("STUDIO_STORE", request.getfixturevalue("postgres").new_database())


def runs(**wanted):
    return list(run_store().find(Filter(**wanted)))


def test_two_servers_run_each_name_and_content_once_over_pruning_and_a_restart(any_store, serve, inbox, booked):
    one, other = serve(watching()), serve(watching())
    names = [f"{number:02}.txt" for number in range(20)]
    for name in (*names, ".hidden", "~$lock.txt", "late.txt.part"):
        (inbox / name).write_text("The same")
    (inbox / "empty.txt").touch()
    (inbox / "link.txt").symlink_to(inbox.parent / "code.py")
    one.until(lambda: len(runs(status="done", triggered=True)) == 20)
    assert f"g runs for each new file in {inbox}\n" in one.log
    one.kill(), other.kill()
    one.command("runs", "prune", "--keep", "0")
    os.utime(inbox / "00.txt")
    (inbox / "01.txt").write_text("Another")
    (inbox / "late.txt.part").rename(inbox / "late.txt")
    one.start()
    one.until(lambda: len(runs(status="done")) == 2 and "00.txt is passed over" in "".join(one.log))
    assert booked() == sorted([*names, "01.txt", "late.txt"])


def test_a_file_that_is_still_being_copied_waits(serve, inbox):
    served = serve(watching())
    with (inbox / "slow.txt").open("w") as file:
        for _ in range(8):
            print("part", file=file, flush=True)
            time.sleep(0.4)
    (run,) = served.until(lambda: runs(status="done"))
    assert (run.trigger, run_store().trace(run.id).input["doc"]["size"]) == ("folder", 40)


def test_a_failure_is_found_and_tried_again_without_its_finished_effects(serve, inbox, booked):
    (inbox / "a.txt").write_text("A")
    served = serve(watching(call("bank")))
    served.until(lambda: runs(status="failed"))
    assert "failed (folder)" in served.command("runs", "--triggered", "--status", "failed").stdout
    (inbox.parent / "bank-is-up").touch()
    assert "1 run" in served.command("runs", "retry").stderr
    (run,) = served.until(lambda: runs(status="done", triggered=True))
    assert booked() == ["a.txt"]
    served.command("runs", "retry", run.id, status=2)


def test_what_a_function_writes_into_the_folder_does_not_run(serve, inbox, booked):
    (inbox / "a.txt").write_text("A")
    served = serve(watching(call("echo")))
    served.until(lambda: "re-a.txt is passed over, as the graph's own run" in "".join(served.log))
    assert booked() == ["a.txt"]


def test_a_trial_uses_up_no_file_and_an_edited_trigger_repeats_none(serve, inbox, booked):
    def saying(*languages):
        triggers = [{"folder": "inbox", "input": {"language": each}} for each in languages]
        return watching(triggers=triggers, inputs={"language": "string"})

    (inbox / "a.txt").write_text("A")
    trial = serve(saying("de"), "--trial")
    trial.until(lambda: runs(status="done"))
    served = serve(saying("de", "fr"), "--reload")
    served.until(lambda: len(booked()) == 2)
    served.command.write(FILE, saying("it"))
    served.until(lambda: "a.txt is passed over" in "".join(served.log))
    (inbox / "b.txt").write_text("B")
    served.until(lambda: "b.txt" in booked())
    assert booked() == ["a.txt", "a.txt", "b.txt"]


def test_a_missing_folder_is_refused_unless_it_may_be_made(serve, tmp_path):
    command, data = Command(tmp_path), graph([put("a", n=1)], id="x", inputs={"doc": "file"})
    command.write(FILE, data | {"triggers": [{"folder": "new"}]})
    assert "there is no folder" in command("serve", FILE, status=2).stderr
    assert "there is no folder" in command("check", FILE, status=2).stdout
    serve(data | {"triggers": [{"folder": "new", "create": True}]})
    assert (tmp_path / "new").is_dir()


def test_a_timer_does_not_overlap_itself_among_servers(any_store, serve, server):
    server.script = [endless("tw")]
    data = graph([node("a", "agent")], triggers=[{"every": 1, "input": {"message": "Go"}}])
    one, other = serve(data), serve(data)
    one.until(lambda: server.requests)
    time.sleep(2.5)
    (first,) = runs()
    for served in (one, other):
        served.http.post(f"/runs/{first.id}/stop")
    one.until(lambda: len(runs(status="done")) >= 2)
    assert {run.trigger for run in runs()} == {"timer"}


@pytest.fixture
def service_of(tmp_path):
    def make(data):
        Command(tmp_path).write(FILE, data)
        options, runner = ServeOptions(), Runner()
        service = Service(Graphs([tmp_path / FILE], open_graph, options, runner), runner, options)
        return service, service.graphs["g"], service.graphs["g"].plan.triggers[0]

    return make


async def all_ended(service):
    await asyncio.gather(*(job.ended() for job in service.jobs.values()))


@pytest.mark.parametrize("trigger", [{"every": 3600}, {"schedule": "0 * * * *", "timezone": "UTC"}])
async def test_after_a_gap_it_runs_once(service_of, monkeypatch, trigger):
    service, *rest = service_of(graph([put("a", n=1)], triggers=[trigger]))
    counts = []
    for hours in (0, 0.1, 9.2, 9.3, 10.3):
        monkeypatch.setattr(time, "time", lambda hours=hours: 1_800_000_000 + hours * 3600)
        for _ in range(3):
            await Timer(service, *rest, "t").step()
            await all_ended(service)
        counts.append(len(runs()))
    assert counts == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("dies", ["before the run", "after it", "after it, which is then pruned"])
async def test_a_server_that_dies_within_a_claim(service_of, inbox, booked, monkeypatch, dies):
    (path := inbox / "a.txt").write_text("A")
    (service, *rest), write = service_of(watching()), Record.write

    async def dying(record, status, **more):
        if status == "claimed":
            await write(record, status, **more)
        if status == "done" or dies == "before the run":
            raise SystemError

    with monkeypatch.context() as patched, pytest.raises(SystemError):
        patched.setattr(Record, "write", dying)
        await Folder(service, *rest)._see_to("a.txt", stamp_of(path))
    await all_ended(service)
    assert "pruned" not in dies or service.store.prune() == 1
    await Folder(service, *rest)._see_to("a.txt", stamp_of(path))
    await all_ended(service)
    assert booked() == ["a.txt"]

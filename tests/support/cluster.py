"""A sender and its workers, as real commands that share no folder."""

import contextlib
import json
import threading
import time
import uuid

import pytest

from studio.cluster.tickets import Tickets
from studio.runs.stores import run_store
from tests.support.command import FILE, Command


def until(holds, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return found


class Cluster:
    def __init__(self, folder, address, queue):
        self.folder, self.words, self.started = folder, ("--temporal", address, "--queue", queue), []
        (folder / "sender").mkdir()
        self.command = Command(folder / "sender")
        self.write = self.command.write

    def worker(self, *words, **environment):
        (folder := self.folder / f"worker{len(self.started)}").mkdir()
        machine = Command(folder, STUDIO_HOME=str(folder), **environment)
        return self._kept(machine.start("worker", *self.words, *words))

    def send(self, *words, **options):
        return self.command(*words, *self.words, **options)

    def start(self, *words):
        return self._kept(self.command.start(*words, *self.words))

    def run(self, graph, *words, **options):
        self.write(FILE, graph)
        return self.send("run", FILE, "--set", "message=hi", *words, **options)

    def rows(self, count):
        self.write("rows.csv", "message\n" + "".join(f"row {number}\n" for number in range(count)))

    def results(self, name="out.jsonl"):
        return [json.loads(line) for line in self.command.read(name).splitlines()]

    def tickets(self):
        return Tickets(run_store())._rows("SELECT count(*) FROM studio_tickets")[0][0]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        print(*(line for process in self.started for line in process.log[-30:]), sep="")

    def _kept(self, process):
        process.log = []
        threading.Thread(target=process.log.extend, args=(process.stderr,), daemon=True).start()
        self.started.append(process)
        return process


@pytest.fixture
def cluster(tmp_path, postgres, temporal, default_model, monkeypatch):
    monkeypatch.setenv("STUDIO_STORE", postgres.new_database())
    with contextlib.closing(Cluster(tmp_path, temporal.address, uuid.uuid4().hex)) as made:
        yield made

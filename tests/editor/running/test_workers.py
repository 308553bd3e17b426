import pytest

from tests.support.editor import press, pump, wait_until
from tests.support.model_server import endless
from tests.support.running import agent, line, statuses, until

pytestmark = pytest.mark.services


def test_the_window_follows_and_stops_a_run_on_a_worker(cluster, server, window, open_graph):
    server.script = [endless("never")]
    session = open_graph(**line(agent("writer")))
    window.commands.trigger("run.follow")
    cluster.worker()
    sender = cluster.start("run", str(session.path), "--set", "topic=fog")
    wait_until(lambda: statuses(session) == {"writer": "running"})
    pump(200)
    press("Shift+F5")
    until(window, "stopped")
    assert sender.wait(30) == 130

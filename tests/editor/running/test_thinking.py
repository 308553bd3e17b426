"""The window shows a model's thinking apart from its reply."""

import threading

from tests.support.editor import press, wait_until
from tests.support.inspector import panel
from tests.support.model_server import Stream
from tests.support.running import agent, click_node, line, part, result, until


def test_thinking_streams_under_its_own_heading_and_stays_out_of_the_output(server, window, open_graph):
    hold = threading.Event()
    server.script = [Stream(["<think>Could I accept? "], hold=hold), "<think>The totals are wrong.</think>REJECT"]
    open_graph(**line(agent("critic", "Judge")))
    press("F5")
    wait_until(lambda: "thinking\nCould I accept?" in result(window))
    click_node(window, "critic")
    step = panel(window, "run").step
    wait_until(lambda: "Could I accept?" in part(step, "Output"))
    assert part(step, "Output").startswith("Thinking") and "Reply" not in part(step, "Model")
    hold.set()
    until(window, "done")
    click_node(window, "critic")
    assert "REJECT" in part(step, "Output") and "totals" not in part(step, "Output")
    thinking, reply = part(step, "Model").rpartition("Thinking")[2].split("Reply")
    assert "The totals are wrong." in thinking and "REJECT" in reply and "totals" not in reply

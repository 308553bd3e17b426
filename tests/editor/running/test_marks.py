from tests.support.canvas import look
from tests.support.model_server import Stream
from tests.support.running import agent, line, run


def test_a_reply_that_was_cut_off_is_marked_on_its_card(server, window, open_graph):
    server.script = [Stream(["It begins, and"], finish="length"), "Whole."]
    short = agent("short", "Write")
    short["config"]["model_settings"] = {"max_tokens": 4}
    open_graph(**line(short, agent("whole", "Write")))
    run(window)
    assert look(window.canvas, "short").caveat.text == "cut off" and not look(window.canvas, "whole").caveat

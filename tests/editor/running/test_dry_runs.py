import pytest

from studio import CustomNode
from studio.editor.forms.widgets import Link
from studio.editor.runs.dry_runs import RUN_ANYWAY, SHOW
from studio.editor.runs.trust import ALLOW
from tests.support.editor import answer, dialog, press, pump, texts
from tests.support.graphs import node
from tests.support.inspector import panel
from tests.support.running import click_node, line, next_run, push, tab


def links(window):
    return " ".join(link.caption for link in panel(window, "inspector").findChildren(Link) if link.isVisible())


@pytest.fixture
def sender(window, open_graph, tmp_path):
    def open_with(**config):
        (tmp_path / "f.py").write_text("def send(state):\n    return {'ticket': 1}\n")
        window.workspace.dry_run = True
        return open_graph(**line(node("send", "function", call="f.py:send", side_effects=True, **config)))

    return open_with


def test_a_dry_run_asks_before_it_has_side_effects(window, sender):
    session = sender()
    press("F5")
    assert "no stand-in" in texts(dialog())
    answer(SHOW)
    pump(20)
    assert tab(window).recording is None and [each.name for each in session.selected_nodes] == ["send"]
    assert "a dry run calls it" in links(window)
    press("F5")
    answer(RUN_ANYWAY)
    answer(ALLOW)
    assert next_run(window, None).trace.output["ticket"] == 1


def test_a_dry_run_does_not_ask_of_a_function_with_a_stand_in(window, sender):
    sender(stand_in={"ticket": 0})
    press("F5")
    answer(ALLOW)
    assert next_run(window, None).trace.output["ticket"] == 0


def test_a_new_function_has_a_stand_in(window, open_graph):
    open_graph(**line(node("send", "function", **CustomNode.initial_config("send"))))
    click_node(window, "send")
    assert "a dry run skips it" in links(window)


def test_removing_the_last_field_of_a_stand_in_keeps_the_stand_in(window, sender):
    session = sender(stand_in={"ticket": 0})
    click_node(window, "send")
    push(panel(window, "inspector"), "Remove from stand_in")
    assert session.document.data["nodes"][0]["config"]["stand_in"] == {}

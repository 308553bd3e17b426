import pytest

from studio import CustomNode
from studio.document.tree import with_config
from studio.editor.forms.widgets import Link
from studio.editor.runs.trust import ALLOW
from tests.support.editor import answer, press
from tests.support.graphs import node
from tests.support.inspector import panel
from tests.support.running import click_node, line, next_run, push, run, tab


def links(window):
    return " ".join(link.caption for link in panel(window, "inspector").findChildren(Link) if link.isVisible())


@pytest.fixture
def sender(window, open_graph, tmp_path):
    def open_with(**config):
        (tmp_path / "f.py").write_text("def send(state):\n    return {'ticket': 1}\n")
        window.workspace.dry_run = True
        return open_graph(**line(node("send", "function", call="f.py:send", side_effects=True, **config)))

    return open_with


def test_a_fork_asks_before_it_repeats_a_side_effect_and_offers_a_trial(window, sender, tmp_path):
    session = sender()
    (tmp_path / "f.py").write_text(f"def send(state):\n    open({str(tmp_path / 'sent')!r}, 'a').write('x')\n")
    window.commands.trigger("model.trial")
    press("F5")
    answer(ALLOW)
    assert next_run(window, None).trace.mode == "trial" and not (tmp_path / "sent").exists()
    window.commands.trigger("model.trial")
    run(window)
    session.apply("Edit", with_config(session.document, "send", {"timeout": 9}))
    asking = run(window, "waiting", "Ctrl+F5")
    assert "already had its side effects" in tab(window).live.questions[0].ask.question.prompt
    push(panel(window, "run"), "Run as a Trial")
    assert next_run(window, asking).trace.mode == "trial" and (tmp_path / "sent").read_text() == "x"


def test_a_dry_run_writes_a_functions_stand_in(window, sender):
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

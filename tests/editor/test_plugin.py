"""A stranger's types in the window, with no editor code of theirs."""

import json

import pytest

from tests.support import inspector
from tests.support.plugins import EXAMPLE
from tests.support.running import run


@pytest.fixture(autouse=True)
def installed_first(example_plugin):
    """Before the window is made."""


def test_the_example_plugin_is_edited_and_run(window, open_graph):
    session = open_graph(**json.loads((EXAMPLE / "all-four.graph.json").read_text()))
    inspector.select(window, session, "longest")
    inspector.enter(inspector.row(inspector.page(window), "tries"), "4")
    assert session.document.config("longest")["tries"] == 4
    window.workspace.dry_run = False
    trace = run(window).trace
    assert len(trace.by_path["all-four>longest>count"]) == 4
    assert trace.output["message"].startswith("Polly says: ETA means time of arrival.")

import pytest

from tests.support.editor import pump
from tests.support.experiments import sorting, write_triage


@pytest.fixture
def open_triage(default_model, server, window, tmp_path):
    """Writes the small experiment, opens its graph, and gives the panel."""
    server.answer = sorting

    def write_and_open(*arguments, **keys):
        path = write_triage(tmp_path, *arguments, **keys)
        if keys.get("rows") == "":
            path.unlink()
        window.workspace.open(tmp_path / "g.graph.json")
        window.commands.trigger("run.experiments")
        pump(5)
        return window.docks["experiments"].widget()

    return write_and_open

import asyncio
import json

import pytest

from studio.assistant.folder import Folder
from studio.assistant.tools import Tools
from studio.assistant.trying import Trials
from studio.runs.stores import run_store
from studio.sdk import ToolError
from tests.support.command import FILE


class Bench:
    """The tools, on a folder that holds one graph."""

    def __init__(self, folder, **options):
        self.folder, self.path = folder, folder / FILE
        self.tools = {tool.name: tool for tool in Tools(Trials(Folder(folder), run_store(), **options)).all()}

    def write(self, data, name=FILE):
        (self.folder / name).write_text(data if isinstance(data, str) else json.dumps(data))

    def read(self):
        return json.loads(self.path.read_text())

    def __call__(self, tool, **arguments):
        if "file" in self.tools[tool].parameters["properties"]:
            arguments.setdefault("file", FILE)
        return asyncio.run(self.tools[tool].call(arguments, None))

    def refusal(self, tool, **arguments):
        with pytest.raises(ToolError) as caught:
            self(tool, **arguments)
        return str(caught.value)

    def edit(self, *edits):
        return self("edit_graph", edits=list(edits))


@pytest.fixture
def make_tools(tmp_path, default_model):
    (tmp_path / "project").mkdir()
    return lambda **options: Bench(tmp_path / "project", **options)


@pytest.fixture
def tools(make_tools):
    return make_tools()

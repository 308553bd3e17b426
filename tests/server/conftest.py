import contextlib

import pytest

from tests.support.command import FILE, Command
from tests.support.served import Served


@pytest.fixture
def serve(tmp_path, default_model):
    with contextlib.ExitStack() as started:

        def start(graph, *words, **environment):
            command = Command(tmp_path, **environment)
            command.write(FILE, graph)
            served = Served(command, words)
            started.callback(served.kill)
            return served

        yield start

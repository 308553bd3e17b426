import pytest

from tests.support.command import Command
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def studio(tmp_path, server):
    return Command(tmp_path, **server.environment)

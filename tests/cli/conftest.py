import pytest

from tests.support.command import Command


@pytest.fixture
def studio(tmp_path, server):
    return Command(tmp_path, **server.environment)

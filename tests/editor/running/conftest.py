import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def server(monkeypatch):
    """The default model."""
    with ModelServer() as made:
        for name, value in made.environment.items():
            monkeypatch.setenv(name, value)
        yield made

import pytest


@pytest.fixture
def server(server, monkeypatch):
    """The default model."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server

import pytest

from tests.support.experiments import sorting


@pytest.fixture(autouse=True)
def sorting_model(server, default_model):
    server.answer = sorting

import contextlib

import httpx2
import pytest

from tests.support.command import FILE, Command
from tests.support.served import GUEST, OWNER, TOKENS, Served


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


@pytest.fixture
def share(serve):
    clients = []

    def start(document, *words):
        served = serve(document, *words, **TOKENS)

        def client(headers=GUEST):
            clients.append(httpx2.Client(base_url=served.url, headers=headers, timeout=60, trust_env=False))
            return clients[-1]

        served.guest, served.owner = client, client(OWNER)
        return served

    yield start
    for each in clients:
        each.close()

"""Keeps every test away from the settings, keys, models and screen of whoever runs it."""

import gc
import os

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import PasswordDeleteError

from studio.base.processes import allow_many_files
from studio.plugins.openai import remedies
from tests.support.agents import bench  # noqa: F401
from tests.support.cluster import cluster  # noqa: F401
from tests.support.model_server import ModelServer
from tests.support.plugins import example_plugin, own_types  # noqa: F401
from tests.support.services import Postgres, Temporal
from tests.support.web_server import WebServer

LOOPBACK = "127.0.0.1,localhost,::1"

# Qt reads this once, when the application is made, which may be before any fixture runs.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
allow_many_files()  # Each test has a run store of its own, which stays open until it is collected.


def collect_on_this_thread(uses_qt):
    """As in the application, no Qt object may die on a worker thread. A test's own are garbage only once it is over."""
    if uses_qt:
        gc.disable()
        gc.collect(1)
    elif not gc.isenabled():
        gc.collect()
        gc.enable()


def pytest_runtest_setup(item):
    collect_on_this_thread(item.nodeid.startswith("tests/editor/") or "qapp" in item.fixturenames)
    if item.get_closest_marker("real_model") and not os.environ.get("STUDIO_TEST_REAL_MODEL"):
        pytest.skip("set STUDIO_TEST_REAL_MODEL to the base URL of a model server")
    if item.get_closest_marker("services") and not os.environ.get("STUDIO_TEST_SERVICES"):
        pytest.skip("set STUDIO_TEST_SERVICES to a folder with the programs postgres and temporal")


class MemoryKeyring(KeyringBackend):
    priority = 1

    def __init__(self):
        super().__init__()
        self.passwords = {}

    def get_password(self, service, username):
        return self.passwords.get((service, username))

    def set_password(self, service, username, password):
        self.passwords[service, username] = password

    def delete_password(self, service, username):
        if self.passwords.pop((service, username), None) is None:
            raise PasswordDeleteError(username)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Also covers module-wide fixtures and child processes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("STUDIO_", "OPENAI_")) and not name.startswith("STUDIO_TEST_"):
                patch.delenv(name)
        patch.setenv("STUDIO_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
        patch.setenv("NO_PROXY", LOOPBACK)
        patch.setenv("no_proxy", LOOPBACK)
        yield


@pytest.fixture(autouse=True)
def studio_home(tmp_path_factory, monkeypatch):
    """An empty home for each test, outside `tmp_path` so that a test can list what it wrote there."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("STUDIO_HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def memory_keyring():
    backend = MemoryKeyring()
    keyring.set_keyring(backend)
    return backend


@pytest.fixture
def server():
    with ModelServer() as made:
        yield made


@pytest.fixture
def web():
    with WebServer() as made:
        yield made


@pytest.fixture
def default_model(server, monkeypatch):
    """Makes `server` the model of every agent that names none, in child processes too."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A process keeps its connections to a database for life, and the tests' databases would use up the server's."""
    yield postgres_server
    postgres_server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname <> 'postgres'")


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_learned():
    """A test's server may get the port of an earlier one."""
    remedies.learned.clear()

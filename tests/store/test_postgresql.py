"""What only a shared server has to get right. test_contract.py has the rest."""

import pytest

from studio.plugins.postgresql import PostgresStore, database
from studio.sdk import Change, Entry, Owner, Query, StoreError
from studio.store.commits import Update
from studio.store.store import Store
from tests.support.services import Postgres, free_port

pytestmark = pytest.mark.services
ENTRY = Entry("a", 0, b"", "run")


def test_an_owner_outlasts_a_crash_of_the_server():
    with Postgres() as server:
        store = Store(PostgresStore(server.new_database()))
        (owned := store.own(ENTRY)).write(Update(batch=b"[1]"))
        server.restart()
        owned.write(Update(batch=b"[2]"))
        assert store.batches("a") == [[1], [2]] and store.entry("a").is_owned


def test_a_commit_whose_answer_was_lost_can_be_sent_again(postgres):
    store = PostgresStore(postgres.new_database())
    change = Change("a", Owner("1" * 32), True, ENTRY, batch=b"1", number=1, releases=True)
    assert (store.write([change]), store.write([change]), store.batches("a", 0)) == ([], [], [(1, b"1")])


def test_a_newer_schema_is_refused(postgres):
    PostgresStore(url := postgres.new_database()).find(Query())
    postgres.sql("UPDATE studio_versions SET version = 99", url)
    with pytest.raises(StoreError, match="newer"):
        PostgresStore(f"{url}?application_name=later").find(Query())


def test_a_server_that_gives_no_more_connections_is_quoted(postgres, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 1)
    (store := PostgresStore(url := postgres.new_database())).find(Query())
    name = url.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
    with pytest.raises(StoreError, match="not currently accepting connections"):
        store.find(Query())


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2", "hun ter2"])
def test_no_error_shows_the_password(password):
    with pytest.raises(StoreError, match="STUDIO_STORE") as raised:
        PostgresStore(f"postgresql://me:{password}@127.0.0.1:{free_port()}/runs").find(Query())
    assert "ter2" not in str(raised.value)

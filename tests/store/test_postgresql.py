"""What only a shared server has to get right. test_contract.py has the rest."""

import subprocess
import sys

import pytest

from studio.plugins.postgresql import PostgresStore
from studio.sdk import StoreError
from tests.support.cluster import until
from tests.support.services import Postgres, free_port

pytestmark = pytest.mark.services
_OWN = """import sys, time
from studio.plugins.postgresql import PostgresStore
PostgresStore(sys.argv[1]).create("a", {})
print(flush=True)
time.sleep(60)"""


def test_a_run_is_free_once_its_owners_process_is_gone(postgres):
    store = PostgresStore(url := postgres.new_database())
    with subprocess.Popen([sys.executable, "-c", _OWN, url], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert store.is_owned("a")
        owner.kill()
    until(lambda: not store.is_owned("a"))
    store.take("a").release()


def test_only_a_later_turn_at_the_same_work_takes_a_run_from_a_living_owner(postgres):
    store = PostgresStore(postgres.new_database())
    first = store.claiming("work", 2).create("a", {})
    for other in (store, store.claiming("work", 1), store.claiming("work", 2), store.claiming("other", 3)):
        with pytest.raises(StoreError, match="already running"):
            other.take("a")
    second = store.claiming("work", 3).take("a")
    with pytest.raises(StoreError, match="taken over"):
        first.write({}, "[1]")
    first.release()
    second.write({}, "[2]")
    assert store.batches("a", 0) == [[2]] and store.is_owned("a")


def test_an_owner_outlasts_a_crash_of_the_server():
    with Postgres() as server:
        store = PostgresStore(server.new_database())
        (owned := store.create("a", {})).write({}, "[1]")
        server.restart()
        owned.write({}, "[2]")
        assert store.batches("a", 0) == [[1], [2]] and store.is_owned("a")


def test_ids_are_listed_past_one_page(postgres):
    store = PostgresStore(url := postgres.new_database())
    assert list(store.ids()) == []
    postgres.sql("INSERT INTO studio_runs (id, run_group) SELECT n, '' FROM generate_series(1000, 2199) n", url)
    assert list(store.ids()) == [str(number) for number in range(2199, 999, -1)]


def test_a_newer_schema_is_refused(postgres):
    PostgresStore(url := postgres.new_database()).groups()
    postgres.sql("UPDATE studio_versions SET version = 2", url)
    with pytest.raises(StoreError, match="newer"):
        PostgresStore(f"{url}?application_name=later").groups()


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2", "hun ter2"])
def test_no_error_shows_the_password(password):
    with pytest.raises(StoreError, match="STUDIO_STORE") as raised:
        PostgresStore(f"postgresql://me:{password}@127.0.0.1:{free_port()}/runs").groups()
    assert "ter2" not in str(raised.value)

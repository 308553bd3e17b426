import pytest

from studio import sdk
from studio.runs.stores import run_store
from studio.sdk import registry
from tests.support.memory_store import MemoryStore


@pytest.fixture(params=["sqlite", "memory", pytest.param("postgresql", marks=pytest.mark.services)])
def store(request, tmp_path, monkeypatch):
    """Each kind in turn. To try another, add its address here."""
    addresses = {"sqlite": f"sqlite:{tmp_path / 'elsewhere'}", "memory": f"memory:{tmp_path}"}
    if request.param == "postgresql":
        addresses["postgresql"] = request.getfixturevalue("postgres").new_database()
    monkeypatch.setitem(registry.run_stores(), "memory", None)  # So that it is taken out afterwards.
    sdk.register(MemoryStore)
    monkeypatch.setenv("STUDIO_STORE", addresses[request.param])
    return run_store()

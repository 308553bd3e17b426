import contextlib
import uuid

import pytest

from tests.support.cluster import Cluster


@pytest.fixture
def cluster(tmp_path, postgres, temporal, default_model, monkeypatch):
    monkeypatch.setenv("STUDIO_STORE", postgres.new_database())
    with contextlib.closing(Cluster(tmp_path, temporal.address, uuid.uuid4().hex)) as made:
        yield made

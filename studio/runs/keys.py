"""Idempotency keys: a record of each says which run it started, and goes with that run."""

import hashlib
import json
import time

from studio.runs.identity import Identity
from studio.sdk.store import Entry
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import Update
from studio.store.store import Store
from studio.store.summary import position_at

KEY_FORMAT = 1


def key_entry(graph: str, name: str, run_id: str, request: str) -> Entry:
    about = to_bytes(json.dumps({"format": KEY_FORMAT, "request": request}))
    return Entry(f"key-{graph}-{name}", position_at(time.time()), about, "key", graph, parent=run_id)


def claimed(store: Store, graph: Identity, key: str, run_id: str, request: str) -> tuple[str, str]:
    """The run and the digest of the request that first used the key. These become so, if none has."""
    name = hashlib.sha256(json.dumps([graph.name, key]).encode()).hexdigest()[:40]
    entries = [key_entry(each, name, run_id, request) for each in graph.keys]
    while not (found := next(filter(None, (store.entry(each.id) for each in entries)), None)):
        store.add(Update(entries[0]))
    return found.parent, from_bytes(found.about, found.id)["request"]

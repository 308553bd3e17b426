"""Opens the run store that the user has chosen."""

import functools
import os
import weakref

from studio.runs.copies import remove_copies
from studio.sdk.registry import run_stores
from studio.sdk.store import Query, RunStore, StoreError
from studio.store.store import Store
from studio.user.settings import home


def run_store() -> Store:
    """Contacts nothing. A process has one, so that all its runs share their commits."""
    return _store_at(os.environ.get("STUDIO_STORE", "").strip() or f"sqlite:{home() / 'runs'}", os.getpid())


@functools.lru_cache(4)
def _store_at(url: str, process: int) -> Store:
    from studio.store.sqlite.store import SqliteStore

    scheme, _, place = url.partition(":")
    kinds: dict[str, type[RunStore]] = {SqliteStore.type_name: SqliteStore}
    if scheme.lower() not in kinds or not place:  # Listing the others loads every plugin.
        kinds.update(run_stores())
    if scheme.lower() not in kinds or not place:  # The address is not repeated, as it may hold a password.
        raise StoreError(f"STUDIO_STORE must be an address that starts with one of these: {':, '.join(kinds)}:")
    store = Store(kinds[scheme.lower()](url), take_in_earlier)
    store.on_deleted = functools.partial(remove_copies, home(), weakref.proxy(store))
    return store


def take_in_earlier(backend: RunStore) -> None:
    """What earlier releases stored, but for what one of them is still running."""
    backend.gather()
    if backend.find(Query({"kind": "old"})):
        from studio.runs.upgrade import upgrade

        upgrade(Store(backend))

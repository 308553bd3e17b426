"""One process's connections to one database. They outlast a restart of the server."""

import atexit
import contextlib
import functools
import os
import secrets
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from studio.sdk import StoreError
from studio.sdk.helpers import url_secrets

PATIENCE_SECONDS = 60
"""How long a statement waits for a server that has answered before."""
_POOL_SIZE = 6
# With these, each side notices within half a minute that the other's machine is gone.
_CLIENT = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_SERVER = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
_NEVER_IDLE = "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'"
"""The lock that shows a process to be alive lasts only as long as its session. Old servers lack the setting."""
_MALFORMED = "its address is malformed; percent-encode any @, /, % or space in the password"
_SCHEMA_LOCK = 0x53747564696F
_AWAY = ("08", "57P", "53300", "40", "25006")
"""SQLSTATEs that pass: a lost connection, a restart, no free connection, a deadlock, a standby not yet promoted."""


class Schema(NamedTuple):
    name: str
    steps: tuple[str, ...]
    """The statements that lead to each version from the one before."""


class Database:
    """Give it only statements that may be repeated, since a lost connection hides whether one took effect."""

    def __init__(self, url: str) -> None:
        self.presence = secrets.randbits(63)
        """An advisory lock that this process holds for as long as it lives."""
        self._url = url
        self._lock = threading.Lock()
        self._ready: set[Schema] = set()
        self._present: Any = None
        self._pool: Any = None

    @staticmethod
    def at(url: str) -> "Database":
        return _shared(url, os.getpid())

    def rows(self, schema: Schema, statement: str, values: Mapping[str, object] | None = None) -> list[Any]:
        """Runs one statement as a whole transaction, so that a frozen process holds no row's lock."""
        try:
            import psycopg
            from psycopg_pool import PoolTimeout
        except ImportError as error:
            remedy = "pip install 'agent-graph-studio[cluster]'"
            raise StoreError(f"a PostgreSQL store needs the extra 'cluster' ({error}): {remedy}") from None
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self._prepare(schema)
                with self._pool.connection() as connection:
                    cursor = connection.execute(statement, values, binary=True)
                    return list(cursor) if cursor.description else []
            except psycopg.Error as error:
                is_lost = error.sqlstate is None and isinstance(error, psycopg.OperationalError)
                is_away = self._pool and (is_lost or (error.sqlstate or "").startswith(_AWAY))
                if not is_away or time.monotonic() > deadline:
                    refusal = self._refusal() if isinstance(error, PoolTimeout) else None
                    raise self._explained(refusal or error) from None
                time.sleep(0.2)

    def renew_presence(self) -> None:
        """Call it on finding the lock gone, as it is after a restart of the server."""
        import psycopg

        with self._lock, contextlib.suppress(psycopg.Error):
            try:
                self._present.execute("SELECT")
            except psycopg.Error:
                self._announce()

    def _prepare(self, schema: Schema) -> None:
        from psycopg_pool import ConnectionPool

        with self._lock:
            if self._pool is None:
                self._announce()  # Unlike the pool, this says why it cannot connect.
                self._pool = ConnectionPool(
                    self._url, kwargs=self._options(), min_size=1, max_size=_POOL_SIZE, timeout=3, open=True
                )
                atexit.register(self._close)
            if schema not in self._ready:
                with self._pool.connection() as connection, connection.transaction():
                    _ensure(connection, schema)
                self._ready.add(schema)

    def _options(self) -> dict[str, Any]:
        from psycopg.conninfo import conninfo_to_dict

        login = self._url.partition("://")[2].partition("?")[0].rpartition("@")[0]
        if "@" in login or "/" in login:  # libpq would take part of the password for the name of a host.
            raise self._explained(StoreError(_MALFORMED))
        given = conninfo_to_dict(self._url)
        return {"autocommit": True, **{key: value for key, value in _CLIENT.items() if key not in given}}

    def _announce(self) -> None:
        import psycopg

        connection = psycopg.connect(self._url, **self._options())
        connection.execute(_SERVER)
        connection.execute(_NEVER_IDLE)
        connection.execute("SELECT pg_advisory_lock(%s)", [self.presence])
        self._present = connection

    def _refusal(self) -> Exception | None:
        """Why the server gives no connection, which the pool only logs."""
        import psycopg

        try:
            psycopg.connect(self._url, **self._options()).close()
        except psycopg.Error as error:
            return error
        return None

    def _close(self) -> None:
        self._pool.close()
        self._present.close()

    def _explained(self, error: Exception) -> StoreError:
        cause = " ".join(str(error).split())
        if type(error).__name__ == "ProgrammingError":  # It would quote the address.
            cause = _MALFORMED
        for secret in url_secrets(self._url):
            cause = cause.replace(f'"{secret}"', '"…"')
        return StoreError(f"cannot use the PostgreSQL store that STUDIO_STORE names: {cause}")


@functools.cache
def _shared(url: str, process: int) -> Database:
    return Database(url)


def _ensure(connection: Any, schema: Schema) -> None:
    connection.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
    # Asked first, so that a role which may not create tables can use those that are there.
    if connection.execute("SELECT to_regclass('studio_versions') IS NULL").fetchone()[0]:
        connection.execute("CREATE TABLE studio_versions (name text PRIMARY KEY, version integer NOT NULL)")
    found = connection.execute("SELECT version FROM studio_versions WHERE name = %s", [schema.name]).fetchone()
    version = found[0] if found else 0
    if version > len(schema.steps):
        raise StoreError(f"a newer Agent Graph Studio wrote this PostgreSQL store ({schema.name}, version {version})")
    for step in schema.steps[version:]:
        connection.execute(step)
    if version < len(schema.steps):
        statement = (
            "INSERT INTO studio_versions VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET version = excluded.version"
        )
        connection.execute(statement, [schema.name, len(schema.steps)])

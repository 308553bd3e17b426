"""Keeps runs and threads in PostgreSQL, where several machines can share them."""

from studio import sdk
from studio.plugins.postgresql.database import Database, Schema
from studio.plugins.postgresql.store import PostgresStore


class _ShortScheme(PostgresStore):
    """Many hosting services spell their addresses this way."""

    type_name = "postgres"


def register() -> None:
    sdk.register(PostgresStore, _ShortScheme)

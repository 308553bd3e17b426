"""Loads a container's body from a SQLite table."""

from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from pydantic import Field

from studio.sdk import StudioError, SubgraphSource, register_subgraph_source
from studio.sdk.helpers import decode

_NAMES_SHOWN = 20


class SqliteSource(SubgraphSource):
    path: str = Field(min_length=1, description="The database file, relative to the graph.")
    name: str = Field(min_length=1, description="The row to load, by its `name` column.")
    table: str = Field("subgraphs", pattern=r"^\w+$", description="Has the columns `name` and `definition` (JSON).")

    def load(self, folder: Path) -> str:
        import sqlite3

        file = (folder / self.path).absolute()
        if not file.is_file():
            raise StudioError(f"the database {file} does not exist")
        # A view could compute without end, and a graph is only being opened: so only real tables are read.
        is_table = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        select = f'SELECT definition FROM "{self.table}" WHERE name = ? LIMIT 2'
        try:
            with closing(
                sqlite3.connect(f"file:{quote(bytes(file), safe='')}?mode=ro", uri=True, timeout=2)
            ) as database:
                if not database.execute(is_table, [self.table]).fetchone():
                    raise StudioError(f"{file.name} has no table '{self.table}'")
                rows = database.execute(select, [self.name]).fetchall()
                if not rows:
                    found = database.execute(f'SELECT name FROM "{self.table}" LIMIT {_NAMES_SHOWN}')
                    names = ", ".join(str(name) for (name,) in found) or "none"
                    raise StudioError(f"{file.name} has no row named '{self.name}'; its first rows are: {names}")
        except sqlite3.Error as error:
            raise StudioError(f"cannot read {file.name}: {error}") from error
        if len(rows) > 1:
            raise StudioError(f"{file.name} has several rows named '{self.name}'")
        definition = rows[0][0]
        return decode(definition, file) if isinstance(definition, bytes) else str(definition)


def register() -> None:
    register_subgraph_source(
        name="sqlite", config_cls=SqliteSource, description="Load the body from a table of a SQLite database"
    )

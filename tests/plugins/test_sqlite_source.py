import json
import sqlite3
from contextlib import closing

import pytest

from studio import load
from tests.support.trees import graph, node, plan, said, write


def store(folder, **rows):
    with closing(sqlite3.connect(folder / "my modules?.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS subgraphs (name TEXT PRIMARY KEY, definition TEXT)")
        database.executemany("REPLACE INTO subgraphs VALUES (?, ?)", rows.items())


def using(**source):
    return graph([node("m", "graph", source={"type": "sqlite", "path": "my modules?.db", "name": "greet", **source})])


def test_a_body_is_loaded_through_the_entry_point_and_again_when_its_row_changes(tmp_path):
    loaded = load(write(tmp_path / "g.json", using()))
    for word in ("hello", "again"):
        store(tmp_path, greet=json.dumps(graph([node("a", "set", values={"word": word})])))
        assert loaded.invoke({}) == {"word": word}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"name": "other"}, "no row named 'other'; its first rows are: greet"),
        ({"table": "other"}, "no table 'other'"),
        ({"table": 'x"; DROP TABLE subgraphs'}, "pattern"),
        ({"path": "missing.db"}, "does not exist"),
        ({"path": "g.graph.json"}, "not a database"),
        ({}, "line 1"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, source, words):
    store(tmp_path, greet="{oops")
    before = (tmp_path / "my modules?.db").read_bytes()
    assert words in said(plan(using(**source), tmp_path))
    assert (tmp_path / "my modules?.db").read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2

"""The tables of the SQLite store, and how a change is made to them."""

VERSION = 2
"""Version 1 was a file for each run."""

INDEXES = [
    ("rating", "kind"),
    ("thread", "kind"),
    ("status", "graph", "kind"),
    ("status", "kind"),
    ("parent", "graph", "kind"),
    ("parent", "kind"),
    ("graph", "kind"),
    ("kind",),
]
"""The first whose labels a query has is used. Within equal labels, each is in the order of the positions."""
RARE = ("rating", "thread")
"""An index that starts with one of these leaves out the entries that lack it."""

TABLES = [
    """CREATE TABLE entries (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL, graph TEXT NOT NULL, parent TEXT NOT NULL, thread TEXT NOT NULL, status TEXT NOT NULL,
        due REAL, rating TEXT NOT NULL DEFAULT '', comment TEXT NOT NULL DEFAULT '', written REAL,
        batches INTEGER, owner TEXT, attempt REAL, process TEXT, about BLOB NOT NULL
    )""",
    # The body has the number 0.
    "CREATE TABLE log (id TEXT NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (id, number))",
    """CREATE VIRTUAL TABLE words USING fts5(text, tokenize="ascii tokenchars '_'", detail=none, columnsize=0)""",
    # Reading newest first decodes a page of each segment for each word, so pages are small and segments few.
    "INSERT INTO words (words, rank) VALUES ('pgsz', 500), ('automerge', 2)",
    "CREATE INDEX by_due ON entries (graph, due) WHERE due IS NOT NULL",
    *(
        f"CREATE INDEX by_{'_'.join(names)} ON entries ({', '.join(names)})"
        + (f" WHERE {names[0]} > ''" if names[0] in RARE else "")
        for names in INDEXES
    ),
    """CREATE TRIGGER deleting AFTER DELETE ON entries BEGIN
        DELETE FROM log WHERE id = old.id;
        DELETE FROM words WHERE rowid = old.position;
    END""",
    f"PRAGMA user_version = {VERSION}",
]

_COLUMNS = (
    "id, position, about, kind, graph, parent, thread, status, due, "
    "is_new, owner, attempt, process, written, words, body, batch, number"
)
ROW = f"({', '.join('?' for _ in _COLUMNS.split())})"
_FREE_POSITION = """(
    SELECT coalesce(max(position) + 1, new.position) FROM entries
    WHERE position BETWEEN new.position AND new.position + 1023
)"""
# Python gives up its lock several times for each statement, and a busy event loop is slow to hand it back.
# Through this view, one statement makes any number of changes.
CHANGES = f"""
CREATE TEMP VIEW changes ({_COLUMNS}) AS SELECT {", ".join("NULL" for _ in _COLUMNS.split())};
CREATE TEMP TRIGGER changing INSTEAD OF INSERT ON changes BEGIN
    INSERT INTO entries (position, id, kind, graph, parent, thread, status, due, about, owner, attempt)
    SELECT {_FREE_POSITION}, new.id, new.kind, new.graph, new.parent, new.thread, new.status, new.due, new.about,
        new.owner, new.attempt
    WHERE new.is_new;
    UPDATE entries SET written = new.written, batches = new.number, process = new.process
    WHERE id = new.id AND owner = new.owner;
    SELECT raise(ABORT, 'refused') WHERE changes() = 0;
    DELETE FROM words
    WHERE new.words IS NOT NULL AND NOT new.is_new AND rowid = (SELECT position FROM entries WHERE id = new.id);
    UPDATE entries SET position = {_FREE_POSITION}, kind = new.kind, graph = new.graph, parent = new.parent,
        thread = new.thread
    WHERE id = new.id AND (position >> 10, kind) != (new.position >> 10, new.kind);
    UPDATE entries SET status = new.status, due = new.due, about = new.about
    WHERE id = new.id AND new.about IS NOT NULL AND NOT new.is_new;
    INSERT INTO words (rowid, text) SELECT position, new.words FROM entries WHERE id = new.id AND new.words IS NOT NULL;
    INSERT OR REPLACE INTO log SELECT new.id, 0, new.body WHERE new.body IS NOT NULL;
    INSERT INTO log SELECT new.id, new.number, new.batch WHERE new.batch IS NOT NULL;
END;
"""

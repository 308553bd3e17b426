"""The default run store: one SQLite database, which many processes write."""

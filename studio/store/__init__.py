"""The log of each run, and the SQLite store that keeps it by default."""

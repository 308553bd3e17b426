"""Writes the approved report."""

from pathlib import Path


def save(state):
    file = Path(state["report_file"]).expanduser().absolute()
    file.write_text(state["report"], encoding="utf-8")
    return {"saved_to": str(file)}

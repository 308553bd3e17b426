"""Writes the approved report."""

from pathlib import Path


def save(state):
    if state["report"].startswith("[dry run]"):  # Functions run in a dry run too, and this could replace a real report.
        return {"saved_to": None}
    file = Path(state["report_file"]).expanduser().absolute()
    file.write_text(state["report"], encoding="utf-8")
    return {"saved_to": str(file)}

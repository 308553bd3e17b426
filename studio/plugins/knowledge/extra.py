"""Names what is missing of the `knowledge` extra."""

from collections.abc import Iterable
from importlib.util import find_spec


def missing_packages(modules: Iterable[str]) -> str:
    """What to tell the user, or nothing if all are installed."""
    missing = ", ".join(name for name in modules if find_spec(name) is None)
    return missing and f"it needs {missing}, from the extra 'knowledge': pip install 'agent-graph-studio[knowledge]'"

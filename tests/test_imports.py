import graphlib

import grimp
import pytest

from tests.support.command import FILE, Command
from tests.support.graphs import graph, node

UNUSED_PLUGINS = ("agent", "anthropic", "chatdev", "files", "knowledge", "mcp", "postgresql", "shell", "sqlite", "web")
UNUSED = (
    *(f"studio.plugins.{name}" for name in UNUSED_PLUGINS),
    *(f"studio.{name}" for name in ("runs.recordings", "runs.threads", "rows", "materialize.flow")),
    *(f"studio.{name}" for name in ("cluster", "editor", "edits", "exchange", "server")),
    *("PySide6", "aiohttp", "httpx2", "mcp", "numpy", "networkx", "rich", "keyring", "jsonschema", "yaml"),
)
PROBE = f"import sys\ndef run(state):\n    return {{'loaded': [name for name in {UNUSED} if name in sys.modules]}}\n"


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("studio", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 400  # A circle raises, and is named.


@pytest.mark.parametrize(
    "declared", [{"template": "Probe"}, node("a", "graph", source={"type": "file", "path": "m.json"})]
)
def test_a_run_imports_only_what_its_graph_uses(tmp_path, declared):
    studio, probe = Command(tmp_path), {"type": "function", "config": {"code": PROBE}}
    studio.write("m.json", graph([{"name": "a", **probe}]))
    studio.write(FILE, graph([{"name": "a", **declared}], templates={"Probe": probe}))
    assert studio("run", FILE).json == {"loaded": []}

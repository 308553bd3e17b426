"""Measures an imported chain of template nodes beside graphon, Dify's engine, and exits 1 if it falls short.

graphon needs Python 3.12. Give the path of one that has it: python benchmarks/dify.py PYTHON
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine import report, side_by_side, within
from engine_work import least

SIZE, REPEATS = 100, 15
EXPECTED = {"result": "go" + "." * SIZE}


def chain():
    """Each node adds a dot to the text of the one before."""
    nodes = {"start": {"type": "start", "variables": [{"variable": "output", "label": "", "type": "text-input"}]}}
    for number in range(SIZE):
        given = {"variable": "text", "value_selector": [[*nodes][-1], "output"]}
        nodes[f"t{number}"] = {"type": "template-transform", "template": "{{ text }}.", "variables": [given]}
    nodes["end"] = {"type": "end", "outputs": [{"variable": "result", "value_selector": [[*nodes][-1], "output"]}]}
    graph = {
        "nodes": [{"id": name, "data": {"title": name, **data}} for name, data in nodes.items()],
        "edges": [{"id": a, "source": a, "sourceHandle": "source", "target": b} for a, b in itertools.pairwise(nodes)],
    }
    return {"kind": "app", "version": "0.4.0", "app": {"name": "c", "mode": "workflow"}, "workflow": {"graph": graph}}


def ours(file):
    import studio

    out = file.with_suffix(".graph.json")
    subprocess.run([sys.executable, "-m", "studio", "import", file, "-o", out], check=True, capture_output=True)
    graph = studio.load(out)

    def run():
        assert graph.invoke({"output": "go"}) == EXPECTED

    return least(run, time.process_time, REPEATS)


def theirs(file):
    from graphon.dsl import loads

    # An engine runs once. All are made before the clock starts.
    engines = [loads(file.read_text(), start_inputs={"output": "go"}) for _ in range(REPEATS + 1)]

    def run():
        *_, last = engines.pop().run()
        assert last.outputs == EXPECTED

    return least(run, time.process_time, REPEATS)


def main(python):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STUDIO_HOME"] = folder
        (file := Path(folder, "chain.yml")).write_text(json.dumps(chain()))

        def measure(program, side):
            return lambda: float(subprocess.check_output([program, __file__, side, file])) / SIZE

        own, other = side_by_side(measure(sys.executable, "ours"), measure(python, "theirs"))
        return report([within(f"CPU per node, {SIZE} imported templates", own, "graphon", other, 0.5)])


if __name__ == "__main__":
    match sys.argv[1:]:
        case [python]:
            sys.exit(main(python))
        case ["ours" | "theirs" as side, file]:
            print(globals()[side](Path(file)))
        case _:
            sys.exit(__doc__)

"""A small experiment: the plain sorter always says `even`, and the careful one is right."""

import asyncio
import json

from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.runner import Options
from tests.support.graphs import graph, node
from tests.support.model_server import said


def instructing(text, name="sorter"):
    return {"rules": [{"mode": "override", "select": {"name": name}, "set": {"instructions": text}}]}


CAREFUL = instructing("Careful.")
BOTH = {"base": {}, "careful": CAREFUL}
RIGHT = {"right": {"check": "label == expected"}}


def sorting(request):
    role, text = said(request, "system"), said(request, "user")
    if role == "Tidy.":
        return text
    if "An agent has these instructions" in text:
        return "```\nCareful: check it.\n```"
    if "Is it low?" in text:
        return json.dumps({"reason": "seen", "pass": "<0>" in text})
    return "odd" if "Careful" in role and int(text) % 2 else "even"


def triage_graph(instructions="Sort.", **extra):
    tidy = node("tidy", "agent", instructions="Tidy.", prompt_template="{n}", outputs=["text"])
    sorter = {"instructions": instructions, "prompt_template": "{text}", "hide_unused_fields": True}
    return graph([tidy, node("sorter", "agent", **sorter, outputs=["label"])], **extra)


def write_triage(folder, count=4, data=None, **keys):
    """Gives the experiment's path."""
    (folder / "g.graph.json").write_text(json.dumps(data or triage_graph()))
    rows = "".join(f"{n},{'odd' if n % 2 else 'even'}\n" for n in range(count))
    (folder / "rows.csv").write_text(f"n,expected\n{rows}")
    file = {"format": 1, "graph": "g.graph.json", "rows": "rows.csv", "expect": ["expected"], "scores": RIGHT, **keys}
    (path := folder / "t.eval.json").write_text(json.dumps(file))
    return path


def prepared(path, **options):
    return Experiment(ExperimentFile.load(path), Options(**options))


def executed(path, **options):
    experiment = prepared(path, **options)
    asyncio.run(experiment.execute())
    return experiment


def means(experiment, score="right"):
    return {name: experiment.summary.estimate(name, score).mean for name in experiment.summary.variants}

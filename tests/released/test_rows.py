"""Batches, experiments and recordings of earlier releases go on, and neither pay nor act again.

In each set the third row failed at its last node. Nothing answers at the address of the sets' model.
The paths of the machine that made them were taken out of the stored runs.
"""

import json
import shutil
from pathlib import Path

import pytest

from studio.rows.experiments.file import results_of
from tests.support.command import FILE, Command

BATCH = ("batch", FILE, "rows.csv", "-o", "out.jsonl")


def opened(version, folder, home):
    shutil.copytree(Path(__file__).parent / version / "rows", folder, dirs_exist_ok=True)
    shutil.copytree(folder / "home", home, dirs_exist_ok=True)
    for file in list(home.glob("experiments/*")):  # They are named for the experiment's path.
        file.rename(results_of(folder / "t.eval.json", file.suffixes[0][1:]).path)
    return Command(folder)


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_batch_goes_on(version, tmp_path, studio_home):
    studio = opened(version, tmp_path, studio_home)
    totals = studio(*BATCH).json
    assert (totals["done"], totals["usage"]["calls"], totals["kept"]) == (3, 3, 2 * (version != "0.1.0"))
    assert [json.loads(line)["output"]["label"] for line in studio.read("out.jsonl").splitlines()] == ["even"] * 3
    studio.write("mark.py", studio.read("mark.py") + "# changed\n")
    assert studio(*BATCH, status=1).json["failed"] == 3 and "--again" in studio.stderr
    assert not (tmp_path / "marked").exists()


def test_an_experiment_goes_on_and_its_recording_replays(tmp_path, studio_home):
    studio = opened("0.2.0", tmp_path, studio_home)
    for words in ((), ("--replay", "t.recording")):
        report = studio("eval", "t.eval.json", "--json", *words).json
        means = [round(each["scores"]["right"]["mean"], 2) for each in report["variants"].values()]
        assert (means, report["paid"]["calls"]) == ([0.67, 1], 0)
        assert words or "kept 4 results" in studio.stderr
    assert not (tmp_path / "marked").exists()
